"""Reading a range of a keyed view's keys, a page at a time, in the order of the keys or by rank."""

import asyncio
from base64 import b64decode, urlsafe_b64encode
from bisect import insort
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from msgspec import Raw

from playfold.engine.sandbox.key_state import has_expired, view_of
from playfold.engine.views.indexes import AFTER_KEYS, RankOrder
from playfold.engine.views.serving.snapshots import Provenance, Snapshot
from playfold.platform.problems import Cause, InvalidInput
from playfold.platform.store.key_value import Span

MAX_CURSOR_CHARACTERS = 400
# A size is known only once the view is read, so a page of large views is a short one.
_READ_BYTES = 16 << 20
# A scan that passes over many keys lets other requests run after this many.
STEPS_PER_TURN = 500

Order = Literal["key", "-key", "rank", "-rank"]

# A cursor starts with its order's mark. No key does, as none of these bytes is in UTF-8.
_MARKS: dict[Order, bytes] = {"key": b"", "-key": b"\xf9", "rank": b"\xfa", "-rank": b"\xfb"}


@dataclass(frozen=True, slots=True)
class Row:
    key: str
    view: Any


@dataclass(frozen=True, slots=True)
class Rows(Provenance):
    items: list[Row]
    next_cursor: str | None


class _Found(NamedTuple):
    place: bytes
    """Where it is in the order."""
    key: bytes
    state: bytes


def key_span(prefix: str = "", lowest: str | None = None, highest: str | None = None) -> Span:
    """The keys that have the prefix and lie between the two, which are included."""
    start, end = prefix.encode(), prefix.encode() + AFTER_KEYS
    if lowest is not None:
        start = max(start, lowest.encode())
    return start, end if highest is None else min(end, highest.encode() + b"\0")


async def read_rows(
    view: Snapshot, keys: Span, order: Order, limit: int, cursor: str | None
) -> Rows:
    """Reads a page of rows. A cursor encodes where the next page's first row is in the order.

    No await may come between taking the snapshot and this call: see `Snapshot.scan`.
    """
    keying, start = require_keys(view).document.keying, _place(cursor, order)
    if order in ("key", "-key"):
        found = _by_key(view, keys, start, forwards=order == "key")
    elif keying and keying.rank:
        ranks = RankOrder(keys, highest_first=order == "-rank")
        found = _by_rank(view, keys, ranks, start or b"", limit + 1)
    else:
        rule = f"{view.build.name!r} has no ranks, as its document has no `view.rank`."
        raise InvalidInput.at("/order", rule)
    rows: list[Row] = []
    next_cursor, read = None, 0
    async for place, key, state in found:
        if len(rows) == limit or read > _READ_BYTES:
            next_cursor = urlsafe_b64encode(_MARKS[order] + place).decode().rstrip("=")
            break
        rows.append(Row(key.decode(errors="replace"), Raw(view_of(state))))
        read += len(state)
    return Rows(rows, next_cursor, **view.provenance())


def require_keys(view: Snapshot) -> Snapshot:
    if view.document.keying is None:
        raise InvalidInput(f"{view.build.name!r} has no keys, as its document has no `view.key`.")
    return view


async def _by_key(
    view: Snapshot, keys: Span, start: bytes | None, *, forwards: bool
) -> AsyncIterator[_Found]:
    scan = view.scan(keys)
    before = None if start is None else start + b"\0"
    walk = scan.forwards(start or b"") if forwards else scan.backwards(before)
    for steps, (key, state) in enumerate(walk, 1):
        if not has_expired(state, view.expired_by):
            yield _Found(key, key, state)
        if steps % STEPS_PER_TURN == 0:
            await asyncio.sleep(0)


async def _by_rank(
    view: Snapshot, keys: Span, order: RankOrder, start: bytes, count: int
) -> AsyncIterator[_Found]:
    for place in await _first_places(view, keys, order, start, count):
        key = order.key_at(place)
        yield _Found(place, key, view.states([key.decode()])[0])


async def _first_places(
    view: Snapshot, keys: Span, order: RankOrder, start: bytes, count: int
) -> list[bytes]:
    """The places of the first `count` keys of the span, by rank, from `start` on.

    There are two ways to find them, and which is quicker depends on the data. One reads the index
    until enough of its keys are in the span. The other reads all of the span, and keeps the best.
    The second takes a step whenever the first wastes one, so the cost is at most twice that of the
    quicker.
    """
    entries, states = order.walk(view.scan(order.entries), start), view.scan(keys).forwards()
    by = view.expired_by
    from_index: list[bytes] = []
    from_keys: list[bytes] = []
    for steps, (place, expiry) in enumerate(entries, 1):
        if expiry > by and keys[0] <= order.key_at(place) < keys[1]:
            from_index.append(place)
            if len(from_index) == count:
                break
        elif (item := next(states, None)) is None:
            return from_keys
        elif (other := order.place(*item)) and other >= start and not has_expired(item[1], by):
            insort(from_keys, other)
            del from_keys[count:]
        if steps % STEPS_PER_TURN == 0:
            await asyncio.sleep(0)
    return from_index


def _place(cursor: str | None, order: Order) -> bytes | None:
    if not cursor:
        return None
    try:
        marked = b64decode(cursor + "=" * (-len(cursor) % 4), b"-_", validate=True)
        if marked.startswith(_MARKS[order]):
            place = marked.removeprefix(_MARKS[order])
            place.decode()
            return place
    except ValueError:
        pass
    rule = "must be the `next_cursor` of the page before, in the same order"
    raise InvalidInput(f"The parameter 'cursor' {rule}.", [Cause(rule, "/cursor")])
