"""A feed: the one reader of a playbook's topic, from which all of its views get their pages.

It reads on from the last segment, marks duplicates, and cuts a segment whenever it has enough. It
never waits for a view. A view that is near the end gets pages from memory, and any other gets the
segments.
"""

import asyncio
import logging
import sys
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import NoReturn

from playfold.engine.catalog.model import Playbook
from playfold.engine.events.page import Page
from playfold.engine.history.directory import SegmentEntry, earliest
from playfold.engine.history.pager import Pager
from playfold.engine.history.segment_reader import HistoryChanged, SegmentLost, SegmentReader
from playfold.engine.history.segments import entry_of, segment_end
from playfold.engine.history.source import HistorySource
from playfold.folder.context import FolderContext
from playfold.folder.sealer import Sealer
from playfold.platform.kafka import Batch
from playfold.platform.kafka.reader import BATCH_RECORDS
from playfold.platform.names import new_id
from playfold.platform.problems import Unavailable
from playfold.platform.signals import Signal, first, task_group
from playfold.platform.topic_metadata import TopicMetadata

log = logging.getLogger(__name__)

KEPT_SEGMENTS = 8
"""How many of the latest stay in memory, while a view has yet to fold them."""
_STUCK_SECONDS = 30


class Feed:
    def __init__(
        self, playbook: Playbook, source: HistorySource, sealer: Sealer, context: FolderContext
    ) -> None:
        self.source = source
        self._playbook = playbook
        self._sealer = sealer
        self._segments = SegmentReader(source, sealer.store)
        self._context = context
        self._cursors: dict[object, int] = {}
        """The position of each open `pages` generator."""
        self._cursor_moved = Signal()
        self._grown = Signal()
        self._reading: asyncio.Task[None] | None = None
        self._seen_end: int | None = None
        self._failed_check = self._sleep_wanted = self._held = self._must_reseal = False
        self._rewind()

    @property
    def position(self) -> int:
        """How far the history has been read."""
        return self._open.end

    async def pages(self, history_id: str, position: int) -> AsyncGenerator[Page]:
        """The pages from this position on. It waits for ever for records that are gone."""

        def available() -> bool:
            entries = self._sealer.entries
            start = entries[0].start if entries else self._open.start
            same = self._checked and history_id == self._history_id
            return same and start <= position < self._open.end

        cursor = object()
        try:
            while True:
                self._cursors[cursor] = position
                self._wake()
                await self._grown.until(available)
                async with aclosing(self._available_from(position)) as pages:
                    async for page in pages:
                        position = page.end
                        yield self._playbook.erasures.applied_to(page, history_id)
        finally:
            del self._cursors[cursor]
            if self._sleep_wanted:
                self.sleep_when_unread()

    def hold(self) -> None:
        """Keeps the feed reading and sealing until `release`, even if no view asks for pages."""
        self._held = True
        self._wake()

    def release(self) -> None:
        was_held, self._held = self._held, False
        if was_held and not self._cursors:
            self.sleep()

    async def reach(self, position: int) -> None:
        """Waits until it has read that far. Raises `Unavailable` if it stops getting nearer."""
        while (before := self.position) < position:
            if not await self._grown.until(lambda: self.position != before, _STUCK_SECONDS):
                raise Unavailable(
                    "kafka",
                    f"{self.source.partition[0]} cannot be read past offset {before}. If it was "
                    "recreated or has lost records, rebuild a view `--from-earliest`.",
                )

    @property
    def unsealed(self) -> Page:
        return self._open

    def cut(self, position: int) -> None:
        """Seals the records before the position now, however few they are."""
        if (
            len(offsets := self._open.until(position).records["offset"])
            and position > self._open.start
        ):
            self._cut(int(offsets[-1]) + 1)

    def observe(self, history: TopicMetadata | None, position: int) -> None:
        """Deletes the segments of records that the topic has lost.

        Take `position` before describing the topic. One broker's metadata can be stale, so only two
        checks in a row show that the topic was recreated or cut short.
        """
        self._seen_end = history.end if history else None
        failed_before, self._failed_check = self._failed_check, self._is_lost(history, position)
        if failed_before and self._failed_check:
            self._start_over()
        elif history and history.start and not (self._failed_check or self._playbook.trims):
            self._sealer.delete_before(history.start)

    def sleep_when_unread(self) -> None:
        """Calls `sleep` as soon as no `pages` generator is open, unless the feed is held."""
        self._sleep_wanted = bool(self._cursors)
        if not (self._cursors or self._held):
            self.sleep()

    def restart(self) -> None:
        """Reads on from the last segment. Call it when the directory has been replaced."""
        self.sleep()
        if self._cursors or self._held:
            self._wake()

    def sleep(self) -> list[asyncio.Task[None]]:
        """Stops reading until pages are asked for again. Returns the cancelled task, to await."""
        reading, self._reading = self._reading, None
        self._rewind()
        return [reading] if reading and reading.cancel() else []

    def _is_lost(self, history: TopicMetadata | None, position: int) -> bool:
        if self._history_id is None:
            return False
        if history is None or history.id != self._history_id:
            return True
        if history.end is not None and history.end < position:
            return True
        entries = self._sealer.entries
        first = entries[0].start if entries else 0
        return history.start is not None and not first <= history.start <= self.position

    def _start_over(self) -> None:
        if self._playbook.trims:
            self._must_reseal = True  # Only a fresh look at the topic shows which segments may go.
        elif self._sealer.entries:
            log.warning("%s has lost records, so its segments go", self.source.partition[0])
            self._sealer.delete_before(sys.maxsize)
        self._failed_check = False
        self.restart()

    def _rewind(self) -> None:
        """Forgets whatever follows the last segment."""
        last = self._sealer.entries[-1] if self._sealer.entries else None
        self._history_id = last.history_id if last else None
        self._checked = False
        """Whether the segments have been compared with the topic, which views wait for."""
        self._series = last.series if last else new_id()
        self._open = Page(last.end, last.end) if last else Page(0, 0)
        self._count = 0
        """How many records the duplicate index had at the open page's end, once that has any."""
        self._kept: deque[Page] = deque(maxlen=KEPT_SEGMENTS)

    def _wake(self) -> None:
        slowest = min(self._cursors.values(), default=sys.maxsize)
        while self._kept and self._kept[0].end <= slowest:
            self._kept.popleft()
        self._reading = self._reading or asyncio.create_task(self._read_with_retries())
        self._cursor_moved.fire()

    async def _available_from(self, position: int) -> AsyncGenerator[Page]:
        in_memory = [*self._kept, self._open]
        if position >= in_memory[0].start:
            yield next(page for page in in_memory if page.end > position).since(position)
            return
        entries = self._sealer.between(position, in_memory[0].start)
        try:
            async with aclosing(self._segments.segments(entries)) as segments:
                async for segment in segments:
                    yield segment.page().since(position)
        except HistoryChanged:
            self._start_over()
            raise
        except SegmentLost as lost:
            self._sealer.lost = lost.entry
            raise

    async def _read_with_retries(self) -> NoReturn:
        await self._until_needed()
        while True:
            try:
                await self._read()
            except HistoryChanged:
                self._start_over()
            except SegmentLost as lost:
                self._sealer.lost = lost.entry
            except (Unavailable, OSError) as problem:
                log.warning("Reading %s starts again: %s", self.source.partition[0], problem)
            except Exception:
                log.exception("Reading %s starts again", self.source.partition[0])
            await asyncio.sleep(1)
            self._rewind()

    async def _until_needed(self) -> None:
        """While every view is at the end of an idle history, nothing is read or restored."""
        if (end := self._seen_end) is None:
            return

        async def new_record() -> None:
            async with aclosing(self._context.tails.batches(self.source.partition, end)) as batches:
                async for batch in batches:
                    if batch.end > end:
                        return

        def behind() -> bool:
            if self._held and self.position < end:
                return True
            return any(position < end for position in self._cursors.values())

        if not behind():
            await first(new_record(), self._cursor_moved.until(behind))

    async def _read(self) -> NoReturn:
        topic = self.source.partition[0]
        history, start, _ = await self.source.cluster.extent(topic)
        if self._playbook.trims:
            entries = await self._readable_entries(history.id, start)
        else:
            entries = list(self._sealer.entries)
        if self._history_id is None:
            self._history_id, self._open = history.id, Page(start, start)
        directory = self._context.directory.files("duplicates", topic, self._series)
        async with task_group() as group:
            checking = group.create_task(self._check_segments(start))
            pager = await Pager.after(
                self._segments, entries, self._history_id, self.position, directory
            )
            await checking
        near_end = self._seen_end is not None and self._seen_end < self.position + BATCH_RECORDS
        if not near_end:
            await self._catch_up(pager)
        while True:
            shared = self._context.tails.batches(self.source.partition, pager.position)
            async with aclosing(shared) as batches:
                async for batch in batches:
                    await self._take(pager, batch)
            await self._catch_up(pager)

    async def _readable_entries(self, history_id: str, start: int) -> list[SegmentEntry]:
        """A trimmed history's segments. If the topic does not follow on, waits for a `restart`.

        They are the only copy, so they are deleted only when an operator accepts the loss.
        """
        entries = self._sealer.entries
        if entries and (entries[0].history_id != history_id or entries[-1].end < start):
            await asyncio.Future()
        if self._must_reseal:
            log.warning("%s has lost records, so it is sealed again", self.source.partition[0])
            self._must_reseal = False
            self._sealer.delete_from(start)
            self._rewind()
            self._series = f"{self._series}.{new_id()}" if entries else self._series
        return self._sealer.between(earliest(entries, history_id, start), sys.maxsize)

    async def _check_segments(self, topic_start: int) -> None:
        if self._sealer.entries and self._sealer.entries[-1].end > topic_start:
            await self._segments.require_unchanged(self._sealer.entries[-1])
        self._checked = True
        self._grown.fire()

    async def _catch_up(self, pager: Pager) -> None:
        """Reads to the end with a consumer of its own."""
        async with aclosing(self.source.batches(pager.position)) as batches:
            async for batch in batches:
                await self._take(pager, batch)
                if batch.at_end:
                    return

    async def _take(self, pager: Pager, batch: Batch) -> None:
        page = await pager.page(batch)
        self._open, self._count = Page.joined([self._open, page]), pager.index.count
        while end := segment_end(self._open):
            self._cut(end)
        self._grown.fire()
        await pager.index.spill(self._count - len(self._open.records))

    def _cut(self, end: int) -> None:
        assert self._history_id
        full, self._open = self._open.until(end), self._open.since(end)
        count = self._count - len(self._open.records)
        self._sealer.append(entry_of(full, self._history_id, self._series, count), full)
        if self._cursors:
            self._kept.append(full)
        else:
            self._kept.clear()
