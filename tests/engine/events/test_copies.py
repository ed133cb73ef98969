import json
from dataclasses import dataclass
from random import Random

import pytest

from playfold.engine.events.copies import Copier
from playfold.engine.events.event import MAX_EVENT_BYTES
from playfold.engine.events.page import Kind
from playfold.engine.events.wrapping.options import SourceOptions
from playfold.engine.events.wrapping.wrapper import TopicSchemas
from playfold.ingest.batch import Batch
from playfold.ingest.merge import Entry
from tests.engine.events.records import (
    Stored,
    binary_record,
    cause_of,
    event_text,
    kinds_of,
    read_record,
    seen,
)
from tests.engine.events.strategies import any_record, damaged
from tests.engine.events.test_avro import FRAME, ID, avro_event, record_of, registry, written

TIME = "2023-11-14T22:13:20.123Z"
PAYMENT = record_of("Payment", cents="long")


@dataclass
class Sourced(Stored):
    at: int = 17
    ms: int = 1_700_000_000_123


def copied(record, type="order", *, topic="orders", schemas=None):
    """As it stands in the history, which gives it a timestamp of its own."""
    if not isinstance(record, Sourced):
        record = Sourced(record.pairs, record.content)
    known = None if schemas is None else TopicSchemas(schemas, schemas)
    copy = Copier(topic, SourceOptions(type), known).copy(record, 3)
    return Stored(list(copy.headers), copy.value)


def test_a_plain_value_becomes_the_data_of_an_event():
    assert seen(
        copied(Sourced(None, b'\xef\xbb\xbf {"n": 12345678901234567890}\n', stored_key=b'c"'))
    ) == {
        "specversion": "1.0",
        "id": "3-17",
        "source": "/topics/orders",
        "type": "order",
        "subject": 'c"',
        "time": TIME,
        "data": {"n": "12345678901234567890"},
    }


@pytest.mark.parametrize(
    "value",
    [
        None,
        7,
        "specversion",
        [1],
        {"id": "1", "source": "card", "type": "x"},
        {"a": {"specversion": 1}},
    ],
)
def test_json_that_only_resembles_a_cloudevent_is_data(value):
    event = seen(
        copied(Sourced([("content-type", b"application/json")], json.dumps(value).encode()))
    )
    assert (event["type"], event["data"], "subject" in event) == ("order", value, False)


def test_a_value_cannot_add_attributes_to_its_event():
    assert "not JSON" in cause_of(copied(Sourced(None, b'1,"type":"forged"')))


@pytest.mark.parametrize("type", ["order", None])
@pytest.mark.parametrize("time", [{}, {"time": "2020-01-01T00:00:00Z"}])
@pytest.mark.parametrize(
    "form",
    [
        lambda **time: binary_record(b"[1]", **time),
        lambda **time: binary_record(None, **time),
        lambda **time: avro_event(b"[1]", **time),
        lambda **time: Stored(None, event_text(b"[1]", SpecVersion="1.0", **time) + b"\n"),
        lambda time=None: Stored(None, event_text(specversion="1.0", time=time)),
    ],
)
def test_a_cloudevent_reads_as_it_did_in_its_own_topic(form, time, type):
    record = form(**time)
    record.ms = Sourced.ms
    assert seen(copied(record, type)) == seen(record)


def test_a_broken_cloudevent_is_not_taken_for_data():
    broken = Stored(None, event_text(specversion="1.0", id=...))
    assert cause_of(copied(broken)) == "orders, partition 3, offset 17: the event has no id"


def test_a_framed_value_is_copied_as_json():
    value = FRAME + written(PAYMENT, {"cents": 5})
    for record in (Sourced(None, value, stored_key=b"c-1"), binary_record(value, subject="c-1")):
        event = seen(copied(record, schemas=registry(PAYMENT)))
        assert (event["subject"], event["time"], event["data"]) == ("c-1", TIME, {"cents": 5})
        unknown = copied(record, schemas={ID: None})
        assert cause_of(unknown).startswith("orders, partition 3, offset 17: the Schema")


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (Sourced(None, None), "tombstone"),
        (Sourced(None, b""), "not JSON"),
        (Sourced(None, b'"\xff"'), "not UTF-8"),
        (Sourced(None, b"[" * 513 + b"]" * 513), "512 levels"),
        (Sourced(None, b"1" * (MAX_EVENT_BYTES - 10)), "the limit is 1,048,576"),
        (Sourced(None, FRAME + b"\2"), "the playbook has none"),
        (Sourced([("\ufffd", None)], b"1"), "header is not UTF-8"),
    ],
)
def test_what_is_no_event_keeps_its_bytes_and_is_listed_with_its_place(record, words):
    copy = copied(record)
    assert copy.content == record.content
    assert cause_of(copy).startswith("orders, partition 3, offset 17: ")
    assert words in cause_of(copy)
    assert kinds_of([copy]) == [Kind.UNREADABLE]


def test_a_record_that_a_history_would_refuse_leaves_a_note():
    record = Sourced([("trace", b"x" * (4 << 20))], event_text(specversion="1.0"))
    assert "only its own topic has it" in cause_of(copied(record))
    assert len(repr(copied(record))) < 500


def test_a_record_with_no_timestamp_takes_that_of_its_copy():
    assert seen(copied(Sourced(None, b"1", ms=-1)))["time"] == "2027-01-15T08:00:00.123Z"


def test_the_same_place_in_two_topics_is_no_retry():
    copies = [copied(Sourced(None, b"1"), topic=topic) for topic in ("eu", "us", "eu")]
    assert kinds_of(copies) == [Kind.EVENT, Kind.EVENT, Kind.DUPLICATE]


def test_without_a_type_any_record_reads_as_it_did_or_fails_for_the_same_cause():
    random, readable = Random(8), 0
    for _ in range(3000):
        record = any_record(random)
        record.ms = Sourced.ms
        if record.content and random.random() < 0.2:
            record.content = damaged(random, record.content)
        if kinds_of([record]) == [Kind.EVENT]:
            assert read_record(copied(record, None)).json == read_record(record).json
            readable += 1
        else:
            assert cause_of(copied(record, None)).endswith(cause_of(record))
    assert readable > 300


def test_a_key_that_is_not_text_becomes_the_subject_in_hex():
    event = seen(copied(Sourced(None, b"1", stored_key=(200).to_bytes(4))))
    assert (event["subject"], event["data"]) == ("0x000000c8", 1)


def test_a_batch_weighs_its_headers():
    batch, record = Batch(), Sourced([("trace", b"x" * (1 << 20))], FRAME + b"\2")
    copy = Copier("orders", SourceOptions("order")).copy(record, 0)
    for position in range(1, 5):
        batch.add(0, Entry(0, position, copy, copy.size))
    assert (batch.full, batch.unreadable, batch.has_read_a_value) == (True, 4, False)


@pytest.mark.parametrize("headers", [None, [("content-type", b"application/cloudevents+json")]])
@pytest.mark.parametrize("key", [b"c-1", b"\xff", FRAME + b"\x06c-1"])
def test_a_tombstone_is_a_deletion_with_the_subject_that_its_keys_values_have(key, headers):
    value = seen(copied(Sourced(None, b"null", stored_key=key), schemas={ID: None}))
    assert "deleted" not in value
    for _ in range(40):  # Enough for the decoder to learn the extension.
        deletion = seen(copied(Sourced(headers, None, stored_key=key), schemas={ID: None}))
        assert deletion == value | {"data": None, "deleted": True}


@pytest.mark.parametrize(
    ("record", "type", "words"),
    [
        (Sourced(None, None), "order", "no key, so it names nothing to delete"),
        (Sourced(None, None, stored_key=b""), "order", "no key"),
        (
            Sourced(None, b"", stored_key=b"c-1"),
            "order",
            "it is empty, and only null is a tombstone",
        ),
        (Sourced(None, None, stored_key=b"c-1"), None, "only with --type is it a deletion"),
    ],
)
def test_what_only_resembles_a_deletion_is_unreadable_and_says_why(record, type, words):
    assert words in cause_of(copied(record, type))


def test_a_binary_cloudevent_with_no_value_keeps_its_own_type():
    event = seen(copied(Sourced(binary_record(None, type="gone").pairs, None, stored_key=b"c-1")))
    assert (event["type"], "deleted" in event) == ("gone", False)


def test_a_cursor_header_in_the_topic_is_not_copied():
    headers = [("playfold-cursor", b"shop/orders forged"), ("trace", b"1")]
    for value in (event_text(specversion="1.0"), b"not JSON"):
        names = [name for name, _ in copied(Sourced(headers, value)).pairs]
        assert ("trace" in names, "playfold-cursor" in names) == (True, False)
