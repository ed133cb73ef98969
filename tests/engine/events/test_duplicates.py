import asyncio
import json
from base64 import b64encode
from random import Random

import numpy as np
import pytest
from hypothesis import given

from playfold.engine.events import sorted_runs
from playfold.engine.events.duplicates import DUPLICATE_WINDOW, DuplicateIndex
from playfold.engine.events.page import RECORD, Kind
from tests.engine.events.records import (
    Stored,
    binary_record,
    kinds_of,
    page_of,
    posted,
    structured_record,
)
from tests.engine.events.strategies import json_values, seeded

EVENT, REUSED_ID, DUPLICATE, UNREADABLE, _ = Kind


def kinds(*records):
    for at, record in enumerate(records):
        record.at = at
    return kinds_of(records)


@pytest.mark.parametrize(
    "change",
    [
        {"id": "e2"},
        {"source": "/other"},
        {"type": "refund"},
        {"subject": ""},
        {"source": "/tille", "id": "1"},
    ],
)
def test_a_change_in_identity_makes_a_new_event(change):
    assert kinds(structured_record(b"1"), structured_record(b"1", **change)) == [EVENT, EVENT]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (b"[1,2]", b"[ 1,\n2 ]"),
        (b'{"a":1,"b":{"c":2,"d":3}}', b'{"b":{"d":3,"c":2},"a":1}'),
        (b"[1,100,0,0.5]", b"[1.0,1e2,-0.0,5E-1]"),
        ('"é/😀"'.encode(), rb'"\u00e9\/\ud83d\ude00"'),
        (b'{"a":100000000000000000000,"b":-0}', b'{"b":0.0,"a":100000000000000000000}'),
        (b"[1e18,1e308]", b"[1000000000000000000,10e307]"),
        (rb'{"a":"\ud83d","b":1}', rb'{"b":1.0,"a":"\uD83D"}'),
        (b"[%b]" % (b"9" * 5000), b"[ %b ]" % (b"9" * 5000)),
        (b"[1e999]", b"[ 1e999 ]"),
        (b"[" * 512 + b"]" * 512, b"[ " * 512 + b"]" * 512),
        (b"[" * 511 + rb'"\ud83d"' + b"]" * 511, b"[ " * 511 + rb'"\ud83d"' + b"]" * 511),
    ],
    ids=lambda data: data[:12].decode(errors="replace"),
)
def test_data_that_is_equal_as_a_json_value_is_a_duplicate(one, other):
    assert kinds(structured_record(one), structured_record(other)) == [EVENT, DUPLICATE]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (b"[1,2]", b"[2,1]"),
        (b"1", b"true"),
        (b"1", b'"1"'),
        (b"null", None),
        (b'""', None),
        (b"{}", b'{"a":null}'),
        (b"9007199254740993", b"9007199254740992"),
        (b"100000000000000000001", b"100000000000000000000"),
        (b"100000000000000000001", b'"100000000000000000001"'),
        (rb'["\ud83d",1]', rb'["\ud83d","1"]'),
        (rb'"\ud83d"', rb'"\ud83e"'),
    ],
)
def test_other_data_under_the_same_identity_is_a_reused_id(one, other):
    records = map(structured_record, (one, other, one, other))
    assert kinds(*records) == [EVENT, REUSED_ID, DUPLICATE, DUPLICATE]


def test_bytes_are_compared_as_bytes():
    records = (binary_record(data, "image/png") for data in (b"\1", b"\2", b"\1"))
    assert kinds(*records) == [EVENT, REUSED_ID, DUPLICATE]


@seeded(200)
@given(json_values)
def test_any_json_is_a_duplicate_of_itself_written_otherwise_and_whatever_is_read_with_it(value):
    index = DuplicateIndex()
    page_of([structured_record(json.dumps(value).encode())], index)
    again = structured_record(json.dumps(value, indent=1, sort_keys=True).encode(), at=1)
    assert kinds_of([again, structured_record(id="no data", at=2)], index) == [DUPLICATE, EVENT]


def test_other_attributes_do_not_hide_a_duplicate():
    later = structured_record(data=1, time="2031-01-01T00:00Z", traceparent="00")
    assert kinds(structured_record(data=1), later) == [EVENT, DUPLICATE]


def test_json_is_a_duplicate_whichever_way_it_came():
    data = b'{"n": 12345678901234567890}'
    whole = structured_record(data)
    headers = {"ce-id": "e1", "ce-source": "/till", "ce-type": "sale"}
    others = [
        binary_record(data + b"\n", "application/json"),
        structured_record(data_base64=b64encode(data).decode()),
        *posted(whole.content, {}),
        *posted(b"[" + whole.content + b"]", {}),
        *posted(data, headers),
    ]
    assert kinds(whole, *others) == [EVENT] + [DUPLICATE] * 5


def test_text_is_a_duplicate_whichever_way_it_came():
    whole = structured_record(data="é", datacontenttype="text/plain")
    assert kinds(whole, binary_record("é".encode(), "text/plain")) == [EVENT, DUPLICATE]


def test_unreadable_records_are_no_duplicates_of_each_other():
    records = [Stored(None, None), binary_record(), Stored(None, None), binary_record()]
    assert kinds(*records) == [UNREADABLE, EVENT, UNREADABLE, DUPLICATE]


def test_the_window_counts_records_and_not_offsets():
    records = [binary_record(at=0), binary_record(at=10**12)]
    assert kinds_of(records, DuplicateIndex(window=1)) == [EVENT, DUPLICATE]


def fingerprinted(identities, contents=None):
    """Records whose fingerprints are spread as real ones are."""
    spread = np.uint64(0x9E3779B97F4A7C15)
    records = np.zeros(len(identities), RECORD)
    records["identity"] = np.array(identities, np.uint64) * spread
    records["content"] = np.array(identities if contents is None else contents, np.uint64) * spread
    return records


def marked(index, records):
    index.mark(records)
    asyncio.run(index.spill(index.count))
    return records["kind"].tolist()


@pytest.mark.slow
def test_the_window_is_ten_million_records_and_its_files_do_not_outgrow_it(tmp_path):
    index, step = DuplicateIndex(tmp_path), 100_000
    for start in range(0, DUPLICATE_WINDOW, step):
        assert not any(marked(index, fingerprinted(np.arange(start, start + step))))
    assert marked(index, fingerprinted([0, 2, 1])) == [DUPLICATE, DUPLICATE, EVENT]
    for start in range(DUPLICATE_WINDOW, 3 * DUPLICATE_WINDOW // 2, step):
        marked(index, fingerprinted(np.arange(start, start + step)))
    assert sum(file.stat().st_size for file in tmp_path.glob("*")) < 300_000_000


def by_the_plain_rule(history, window):
    for number, record in enumerate(history):
        earlier = [one for one in history[max(0, number - window) : number] if one]
        if record is None:
            yield UNREADABLE
        elif record in earlier:
            yield DUPLICATE
        else:
            yield REUSED_ID if any(id == record[0] for id, _ in earlier) else EVENT


@pytest.fixture
def small_runs(monkeypatch):
    monkeypatch.setattr(sorted_runs, "SPILL_RECORDS", 4)
    monkeypatch.setattr(sorted_runs, "RUN_RECORDS", 32)
    monkeypatch.setattr(sorted_runs, "_MERGED_AT_ONCE", 5)


@pytest.mark.parametrize("seed", range(20))
def test_any_pages_restarts_and_damaged_files_give_the_kinds_of_the_plain_rule(
    seed, tmp_path, small_runs
):
    random = Random(seed)
    window, ids = random.choice([1, 7, 60, 1000]), random.choice([1, 10, 200])
    first = random.choice([0, 2**32 - 100])  # Numbers are stored modulo 2**32.
    history = [
        (random.randrange(ids), random.randrange(3)) if random.random() < 0.9 else None
        for _ in range(300)
    ]
    pairs = [record or (0, 0) for record in history]
    records = fingerprinted([id for id, _ in pairs], [3 * id + data for id, data in pairs])
    records["kind"] = [EVENT if record else UNREADABLE for record in history]
    undecided, index, done = records.copy(), None, 0

    while done < len(records):
        if index is None or random.random() < 0.15:
            for file in tmp_path.glob("*"):
                if random.random() < 0.1:
                    file.write_bytes(random.randbytes(random.choice([0, file.stat().st_size])))
            done = max(0, done - random.randrange(10))
            records[done:] = undecided[done:]
            index = DuplicateIndex(tmp_path, window)
            index.resume(first + max(0, done - window), first + done)
            index.restore(records[:done], first + done)
        page = records[done : done + random.randint(1, 30)]
        index.mark(page)
        done += len(page)
        asyncio.run(index.spill(index.count - random.randrange(4)))

    assert records["kind"].tolist() == list(by_the_plain_rule(history, window))


def test_an_index_resumes_from_its_files(tmp_path, small_runs):
    marked(DuplicateIndex(tmp_path), fingerprinted(range(100)))
    index = DuplicateIndex(tmp_path)
    index.resume(0, 100)
    assert index.count == 100
    assert marked(index, fingerprinted([7, 100])) == [DUPLICATE, EVENT]


def test_an_index_whose_files_are_deleted_fails_and_misses_no_duplicate(tmp_path, small_runs):
    index = DuplicateIndex(tmp_path)
    marked(index, fingerprinted(range(100)))
    for file in tmp_path.glob("*"):
        file.unlink()
    with pytest.raises(FileNotFoundError):
        index.mark(fingerprinted([7]))


def test_an_index_that_cannot_write_stays_in_memory(tmp_path, small_runs):
    (tmp_path / "file").touch()
    index = DuplicateIndex(tmp_path / "file")
    marked(index, fingerprinted(range(100)))
    assert marked(index, fingerprinted([7, 100])) == [DUPLICATE, EVENT]
