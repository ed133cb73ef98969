"""Segments, as an archive may hold them.

An input is a byte that chooses its form, and either a stored segment or the parts of one. The
parts are compressed here, since few mutations of a compressed frame would still decompress.
"""

import struct

import zstandard

from playfold.engine.history.segments import SEGMENTS, Segment
from playfold.platform.formats import ForeignRecord, UnknownFormat
from tests.engine.events.records import binary_record, described_record, page_of
from tests.engine.events.test_golden import LINES, REGISTRY
from tests.fuzz.inputs import FIELD, fields, options_and_rest
from tests.fuzz.pages import exercise, sealed
from tests.platform.test_formats import golden

_STORED, _PARTS, _SIZED_PARTS = range(3)
_NUMBERS = struct.Struct("<3q")
_BEFORE_SIZES = 16


def run(data):
    """Whether the reader accepted all of the input."""
    try:
        page = SEGMENTS.decode(stored_segment(data)).check()
    except (ForeignRecord, UnknownFormat) as error:
        assert str(error).isprintable(), error  # noqa: PT017 (refusing is one of two right results)
        return False
    exercise(page)
    return True


def stored_segment(data):
    form, rest = options_and_rest(data, 1)
    if form % 3 == _STORED:
        return rest
    numbers, types, columns, fingerprints, text, *_ = fields(rest, 5)
    if form % 3 == _SIZED_PARTS:  # Or an event could never change its length.
        sizes = [len(event) + 1 for event in text.split(b"\0")[:-1]]
        at, packed = _BEFORE_SIZES * len(sizes), struct.pack(f"<{len(sizes)}I", *sizes)
        columns = columns[:at] + packed + columns[at + len(packed) :]
    segment = Segment(
        "history",
        *_NUMBERS.unpack_from(numbers.ljust(_NUMBERS.size, b"\0")),
        tuple(types.decode(errors="replace").split("\n")[:-1]),
        zstandard.compress(columns, 1),
        fingerprints,
        zstandard.compress(text, 1),
    )
    return SEGMENTS.encode(segment)


def as_input(segment, form=_SIZED_PARTS):
    return bytes([form]) + FIELD.join(
        [
            _NUMBERS.pack(segment.start, segment.end, segment.count),
            "".join(f"{type}\n" for type in segment.types).encode(),
            zstandard.decompress(segment.columns),
            segment.fingerprints,
            zstandard.decompress(segment.events),
        ]
    )


def seeds():
    yield from (bytes([_STORED]) + bytes.fromhex(line["hex"]) for line in golden("segments.*"))
    records = [described_record(line, line["offset"]) for line in LINES]
    pages = [page_of(records[at : at + 3], schemas=REGISTRY) for at in range(0, len(records), 3)]
    pages.append(pages[0].without(pages[0].records["offset"][1:2]))
    of_a_run = {"source": "/runs/a~1-0123456789ab", "type": "run_started", "callchain": "a"}
    pages.append(page_of([binary_record(**of_a_run, depth="1", subject="workflow/a")]))
    for segment in map(sealed, pages):
        yield bytes([_STORED]) + SEGMENTS.encode(segment)
        yield from (as_input(segment, form) for form in (_PARTS, _SIZED_PARTS))
