"""Inspecting a keyed view: the names and sizes of its keys, and the stored state of one."""

from dataclasses import dataclass
from typing import Any

from msgspec import Raw

from playfold.engine.events.times import format_time
from playfold.engine.sandbox.key_state import expiry_of, has_expired, rank_of, view_of
from playfold.engine.views.serving.rows import key_span, read_rows, require_keys
from playfold.engine.views.serving.snapshots import Provenance, Snapshot
from playfold.platform.problems import NotFound, quoted


@dataclass(frozen=True, slots=True)
class Key:
    key: str
    view_bytes: int


@dataclass(frozen=True, slots=True)
class KeyListing:
    items: list[Key]
    next_cursor: str | None
    age_ms: int
    partial: bool


@dataclass(frozen=True, slots=True)
class KeyView(Provenance):
    key: str
    view: Any
    rank: float | None
    expires_at: str | None


async def list_keys(view: Snapshot, prefix: str, limit: int, cursor: str | None) -> KeyListing:
    """A page of the keys that have the prefix, in the order of their UTF-8."""
    rows = await read_rows(view, key_span(prefix), "key", limit, cursor)
    keys = [Key(row.key, len(row.view)) for row in rows.items]
    return KeyListing(keys, rows.next_cursor, rows.age_ms, rows.partial)


def get_key(view: Snapshot, key: str) -> KeyView:
    (state,) = require_keys(view).states([key])
    if not state or has_expired(state, view.expired_by):
        raise NotFound(f"The key {quoted(key)} is unknown to {view.build.name!r}.")
    expiry = expiry_of(state)
    expires_at = None if expiry is None else format_time(expiry)
    return KeyView(key, Raw(view_of(state)), rank_of(state), expires_at, **view.provenance())
