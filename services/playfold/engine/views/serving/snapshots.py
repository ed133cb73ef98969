"""Choosing which version of a view serves a caller, and holding it at one position."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from playfold.engine.catalog.model import Build, Definition, Playbook
from playfold.engine.documents.recall import RecallDocument
from playfold.engine.sandbox.engine import Engine
from playfold.engine.sandbox.key_state import as_expiry, has_expired, view_of
from playfold.engine.sandbox.key_views import Read
from playfold.engine.views import rebuild_queue as queue
from playfold.engine.views.records import ExpiringHead, Head, KeyedHead, build_key
from playfold.engine.views.serving.state import ServedState
from playfold.engine.views.stalls import describe_stall
from playfold.engine.views.standing import Stalled, view_age_ms
from playfold.engine.views.state_store import StateStore
from playfold.platform.clock import now_ms
from playfold.platform.problems import Cause, Conflict, Problem, Unavailable
from playfold.platform.store.key_value import Scan, Span

WAIT_SECONDS = 3.0
USUAL_AGE_MS = 3000
"""A view that keeps up is never older than this, since it has a heartbeat every second."""


@dataclass(frozen=True, slots=True)
class Freshness:
    """How current a caller needs the answer to be."""

    after: int | Literal["now"] | None = None
    previous: bool = False
    min_version: int = 0
    max_age_seconds: float | None = None
    """None means the operator's limit, or no limit if `previous` is set."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Provenance:
    """What a reply says of the view that it comes from."""

    version: int
    position: int
    age_ms: int
    partial: bool
    """Whether the view was built from what was left of a trimmed or recreated history."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A view at one position, which later checkpoints do not change."""

    build: Build
    head: Head
    document: RecallDocument
    age_ms: int
    after: int | None
    """The position that the caller asked it to have reached."""
    expired_by: bytes
    """Keys count as expired up to this time, which is in the form of `key_state.as_expiry`."""
    states: Read
    """Reads the stored states of keys, including those that have expired."""
    _store: StateStore

    @property
    def resets(self) -> int:
        """How many times its store has dropped all keys, to restore them from Kafka."""
        return self._store.resets

    def views(self, keys: Sequence[str]) -> list[bytes]:
        """The JSON of each key's view, which is empty if it has none or has expired."""
        by = self.expired_by
        return [b"" if has_expired(state, by) else view_of(state) for state in self.states(keys)]

    def scan(self, span: Span) -> Scan:
        """Call it before the first await, since a scan starts from the store as it is then."""
        assert self._store.checkpoints.of(self.build) is self.head
        return self._store.scan(build_key(self.build), span)

    def provenance(self, *others: "Snapshot") -> dict[str, Any]:
        """The fields of a `Provenance`. A reply that uses other views is as old as the oldest."""
        views = self, *others
        return {
            "version": self.build.version.number,
            "position": min(view.head.position for view in views),
            "age_ms": max(view.age_ms for view in views),
            "partial": any(view.build.partial for view in views),
        }


class Snapshots:
    def __init__(self, state: ServedState, engine: Engine) -> None:
        self._state = state
        self._engine = engine

    async def take(self, id: str, name: str, freshness: Freshness) -> Snapshot:
        """Refuses unless some version of the view is as current as the caller needs."""
        playbook, definition = await self._state.recall(id, name)
        build, after = await self._current_enough(playbook, definition, freshness)
        document = await self._engine.document(build.version.source)
        now = await self._expiry_time(playbook, build)
        # The view may have moved on meanwhile. No await may come between its head and its state.
        if (head := self._state.checkpoints.of(build)) is None:
            return await self.take(id, name, freshness)
        age_ms = self._age_ms(playbook, definition, build, head)
        self._require_recent(name, age_ms, freshness)
        return self._hold(playbook, build, head, document, age_ms, after, now)

    async def take_to_inspect(self, id: str, name: str, max_age_seconds: float | None) -> Snapshot:
        """The serving build, if it is live or stalled. A stalled one is as it was at its stall."""
        playbook, definition = await self._state.recall(id, name)
        build = self._state.checkpoints.serving(definition)
        document = await self._engine.document(build.version.source)
        now, head = await self._expiry_time(playbook, build), self._state.checkpoints.of(build)
        retired = playbook.retired or definition.retired
        if retired or build is not self._state.checkpoints.serving(definition):
            return await self.take_to_inspect(id, name, max_age_seconds)
        # A build that stalled before it began has a head without keys, whatever its document.
        began = isinstance(head, KeyedHead) or not document.keying
        began = began and self._state.checkpoints.has_state(build)
        if head is None or head.state == "rebuilding" or not began:
            raise self._refusal(playbook, build)
        age_ms, stalled = self._age_ms(playbook, definition, build, head), head.state == "stalled"
        # Whoever repairs a stalled view needs its keys however old they are.
        freshness = Freshness(previous=stalled, max_age_seconds=max_age_seconds)
        self._require_recent(name, age_ms, freshness)
        return self._hold(playbook, build, head, document, age_ms, None, 0 if stalled else now)

    async def _expiry_time(self, playbook: Playbook, build: Build) -> int:
        """The time by which keys count as expired: now, unless the view has fallen behind.

        An unread event may renew a key, so a lagging view uses the time when it was last current.
        """
        head, now = self._state.checkpoints.of(build), now_ms()
        if not isinstance(head, ExpiringHead):
            return now
        behind_ms = view_age_ms(head, self._state.age_ms(playbook), now) - USUAL_AGE_MS
        if behind_ms <= 0 or await self._state.has_read_all(playbook, head.position):
            return now
        return now - behind_ms

    def _hold(
        self,
        playbook: Playbook,
        build: Build,
        head: Head,
        document: RecallDocument,
        age_ms: int,
        after: int | None,
        now: int,
    ) -> Snapshot:
        store = self._state.store(playbook)
        by = as_expiry(max(now, head.clock) if isinstance(head, ExpiringHead) else 0)
        states = store.snapshot(build_key(build))
        return Snapshot(build, head, document, age_ms, after, by, states, store)

    async def _current_enough(
        self, playbook: Playbook, definition: Definition, freshness: Freshness
    ) -> tuple[Build, int | None]:
        """The build that serves, and the position that the caller asked it to reach."""
        if definition.current.number < freshness.min_version:
            await self._state.current_catalog()
        build, head = self._choose_build(playbook, definition, freshness)
        if freshness.after is None:
            return build, None
        history = self._state.history(playbook)
        after = (
            await self._state.cluster.end(history) if freshness.after == "now" else freshness.after
        )

        def reached() -> bool:
            return self._choose_build(playbook, definition, freshness)[1].position >= after

        await self._state.views.changed.until(reached, WAIT_SECONDS)
        build, head = self._choose_build(playbook, definition, freshness)
        if head.position < after:
            raise Unavailable(
                "behind",
                f"{build.name!r} has read to position {head.position}, "
                f"and did not reach {after} within {WAIT_SECONDS:g} s.",
            )
        return build, after

    def _choose_build(
        self, playbook: Playbook, definition: Definition, freshness: Freshness
    ) -> tuple[Build, Head]:
        """The serving build if it is live, or else the last live one if the caller accepts that."""
        playbook.require_active()
        definition.require_active()
        checkpoints = self._state.checkpoints
        build = checkpoints.serving(definition)
        if build.version.number < freshness.min_version:
            build = definition.builds[-1]
        if build.version.number < freshness.min_version:
            raise Unavailable(
                "behind",
                f"{build.name!r} is at version {build.version.number}, "
                f"and at least {freshness.min_version} was asked for.",
            )
        head = checkpoints.of(build)
        if head and head.state == "live":
            return build, head
        previous = checkpoints.last_live(definition) if freshness.previous else None
        if previous and previous[0].id in definition.tainted:
            previous = None
        if previous and previous[0].version.number >= freshness.min_version:
            return previous
        raise self._refusal(playbook, build)

    def _age_ms(self, playbook: Playbook, definition: Definition, build: Build, head: Head) -> int:
        """A superseded view has also aged since the save that stopped its folding."""
        now = now_ms()
        age_ms = view_age_ms(head, self._state.age_ms(playbook), now)
        if build is definition.builds[-1]:
            return age_ms
        stops = (
            one.time for one in definition.builds if one.order > build.order and not one.rolling
        )
        return max(age_ms, now - next(stops, now))

    def _require_recent(self, name: str, age_ms: int, freshness: Freshness) -> None:
        limit = freshness.max_age_seconds
        if limit is None and not freshness.previous:
            limit = self._state.cluster.settings.max_age_seconds
        if limit is not None and age_ms > limit * 1000:
            raise Unavailable(
                "behind",
                f"{name!r} was last known to be current {age_ms / 1000:.1f} s ago, and the limit "
                f"is {limit:g} s. To accept that, give a larger `_max_age` or `max_age`.",
            )

    def _refusal(self, playbook: Playbook, build: Build) -> Problem:
        """Why a build that is not live can't answer."""
        what, head = (
            f"Version {build.version.number} of {build.name!r}",
            self._state.checkpoints.of(build),
        )
        if head is None:
            place = queue.place(playbook, self._state.checkpoints, build)
            return Unavailable("rebuilding", f"{what} is number {place} in line to be built.")
        if stalled := Stalled.of(head):
            causes = [Cause(stalled.error, line=stalled.line)] if stalled.line else []
            return Conflict("stalled", f"{what} {describe_stall(asdict(stalled))}", causes)
        return Unavailable(
            "rebuilding", f"{what} has read to position {head.position} of {head.target}."
        )
