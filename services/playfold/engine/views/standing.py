"""A view's standing: whether it can answer, and how current the answer would be."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from playfold.engine.catalog.model import Build, Definition, Playbook
from playfold.engine.views import rebuild_queue as queue
from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.records import (
    EventLabel,
    FilterError,
    Head,
    KeyedHead,
    Stall,
    build_key,
    changes_key,
    emit_key,
)

STALE_MS = 30_000


@dataclass(frozen=True, slots=True)
class LastEvent:
    id: str
    time: str


@dataclass(frozen=True, slots=True)
class Stalled:
    kind: str
    event: EventLabel | None
    error: str
    line: int | None
    key: str | None = None
    """In a keyed view, the key whose fold stalled it."""

    @classmethod
    def of(cls, head: Head) -> Self | None:
        if (stall := head.stall) is None:
            return None
        key = head.stalled_key if isinstance(head, KeyedHead) else None
        return cls(stall.kind, stall.event, stall.error, stall.line, key)


@dataclass(frozen=True, slots=True)
class ChangesTopic:
    topic: str
    state: Literal["copying", "current", "failed"]
    """While it is `copying`, some keys may be missing, or be those of an earlier version."""
    error: str | None


def failing_filters(head: Head) -> tuple[int, ...]:
    """The filters that failed on every event they were given, by index in `source.events`."""
    counts = enumerate(zip(head.filter_given, head.filter_threw, strict=True))
    return tuple(index for index, (given, threw) in counts if 0 < given == threw)


def newly_failing(new: Head, old: Head) -> list[int]:
    """The filters that fail on every event in the new build, and did not in the old one."""
    return [index for index in failing_filters(new) if index not in failing_filters(old)]


def unfit_to_replace(new: Head, old: Head) -> Stall | None:
    """The stall for a rolling build that has caught up, but has a newly broken filter.

    A filter that fails on every event leaves the view empty, so it must not replace the live one.
    """
    if new.state != "rebuilding" or new.position < new.target:
        return None
    if not (failing := newly_failing(new, old)):
        return None
    faults = filter(None, (new.last_filter_error, new.last_mismatch))
    error = f"Filter {failing[0] + 1} failed on every event that it was given."
    # A view that continues another may have its counts without its last failure.
    if (last := max(faults, key=lambda fault: fault.event.offset, default=None)) is None:
        return Stall("filter", error)
    error += f" The last failure was at offset {last.event.offset}: {last.error}"
    return Stall("filter", error, line=last.line)


@dataclass(frozen=True, slots=True, kw_only=True)
class Standing:
    name: str
    version: int
    state: Literal["waiting", "rebuilding", "live", "stalled"]
    position: int
    lag: int
    lag_ms: int
    age_ms: int
    """The time since it was known to be current or, if never live, since its folder's heartbeat."""
    stale: bool
    folded: int = 0
    duplicates: int = 0
    reused_ids: int = 0
    """Events with the source, id, type and subject of an earlier one, and other data."""
    unreadable: int = 0
    skipped: int = 0
    filter_errors: int = 0
    """On how many events a filter threw, which counts as no match."""
    last_filter_error: FilterError | None = None
    mismatched: int = 0
    """How many events were left out because their data breaks a filter's `schema`."""
    last_mismatch: FilterError | None = None
    failing_filters: tuple[int, ...] = ()
    partial: bool
    view_bytes: int = 0
    """In a keyed view, of all its keys together."""
    keys: int | None = None
    """None unless the view is keyed, and its build has begun."""
    last_event: LastEvent | None = None
    queue_position: int | None = None
    stalled: Stalled | None = None
    emitted: int = 0
    """How many events the function's `emit` rules have appended, in all its versions."""
    too_deep: int = 0
    """How many events were not emitted, because their chain of causes was too deep."""
    changes: ChangesTopic | None = None
    rolling: "Standing | None" = None
    """The standing of a build that is to replace this one, once it has caught up."""


def view_age_ms(head: Head, heartbeat_age_ms: int, now: int) -> int:
    """How long ago a view that is or was live was last known to be current."""
    stalled_at = head.live_at if head.state == "stalled" else None
    return max(heartbeat_age_ms, now - min(head.behind_since or now, stalled_at or now))


def function_standing(
    playbook: Playbook,
    definition: Definition,
    checkpoints: Checkpoints,
    *,
    end: int,
    age_ms: int,
    now: int,
) -> Standing:
    """The serving build's standing, with any rolling one's. `standing_of` has the arguments."""
    serving, latest = checkpoints.serving(definition), definition.builds[-1]
    standing = standing_of(playbook, serving, checkpoints, end=end, age_ms=age_ms, now=now)
    if emits := checkpoints.emits.get(emit_key(playbook.id, definition.name)):
        standing = replace(standing, emitted=emits.emitted, too_deep=emits.too_deep)
    if cursor := checkpoints.changes.get(changes_key(playbook.id, definition.name)):
        last_live = checkpoints.last_live(definition)
        follows = last_live is not None and cursor.build == build_key(last_live[0])
        state = cursor.state if follows or cursor.state == "failed" else "copying"
        standing = replace(standing, changes=ChangesTopic(cursor.topic, state, cursor.error))
    if serving is latest:
        return standing
    rolling = standing_of(playbook, latest, checkpoints, end=end, age_ms=age_ms, now=now)
    return replace(standing, rolling=rolling)


def standing_of(
    playbook: Playbook, build: Build, checkpoints: Checkpoints, *, end: int, age_ms: int, now: int
) -> Standing:
    """`end` is the history's high watermark, and `age_ms` the age of its folder's heartbeat."""
    head = checkpoints.of(build)
    if head is None:
        lag = max(0, end - build.origin.start)
        return Standing(
            name=build.name,
            version=build.version.number,
            state="waiting",
            position=build.origin.start,
            lag=lag,
            lag_ms=max(0, now - build.time) if lag else 0,
            age_ms=age_ms,
            stale=age_ms > STALE_MS,
            partial=build.partial,
            queue_position=queue.place(playbook, checkpoints, build),
        )
    lag = max(0, max(end, head.target) - head.position)
    # Without `behind_since`, the view was current at the last heartbeat.
    behind_ms = age_ms if head.behind_since is None else max(0, now - head.behind_since)
    if head.live_at is not None:
        age_ms = view_age_ms(head, age_ms, now)
    return Standing(
        name=build.name,
        version=build.version.number,
        state=head.state,
        position=head.position,
        lag=lag,
        lag_ms=behind_ms if lag else 0,
        age_ms=age_ms,
        stale=age_ms > STALE_MS,
        folded=head.folded,
        duplicates=head.duplicates,
        reused_ids=head.reused_ids,
        unreadable=head.unreadable,
        skipped=head.skipped,
        filter_errors=head.filter_errors,
        last_filter_error=head.last_filter_error,
        mismatched=head.mismatched,
        last_mismatch=head.last_mismatch,
        failing_filters=failing_filters(head),
        partial=build.partial,
        view_bytes=head.view_bytes,
        keys=head.keys if isinstance(head, KeyedHead) else None,
        last_event=LastEvent(head.last_event.id, head.last_event.time) if head.last_event else None,
        stalled=Stalled.of(head),
    )
