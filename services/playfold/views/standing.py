"""A view's standing: whether it can answer, and how current the answer would be."""

from dataclasses import dataclass
from typing import Literal, Self

from playfold.catalog import Build, Playbook
from playfold.views.checkpoints import Checkpoints
from playfold.views.queue import waiting
from playfold.views.records import Head, KeyedHead

STALE_MS = 30_000


@dataclass(frozen=True, slots=True)
class LastEvent:
    id: str
    time: str


@dataclass(frozen=True, slots=True)
class StalledEvent:
    id: str
    type: str
    time: str
    offset: int


@dataclass(frozen=True, slots=True)
class Stalled:
    kind: str
    event: StalledEvent | None
    error: str
    line: int | None
    key: str | None = None
    """In a keyed view, the key whose fold stalled it."""

    @classmethod
    def of(cls, head: Head) -> Self | None:
        if (stall := head.stall) is None:
            return None
        at = stall.event
        event = StalledEvent(at.id, at.type, at.time, at.offset) if at else None
        key = head.stalled_key if isinstance(head, KeyedHead) else None
        return cls(stall.kind, event, stall.error, stall.line, key)


@dataclass(frozen=True, slots=True, kw_only=True)
class Standing:
    name: str
    version: int
    state: Literal["waiting", "rebuilding", "live", "stalled"]
    position: int
    lag: int
    lag_ms: int
    age_ms: int
    stale: bool
    folded: int = 0
    duplicates: int = 0
    unreadable: int = 0
    skipped: int = 0
    partial: bool
    view_bytes: int = 0
    """In a keyed view, of all its keys together."""
    keys: int | None = None
    """None unless the view is keyed, and its build has begun."""
    last_event: LastEvent | None = None
    queue_position: int | None = None
    stalled: Stalled | None = None


def standing_of(
    playbook: Playbook, build: Build, checkpoints: Checkpoints, *, end: int, age_ms: int, now: int
) -> Standing:
    """`end` is the history's high watermark, and `age_ms` the time since the folder was heard."""
    checkpoint = checkpoints.of(build)
    if checkpoint is None:
        line = [waiter.id for waiter in waiting(playbook, checkpoints)]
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
            queue_position=line.index(build.id) + 1,
        )
    head = checkpoint.head
    lag = max(0, max(end, head.target) - head.position)
    # A folder that knew of no unread record when it was last heard is behind by at most its age.
    behind_ms = age_ms if head.behind_since is None else max(0, now - head.behind_since)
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
        unreadable=head.unreadable,
        skipped=head.skipped,
        partial=build.partial,
        view_bytes=head.view_bytes,
        keys=head.keys if isinstance(head, KeyedHead) else None,
        last_event=LastEvent(head.last_event.id, head.last_event.time) if head.last_event else None,
        stalled=Stalled.of(head),
    )
