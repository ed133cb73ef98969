"""The stored form of a segment: about 1 MiB of a history, as folds see it, in one Kafka record."""

import numpy as np
import zstandard
from msgspec import Struct
from xxhash import xxh3_64_digest

from playfold.engine.events.page import RECORD, Array, Kind, Page, types_in
from playfold.engine.events.page_check import MAX_POSITION, InconsistentPage, check_page
from playfold.engine.history.directory import SegmentEntry, SegmentLocation
from playfold.platform.formats import ForeignRecord, Formats

SEGMENT_BYTES = 1 << 20
# The last event may begin just short of that size, and escapes can make its 1 MiB into six.
MAX_TEXT_BYTES = 16 << 20
MAX_RECORDS = 1 << 16

_LEVEL = 1
# Offsets and times are stored as differences, which are small and so compress well.
_DIFFERENCES = ("offset", "time")
_COMPRESSED = (*_DIFFERENCES, "size", "type", "kind")
_HASHES = ("identity", "content")
_COMPRESSED_BYTES = sum(RECORD[name].itemsize for name in _COMPRESSED)
_HASH_BYTES = sum(RECORD[name].itemsize for name in _HASHES)


class DamagedSegment(ForeignRecord):
    """No release would have written this segment."""

    def __init__(self, start: int, fault: str) -> None:
        super().__init__(f"the segment at offset {start} is damaged: {fault}")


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
        """Raises `DamagedSegment`, but only if the columns cannot be unpacked."""
        count, rest = divmod(len(self.fingerprints), _HASH_BYTES)
        if count > MAX_RECORDS:
            raise DamagedSegment(self.start, f"it has over {MAX_RECORDS:,} records")
        columns = self._decompressed("columns", self.columns, MAX_RECORDS * _COMPRESSED_BYTES)
        if rest or len(columns) != count * _COMPRESSED_BYTES:
            raise DamagedSegment(self.start, "its columns differ in length")
        records = np.empty(count, RECORD)
        _fill(records, _COMPRESSED, columns)
        _fill(records, _HASHES, self.fingerprints)
        for name in _DIFFERENCES:
            records[name] = records[name].cumsum()
        return records

    def page(self) -> Page:
        """For a segment that is known by its checksum. Raises as `records` does."""
        text = self._decompressed("events", self.events, MAX_TEXT_BYTES)
        return Page(self.start, self.end, self.records(), self.types, text)

    def check(self) -> Page:
        """The page of a segment from outside. Raises `DamagedSegment` unless it is consistent."""
        page = self.page()
        if not len(page.records) <= self.count <= MAX_POSITION:
            fault = f"it has {len(page.records):,} records, and a count of {self.count:,}"
            raise DamagedSegment(self.start, fault)
        if len(self.types) > len(page.records):
            raise DamagedSegment(self.start, "it has more types than records")
        try:
            check_page(page)
        except InconsistentPage as error:
            raise DamagedSegment(self.start, str(error)) from None
        return page

    def _decompressed(self, part: str, frame: bytes, limit: int) -> bytes:
        try:
            # Zstandard allocates the size that a frame states, and refuses to give more.
            if 0 <= zstandard.frame_content_size(frame) <= limit:
                return zstandard.ZstdDecompressor().decompress(frame, allow_extra_data=False)
        except zstandard.ZstdError:
            raise DamagedSegment(self.start, f"its {part} cannot be decompressed") from None
        raise DamagedSegment(self.start, f"its {part} state no size of up to {limit:,} bytes")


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
