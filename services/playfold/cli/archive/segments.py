"""A history as consecutive segments up to an archive's end, while its folder seals and trims."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing

from msgspec.structs import replace

from playfold.cli.archive.cut import Overtaken
from playfold.engine.catalog.erasures import Erasures
from playfold.engine.events.page import Page
from playfold.engine.history.directory import between
from playfold.engine.history.history import History
from playfold.engine.history.segment_reader import SegmentLost, SegmentReader
from playfold.engine.history.segments import Segment, entry_of, seal, segment_end
from playfold.platform.kafka.reader import RecordsDeleted

_ATTEMPTS = 5
_RETRY_SECONDS = 0.5


class SegmentCopier:
    def __init__(
        self,
        history: History,
        erasures: Erasures,
        look_again: Callable[[], Awaitable[History]],
        end: int,
        write: Callable[[Segment], None],
    ) -> None:
        self._history = history
        self._erasures = erasures
        self._look_again = look_again
        self._end = end
        self._write = write
        self._position = history.start
        self._last: Segment | None = None
        """Held back, so that it can take in any offsets without records that follow it."""

    async def run(self) -> None:
        history, failures = self._history, 0
        while self._position < self._end:
            before = self._position
            try:
                await (self._copy_sealed if self._sealed(history) else self._seal_rest)(history)
            except (SegmentLost, RecordsDeleted):  # The folder has moved them to a newer segment.
                failures = failures + 1 if self._position == before else 0
                if failures == _ATTEMPTS:
                    raise Overtaken(f"its events at {self._position} cannot be read") from None
                await asyncio.sleep(failures * _RETRY_SECONDS)
            history = await self._look_again()
            if history.id != self._history.id:
                raise Overtaken("its topic was recreated")
            if history.start > self._position < self._end:
                raise Overtaken("its oldest events were dropped before they were read")
        if self._last:
            self._write(self._last)

    def _sealed(self, history: History) -> bool:
        return bool(between(history.sealed, self._position, self._end))

    async def _copy_sealed(self, history: History) -> None:
        entries = between(history.sealed, self._position, self._end)
        async with aclosing(SegmentReader(history.source).segments(entries)) as segments:
            async for segment in segments:
                is_inside = self._position == segment.start and segment.end <= self._end
                if self._erasures.steps or not is_inside:
                    whole = segment.page()
                    page = whole.since(self._position).until(self._end)
                    if (page := self._erasures.applied_to(page, history.id)) is not whole:
                        self._add_page(page)
                        continue
                self._add(segment)

    async def _seal_rest(self, history: History) -> None:
        unsealed = Page(self._position, self._position)
        async with aclosing(history.scan(self._position, self._end)) as pages:
            async for page in pages:
                unsealed = Page.joined([unsealed, page])
                while cut := segment_end(unsealed):
                    self._add_page(unsealed.until(cut))
                    unsealed = unsealed.since(cut)
        if unsealed.start < unsealed.end:
            self._add_page(unsealed)

    def _add_page(self, page: Page) -> None:
        if self._last and not len(page.records):
            self._last, self._position = replace(self._last, end=page.end), page.end
        else:
            self._add(seal(page, entry_of(page, self._history.id, "", 0)))

    def _add(self, segment: Segment) -> None:
        """It numbers the records itself, since not all were sealed by the same reader."""
        count = len(segment.records())
        if self._last:
            self._write(self._last)
            count += self._last.count
        self._last, self._position = replace(segment, count=count), segment.end
