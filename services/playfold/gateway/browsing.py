"""Listing a history's events, or the records in it that are not events."""

import asyncio
import re
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from msgspec import Raw

from playfold.engine.events.event import Event, UnknownSchema, Unreadable
from playfold.engine.events.json_text import encode, members
from playfold.engine.events.reader import read_record
from playfold.engine.events.times import format_time
from playfold.engine.history.source import HistorySource
from playfold.gateway.context import GatewayContext
from playfold.platform.http.paging import Listing
from playfold.platform.kafka import Message, Reader
from playfold.platform.problems import InvalidInput, Unavailable

MAX_SEARCHED = 200_000
"""Offsets per request. A page may be short, or empty, and still have a `next_cursor`."""
MAX_PAGE_BYTES = 8 << 20
EXCERPT_CHARACTERS = 256
"""Of an unreadable record's key, and of its value."""
OFFSET_ATTRIBUTE = "offsetAttribute"
"""Where a listed event has its own attribute `offset`. No attribute's name has a capital."""
_SECONDS = 20


@dataclass(frozen=True, slots=True)
class Search:
    type: str | None
    subject: str | None
    unreadable: bool
    newest_first: bool
    start: int | None
    """The first offset to look at, going whichever way."""
    limit: int


class Browser:
    """Searches a history for one request."""

    def __init__(
        self, source: HistorySource, history_id: str, reader: Reader, search: Search
    ) -> None:
        self._history_id = history_id
        self._source = source
        self._reader = reader
        self._search = search

    async def forwards(self, low: int, high: int) -> Listing[Any]:
        low = max(low, self._search.start or 0)
        stop, size = min(high, low + MAX_SEARCHED), 0
        items: list[Raw] = []
        async for offset, item in self._matches(low, stop):
            if len(items) == self._search.limit or size > MAX_PAGE_BYTES:
                return Listing(items, str(offset))
            items.append(Raw(item))
            size += len(item)
        return Listing(items, str(stop) if stop < high else None)

    async def backwards(self, low: int, high: int) -> Listing[Any]:
        """Kafka reads only forwards, so this reads ever longer stretches, each before the last."""
        if self._search.start is not None:
            high = min(high, self._search.start + 1)
        floor, stretch = max(low, high - MAX_SEARCHED), 4 * self._search.limit
        found: list[tuple[int, bytes]] = []
        while high > floor:
            start, stretch = max(floor, high - stretch), 8 * stretch
            newest: deque[tuple[int, bytes]] = deque()
            size, overflowed = sum(len(item) for _, item in found), False
            async for match in self._matches(start, high):
                newest.append(match)
                size += len(match[1])
                while newest and (
                    len(found) + len(newest) > self._search.limit or size > MAX_PAGE_BYTES
                ):
                    size -= len(newest.popleft()[1])
                    overflowed = True
            found += reversed(newest)
            high = start
            if overflowed or len(found) == self._search.limit:
                high = found[-1][0]
                break
        return Listing([Raw(item) for _, item in found], str(high - 1) if high > low else None)

    async def _matches(self, position: int, stop: int) -> AsyncIterator[tuple[int, bytes]]:
        async for batch in self._reader.between(self._source.partition, position, stop):
            for record in batch.messages:
                if item := await self._item(offset := record.offset() or 0, record):
                    yield offset, item

    async def _item(self, offset: int, record: Message) -> bytes | None:
        search = self._search
        try:
            event = read_record(record, self._source.schemas.at(self._history_id, offset)[0])
        except UnknownSchema as unknown:
            await self._source.schemas.learn(unknown.id, self._history_id)
            return await self._item(offset, record)
        except Unreadable as error:
            return _listed_unreadable(offset, record, error) if search.unreadable else None
        if search.unreadable or search.type not in (None, event.type):
            return None
        if search.subject not in (None, event.subject):
            return None
        return _listed_event(event)


def _listed_event(event: Event) -> bytes:
    own = {OFFSET_ATTRIBUTE if n == "offset" else n: v for n, v in members(event.json).items()}
    return encode({**own, "offset": event.offset})


def _listed_unreadable(offset: int, record: Message, error: Unreadable) -> bytes:
    _, time = record.timestamp()
    return encode(
        {
            "offset": offset,
            "cause": error.cause,
            "time": format_time(time) if time >= 0 else None,
            "key": _excerpt(record.key()),
            "excerpt": _excerpt(record.value()),
        }
    )


def _excerpt(raw: bytes | None) -> str | None:
    """The first characters. A byte that is not UTF-8 is written as an escape."""
    if raw is None:
        return None
    # A character is at most four bytes, so this many show whether anything is left out.
    text = raw[: 4 * (EXCERPT_CHARACTERS + 1)].decode(errors="backslashreplace")
    return text if len(text) <= EXCERPT_CHARACTERS else text[:EXCERPT_CHARACTERS] + "…"


async def browse(context: GatewayContext, id: str, search: Search) -> Listing[Any]:
    source = context.source(await context.state.playbook(id))
    history, start, end = await context.state.cluster.extent(source.partition[0])
    async with reading_in_time(source) as reader:
        browser = Browser(source, history.id, reader, search)
        return await (browser.backwards if search.newest_first else browser.forwards)(start, end)


@asynccontextmanager
async def reading_in_time(source: HistorySource) -> AsyncIterator[Reader]:
    """One of the gateway's few readers of histories, for as long as a request may take."""
    try:
        async with asyncio.timeout(_SECONDS), source.readers:
            with Reader(source.cluster.clients) as reader:
                yield reader
    except TimeoutError:
        detail = f"{source.partition[0]} or its Schema Registry did not answer in time."
        raise Unavailable("kafka", detail) from None


def offset_of(cursor: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", cursor):
        raise InvalidInput.at("/cursor", "The cursor is not one that this list gave.")
    return int(cursor)
