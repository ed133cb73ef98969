"""Where a save's or a rebuild's view starts: at an event, or from the state of the last view."""

from contextlib import suppress
from dataclasses import dataclass, replace

from playfold.engine.catalog.commands import Continuation, Origin, RebuildView, RollView
from playfold.engine.catalog.model import RECALL, Build, Definition, Playbook
from playfold.engine.views.history_checks import history_stall
from playfold.gateway.context import GatewayContext, stamp
from playfold.platform.problems import Conflict, InvalidInput, Unavailable

_BEGIN_SECONDS = 2
_MOVES = 3


@dataclass(frozen=True, slots=True)
class Start:
    """Where a new build begins. If both fields are None, the catalog chooses its usual origin."""

    origin: Origin | None = None
    continues: Continuation | None = None


class BuildStarts:
    def __init__(self, context: GatewayContext) -> None:
        self._context = context
        self._state = context.state

    async def from_earliest(self, playbook: Playbook) -> Start:
        """Starts at the earliest event that is kept. Creates the topic again if it was deleted."""
        await self._state.cluster.create_history(playbook.id)
        return Start(origin=(await self._context.history(playbook)).origin)

    async def without_loss(
        self, playbook: Playbook, definition: Definition | None, usual: Origin
    ) -> Start:
        """Starts at the usual origin, or at the earliest event that is kept if that is later.

        Refuses if the present view has folded events that have since been dropped, because the
        new view would silently lack them.
        """
        if not playbook.trims:
            return Start()
        history, checkpoints = await self._context.history(playbook), self._state.checkpoints

        def is_dropped(origin: Origin) -> bool:
            return origin.history_id == history.id and origin.start < history.start

        replaced = definition and checkpoints.to_continue(definition)
        if replaced and is_dropped(replaced.origin):
            raise Conflict(
                "trimmed",
                f"The view of {replaced.name!r} began at offset {replaced.origin.start}, and the "
                f"events before offset {history.start} are no longer kept, so a new view would "
                "lack them. Give `--continue` to start from the present view's state, or "
                "`--from-earliest` to fold only the events that are kept.",
            )
        # Moving the origin abandons any segments before it. If a gap separates some from the rest
        # of the history, that is for an operator to decide, with `--from-earliest`.
        segments = checkpoints.segments.get(playbook.id, {}).values()
        has_gap = any(segment.end <= history.start for segment in segments)
        return Start(origin=history.origin if is_dropped(usual) and not has_gap else None)

    async def continuing(
        self, playbook: Playbook, definition: Definition, source: str, skip: frozenset[int]
    ) -> Start | None:
        """Starts from the state of the function's present view. None if there is no such state."""
        history = await self._context.history(playbook)
        await self._state.views.sync(playbook.partition)
        checkpoints = self._state.checkpoints
        if not ((build := checkpoints.to_continue(definition)) and (head := checkpoints.of(build))):
            return None
        # The view may have read on since the history's end was taken.
        topic = replace(history.topic, end=None)
        if stall := history_stall(build, head.position, topic, trims=playbook.trims):
            raise Conflict("stalled", f"The view cannot be continued. {stall.error}")
        if (first := min(skip - build.skip, default=head.position)) < head.position:
            rule = (
                f"The view has read to {head.position}, so its state already holds the event at "
                f"offset {first}. To continue it, skip only later events."
            )
            raise InvalidInput.at("/skip", rule)
        if build.id in definition.tainted and not await self._context.engine.migrate_outline(
            source
        ):
            raise Conflict(
                "stale",
                f"The view of {build.name!r} holds erased data, so it is continued only through a "
                "`migrate` that leaves that out.",
            )
        return Start(continues=Continuation(build.id, await self._migrates(build, source)))

    async def follow_drops(
        self, caller: str, playbook: Playbook, name: str, build_id: str, *, accepted: bool
    ) -> None:
        """Restarts a new build further on, if `keep_events` dropped its first events meanwhile.

        A save can race with the folder's retention. If the build replaces an existing view, it is
        restarted only if the caller `accepted` the loss of events.
        """
        definition, checkpoints = playbook.definition(RECALL, name), self._state.checkpoints
        replaces_state = any(map(checkpoints.has_state, definition.lineage[:-1]))
        replaces_state |= definition.builds[-1].continues is not None
        if not playbook.keep_events_ms or (replaces_state and not accepted):
            return
        # The save itself has succeeded. If this fails, the view stalls and gives the remedy.
        with suppress(Conflict, Unavailable):
            for _ in range(_MOVES):
                build = definition.builds[-1]
                origin = build.id == build_id and await self._later_origin(playbook, build)
                if not origin or definition.builds[-1] is not build:
                    return
                command = (RollView if build.rolling else RebuildView)(
                    **stamp(caller, playbook.id),
                    name=name,
                    expected_version=build.version.number,
                    skip=(),
                    origin=origin,
                )
                await self._context.submit(command)
                build_id = command.id

    async def _later_origin(self, playbook: Playbook, build: Build) -> Origin | None:
        """Where the history now starts, if the build needs earlier events. Otherwise None.

        It first waits for the build's first checkpoint. From then on the folder keeps the events
        that the build needs, and any earlier drop is committed.
        """
        checkpoints = self._state.checkpoints
        await self._state.views.changed.until(lambda: checkpoints.of(build), _BEGIN_SECONDS)
        history, head = await self._context.history(playbook), checkpoints.of(build)
        position = head.position if head else build.origin.start
        is_late = history.id == build.origin.history_id and position < history.start
        return history.origin if is_late else None

    async def _migrates(self, build: Build, source: str) -> bool:
        """Whether the build's state has to be migrated for this source. Refuses if it cannot be."""
        engine, earlier = self._context.engine, build.version
        if await engine.folds_alike(earlier.source, source):
            return False
        old, new = await engine.document(earlier.source), await engine.document(source)
        if (old.keying is None) != (new.keying is None):
            which = "the new one has none" if old.keying else "the new one has"
            rule = (
                f"Version {earlier.number} of {build.name!r} has {'' if old.keying else 'no '}keys "
                f"and {which}, so it cannot start from that state. Save it under another name, or "
                "give `--from-earliest` in place of `--continue`."
            )
            raise InvalidInput.at("/continue", rule)
        migrate = await engine.migrate_outline(source)
        if migrate and migrate == await engine.migrate_outline(earlier.source):
            rule = (
                f"Version {earlier.number} of {build.name!r} has the same `migrate`, so its state "
                "is already as that leaves it, and would be migrated twice. Remove `migrate`, or "
                "write it for that version's state."
            )
            raise InvalidInput.at("/continue", rule)
        return True
