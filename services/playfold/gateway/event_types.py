"""The types of a history's recent events, each with a count, a sample and an inferred schema."""

import asyncio
import json
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec import Raw

from playfold.engine.documents.inference import Inference
from playfold.engine.events.duplicates import DuplicateIndex
from playfold.engine.events.page import Kind, Page
from playfold.engine.history.history import History
from playfold.gateway.browsing import MAX_SEARCHED, read_in_time
from playfold.gateway.context import GatewayContext

MAX_TYPES = 200
MAX_SAMPLE_BYTES = 32 << 10
# A type's schema is inferred from all its events until their count or size passes these limits,
# and then from only the last few of each page.
_ALL_EVENTS, _ALL_BYTES, _FEW = 5000, 2 << 20, 5


@dataclass(frozen=True, slots=True)
class EventType:
    type: str
    count: int
    sample: Any
    """Its latest event. Null if none is small enough."""
    schema: Any
    """The inferred schema of `data`. Null if no event has any."""
    always_has_data: bool


@dataclass(frozen=True, slots=True)
class EventTypes:
    items: list[EventType]
    """The most frequent first."""
    next_cursor: None
    start: int
    end: int
    """The offsets from `start` up to `end`, exclusive, were read."""
    other_events: int
    """How many events have a type that is not listed, because the list is full."""


@dataclass(slots=True)
class _Seen:
    count: int = 0
    size: int = 0
    sample: bytes = b"null"
    data: Inference | None = None
    always_has_data: bool = True

    def add(self, events: list[bytes]) -> None:
        plenty = self.count > _ALL_EVENTS or self.size > _ALL_BYTES
        self.count += len(events)
        self.size += sum(map(len, events))
        small = (event for event in reversed(events) if len(event) <= MAX_SAMPLE_BYTES)
        self.sample = next(small, self.sample)
        for event in map(json.loads, events[-_FEW:] if plenty else events):
            if "data" in event:
                self.data = self.data or Inference()
                self.data.add(event["data"])
            else:
                self.always_has_data = False


@dataclass(slots=True)
class _TypeCounts:
    seen: dict[str, _Seen] = field(default_factory=dict)
    others: int = 0
    duplicates: DuplicateIndex = field(default_factory=DuplicateIndex)

    def add(self, page: Page) -> None:
        usable = page.records["kind"] < Kind.DUPLICATE
        self.duplicates.mark(page.records)
        (counted,) = np.nonzero(usable & (page.records["kind"] < Kind.DUPLICATE))
        by_type: dict[str, list[bytes]] = {}
        types = page.records["type"][counted].tolist()
        for index, event in zip(types, page.events(counted), strict=True):
            by_type.setdefault(page.types[index], []).append(event)
        for type, events in by_type.items():
            if type in self.seen or len(self.seen) < MAX_TYPES:
                self.seen.setdefault(type, _Seen()).add(events)
            else:
                self.others += len(events)

    def types(self) -> list[EventType]:
        return [
            EventType(
                type,
                one.count,
                Raw(one.sample),
                one.data and one.data.schema(),
                one.always_has_data,
            )
            for type, one in sorted(self.seen.items(), key=lambda item: (-item[1].count, item[0]))
        ]


async def list_event_types(context: GatewayContext, id: str) -> EventTypes:
    return await read_in_time(context, id, _count_types)


async def _count_types(history: History) -> EventTypes:
    start, end, counts = max(history.start, history.end - MAX_SEARCHED), history.end, _TypeCounts()
    async with aclosing(history.pages(start, end)) as pages:
        async for page in pages:
            await asyncio.to_thread(counts.add, page)
    return EventTypes(await asyncio.to_thread(counts.types), None, start, end, counts.others)
