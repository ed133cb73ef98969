"""Listing a history's events, or the records in it that are not events."""

import asyncio
import re
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from msgspec import Raw

from playfold.engine.events.json_text import as_text, encode, members
from playfold.engine.events.page import Kind, Page
from playfold.engine.events.times import format_time
from playfold.engine.events.unreadable import UnreadableRecord
from playfold.engine.history.history import History
from playfold.gateway.context import GatewayContext
from playfold.platform.http.paging import Listing
from playfold.platform.kafka.reader import RecordsDeleted
from playfold.platform.problems import InvalidInput, Unavailable

T = TypeVar("T")

MAX_SEARCHED = 200_000
"""Offsets per request. A page may be short, or empty, and still have a `next_cursor`."""
MAX_PAGE_BYTES = 8 << 20
EXCERPT_CHARACTERS = 256
"""Of an unreadable record's key, and of its value."""
OFFSET_ATTRIBUTE = "offsetAttribute"
"""What a listing renames an event's own `offset` attribute to, since it adds the history's offset.

No CloudEvents attribute has a capital in its name, so this one cannot clash.
"""
_SECONDS = 20


@dataclass(frozen=True, slots=True)
class Search:
    type: str | None
    subject: str | None
    unreadable: bool
    newest_first: bool
    start: int | None
    """The first offset to look at: the highest if `newest_first`, and otherwise the lowest."""
    limit: int


class Browser:
    """Searches a history for one request."""

    def __init__(self, history: History, search: Search) -> None:
        self._history = history
        self._search = search

    async def forwards(self, low: int, high: int) -> Listing[Any]:
        low = max(low, self._search.start or 0)
        stop, size = min(high, low + MAX_SEARCHED), 0
        items: list[Raw] = []
        async with aclosing(self._matches(low, stop)) as matches:
            async for offset, item in matches:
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

    async def _matches(self, position: int, stop: int) -> AsyncGenerator[tuple[int, bytes]]:
        async with aclosing(self._history.pages(position, stop)) as pages:
            async for page in pages:
                for match in self._in_page(page):
                    yield match

    def _in_page(self, page: Page) -> Iterator[tuple[int, bytes]]:
        search, records = self._search, page.records
        if search.unreadable:
            wanted = records["kind"] == Kind.UNREADABLE
        else:
            types = [at for at, type in enumerate(page.types) if search.type in (None, type)]
            wanted = (records["kind"] < Kind.UNREADABLE) & np.isin(records["type"], types)
        at = np.flatnonzero(wanted)
        for (offset, time), text in zip(
            records[["offset", "time"]][at].tolist(), page.events(at), strict=True
        ):
            if search.unreadable:
                yield offset, _listed_unreadable(offset, time, UnreadableRecord.from_json(text))
                continue
            event = members(text)
            subject = as_text(bytes(event["subject"])) if "subject" in event else None
            if search.subject in (None, subject):
                yield offset, _listed_event(offset, event)


def _listed_event(offset: int, event: dict[str, Raw]) -> bytes:
    own = {OFFSET_ATTRIBUTE if name == "offset" else name: raw for name, raw in event.items()}
    return encode({**own, "offset": offset})


def _listed_unreadable(offset: int, time: int, record: UnreadableRecord) -> bytes:
    return encode(
        {
            "offset": offset,
            "cause": record.cause,
            "time": format_time(time) if time >= 0 else None,
            "key": _excerpt(record.key),
            "excerpt": _excerpt(record.value),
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
    def list_from(history: History) -> Awaitable[Listing[Any]]:
        browser = Browser(history, search)
        direction = browser.backwards if search.newest_first else browser.forwards
        return direction(history.start, history.end)

    return await read_in_time(context, id, list_from)


async def read_in_time(
    context: GatewayContext, id: str, read: Callable[[History], Awaitable[T]]
) -> T:
    """Calls `read` with a time limit, and again if the history is trimmed while it reads."""
    playbook = await context.state.playbook(id)
    try:
        async with asyncio.timeout(_SECONDS):
            while True:
                with suppress(RecordsDeleted):
                    return await read(await context.history(playbook))
    except TimeoutError:
        topic, _ = context.state.history(playbook)
        detail = f"{topic} or its Schema Registry did not answer in time."
        raise Unavailable("kafka", detail) from None


def offset_of(cursor: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", cursor):
        raise InvalidInput.at("/cursor", "The cursor is not one that this list gave.")
    return int(cursor)
