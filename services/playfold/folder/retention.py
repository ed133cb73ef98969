"""Trimming one playbook's topic, and dropping or rewriting its segments.

Retention and erasure both come down to these steps, each of which may be repeated after a crash:

1. Seal the records in question, even if they do not fill a segment.
2. Read those segments back, and wait until their entries are committed.
3. Delete the records from the topic. From here on, the segments are the only copy.
4. Rewrite the segments that hold erased records, or drop those that are too old.
"""

import asyncio
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace as replace_field
from itertools import takewhile

from msgspec.structs import replace

from playfold.engine.catalog.commands import EraseEvents
from playfold.engine.catalog.erasures import unpack_offsets
from playfold.engine.catalog.model import RECALL, Playbook
from playfold.engine.events.page import Page
from playfold.engine.history.directory import SegmentEntry, earliest
from playfold.engine.history.recovery import find_segments, with_gaps_filled
from playfold.engine.history.segment_reader import SegmentLost, SegmentReader
from playfold.engine.views.checkpoints import Checkpoints, Write
from playfold.engine.views.records import RetentionStatus, retention_key, trigger_key
from playfold.folder.context import FolderContext
from playfold.folder.feed import Feed
from playfold.folder.sealer import Sealer
from playfold.platform.backoff import Backoff
from playfold.platform.clock import now_ms
from playfold.platform.names import new_id
from playfold.platform.problems import Problem, Unavailable
from playfold.platform.topic_metadata import TopicMetadata

log = logging.getLogger(__name__)

_ROUND_SECONDS = 0.5
_MAX_OVERDUE_MS = 86_400_000


class Retention:
    def __init__(
        self,
        playbook: Playbook,
        checkpoints: Checkpoints,
        context: FolderContext,
        feed: Feed,
        sealer: Sealer,
        on_change: Callable[[], None],
    ) -> None:
        self.restored = playbook.id in checkpoints.retention or not playbook.trims
        """False while the directory may lack segments that are the only copy. Views then wait."""
        self._playbook = playbook
        self._checkpoints = checkpoints
        self._replica = context.replica
        self._cluster = context.cluster
        self._feed = feed
        self._sealer = sealer
        self._on_change = on_change
        self._topic = feed.source.partition[0]
        self._segments = SegmentReader(feed.source)
        self._status = checkpoints.retention.get(playbook.id)

    def as_views_see(self, topic: TopicMetadata | None) -> TopicMetadata | None:
        """The topic's description, with the start of the whole history in place of its own."""
        if topic is None or topic.start is None or not self._playbook.trims:
            return topic
        return replace_field(topic, start=earliest(self._sealer.entries, topic.id, topic.start))

    def writes(self) -> list[Write]:
        id, status = self._playbook.id, self._status
        return (
            [] if status == self._checkpoints.retention.get(id) else [(retention_key(id), status)]
        )

    async def run(self, on_restored: Callable[[], None]) -> None:
        playbook, backoff = self._playbook, Backoff(1, 30)
        await self._replica.changed.until(lambda: playbook.trims)
        while True:
            try:
                if playbook.deletion:
                    return await self._delete_all(on_restored)
                if not self.restored or self._sealer.lost:
                    await self._restore()
                    self.restored = True
                    on_restored()
                await self._round()
                self._report(error=None)
                backoff = Backoff(1, 30)
                await asyncio.sleep(_ROUND_SECONDS)
            except SegmentLost as lost:
                self._sealer.lost = lost.entry
                await backoff.wait()
            except Problem as problem:
                log.warning("The history of %s is not trimmed yet. %s", playbook.id, problem)
                if self.restored:
                    self._report(error=problem.detail)
                await backoff.wait()

    async def _round(self) -> None:
        playbook = self._playbook
        self._report()
        await self._drop_before_origin()
        for step in playbook.erasures.steps[self._status.erasure_steps if self._status else 0 :]:
            await self._erase(step)
        if ages := list(filter(None, (playbook.keep_records_ms, playbook.keep_events_ms))):
            await self._trim_older_than(min(ages))
        else:
            self._feed.release()
        if playbook.keep_events_ms:
            await self._drop_older_than(playbook.keep_events_ms)

    async def _delete_all(self, on_restored: Callable[[], None]) -> None:
        """Deletes all segments. Unless the deletion has ended, it looks for unlisted ones too."""
        self._feed.release()
        self._feed.sleep()
        stored = {} if self._playbook.deleted else await self._find_segments()
        self._sealer.replace_directory([], stored)
        await self._sealer.settle(sys.maxsize)
        self.restored = True
        on_restored()
        self._report(deleted=True, error=None)

    def _report(self, **changes: object) -> None:
        status = replace(self._status or RetentionStatus(), **changes)
        if status != self._status:
            self._status = status
            self._on_change()

    async def _restore(self) -> None:
        """Rebuilds the directory of the trimmed part of the history from the segments topic."""
        sealer, lost = self._sealer, self._sealer.lost
        sealer.lost = None
        if self.restored and not (lost and lost.location and lost in sealer.entries):
            return
        topic, start, _ = await self._cluster.extent(self._topic)
        if not start or any(entry.history_id != topic.id for entry in sealer.entries[:1]):
            return
        found = await self._find_segments(start)
        entries = {entry.start: replace(entry, location=None) for entry in sealer.between(0, start)}
        entries |= {at: e for at, e in found.items() if at < start and e.history_id == topic.id}
        sealer.replace_directory(with_gaps_filled(entries.values(), new_id()), found)
        self._feed.restart()
        await sealer.settle(sys.maxsize)

    async def _find_segments(self, settled_to: int = sys.maxsize) -> dict[int, SegmentEntry]:
        sealer = self._sealer
        partitions = {entry.location.partition for entry in sealer.entries if entry.location}
        partitions.add(await sealer.writer.partition())
        await sealer.settle(settled_to)
        return await find_segments(self._cluster, partitions, self._playbook.id)

    async def _drop_before_origin(self) -> None:
        """Drops the segments that an operator gave up with `--from-earliest`."""
        origin, entries = self._playbook.origin, self._sealer.entries
        same = bool(entries) and entries[0].history_id == origin.history_id
        if not entries or (same and entries[0].end > origin.start):
            return
        if same and entries[-1].end >= origin.start:
            self._sealer.delete_before(max(e.end for e in entries if e.end <= origin.start))
        elif (await self._cluster.extent(self._topic))[0].id == origin.history_id:
            self._sealer.trimmed_to = 0
            self._sealer.delete_before(sys.maxsize)
            self._feed.restart()

    async def _erase(self, step: EraseEvents) -> None:
        history_id, end = step.searched_to.history_id, step.searched_to.start
        topic, start, _ = await self._cluster.extent(self._topic)
        if topic.id == history_id and start < end:
            self._feed.hold()
            await self._feed.reach(end)
            self._feed.cut(end)
            await self._trim(self._sealer.between(start, end))
        offsets = unpack_offsets(step.offsets)
        holding = [
            entry
            for entry in self._sealer.entries
            if entry.history_id == history_id
            and entry.location
            and len(set(offsets.searchsorted((entry.start, entry.end)))) > 1
        ]
        async with aclosing(self._segments.segments(holding)) as segments:
            for entry in holding:
                page = (await anext(segments)).page()
                if (rewritten := page.without(offsets)) is not page:
                    await self._sealer.store_when_there_is_room(entry, rewritten)
        await self._sealer.settle(end)
        self._report(erasure_steps=self._playbook.erasures.steps.index(step) + 1)

    async def _trim_older_than(self, age_ms: int) -> None:
        """Trims records older than this.

        Those that do not fill a segment may wait a little longer, so that few segments are tiny.
        """
        self._feed.hold()
        until, unsealed = now_ms() - age_ms, self._feed.unsealed
        if (unsealed.first_time or until) < until - min(age_ms // 4, _MAX_OVERDUE_MS):
            later = unsealed.records["offset"][unsealed.records["time"] > until]
            self._feed.cut(int(later[0]) if len(later) else unsealed.end)
        untrimmed = self._sealer.between(self._sealer.trimmed_to, sys.maxsize)
        await self._trim(list(takewhile(lambda entry: entry.last_time <= until, untrimmed)))

    async def _trim(self, entries: Sequence[SegmentEntry]) -> None:
        """Deletes the records of these segments from the topic, once they are safely stored."""
        if not entries:
            return
        sealer, history_id, end = self._sealer, entries[0].history_id, entries[-1].end
        _, start, _ = await self._cluster.extent(self._topic)
        # An earlier owner that has not heard of the trimming would delete what it cannot find.
        await sealer.writer.fence()
        await sealer.settle(end)
        listed = sealer.between(start, end)
        if await self._store_missing(listed):
            await sealer.settle(end)
            listed = sealer.between(start, end)
        topic = await self._cluster.describe_one(self._topic)
        whole = start >= end or (listed and listed[-1].end == end)
        stored = whole and listed == sealer.between(start, end) and all(e.location for e in listed)
        if not (stored and topic and topic.id == history_id):
            raise Unavailable("kafka", "The topic or its segments changed while they were checked.")
        trimmed_before, sealer.trimmed_to = sealer.trimmed_to, max(sealer.trimmed_to, end)
        try:
            await self._cluster.delete_records((self._topic, 0), end)
        except Problem:
            sealer.trimmed_to = trimmed_before
            raise

    async def _store_missing(self, entries: Sequence[SegmentEntry]) -> bool:
        """Reads the segments back, and stores any that had to be made again. Says if one had."""
        remade: dict[int, Page] = {}
        reader = SegmentReader(self._feed.source, lambda e, page: remade.update({e.start: page}))
        any_remade = False
        async with aclosing(reader.segments(entries)) as segments:
            for entry in entries:
                await anext(segments)
                if page := remade.pop(entry.start, None):
                    any_remade = True
                    await self._sealer.store_when_there_is_room(entry, page)
        return any_remade

    async def _drop_older_than(self, age_ms: int) -> None:
        until, trimmed = now_ms() - age_ms, self._sealer.between(0, self._sealer.trimmed_to)
        if not (old := list(takewhile(lambda entry: entry.last_time <= until, trimmed))):
            return
        await self._replica.sync()  # A save that was just accepted may count on them.
        if self._playbook.keep_events_ms == age_ms and not self._playbook.erasures.under_way:
            needed = min((at for at in self._needed() if at >= old[0].start), default=sys.maxsize)
            if ends := [entry.end for entry in old if entry.end <= needed]:
                self._sealer.delete_before(ends[-1])

    def _needed(self) -> Iterator[int]:
        """The positions from which some view or trigger has yet to read, even a stalled one."""
        checkpoints, playbook = self._checkpoints, self._playbook
        for definition in playbook.active(RECALL):
            latest = definition.builds[-1]
            if not checkpoints.has_state(latest):
                yield self._sealer.entries[0].start if latest.continues else latest.origin.start
            heads = filter(None, map(checkpoints.of, definition.lineage))
            yield from (head.position for head in heads)
        for key, cursor in checkpoints.triggers.items():
            if key.startswith(trigger_key(playbook.id, "")):
                yield min(cursor.position, cursor.endings_position)
