"""Imports that are under way, and a playbook's catalog state as the commands of an archive.

An import reserves its playbook id from `BeginImport` on, for as long as its history topic exists.
So no other playbook can take over that topic, and deleting the topic abandons the import.
"""

from collections.abc import Iterator

from msgspec.structs import asdict, replace

from playfold.engine.catalog.commands import (
    SEMANTICS,
    BeginImport,
    Command,
    CreatePlaybook,
    EndImport,
    ImportBuild,
    ImportChange,
    Origin,
)
from playfold.engine.catalog.model import RECALL, Build, Definition, Playbook
from playfold.platform.problems import Conflict, quoted


class Imports:
    def __init__(self) -> None:
        self.unfinished: dict[str, Playbook] = {}

    def begun(self, id: str) -> BeginImport | None:
        return self.unfinished[id].imported if id in self.unfinished else None

    def require_topic_free(self, command: CreatePlaybook) -> None:
        history_id = command.end.history_id if isinstance(command, BeginImport) else None
        begun = self.begun(command.playbook)
        if begun and begun.end.history_id == (history_id or command.history_id):
            raise Conflict(
                "taken",
                f"An import into {command.playbook!r} has begun and not ended. Run it again with "
                "the same file, or give it up by deleting the playbook's topic.",
            )

    def check(self, command: ImportChange | ImportBuild | EndImport) -> None:
        if (playbook := self.unfinished.get(command.playbook)) is None:
            raise Conflict("stale", f"No import into {quoted(command.playbook)} is under way.")
        if isinstance(command, ImportBuild):
            playbook.definition(RECALL, command.name).version(command.version)
        elif isinstance(command, ImportChange) and command.source is None:
            playbook.definition(command.type, command.name)

    def new_playbook(self, command: CreatePlaybook) -> Playbook:
        """Creates a playbook, in place of any unfinished import with its id.

        It gets that import's partition, so that its folder can delete what the import left.
        """
        origin = Origin(command.history_id, 0)
        old = self.unfinished.pop(command.playbook, None)
        if old is None or old.imported is None:
            return Playbook(command, origin)
        abandoned = (*old.abandoned, old.imported.end.history_id)
        return Playbook(replace(command, partition=old.partition), origin, abandoned=abandoned)

    def begin(self, command: BeginImport) -> None:
        playbook = self.unfinished[command.playbook] = self.new_playbook(command)
        playbook.origin, playbook.retired, playbook.trims = command.origin, command.retired, True
        playbook.keep_records_ms = command.keep_records_ms
        playbook.keep_events_ms = command.keep_events_ms

    def add_change(self, command: ImportChange) -> None:
        playbook = self.unfinished[command.playbook]
        assert playbook.imported
        blank = Definition(command.type, command.name, exported_at=playbook.imported.exported_at)
        definition = playbook.definitions.setdefault((command.type, command.name), blank)
        if command.source is None:
            playbook.retire_definition(definition, command)
        else:
            playbook.add_version(definition, command.source, command.history_end, command)

    def add_build(self, command: ImportBuild, order: int) -> None:
        playbook = self.unfinished[command.playbook]
        definition = playbook.definition(RECALL, command.name)
        definition.builds.append(
            Build(
                id=command.id,
                playbook=playbook.id,
                name=definition.name,
                version=definition.version(command.version),
                origin=command.origin,
                skip=frozenset(command.skip),
                partial=playbook.is_partial(command.origin),
                order=order,
                time=command.time,
                rolling=command.rolling,
                emits_from=command.emits_from,
                continues=command.continues,
                former_ids=playbook.former_ids,
            )
        )
        if command.retired:
            definition.retired_builds = len(definition.builds)
        if command.tainted:
            definition.tainted.add(command.id)


def beginning(playbook: Playbook, id: str, exported_at: int, end: Origin) -> BeginImport:
    """The first command of the playbook's archive."""
    created = asdict(replace(playbook.created, id=id))
    return BeginImport(
        **{name: created[name] for name in CreatePlaybook.__struct_fields__},
        archive="",
        exported_at=exported_at,
        semantics=SEMANTICS,
        end=end,
        origin=playbook.origin,
        keep_records_ms=playbook.keep_records_ms,
        keep_events_ms=playbook.keep_events_ms,
        retired=playbook.retired,
        former_ids=playbook.former_ids,
    )


def as_commands(playbook: Playbook) -> Iterator[Command]:
    """The rest of the archive's commands. The sources come last, and apply after `EndImport`."""
    for change in playbook.changes:
        definition, made = change.definition, change.command
        stamp = made.id, made.time, made.caller, playbook.id, definition.type, definition.name
        if change.event_type == "definition_retired":
            yield ImportChange(*stamp, None, None)
        else:
            version = definition.version(change.version)
            yield ImportChange(*stamp, version.source, version.history_end)
    with_builds = (one for one in playbook.definitions.values() if one.builds)
    for definition in sorted(with_builds, key=lambda one: one.builds[-1].order):
        for index, build in enumerate(definition.builds):
            yield ImportBuild(
                *(build.id, build.time, "", playbook.id, build.name, build.version.number),
                *(build.origin, tuple(sorted(build.skip)), build.rolling),
                *(build.emits_from, build.continues),
                retired=index < definition.retired_builds,
                tainted=build.id in definition.tainted,
            )
    yield from playbook.sources.values()
