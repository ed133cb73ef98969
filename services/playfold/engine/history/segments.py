"""The stored form of a segment: about 1 MiB of a history, as folds see it, in one Kafka record."""

import numpy as np
import zstandard
from msgspec import Struct
from xxhash import xxh3_64_digest

from playfold.engine.events.page import RECORD, Array, Kind, Page, types_in
from playfold.engine.history.directory import SegmentEntry, SegmentLocation
from playfold.platform.formats import Formats

SEGMENT_BYTES = 1 << 20

_LEVEL = 1
# Offsets and times are stored as differences, which are small and so compress well.
_DIFFERENCES = ("offset", "time")
_COMPRESSED = (*_DIFFERENCES, "size", "type", "kind")
_HASHES = ("identity", "content")


class Segment(Struct, frozen=True):
    """`schemas/segments` documents each field."""

    history_id: str
    start: int
    end: int
    count: int
    types: tuple[str, ...]
    columns: bytes
    fingerprints: bytes
    events: bytes

    def records(self) -> Array:
        records = np.empty(len(self.fingerprints) // 16, RECORD)
        _fill(records, _COMPRESSED, zstandard.decompress(self.columns))
        _fill(records, _HASHES, self.fingerprints)
        for name in _DIFFERENCES:
            records[name] = records[name].cumsum()
        return records

    def page(self) -> Page:
        text = zstandard.decompress(self.events)
        return Page(self.start, self.end, self.records(), self.types, text)


SEGMENTS: Formats[Segment] = Formats("segments", [Segment])


def segment_key(playbook: str, start: int) -> str:
    return f"{playbook}/{start}"


def location_of(value: bytes, partition: int, offset: int) -> SegmentLocation:
    return SegmentLocation(partition, offset, len(value), xxh3_64_digest(value))


def segment_end(page: Page, size: int = SEGMENT_BYTES) -> int | None:
    """Where a segment that begins with this page ends, or None if the page is too short to tell.

    That depends only on the records, so every folder cuts a history at the same offsets.
    """
    if page.weight < size:
        return None
    last = (page.records["size"] + RECORD.itemsize).cumsum().searchsorted(size)
    return int(page.records["offset"][last]) + 1


def entry_of(page: Page, history_id: str, series: str, count: int) -> SegmentEntry:
    """`count` is the number that the record after the page will have."""
    kinds = page.records["kind"]
    repeats = np.where(kinds >= Kind.UNREADABLE, 0, kinds).astype(np.uint8)
    packed = zstandard.compress(repeats.tobytes()) if repeats.any() else b""
    return SegmentEntry(
        history_id, series, page.start, page.end, count, page.last_time or 0, packed
    )


def mark_as_before(page: Page, entry: SegmentEntry) -> bool:
    """Marks the duplicates in a page that was read again. False if it is not the entry's page."""
    records = page.records
    last = (records["offset"][-1] + 1, page.last_time) if len(records) else None
    if last != (entry.end, entry.last_time):
        return False
    if entry.repeats:
        # From the end, since the first records may have been deleted since.
        repeats = np.frombuffer(zstandard.decompress(entry.repeats), np.uint8)[-len(records) :]
        if len(repeats) < len(records):
            return False
        records["kind"] = np.maximum(records["kind"], repeats)
    return True


def seal(page: Page, entry: SegmentEntry) -> Segment:
    records = page.records.copy()
    types, records["type"] = types_in([page])
    for name in _DIFFERENCES:
        records[name] = np.diff(records[name], prepend=0)
    return Segment(
        entry.history_id,
        page.start,
        page.end,
        entry.count,
        types,
        columns=zstandard.compress(_columns(records, _COMPRESSED), _LEVEL),
        fingerprints=_columns(records, _HASHES),
        events=zstandard.compress(page.text, _LEVEL),
    )


def _columns(records: Array, names: tuple[str, ...]) -> bytes:
    return b"".join(records[name].tobytes() for name in names)


def _fill(records: Array, names: tuple[str, ...], columns: bytes) -> None:
    at = 0
    for name in names:
        records[name] = column = np.frombuffer(columns, RECORD[name], len(records), at)
        at += column.nbytes
