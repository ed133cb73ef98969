"""Saving, reading, rebuilding and retiring definitions."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

from msgspec.structs import asdict
from pydantic import Field

from playfold.agents.definitions import Documents, reacts_to_events, require_lookups, require_sound
from playfold.agents.workflows.model import Workflow
from playfold.engine.catalog.commands import (
    SEMANTICS,
    ContinueView,
    Origin,
    RebuildView,
    ReviseDefinition,
    RollView,
    SaveDefinition,
)
from playfold.engine.catalog.model import RECALL, Build, Definition, Playbook
from playfold.engine.documents.recall import RecallDocument
from playfold.engine.events.times import format_time
from playfold.engine.views.standing import Standing
from playfold.gateway.build_starts import BuildStarts, Start
from playfold.gateway.context import GatewayContext, stamp
from playfold.gateway.schedules import ScheduleInfo, Schedules
from playfold.platform.http.bodies import Body
from playfold.platform.problems import Conflict, InvalidInput
from playfold.platform.signals import first

MAX_SKIPS = 1000
MAX_WAIT_SECONDS = 30
MAX_OTHERS = 256
"""The limit on a playbook's reasoning functions, and on its workflows. Idle ones cost nothing."""

Position = Annotated[int, Field(ge=0, lt=1 << 62)]


class Deployment(Body):
    """How a recall function's view is replaced. Other types of definition ignore it."""

    rolling: bool = Field(
        False, description="Let the live view go on answering until the new one has caught up"
    )
    wait: float = Field(
        0,
        ge=0,
        le=MAX_WAIT_SECONDS,
        description="Seconds to wait for the view to be live or stalled. `standing` says which",
    )
    from_earliest: bool = Field(
        False, description="Fold only the events that are kept, in a trimmed or recreated history"
    )
    continue_: bool = Field(
        False,
        alias="continue",
        description="Start from the present view's state and position, through any `migrate`",
    )

    def require_one_start(self) -> None:
        if self.from_earliest and self.continue_:
            raise InvalidInput.at("/continue", "Give `continue` or `from_earliest`, not both.")


class NewDefinition(Deployment):
    name: str
    source: str


class NewVersion(Deployment):
    source: str
    expected_version: int | None = Field(None, ge=1, lt=1 << 31)
    dry_run: bool = Field(
        False, description="Save nothing, but refuse as a save would, except over `lookups`"
    )


class Rebuild(Deployment):
    skip: list[Position] = Field([], max_length=MAX_SKIPS, description="Offsets to pass over")


@dataclass(frozen=True, slots=True)
class DefinitionInfo:
    type: str
    name: str
    version: int
    status: Literal["active", "superseded", "retired"]
    source: str
    description: str | None
    input_schema: Any
    output_schema: Any
    keyed: bool
    """Whether it is a recall function with `view.key` or `view.keys`."""
    ranked: bool
    expires_ms: int | None
    """How long a key stays after the last event that was folded into it."""
    lookups: list[str]
    standing: Standing | None
    schedule: ScheduleInfo | None
    """The status of an active workflow's triggers, if it has any."""
    saved_at: str
    saved_by: str


@dataclass(frozen=True, slots=True)
class DryRun(DefinitionInfo):
    """The definition as it still is, and what the save would do to its view."""

    keeps_view: bool
    """Whether the new version would go on with the present view, and so need no rebuild."""


class Saved(NamedTuple):
    version: int
    """The version that has the source, or the latest one after a dry run."""
    keeps_view: bool


class Definitions:
    def __init__(self, context: GatewayContext) -> None:
        self._context = context
        self._state = context.state
        self._documents = Documents(context.engine)
        self._schedules = Schedules(context.state, self._documents)
        self._starts = BuildStarts(context)

    async def create(self, caller: str, id: str, type: str, new: NewDefinition) -> int:
        """Gives the version's number, which is 1 unless the name is a retired one."""
        new.require_one_start()
        playbook = (await self._state.current_catalog()).playbook(id)
        earlier = playbook.definitions.get((type, new.name))
        expected = earlier.current.number if earlier and earlier.retired else 0
        await self._save(caller, playbook, type, new.name, new, expected)
        return expected + 1

    async def update(self, caller: str, id: str, type: str, name: str, new: NewVersion) -> Saved:
        new.require_one_start()
        playbook = (await self._state.current_catalog()).playbook(id)
        definition = playbook.definition(type, name)
        playbook.require_active()
        if new.expected_version:
            # Do not revive it for a caller who may not know that it has been retired.
            definition.require_active()
        seen = definition.current
        expected = new.expected_version or seen.number
        if (new.source, expected) == (seen.source, seen.number) and not definition.retired:
            return Saved(expected, keeps_view=type == RECALL)
        try:
            command = await self._save(caller, playbook, type, name, new, expected)
        except Conflict as conflict:
            # Two deployments of one file may race, and both then have what they asked for.
            same = new.expected_version is None and definition.current.source == new.source
            if conflict.kind != "stale" or not same:
                raise
            return Saved(definition.current.number, keeps_view=type == RECALL)
        keeps_view = isinstance(command, ReviseDefinition) and command.view == "keep"
        return Saved(min(expected + 1, definition.current.number), keeps_view)

    async def settle(self, id: str, name: str, seconds: float, stopping: asyncio.Event) -> None:
        """Waits until a recall function's latest build is live or stalled."""
        _, definition = await self._state.definition(id, RECALL, name)

        def settled() -> bool:
            head = self._state.checkpoints.of(definition.builds[-1])
            return definition.retired or (head is not None and head.state != "rebuilding")

        await first(self._state.views.changed.until(settled, seconds), stopping.wait())

    async def get(self, id: str, type: str, name: str, version: int | None) -> DefinitionInfo:
        await self._state.find(lambda c: c.playbook(id).definition(type, name).version(version))
        playbook, definition = await self._state.definition(id, type, name)
        await self._state.refresh_end(playbook)
        return await self.info(playbook, definition, version)

    async def rebuild(self, caller: str, id: str, name: str, how: Rebuild) -> None:
        how.require_one_start()
        await self._state.current_catalog()
        playbook, definition = await self._state.recall(id, name)
        if how.skip:
            # A mistyped offset must not silently skip an event that has yet to be published.
            end = await self._state.cluster.end(self._state.history(playbook))
            if max(how.skip) >= end:
                rule = f"The history ends at {end}, so it has no offset {max(how.skip)} to skip."
                raise InvalidInput.at("/skip", rule)
        # Repairing a rolling build must not stop the one that answers meanwhile.
        latest = definition.builds[-1]
        is_rolling = self._state.checkpoints.serving(definition) is not latest
        rolling, version, usual = how.rolling or is_rolling, definition.current, latest.origin
        start = await self._start(playbook, definition, version.source, how, usual, how.skip)
        fields: dict[str, Any] = {"name": name, "expected_version": version.number}
        fields |= {**stamp(caller, id), "skip": tuple(how.skip)}
        await self._context.submit(
            ContinueView(**fields, continues=start.continues, rolling=rolling)
            if start.continues
            else (RollView if rolling else RebuildView)(**fields, origin=start.origin)
        )
        await self._starts.follow_drops(
            caller, playbook, name, fields["id"], accepted=how.from_earliest
        )

    async def _start(
        self,
        playbook: Playbook,
        definition: Definition | None,
        source: str,
        how: Deployment,
        usual: Origin,
        skip: Sequence[int] = (),
    ) -> Start:
        """Where the new build begins. `continue` is ignored if there is no state to continue."""
        if how.from_earliest:
            return await self._starts.from_earliest(playbook)
        start = None
        if how.continue_ and definition:
            start = await self._starts.continuing(playbook, definition, source, frozenset(skip))
        return start or await self._starts.without_loss(playbook, definition, usual)

    async def _save(
        self,
        caller: str,
        playbook: Playbook,
        type: str,
        name: str,
        new: NewDefinition | NewVersion,
        expected: int,
    ) -> SaveDefinition:
        """Returns the command that it submitted, or in a dry run would have submitted."""
        playbook.require_active()
        await require_sound(self._context.checker, new.source, type)
        earlier = playbook.definitions.get((type, name)) if expected else None
        dry_run = isinstance(new, NewVersion) and new.dry_run
        # A dry run does not check lookups: they may name functions that are about to be saved.
        if type == RECALL and not dry_run:
            await require_lookups(self._context.engine, playbook, name, new.source)
        command = SaveDefinition(
            **stamp(caller, playbook.id),
            type=type,
            name=name,
            source=new.source,
            semantics=SEMANTICS,
            expected_version=expected,
            limit=self._state.cluster.settings.max_functions if type == RECALL else MAX_OTHERS,
        )
        if type == RECALL:
            command = await self._with_view(command, playbook, earlier, new)
        elif earlier and earlier.retired:
            command = ReviseDefinition(**asdict(command), view="rebuild")
        if dry_run:
            self._state.replica.catalog.check(command)
            return command
        if reacts_to_events(await self._documents.of(type, new.source)):
            fields: dict[str, Any] = {"view": "rebuild", **asdict(command)}
            fields["history_end"] = await self._context.history_end(playbook)
            command = ReviseDefinition(**fields)
        await self._context.submit(command)
        if type == RECALL:
            await self._starts.follow_drops(
                caller, playbook, name, command.id, accepted=new.from_earliest
            )
        return command

    async def _with_view(
        self, save: SaveDefinition, playbook: Playbook, earlier: Definition | None, how: Deployment
    ) -> SaveDefinition:
        """Adds to a save whether the view is kept, rolled or rebuilt, and where it starts.

        A plain rebuild from the usual origin needs no more, so then this returns `save` itself.
        """
        revision = partial(ReviseDefinition, **asdict(save))
        if earlier and (kept := self._build_to_keep(earlier, save.expected_version)):
            later = tuple(one.id for one in earlier.builds[earlier.builds.index(kept) + 1 :])
            if await self._serves(kept, save.source):
                # If another build begins first, the catalog makes this save a rolling build
                # instead. That must start where the kept view did.
                return revision(view="keep", abandons=later, origin=kept.origin if later else None)
        self._state.replica.catalog.check(revision(view="rebuild") if earlier else save)
        start = await self._start(playbook, earlier, save.source, how, playbook.origin)
        if start == Start() and not (earlier and (how.rolling or earlier.retired)):
            return save
        return revision(
            view="roll" if earlier and how.rolling else "rebuild",
            origin=start.origin,
            continues=start.continues,
        )

    async def _serves(self, build: Build, source: str) -> bool:
        """Whether folding with this source would give the same view as the build has."""
        engine, own = self._context.engine, build.version.source
        if not await engine.folds_alike(own, source):
            return False
        if not (build.continues and build.continues.migrates):
            return True
        # A build that is still copying its state may restart, and then needs the same `migrate`.
        same = await engine.migrate_outline(own) == await engine.migrate_outline(source)
        return same or self._state.checkpoints.has_state(build)

    def _build_to_keep(self, definition: Definition, expected: int) -> Build | None:
        """The build that a new version keeps if it folds alike.

        That is the latest build, or the live one beside it if the latest is rolling and has
        stalled. A stalled build is never kept, so that a stall always refers to the current
        source. Nor is a build that may hold erased data.
        """
        if definition.retired or definition.current.number != expected:
            return None
        checkpoints, latest = self._state.checkpoints, definition.builds[-1]
        kept = latest
        if (head := checkpoints.of(latest)) and head.stall:
            kept = checkpoints.serving(definition)
            if kept is latest:
                return None
        return None if kept.id in definition.tainted else kept

    async def info(
        self, playbook: Playbook, definition: Definition, number: int | None
    ) -> DefinitionInfo:
        version = definition.version(number)
        document = await self._documents.of(definition.type, version.source)
        status: Literal["active", "superseded", "retired"] = "active"
        if playbook.retired or definition.retired:
            status = "retired"
        elif version is not definition.current:
            status = "superseded"
        has_view = definition.type == RECALL and status == "active"
        recall = document if isinstance(document, RecallDocument) else None
        keying = recall.keying if recall else None
        schedule = None
        if status == "active" and isinstance(document, Workflow) and document.schedule:
            schedule = await self._schedules.of(playbook, definition)
        return DefinitionInfo(
            type=definition.type,
            name=definition.name,
            version=version.number,
            status=status,
            source=version.source,
            description=document.description,
            input_schema=document.input_schema.raw if document.input_schema else None,
            output_schema=document.output_schema.raw if document.output_schema else None,
            keyed=keying is not None,
            ranked=bool(keying and keying.rank),
            expires_ms=keying.expires_ms if keying else None,
            lookups=[lookup.name for lookup in recall.lookups] if recall else [],
            standing=self._state.standing(playbook, definition) if has_view else None,
            schedule=schedule,
            saved_at=format_time(version.time),
            saved_by=version.caller,
        )
