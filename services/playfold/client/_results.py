"""What operations return. States and kinds are plain strings, since a server may add to them."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar, get_args, get_type_hints

import msgspec


@dataclass(frozen=True, kw_only=True)
class Result:
    raw: dict[str, Any] = field(repr=False, compare=False)
    """The server's JSON, whole, with any fields that this release does not know."""


@dataclass(frozen=True, kw_only=True)
class Playbook(Result):
    id: str
    name: str
    description: str
    status: str
    topic: str
    schema_registry: str | None = None
    created_at: str | None = None
    keep_records_ms: int | None = None
    keep_events_ms: int | None = None
    retention_error: str | None = None


@dataclass(frozen=True, kw_only=True)
class Source(Result):
    """A topic that is copied into a playbook. Its options are in `raw`."""

    name: str
    topic: str
    state: str
    lag: int | None = None
    copied: int | None = None
    cause: str | None = None
    """What has stopped it."""


@dataclass(frozen=True, kw_only=True)
class Published(Result):
    accepted: int
    position: int
    """Pass it as `after`, and the answer will include the published events."""


@dataclass(frozen=True, kw_only=True)
class Event(Result):
    """An event as a fold sees it. Its other attributes are in `raw`."""

    offset: int
    id: str
    source: str
    type: str
    time: str
    subject: str | None = None
    data: Any = None


@dataclass(frozen=True, kw_only=True)
class EventType(Result):
    type: str
    count: int
    sample: Any
    schema: Any
    """Of `data`, inferred from recent events. None if none has any."""
    always_has_data: bool


@dataclass(frozen=True, kw_only=True)
class UnreadableRecord(Result):
    offset: int
    cause: str
    time: str | None = None
    key: str | None = None
    excerpt: str | None = None
    """The start of the record's value."""


@dataclass(frozen=True, kw_only=True)
class EventMention(Result):
    id: str
    time: str
    type: str | None = None
    offset: int | None = None


@dataclass(frozen=True, kw_only=True)
class Stall(Result):
    kind: str
    error: str
    event: EventMention | None = None
    line: int | None = None
    key: str | None = None


@dataclass(frozen=True, kw_only=True)
class FilterError(Result):
    """What a filter's condition threw on one event, or how the event broke its schema."""

    event: EventMention
    error: str
    line: int


@dataclass(frozen=True, kw_only=True)
class Changes(Result):
    """The compacted topic that holds a copy of a view, for other systems."""

    topic: str
    state: str
    """`copying`, `current` or `failed`."""
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class Standing(Result):
    name: str
    version: int
    state: str
    position: int
    lag: int
    lag_ms: int
    age_ms: int
    stale: bool
    folded: int
    duplicates: int
    reused_ids: int = 0
    unreadable: int
    skipped: int
    partial: bool
    view_bytes: int
    last_event: EventMention | None = None
    queue_position: int | None = None
    stalled: Stall | None = None
    keys: int | None = None
    """The number of keys, if the view is keyed."""
    filter_errors: int = 0
    last_filter_error: FilterError | None = None
    mismatched: int = 0
    last_mismatch: FilterError | None = None
    failing_filters: tuple[int, ...] = ()
    """Those that failed on every event they were given, by index in `source.events`."""
    emitted: int = 0
    too_deep: int = 0
    """The events that were not emitted, because their chain of causes was too long."""
    changes: Changes | None = None
    rolling: "Standing | None" = None
    """The standing of a build that is to replace this one, once it has caught up."""


@dataclass(frozen=True, kw_only=True)
class Definition(Result):
    type: str
    name: str
    version: int
    status: str
    source: str = field(repr=False)
    saved_at: str
    saved_by: str
    description: str | None = None
    input_schema: Any = None
    output_schema: Any = None
    keyed: bool = False
    ranked: bool = False
    expires_ms: int | None = None
    lookups: tuple[str, ...] = ()
    schedule: dict[str, Any] | None = None
    """What starts a workflow by itself."""
    standing: Standing | None = None


@dataclass(frozen=True, kw_only=True)
class Cause(Result):
    """One thing that is wrong, and where: a JSON pointer, or a place in a document."""

    detail: str
    pointer: str | None = None
    line: int | None = None
    column: int | None = None


@dataclass(frozen=True, kw_only=True)
class Checked(Result):
    errors: tuple[Cause, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Run(Result):
    run_id: str
    status: str
    output: Any = None
    record: dict[str, Any] | None = None
    """What ran. Its fields depend on the type of the definition."""
    input: Any = None
    rejection: dict[str, Any] | None = None
    """Its `reason`, `kind` and `detail`."""
    type: str | None = None
    name: str | None = None
    version: int | None = None
    caller: str | None = None
    called_by: str | None = None
    triggerkind: str | None = None
    """`event`, `cron` or `every`, if a workflow's schedule started it."""
    triggerreference: str | None = None
    """The event or the due time that started it."""
    started_at: str | None = None
    ended_at: str | None = None
    note: str | None = None
    """Why an unfinished run is waiting, such as that no runner is up."""


@dataclass(frozen=True, kw_only=True)
class Trial(Result):
    output: Any
    view: Any
    position: int
    folded: int
    duplicates: int
    reused_ids: int = 0
    unreadable: int
    stalled: Stall | None = None
    partial: bool = False
    filter_errors: int = 0
    last_filter_error: FilterError | None = None
    mismatched: int = 0
    last_mismatch: FilterError | None = None
    emitted: int = 0
    emissions: list[dict[str, Any]] = field(default_factory=list)
    """The events that the function would have emitted."""
    trace: Any = None
    """What the code logged and what each event changed, as JSON."""
    failing_filters: tuple[int, ...] = ()
    """Those that failed on every event they were given, by index in `source.events`."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    output: Any
    version: int
    position: int
    age_ms: int
    """How long ago the view was last known to be current."""
    partial: bool = False
    """Whether the view was built from what was left of a trimmed or recreated history."""
    unknown_key: str | None = None
    """The key that the input named, if the view lacks it and so answered from `view.initial`."""


@dataclass(frozen=True, kw_only=True)
class AnswerBatch(Result):
    outputs: list[Any]
    """In the order of the inputs."""
    version: int
    position: int
    age_ms: int
    partial: bool


@dataclass(frozen=True, kw_only=True)
class Key(Result):
    key: str


@dataclass(frozen=True, kw_only=True)
class KeyView(Result):
    key: str
    view: Any
    version: int
    position: int
    age_ms: int
    partial: bool
    rank: float | None = None
    expires_at: str | None = None


@dataclass(frozen=True, kw_only=True)
class Row(Result):
    """A key and its view. The other fields are those of the page that it came in."""

    key: str
    view: Any
    version: int
    position: int
    age_ms: int
    partial: bool


@dataclass(frozen=True, kw_only=True)
class Sample(Result):
    time: str
    lag: int
    rate: float | None = None
    """Events folded per second since the sample before. None for the first, and after a gap."""


@dataclass(frozen=True, kw_only=True)
class Bot(Result):
    name: str
    instructions: str
    revision: int
    held: int
    open_cards: int
    model: str | None = None


@dataclass(frozen=True, kw_only=True)
class Prompt:
    text: str
    etag: str


@dataclass(frozen=True, kw_only=True)
class BotRun(Result):
    run_id: str
    outside: bool
    """Whether it has read outside text."""
    token: str | None = field(default=None, repr=False)
    """The token for the run's agent. Only `open_run` returns it."""


@dataclass(frozen=True, kw_only=True)
class Memory(Result):
    id: str
    text: str
    state: str
    digest: str
    change: str | None = None
    replaces: str | None = None
    held_because: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Card(Result):
    id: str
    kind: str
    state: str
    why: str
    text: str
    diff: list[dict[str, str]] | None = None
    outdated: bool = False
    test: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class ThreadLine(Result):
    at: str
    kind: str
    text: str


R = TypeVar("R", bound=Result)


def read(result: type[R], body: Any) -> R:
    """Raises ValueError if the JSON lacks a field, or has one of another type."""
    return msgspec.convert(_known(result, body), result)


def _known(result: type, body: Any) -> Any:
    """The fields of `result`, with `raw` added at each level."""
    if isinstance(body, list):
        return [_known(result, item) for item in body]
    if not isinstance(body, dict):
        return body
    return {
        name: _known(inner, body[name]) if inner else body[name]
        for name, inner in _fields(result).items()
        if name in body
    } | {"raw": body}


@cache
def _fields(result: type[Result]) -> dict[str, type[Result] | None]:
    """Its field names, each with the nested result class or None."""
    return {
        name: next((r for r in Result.__subclasses__() if r in (hint, *get_args(hint))), None)
        for name, hint in get_type_hints(result).items()
    }
