"""The records of the views topic, which is the views' changelog, and their Kafka keys."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, get_args

from msgspec import Struct

from playfold.engine.catalog.model import Build
from playfold.engine.events.event import SchemaId
from playfold.engine.events.resolved_schema import ResolvedSchema
from playfold.engine.history.directory import SegmentEntry
from playfold.engine.sandbox.key_state import EXPIRY, INDEXED, RANK
from playfold.engine.views.trigger_cursor import TriggerCursor
from playfold.platform.formats import Formats, UnknownFormat

# `EventLabel` and `FilterError` appear in replies, so they are dataclasses, which OpenAPI can show.


@dataclass(frozen=True, slots=True)
class EventLabel:
    id: str
    type: str
    time: str
    offset: int


class Stall(Struct, frozen=True):
    kind: str
    error: str
    event: EventLabel | None = None
    line: int | None = None


@dataclass(frozen=True, slots=True)
class FilterError:
    event: EventLabel
    error: str
    line: int


class Head(Struct, frozen=True):
    """A checkpoint's position and counts. `schemas/views` documents each field."""

    state: Literal["rebuilding", "live", "stalled"]
    history_id: str
    position: int
    target: int
    state_position: int
    view_bytes: int
    folded: int = 0
    duplicates: int = 0
    unreadable: int = 0
    skipped: int = 0
    last_event: EventLabel | None = None
    behind_since: int | None = None
    live_at: int | None = None
    stall: Stall | None = None
    filter_errors: int = 0
    filter_given: tuple[int, ...] = ()
    filter_threw: tuple[int, ...] = ()
    last_filter_error: FilterError | None = None
    reused_ids: int = 0
    mismatched: int = 0
    last_mismatch: FilterError | None = None


class KeyedHead(Head, frozen=True):
    keys: int = 0
    writes: int = 0
    stalled_key: str | None = None


class ExpiringHead(KeyedHead, frozen=True):
    clock: int = 0
    removed_until: int = 0


class KeyState(Struct, frozen=True):
    json: bytes


class IndexedKeyState(KeyState, frozen=True):
    rank: bytes
    expires_at: bytes


class State(Struct, frozen=True):
    position: int
    json: bytes


class StatePatch(Struct, frozen=True):
    position: int
    base: int
    written: int
    patch: bytes


class Heartbeat(Struct, frozen=True):
    """States that at `time`, every view of the partition without `behind_since` was current."""

    time: int


class Announced(Struct, frozen=True):
    """How many changes of definitions, or of bots, have been appended to a playbook's history."""

    count: int


class EmitCursor(Struct, frozen=True):
    """How far a function's `emit` rules have been applied, by whichever of its builds."""

    history_id: str
    position: int
    emitted: int = 0
    too_deep: int = 0


class ChangesCursor(Struct, frozen=True):
    """Which build a function's changes topic follows. `schemas/views` documents each field."""

    state: Literal["copying", "current", "failed"]
    topic: str
    topic_id: str = ""
    build: str = ""
    swept: int = 0
    next_key: str | None = None
    error: str | None = None


class RetentionStatus(Struct, frozen=True):
    """The folder's progress in trimming and erasing a playbook's history.

    Its presence also shows that the playbook's directory of segments is complete.
    """

    erasure_steps: int = 0
    error: str | None = None
    deleted: bool = False


OfBuild = Head | State | StatePatch | KeyState
OfDefinition = EmitCursor | ChangesCursor | TriggerCursor
OfPlaybook = Announced | ResolvedSchema | SegmentEntry | RetentionStatus
Stored = OfBuild | OfDefinition | OfPlaybook | Heartbeat

RECORDS: Formats[Stored] = Formats(
    "views", [KeyedHead, ExpiringHead, IndexedKeyState, *get_args(Stored)]
)

_PLAIN_HEADER = RECORDS.header(KeyState)
_INDEXED_HEADER = RECORDS.header(IndexedKeyState)
_HEADER_BYTES = len(_PLAIN_HEADER)
_INDEXED_BYTES = _HEADER_BYTES + EXPIRY.stop - RANK.start

ONLY_KEY = ""
"""The one key of an unkeyed view."""

# Names cannot contain "@", so Kafka keys that do never collide with a build's.
HEARTBEAT_KEY = "@heartbeat"


def build_key(build: Build) -> str:
    return f"{build.playbook}/{build.name}/{build.id}"


def head_key(build: str) -> str:
    return f"{build}/head"


def state_key(build: str) -> str:
    """The Kafka key of an unkeyed view's state, and the prefix of those of a keyed view's keys."""
    return f"{build}/state/"


def patch_key(build: str) -> str:
    return f"{build}/patch"


def announced_key(subject: str) -> str:
    """The subject is a playbook's id for its definitions, and `<id>/bots` for its bots."""
    playbook, slash, part = subject.partition("/")
    return f"{playbook}/@announced{slash}{part}"


def emit_key(playbook: str, name: str) -> str:
    return f"{playbook}/@emit/{name}"


def changes_key(playbook: str, name: str) -> str:
    return f"{playbook}/@changes/{name}"


def trigger_key(playbook: str, name: str) -> str:
    return f"{playbook}/@trigger/{name}"


def schema_key(playbook: str, schema_id: SchemaId) -> str:
    return f"{playbook}/@schema/{schema_id}"


def segment_entry_key(playbook: str, start: int) -> str:
    return f"{playbook}/@segment/{start}"


def retention_key(playbook: str) -> str:
    return f"{playbook}/@retention"


def encode_key(state: bytes) -> bytes:
    """Encodes a key's state as a record. It bypasses the Avro library, which is too slow here."""
    if state[:1] != INDEXED:
        return _PLAIN_HEADER + _length(len(state)) + state
    view = state[EXPIRY.stop :]
    return _INDEXED_HEADER + state[RANK.start : EXPIRY.stop] + _length(len(view)) + view


def decode_key(value: bytes) -> bytes:
    """The state in a key's record. Raises `UnknownFormat` or `ForeignRecord`."""
    header = value[:_HEADER_BYTES]
    start = _HEADER_BYTES if header == _PLAIN_HEADER else _INDEXED_BYTES
    # The JSON's length, which comes before it, takes one byte up to 63 and two up to 8,191.
    rest = len(value) - start
    view = value[start + 1 + (rest > 64) + (rest > 8193) :]
    if view and value[start : -len(view)] == _length(len(view)):
        if header == _PLAIN_HEADER:
            return view
        if header == _INDEXED_HEADER:
            return INDEXED + value[_HEADER_BYTES:start] + view
    match RECORDS.decode(value):
        case IndexedKeyState(json, rank, expires_at):
            return INDEXED + rank + expires_at + json
        case KeyState(json):
            return json
        case other:
            raise UnknownFormat(f"a key holds a {type(other).__name__}")


@lru_cache(1 << 14)
def _length(length: int) -> bytes:
    """Avro's zigzag varint."""
    rest, encoded = length << 1, bytearray()
    while rest > 0x7F:
        encoded.append(rest & 0x7F | 0x80)
        rest >>= 7
    encoded.append(rest)
    return bytes(encoded)
