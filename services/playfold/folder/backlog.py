"""The events that are selected for a view while its sandbox folds earlier ones."""

import asyncio

from playfold.engine.events.selector import Selection
from playfold.engine.views.folding import PAGE_BYTES, PAGE_EVENTS
from playfold.platform.signals import Signal

_MAX_SELECTIONS = 64


class Backlog:
    """Joins waiting selections into one, as each sandbox call ends by checking the whole view."""

    def __init__(self) -> None:
        self._waiting: list[Selection] = []
        self._events = self._bytes = 0
        self._changed = Signal()

    async def add(self, selection: Selection) -> None:
        """Returns when there is room for another, and other tasks have had a turn."""
        self._waiting.append(selection)
        self._events += len(selection.events)
        self._bytes += sum(map(len, selection.events))
        self._changed.fire()
        await asyncio.sleep(0)
        await self._changed.until(self._has_room)

    async def take(self, timeout: float | None) -> Selection | None:
        if not await self._changed.until(lambda: self._waiting, timeout):
            return None
        waiting, self._waiting, self._events, self._bytes = self._waiting, [], 0, 0
        self._changed.fire()
        return Selection.joined(waiting)

    def _has_room(self) -> bool:
        """A selection can be as large as a segment, so this stops well short of a full page."""
        fullness = max(self._events / PAGE_EVENTS, self._bytes / PAGE_BYTES)
        return fullness < 0.7 and len(self._waiting) < _MAX_SELECTIONS
