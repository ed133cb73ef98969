"""Reading segments. One that is lost or damaged is made again from the history's topic."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing

from xxhash import xxh3_64_digest

from playfold.engine.events.page import Page
from playfold.engine.history.directory import SegmentEntry, SegmentLocation
from playfold.engine.history.segments import (
    SEGMENT_BYTES,
    SEGMENTS,
    Segment,
    mark_as_before,
    seal,
)
from playfold.engine.history.source import HistorySource
from playfold.platform.kafka import Reader
from playfold.platform.problems import Unavailable
from playfold.platform.signals import stop

log = logging.getLogger(__name__)

_FETCH_BYTES = 4 << 20
# Up to this many records of other playbooks are read and passed over, as that beats a new fetch.
_MAX_GAP = 8


class HistoryChanged(Unavailable):
    """The topic no longer has the records that a segment was made from."""

    def __init__(self, topic: str, entry: SegmentEntry) -> None:
        super().__init__("kafka", f"The records of {topic} before offset {entry.end} have changed.")


class SegmentLost(Unavailable):
    """It is not where its entry says, and the topic no longer has its records."""

    def __init__(self, topic: str, entry: SegmentEntry) -> None:
        super().__init__("kafka", f"The segment of {topic} at offset {entry.start} cannot be read.")
        self.entry = entry


class SegmentReader:
    def __init__(
        self,
        source: HistorySource,
        on_remade: Callable[[SegmentEntry, Page], None] = lambda entry, page: None,
    ) -> None:
        """`on_remade` is given each segment that had to be read from the topic, to store it."""
        self.source = source
        self._topic = source.cluster.names.segments
        self._on_remade = on_remade

    async def segments(self, entries: Sequence[SegmentEntry]) -> AsyncGenerator[Segment]:
        """Fetches a few MiB ahead, and holds no consumer while its caller works."""
        ready: list[Segment] = []
        for group in _groups(entries):
            fetching = asyncio.create_task(self._fetch(group))
            try:
                while ready:
                    yield ready.pop(0)
                ready = await fetching
            finally:
                await stop(fetching)
                if not fetching.cancelled():
                    fetching.exception()  # Or asyncio would log one that came after a close.
        for segment in ready:
            yield segment

    async def require_unchanged(self, entry: SegmentEntry) -> None:
        """Raises `HistoryChanged` unless the topic still has the segment's last record.

        Brokers that lose records lose the latest, so then it has all those before that too.
        """
        source, times = self.source, []
        async with source.readers:
            with Reader(source.cluster.clients, small=True) as reader:
                async for batch in reader.between(source.partition, entry.end - 1, entry.end):
                    times += [message.timestamp()[1] for message in batch.messages]
        if times != [entry.last_time]:
            raise HistoryChanged(source.partition[0], entry)

    async def _fetch(self, entries: list[SegmentEntry]) -> list[Segment]:
        async with self.source.readers:
            with Reader(self.source.cluster.clients, small=True) as reader:
                found: dict[SegmentLocation | None, Segment] = {}
                for stretch in _stretches(await self._in_range(entries)):
                    found |= await self._read(reader, stretch)
                return [found.get(e.location) or await self._remake(reader, e) for e in entries]

    async def _in_range(self, entries: list[SegmentEntry]) -> list[SegmentLocation]:
        """The locations that the segments topic still has."""
        locations = [entry.location for entry in entries if entry.location]
        ranges = await self.source.cluster.ranges(self._topic, {at.partition for at in locations})
        return [at for at in locations if at.offset in ranges.get(at.partition, ())]

    async def _read(
        self, reader: Reader, stretch: list[SegmentLocation]
    ) -> dict[SegmentLocation | None, Segment]:
        wanted = {location.offset: location for location in stretch}
        found: dict[SegmentLocation | None, Segment] = {}
        partition = self._topic, stretch[0].partition
        async with aclosing(reader.between(partition, min(wanted), max(wanted) + 1)) as batches:
            async for batch in batches:
                for message in batch.messages:
                    location, value = wanted.get(message.offset() or 0), message.value() or b""
                    if location and xxh3_64_digest(value) == location.checksum:
                        found[location] = SEGMENTS.decode(value)
        reader.leave(partition)
        return found

    async def _remake(self, reader: Reader, entry: SegmentEntry) -> Segment:
        source, pages = self.source, [Page(entry.start, entry.start)]
        if entry.start < (await source.cluster.extent(source.partition[0]))[1]:
            raise SegmentLost(source.partition[0], entry)
        if entry.location:
            place = f"{source.partition[0]} at offset {entry.start}"
            log.warning("The segment of %s is lost or damaged, so its records are read", place)
        async for batch in reader.between(source.partition, entry.start, entry.end):
            pages.append(await source.decode(entry.history_id, pages[-1].end, batch))
        page = Page.joined(pages).until(entry.end)
        if not mark_as_before(page, entry):
            raise HistoryChanged(source.partition[0], entry)
        self._on_remade(entry, page)
        return seal(page, entry)


def _groups(entries: Sequence[SegmentEntry]) -> Iterator[list[SegmentEntry]]:
    """The first group is small, so that folding starts soon."""
    group, room = [], _FETCH_BYTES // 4
    for entry in entries:
        group.append(entry)
        room -= entry.location.size if entry.location else SEGMENT_BYTES
        if room <= 0:
            yield group
            group, room = [], _FETCH_BYTES
    if group:
        yield group


def _stretches(locations: list[SegmentLocation]) -> list[list[SegmentLocation]]:
    """Those that lie close together, so that one read gets them."""
    stretches: list[list[SegmentLocation]] = []
    for at in sorted(locations, key=lambda at: (at.partition, at.offset)):
        last = stretches[-1][-1] if stretches else None
        if last is None or last.partition != at.partition or at.offset - last.offset > _MAX_GAP:
            stretches.append([])
        stretches[-1].append(at)
    return stretches
