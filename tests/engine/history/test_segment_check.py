"""A segment from outside is either wholly consistent, or refused with the cause."""

from dataclasses import replace as replace_in_page

import pytest
import zstandard
from msgspec.structs import replace

from playfold.engine.events.page import Kind, Page
from playfold.engine.history.segments import DamagedSegment
from tests.engine.events.records import Stored, binary_record, page_of, structured_record
from tests.fuzz.pages import sealed

EVENT = b'{"id":"1","source":"s","type":"t","time":"2026-01-01T00:00:00.000Z"%b}'


def three_events():
    return page_of([binary_record(id=str(at), type="t", at=at) for at in range(3)])


def with_column(name, values):
    page = three_events()
    page.records[name] = values
    return sealed(page)


def with_text(text, kind=Kind.EVENT):
    """As its second record."""
    page = three_events()
    first, _, last, _ = page.text.split(b"\0")
    page.records["size"][1], page.records["kind"][1] = len(text) + 1, kind
    page.records["type"][1] = kind >= Kind.UNREADABLE
    text = b"\0".join([first, text, last, b""])
    return sealed(replace_in_page(page, types=("t", ""), text=text))


def with_fields(**fields):
    return replace(sealed(three_events()), **fields)


def unsized(content):
    return zstandard.ZstdCompressor(write_content_size=False).compress(content)


DAMAGED = {
    "its events state no size of up to": [
        with_fields(events=zstandard.compress(bytes(17 << 20))),
        with_fields(events=unsized(three_events().text)),
    ],
    "its columns state no size": [with_fields(columns=zstandard.compress(bytes(2 << 20)))],
    "its events cannot be decompressed": [
        with_fields(events=b""),
        with_fields(events=with_fields().events[:-1]),
        with_fields(events=with_fields().events + b"more"),
    ],
    "over 65,536 records": [with_fields(fingerprints=bytes(2 << 20))],
    "columns differ in length": [with_fields(fingerprints=bytes(size)) for size in (32, 49, 64)],
    "a count of": [with_fields(count=2), with_fields(count=2**60)],
    "more types than records": [with_fields(types=tuple("tuvw"))],
    "not a range": [with_fields(start=-1), with_fields(start=4), with_fields(end=2**60)],
    "do not ascend": [with_fields(start=1), with_fields(end=2), with_column("offset", [0, 0, 2])],
    "offset 1 is of an unknown kind": [with_column("kind", [0, 5, 0])],
    "offset 0 has a type that is not listed": [with_fields(types=())],
    "wrong type for its kind": [with_fields(types=("",)), with_column("kind", [0, 3, 0])],
    "offset 1 is erased, and still": [with_text(EVENT % b"", Kind.ERASED)],
    "sizes do not match": [with_column("size", 2**32 - 1), with_text(b"{\0}")],
    "offset 1 is malformed": [
        *map(with_text, [b"", b"[]", b'{"id":"1"}', EVENT % b"" + b"," + EVENT % b""]),
        with_text(EVENT % b',"data":"\xff"'),
        with_text(EVENT % b',"data":%b' % (b"[" * 513 + b"]" * 513)),
        with_text(EVENT % b',"depth":%b' % (b"1" * 4301)),
        with_text(EVENT % b',"subject":[]'),
        with_text(EVENT % b',"type":"another"'),
        with_text(EVENT % b',"time":"2026-01-01T00:00:00Z"'),
        with_text(EVENT % b',"time":"noon"'),
        with_text(EVENT % b',"data_base64":"A"'),
        with_text(EVENT % rb',"callchain":"\ud83d"'),
        with_text(b"", Kind.UNREADABLE),
        with_text(b'{"cause":1}', Kind.UNREADABLE),
        with_text(b'{"other":%b}' % (b"[" * 9999), Kind.UNREADABLE),
    ],
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_segment_is_refused_with_its_cause(cause):
    for segment in DAMAGED[cause]:
        with pytest.raises(
            DamagedSegment, match=f"^the segment at offset .* is damaged: .*{cause}"
        ):
            segment.check()


def test_whatever_a_folder_seals_passes():
    records = [
        binary_record(rb'"\ud83d"'),
        binary_record(rb'"\ud83d"'),
        structured_record(b"[" * 512 + b"]" * 512, id="deep"),
        Stored(None, b"no event"),
        binary_record(b"\1" * 1_040_000, id="escaped", datacontenttype="text/plain"),
        binary_record(b"\xff", id="binary", datacontenttype="image/png"),
        binary_record(b"[%b, 0.%b]" % (b"1" * 5000, b"1" * 5000), id="long"),
        binary_record(id="to erase"),
    ]
    for at, record in enumerate(records):
        record.at = 2 * at
    page = page_of(records)
    page = page.without(page.records["offset"][-1:])
    assert page.records["kind"].tolist() == [0, 2, 0, 3, 0, 0, 0, 4]
    assert sealed(page).check().text == page.text
    assert sealed(Page(3, 5)).check().end == 5
