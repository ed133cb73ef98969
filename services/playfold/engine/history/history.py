"""Reading a history without storing anything: its segments, and then the rest of its topic."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from playfold.engine.catalog.commands import Origin
from playfold.engine.catalog.model import Playbook
from playfold.engine.events.page import Page
from playfold.engine.history.directory import SegmentEntry, between, consecutive, earliest
from playfold.engine.history.pager import Pager
from playfold.engine.history.segment_reader import SegmentLost, SegmentReader
from playfold.engine.history.source import HistorySource
from playfold.platform.kafka import Batch, Reader
from playfold.platform.kafka.reader import RecordsDeleted
from playfold.platform.topic_metadata import TopicMetadata


class History:
    """A playbook's history as it is at one moment. Its pages have no erased records."""

    def __init__(
        self,
        source: HistorySource,
        playbook: Playbook,
        extent: tuple[TopicMetadata, int, int],
        entries: Iterable[SegmentEntry],
    ) -> None:
        """Take `extent` first, since entries are committed before the topic is trimmed."""
        topic, start, self.end = extent
        own = (entry for entry in entries if entry.history_id == topic.id)
        sealed = consecutive(entry for entry in own if playbook.trims or entry.end > start)
        self.id = topic.id
        self.start = earliest(sealed, topic.id, start) if playbook.trims else start
        """The first position that can be read, which may lie before the topic's own."""
        self.topic = replace(topic, start=self.start)
        self.sealed = [entry.since(self.start) for entry in sealed if entry.end > self.start]
        if self.sealed and self.sealed[0].start > self.start:
            self.sealed = []
        self.source = source
        self._erasures = playbook.erasures
        self._segments = SegmentReader(source)

    @property
    def origin(self) -> Origin:
        return Origin(self.id, self.start)

    async def pages(self, start: int, stop: int) -> AsyncGenerator[Page]:
        """The records from `start` up to `stop`. Duplicates are marked only if sealed.

        Raises `RecordsDeleted` if the topic is trimmed meanwhile. A newer `History` then has them.
        """
        async with aclosing(self._sealed_pages(start, stop)) as pages:
            async for page in pages:
                yield page
        position = max(start, self._sealed_end)
        async with aclosing(self._batches(position, stop)) as batches:
            async for batch in batches:
                page = await self.source.decode(self.id, position, batch)
                position = page.end
                yield self._erasures.applied_to(page.until(stop), self.id)

    async def scan(self, start: int, stop: int) -> AsyncGenerator[Page]:
        """As `pages`, but with every duplicate marked, as views get them. Slower to start."""
        async with aclosing(self._sealed_pages(start, stop)) as pages:
            async for page in pages:
                yield page
        if (end := self._sealed_end) >= stop:
            return
        with TemporaryDirectory(prefix="playfold-scan-", ignore_cleanup_errors=True) as directory:
            pager = await Pager.after(self._segments, self.sealed, self.id, end, Path(directory))
            async with aclosing(self._batches(end, stop)) as batches:
                async for batch in batches:
                    page = await pager.page(batch)
                    await pager.index.spill(pager.index.count)
                    if page.end > start:
                        yield self._erasures.applied_to(page.since(start).until(stop), self.id)

    @property
    def _sealed_end(self) -> int:
        return self.sealed[-1].end if self.sealed else self.start

    async def _sealed_pages(self, start: int, stop: int) -> AsyncGenerator[Page]:
        entries = between(self.sealed, start, stop)
        try:
            async with aclosing(self._segments.segments(entries)) as segments:
                async for segment in segments:
                    page = segment.page().since(start).until(stop)
                    yield self._erasures.applied_to(page, self.id)
        except SegmentLost as lost:
            if lost.entry.location:
                raise
            # It was not yet stored when this history was taken, and the topic was trimmed since.
            raise RecordsDeleted(self.source.partition[0], lost.entry.start) from None

    async def _batches(self, start: int, stop: int) -> AsyncGenerator[Batch]:
        if start < stop:
            async with self.source.readers:
                with Reader(self.source.cluster.clients) as reader:
                    async for batch in reader.between(self.source.partition, start, stop):
                        yield batch
