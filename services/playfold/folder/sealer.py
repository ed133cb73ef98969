"""Keeps one playbook's segments: their directory, and storing and deleting them.

A segment is in the directory from the moment it is cut, and gets a location once it is stored. One
without a location is made again by whoever next reads it. So nothing has to wait for a write, and a
write that fails need not be repeated.

A segment is stored only after its entry is committed, and deleted before its entry is. So no crash
leaves one unlisted, where an erasure would miss it.
"""

import asyncio
import logging
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from operator import attrgetter
from typing import NoReturn

from msgspec.structs import replace

from playfold.engine.events.page import Page
from playfold.engine.history.directory import SegmentEntry, between, consecutive
from playfold.engine.history.segments import SEGMENTS, seal, segment_key
from playfold.engine.views.checkpoints import Write
from playfold.engine.views.records import segment_entry_key
from playfold.folder.metrics import SEGMENT_BYTES_WRITTEN
from playfold.folder.segment_writer import SegmentWriter
from playfold.platform.backoff import Backoff
from playfold.platform.problems import Problem
from playfold.platform.signals import Signal

log = logging.getLogger(__name__)

_MAX_UNSTORED = 32
_PER_TRANSACTION = 5000

_start = attrgetter("start")


class Sealer:
    def __init__(
        self,
        playbook: str,
        committed: Mapping[int, SegmentEntry],
        writer: SegmentWriter,
        on_change: Callable[[], None],
    ) -> None:
        """`committed` is the directory as the views topic has it, by each segment's start."""
        self.entries = consecutive(committed.values())
        self.writer = writer
        self.changed = Signal()
        """Fired when its work changes. The task also fires it after each commit."""
        self.trimmed_to = 0
        """The segments before this position are, or are about to be, the only copy."""
        self.lost: SegmentEntry | None = None
        """A segment that is the only copy, and that a reader could not find."""
        self._playbook = playbook
        self._committed = committed
        self._on_change = on_change
        self._uncommitted: dict[int, SegmentEntry | None] = {}
        self._unstored: dict[int, tuple[SegmentEntry, Page]] = {}
        self._undeleted: set[int] = set()
        self._delete(committed.keys() - set(map(_start, self.entries)))

    def between(self, start: int, end: int) -> list[SegmentEntry]:
        """The segments that hold any of these offsets."""
        return between(self.entries, start, end)

    def append(self, entry: SegmentEntry, page: Page) -> None:
        self.entries.append(entry)
        self._uncommitted[entry.start] = entry
        self.store(entry, page)
        self._on_change()

    def store(self, entry: SegmentEntry, page: Page) -> None:
        """Queues the segment to be written, unless the queue is full or it is no longer listed."""
        if len(self._unstored) < _MAX_UNSTORED and self._index_of(entry) is not None:
            self._unstored[entry.start] = entry, page
            self.changed.fire()

    async def store_when_there_is_room(self, entry: SegmentEntry, page: Page) -> None:
        await self.changed.until(lambda: len(self._unstored) < _MAX_UNSTORED // 2)
        self.store(entry, page)

    async def settle(self, end: int) -> None:
        """Waits until every write and deletion of segments before `end` is done and committed."""

        def settled() -> bool:
            unsettled = (*self._unstored, *self._undeleted, *self._still_uncommitted())
            return all(start >= end for start in unsettled)

        await self.changed.until(settled)

    def delete_before(self, position: int) -> None:
        gone = self.between(0, position)
        del self.entries[: len(gone)]
        self._delete(map(_start, gone))
        if gone and gone[-1].end > position:
            self.entries.insert(0, gone[-1].since(position))
            self._uncommitted[position] = self.entries[0]

    def delete_from(self, position: int) -> None:
        """Deletes the segments that the topic can give again, if it begins at this position."""
        kept = bisect_left(self.entries, max(position, self.trimmed_to), key=_start)
        self._delete(map(_start, self.entries[kept:]))
        del self.entries[kept:]

    def replace_directory(self, entries: list[SegmentEntry], stored: Iterable[int]) -> None:
        """Lists these entries instead, and deletes every other segment.

        `stored` has the first offsets of all that the segments topic holds.
        """
        listed = {entry.start: entry for entry in entries}
        self._delete({*stored, *map(_start, self.entries)} - listed.keys())
        self._undeleted -= listed.keys()
        self._unstored.clear()
        self.entries[:] = entries
        self._uncommitted |= listed
        self._on_change()

    def writes(self) -> list[Write]:
        """The changes to the directory that the next commit should have."""
        # In order, so that what a crash leaves of a directory has no gap before its end.
        changes = () if self._undeleted else sorted(self._still_uncommitted().items())
        return [
            (segment_entry_key(self._playbook, start), entry)
            for start, entry in islice(changes, _PER_TRANSACTION)
        ]

    async def run(self) -> NoReturn:
        backoff = Backoff(1, 30)
        while True:
            await self.changed.until(lambda: self._undeleted or self._listed_unstored())
            try:
                await (self._write_tombstones() if self._undeleted else self._write_segments())
                backoff = Backoff(1, 30)
                self._on_change()
                self.changed.fire()
            except Problem as problem:
                log.warning("The segments of %s were not stored. %s", self._playbook, problem)
                await backoff.wait()

    def _still_uncommitted(self) -> dict[int, SegmentEntry | None]:
        self._uncommitted = {
            start: entry
            for start, entry in self._uncommitted.items()
            if self._committed.get(start) != entry
        }
        return self._uncommitted

    def _listed_unstored(self) -> list[tuple[SegmentEntry, Page]]:
        return [one for start, one in self._unstored.items() if start in self._committed]

    async def _write_tombstones(self) -> None:
        starts = list(islice(self._undeleted, _PER_TRANSACTION))
        await self.writer.write({segment_key(self._playbook, start): None for start in starts})
        self._undeleted.difference_update(starts)

    async def _write_segments(self) -> None:
        waiting = self._listed_unstored()

        def encoded() -> dict[str, bytes]:
            return {
                segment_key(self._playbook, entry.start): SEGMENTS.encode(seal(page, entry))
                for entry, page in waiting
            }

        locations = await self.writer.write(await asyncio.to_thread(encoded))
        for (entry, _), location in zip(waiting, locations, strict=True):
            SEGMENT_BYTES_WRITTEN.inc(location.size if location else 0)
            # It may have been deleted meanwhile, and then a tombstone follows.
            if (index := self._index_of(entry)) is not None:
                self._unstored.pop(entry.start, None)
                stored = replace(entry, location=location)
                self.entries[index] = self._uncommitted[entry.start] = stored

    def _index_of(self, entry: SegmentEntry) -> int | None:
        index = bisect_left(self.entries, entry.start, key=_start)
        return index if index < len(self.entries) and self.entries[index] is entry else None

    def _delete(self, starts: Iterable[int]) -> None:
        for start in starts:
            self._unstored.pop(start, None)
            self._uncommitted[start] = None
            self._undeleted.add(start)
        self.changed.fire()
