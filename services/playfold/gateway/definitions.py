"""Saving, reading, rebuilding and retiring definitions."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

from msgspec.structs import asdict
from pydantic import Field

from playfold.agents.definitions import Documents, reacts_to_events, require_lookups, require_sound
from playfold.agents.workflows.model import Workflow
from playfold.engine.catalog.commands import (
    SEMANTICS,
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


class NewDefinition(Deployment):
    name: str
    source: str


class NewVersion(Deployment):
    source: str
    expected_version: int | None = Field(None, ge=1, lt=1 << 31)


class Rebuild(Deployment):
    skip: list[Position] = Field([], max_length=MAX_SKIPS, description="Offsets to pass over")
    from_earliest: bool = Field(False, description="Accept a trimmed or recreated history")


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
    """How the triggers of an active workflow stand, if it has any."""
    saved_at: str
    saved_by: str


class Definitions:
    def __init__(self, context: GatewayContext) -> None:
        self._context = context
        self._state = context.state
        self._documents = Documents(context.engine)
        self._schedules = Schedules(context.state, self._documents)

    async def create(self, caller: str, id: str, type: str, new: NewDefinition) -> int:
        """Gives the version's number, which is 1 unless the name is a retired one."""
        playbook = (await self._state.current_catalog()).playbook(id)
        earlier = playbook.definitions.get((type, new.name))
        expected = earlier.current.number if earlier and earlier.retired else 0
        await self._save(caller, playbook, type, new.name, new, expected)
        return expected + 1

    async def update(self, caller: str, id: str, type: str, name: str, new: NewVersion) -> int:
        """Gives the number of the version that has the source."""
        playbook = (await self._state.current_catalog()).playbook(id)
        definition = playbook.definition(type, name)
        playbook.require_active()
        if new.expected_version:
            definition.require_active()  # Whoever saw that version may not know of its retirement.
        seen = definition.current
        expected = new.expected_version or seen.number
        if (new.source, expected) == (seen.source, seen.number) and not definition.retired:
            return expected
        try:
            await self._save(caller, playbook, type, name, new, expected)
        except Conflict as conflict:
            # Two deployments of one file may race, and both then have what they asked for.
            same = new.expected_version is None and definition.current.source == new.source
            if conflict.kind != "stale" or not same:
                raise
            return definition.current.number
        return min(expected + 1, definition.current.number)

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
        await self._state.current_catalog()
        playbook, definition = await self._state.recall(id, name)
        if how.skip:
            # A slip of the finger must not silently drop an event that has yet to be published.
            end = await self._state.cluster.end(self._state.history(playbook))
            if max(how.skip) >= end:
                rule = f"The history ends at {end}, so it has no offset {max(how.skip)} to skip."
                raise InvalidInput.at("/skip", rule)
        # Repairing a rolling build must not stop the one that answers meanwhile.
        is_rolling = self._state.checkpoints.serving(definition) is not definition.builds[-1]
        await self._context.submit(
            (RollView if how.rolling or is_rolling else RebuildView)(
                **stamp(caller, id),
                name=name,
                expected_version=definition.current.number,
                skip=tuple(how.skip),
                origin=await self._earliest(playbook) if how.from_earliest else None,
            )
        )

    async def _earliest(self, playbook: Playbook) -> Origin:
        await self._state.cluster.create_history(playbook.id)
        return (await self._context.history(playbook)).origin

    async def _save(
        self,
        caller: str,
        playbook: Playbook,
        type: str,
        name: str,
        new: NewDefinition | NewVersion,
        expected: int,
    ) -> None:
        playbook.require_active()
        await require_sound(self._context.checker, new.source, type)
        earlier = playbook.definitions.get((type, name)) if expected else None
        if type == RECALL:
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
        if earlier:
            command = await self._revised(command, earlier, rolling=new.rolling)
        if reacts_to_events(await self._documents.of(type, new.source)):
            fields: dict[str, Any] = {"view": "rebuild", **asdict(command)}
            fields["history_end"] = await self._end_of(playbook)
            command = ReviseDefinition(**fields)
        await self._context.submit(command)

    async def _end_of(self, playbook: Playbook) -> Origin:
        cluster, history = self._state.cluster, self._state.history(playbook)
        topic, _, _ = await cluster.extent(history[0])
        return Origin(topic.id, await cluster.end(history))

    async def _revised(
        self, save: SaveDefinition, earlier: Definition, *, rolling: bool
    ) -> SaveDefinition:
        """The command that keeps the view, rolls it or revives the name, if the save does so."""
        revision = partial(ReviseDefinition, **asdict(save))
        if save.type == RECALL:
            if kept := self._build_to_keep(earlier, save.expected_version):
                later = earlier.builds[earlier.builds.index(kept) + 1 :]
                if await self._context.engine.folds_alike(kept.version.source, save.source):
                    return revision(view="keep", abandons=tuple(build.id for build in later))
            if rolling:
                return revision(view="roll")
        return revision(view="rebuild") if earlier.retired else save

    def _build_to_keep(self, definition: Definition, expected: int) -> Build | None:
        """The build that a new version keeps if it folds alike.

        It may return to the live view from a rolling build that has stalled, since that can no
        longer take over. A stalled view is never kept, so that its stall is of the new source.
        """
        if definition.retired or definition.current.number != expected:
            return None
        checkpoints, latest = self._state.checkpoints, definition.builds[-1]
        if (head := checkpoints.of(latest)) is None or not head.stall:
            return latest
        serving = checkpoints.serving(definition)
        return None if serving is latest else serving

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
