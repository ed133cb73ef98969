import json
from base64 import b64encode

import numpy as np
import pytest

from playfold.engine.events.page import Kind
from playfold.engine.events.page_reader import read_page
from playfold.engine.events.terms import Terms
from tests.engine.events.records import Stored
from tests.harness.playbook import event

TERMS = Terms(["cust-1", "42"], ["zoë@example.com", "山田", "5550100", 'a "b"'])
OF_A_RUN = {"source": "/runs/1"}


def page_of(*values):
    texts = (one if isinstance(one, bytes) else json.dumps(one).encode() for one in values)
    return read_page([Stored(None, text, at) for at, text in enumerate(texts)], 0, len(values))


@pytest.mark.parametrize(
    "record",
    [
        event(subject="cust-1"),
        event(subject="42"),
        event("zoë@example.com"),
        event({"to": [{"cc": "Write to zoë@example.com, please."}]}),
        event({"zoë@example.com": 1}),
        event("お客様は山田様です"),
        event({"phone": 5550100}),
        event('say a "b"'),
        event(subject="zoë@example.com"),
        event(1, partitionkey="zoë@example.com"),
        event(data_base64=b64encode("\0zoë@example.com".encode()).decode()),
        event({"output": "What did cust-1 buy?"}, **OF_A_RUN),
        event({"output": {"id": "42"}}, **OF_A_RUN),
        b"\xff cust-1 \xff",
        "\0\0\0\0\x07Dzoë@example.com8".encode(),
        b'{"subject": "42", ',
        json.dumps({"mail": "zoë@example.com"}).encode(),
        json.dumps({"mail": "zoë@example.com"}).encode()[:-1],
        json.dumps({"note": "Call\ncust-1"}).encode()[:-1],
        b'{"id": "1", "source": "/", "type": "t", "data": {"to": 5550100, "to": null}}',
        b'{"to": "cust-1", "to": null}',
        event({"payload": json.dumps({"mail": "zoë@example.com"})}),
        event({"output": json.dumps(["Call\ncust-1"])}, **OF_A_RUN),
        b'{"data_base64": "%b"}' % b64encode("zoë@example.com".encode()),
        b'{"data_base64": "%b' % b64encode("zoë@example.com and so on".encode())[:25],
    ],
)
def test_it_is_found(record):
    assert TERMS.found_in(page_of(event(1), record, event(2))).tolist() == [1]


@pytest.mark.parametrize(
    "record",
    [
        event(subject="cust-10"),
        event({"friend": "cust-1"}, subject="cust-2"),
        event("chloézoë@example.com"),
        event("zoë@example.community"),
        event([15550100, 0.5550100]),
        event(1, id="5550100"),
        event({"output": r"C:\ncust-1"}, **OF_A_RUN),
        event({"output": ["cust-10", "cust-1-b", 42, "12:42:00"]}, **OF_A_RUN),
        b"cust-12 and 420",
        b'{"total": 42}',
        rb'{"to": "\u0078cust-1", "cut": "\ud83d\u00',
    ],
)
def test_a_near_miss_is_left(record):
    assert not len(TERMS.found_in(page_of(record, b"no event")))


@pytest.mark.parametrize(("subject", "found"), [(b"42", [0, 1]), (b"420", [])])
def test_a_subject_of_digits_is_found_in_an_unreadable_records_key_or_header(subject, found):
    records = [
        Stored(None, b"no event", 0, stored_key=subject),
        Stored([("ce_subject", subject)], b"no event", 1),
    ]
    assert TERMS.found_in(read_page(records, 0, 2)).tolist() == found


def test_an_erased_record_keeps_its_place_and_its_fingerprints():
    page = page_of(event(0), event(1, subject="cust-1"), b"cust-1", event(3))
    left = page.without(np.array([1, 2, 9]))
    assert left.records["kind"].tolist() == [Kind.EVENT, Kind.ERASED, Kind.ERASED, Kind.EVENT]
    assert left.events(np.array([0, 3])) == page.events(np.array([0, 3]))
    for column in ("offset", "time", "identity", "content"):
        assert left.records[column].tolist() == page.records[column].tolist()
    assert not len(TERMS.found_in(left))
    assert left.without(np.array([1, 2])) is left
