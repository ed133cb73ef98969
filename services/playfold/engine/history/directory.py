"""The directory of a history's segments: a small entry for each, kept beside the checkpoints."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

_start, _end = attrgetter("start"), attrgetter("end")


class SegmentLocation(Struct, frozen=True):
    """A record of the segments topic."""

    partition: int
    offset: int
    size: int
    checksum: bytes


class SegmentEntry(Struct, frozen=True):
    """With the topic, an entry is enough to make its segment again. `schemas/views` has details."""

    history_id: str
    series: str
    start: int
    end: int
    count: int
    last_time: int
    repeats: bytes
    location: SegmentLocation | None = None

    def since(self, position: int) -> Self:
        """Without its records before the position. If it had any, it has to be made again."""
        return replace(self, start=position, location=None) if position > self.start else self


def consecutive(entries: Iterable[SegmentEntry]) -> list[SegmentEntry]:
    """The first entry, and those that follow it without a gap, in its series or one after it."""
    found: list[SegmentEntry] = []
    for entry in sorted(entries, key=_start):
        if found and not (
            entry.start == found[-1].end and entry.series.startswith(found[-1].series)
        ):
            break
        found.append(entry)
    return found


def between(entries: Sequence[SegmentEntry], start: int, end: int) -> list[SegmentEntry]:
    """Of consecutive entries, those that hold any of these offsets."""
    return list(
        entries[bisect_right(entries, start, key=_end) : bisect_left(entries, end, key=_start)]
    )


def earliest(entries: Sequence[SegmentEntry], history_id: str, topic_start: int) -> int:
    """From where a trimmed history is whole, in its segments and then in its topic."""
    if not entries or entries[0].history_id != history_id or entries[-1].end < topic_start:
        return topic_start
    start = topic_start
    for entry in reversed(between(entries, 0, topic_start)):
        if entry.location is None:
            break
        start = entry.start
    return start
