"""Applying commands to the catalog, and refusing those that lost a race.

Applying a command reads no setting, clock or compiler, so every replica agrees on which commands
won. That also makes these rules part of the stored format: a change of rule is a new command.
"""

from collections import Counter
from dataclasses import replace

from playfold.engine.catalog.commands import (
    SEMANTICS,
    AddSource,
    BeginErasure,
    BeginImport,
    CloseErasure,
    Command,
    Continuation,
    ContinueView,
    CreatePlaybook,
    DeletePlaybook,
    EndErasure,
    EndImport,
    EraseEvents,
    ImportBuild,
    ImportChange,
    Origin,
    RebuildView,
    RemoveSource,
    RetireDefinition,
    RetirePlaybook,
    ReviseDefinition,
    RollView,
    SaveDefinition,
    SetRetention,
)
from playfold.engine.catalog.erasures import Erasure
from playfold.engine.catalog.imports import Imports
from playfold.engine.catalog.model import RECALL, Build, Definition, Playbook, noun
from playfold.platform.formats import UnknownFormat
from playfold.platform.problems import Conflict, NotFound, quoted


class Catalog:
    def __init__(self) -> None:
        self.playbooks: dict[str, Playbook] = {}
        self.imports = Imports()
        self._builds = 0

    def playbook(self, id: str) -> Playbook:
        playbook = self.playbooks.get(id)
        if playbook is None or playbook.deleted:
            raise NotFound(f"There is no playbook {quoted(id)}.")
        return playbook

    def sources(self) -> list[AddSource]:
        return [one for playbook in self.playbooks.values() for one in playbook.sources.values()]

    def least_used_partition(self, partitions: int) -> int:
        used = Counter(p.partition for p in self.playbooks.values() if not p.retired)
        return min(range(partitions), key=lambda partition: used[partition])

    def check(self, command: Command) -> None:
        """Raises the `Problem` with which `apply` would now refuse the command, if any."""
        if isinstance(command, CreatePlaybook):
            self.require_free(command.playbook)
            return self.imports.require_topic_free(command)
        if isinstance(command, ImportChange | ImportBuild | EndImport):
            return self.imports.check(command)
        if isinstance(command, CloseErasure) and command.playbook in self.playbooks:
            self.playbooks[command.playbook].erasures.get(command.erasure)  # Even if it is deleted.
            return None
        playbook = self.playbook(command.playbook)
        if isinstance(command, ReviseDefinition | ContinueView) and command.continues:
            _require_continuable(playbook, command.name, command.continues)
        match command:
            case ReviseDefinition() if _is_retired(playbook, command):
                _require_room(playbook, command)
                _require_number(
                    playbook.definition(command.type, command.name), command.expected_version
                )
            case SaveDefinition(expected_version=0):
                _require_unused(playbook, command)
                _require_room(playbook, command)
            case SaveDefinition():
                _require_version(playbook, command.type, command.name, command.expected_version)
            case RebuildView() | ContinueView():
                _require_version(playbook, RECALL, command.name, command.expected_version)
            case RetireDefinition():
                playbook.require_active()
                playbook.definition(command.type, command.name)
            case AddSource():
                _require_room_for_source(playbook, command)
            case RemoveSource():
                playbook.source(command.name)
            case DeletePlaybook() if not playbook.retired:
                detail = f"The playbook {playbook.id!r} is active. Retire it before you delete it."
                raise Conflict("stale", detail)
            case DeletePlaybook() | BeginErasure() if playbook.deletion:
                raise Conflict("retired", f"The playbook {playbook.id!r} is being deleted.")
            case BeginErasure() if len(playbook.erasures.under_way) >= command.limit:
                raise Conflict(
                    "limit",
                    f"The playbook {playbook.id!r} has {command.limit} erasures under way, which "
                    "is the limit. Wait for one to end.",
                )
            case EraseEvents() if command.expected_revision != playbook.revision:
                raise Conflict("stale", "The playbook has changed since it was searched.")
            case EndErasure() if playbook.erasures.get(command.erasure).ended:
                raise Conflict("stale", "The erasure has already ended.")
            case EraseEvents():
                playbook.erasures.get(command.erasure)

    def require_free(self, id: str) -> None:
        if id in self.playbooks and self.playbooks[id].deletion:
            raise Conflict("retired", f"The playbook {id!r} was deleted, and its id stays taken.")
        if id in self.playbooks:
            self.playbooks[id].require_active()
            raise Conflict("taken", f"The playbook {id!r} already exists.")

    def apply(self, command: Command) -> None:
        """Applies the command whole, or raises a problem and changes nothing."""
        if isinstance(command, SaveDefinition | BeginImport) and command.semantics != SEMANTICS:
            raise UnknownFormat(f"its semantics ({command.semantics}) are newer than this release")
        self.check(command)
        match command:
            case BeginImport():
                self.imports.begin(command)
            case CreatePlaybook():
                self.playbooks[command.playbook] = self.imports.new_playbook(command)
            case ImportChange():
                self.imports.add_change(command)
            case ImportBuild():
                self._builds += 1
                self.imports.add_build(command, self._builds)
            case EndImport():
                self.playbooks[command.playbook] = self.imports.unfinished.pop(command.playbook)
            case _:
                self._change(self.playbooks[command.playbook], command)

    def _change(self, playbook: Playbook, command: Command) -> None:
        playbook.revision += 1
        match command:
            case RetirePlaybook():
                playbook.retired = True
                playbook.sources.clear()
            case AddSource():
                playbook.sources[command.name] = command
            case RemoveSource():
                del playbook.sources[command.name]
            case SaveDefinition():
                self._save(playbook, command)
            case RebuildView():
                definition = playbook.definition(RECALL, command.name)
                skip = definition.builds[-1].skip.union(command.skip)
                playbook.origin = command.origin or playbook.origin
                origin = command.origin or definition.builds[-1].origin
                if origin.history_id != definition.builds[-1].origin.history_id:
                    skip = frozenset(command.skip)  # The earlier offsets were another topic's.
                self._begin_build(
                    playbook, definition, command, origin, skip, isinstance(command, RollView)
                )
            case ContinueView(rolling=rolling, continues=continues):
                definition = playbook.definition(RECALL, command.name)
                latest = definition.builds[-1]
                skip = latest.skip.union(command.skip)
                self._begin_build(
                    playbook, definition, command, latest.origin, skip, rolling, continues
                )
            case RetireDefinition():
                definition = playbook.definition(command.type, command.name)
                if not definition.retired:
                    definition.retired_builds = len(definition.builds)
                    playbook.retire_definition(definition, command)
            case SetRetention():
                if command.keep_records_ms is not None:
                    playbook.keep_records_ms = command.keep_records_ms or None
                if command.keep_events_ms is not None:
                    playbook.keep_events_ms = command.keep_events_ms or None
                playbook.trims |= bool(command.keep_records_ms or command.keep_events_ms)
            case BeginErasure():
                playbook.erasures.by_id[command.id] = Erasure(command, command.history_end)
            case DeletePlaybook():
                playbook.deletion = playbook.erasures.by_id[command.id] = Erasure(command, None)
                playbook.trims = True
            case EraseEvents():
                self._erase(playbook, command)
            case EndErasure():
                playbook.erasures.get(command.erasure).ended = command
            case CloseErasure():
                playbook.erasures.get(command.erasure).closed = True

    def _erase(self, playbook: Playbook, step: EraseEvents) -> None:
        playbook.trims = True
        playbook.erasures.add_step(step)
        for view in step.views:
            definition = playbook.definition(RECALL, view.name)
            definition.tainted |= {build.id for build in definition.builds}
            latest = definition.builds[-1]
            self._begin_build(
                playbook, definition, step, latest.origin, latest.skip, True, view.continues
            )

    def _save(self, playbook: Playbook, command: SaveDefinition) -> None:
        definition = playbook.definitions.setdefault(
            (command.type, command.name), Definition(command.type, command.name)
        )
        is_new = definition.retired or not definition.versions
        if not is_new and definition.current.source == command.source:
            return
        end = command.history_end if isinstance(command, ReviseDefinition) else None
        playbook.add_version(definition, command.source, end, command)
        view = "rebuild"
        if isinstance(command, ReviseDefinition) and not is_new:
            view = command.view if _abandon(definition.builds, command.abandons) else "roll"
        if command.type == RECALL and view == "keep":
            definition.builds[-1] = replace(definition.builds[-1], version=definition.current)
        elif command.type == RECALL:
            # A new version starts with nothing skipped, since its fold may cope with those events.
            origin, skip, continues = playbook.origin, frozenset[int](), None
            if isinstance(command, ReviseDefinition):
                origin = playbook.origin = command.origin or origin
                continues = command.continues
            self._begin_build(
                playbook, definition, command, origin, skip, view == "roll", continues
            )

    def _begin_build(
        self,
        playbook: Playbook,
        definition: Definition,
        command: Command,
        origin: Origin,
        skip: frozenset[int],
        rolling: bool,
        continues: Continuation | None = None,
    ) -> None:
        self._builds += 1
        if continues:
            origin = next(one.origin for one in definition.builds if one.id == continues.build)
        erasure = command.erasure if isinstance(command, EraseEvents) else None
        emitting = definition.reacting(definition.current)
        definition.builds.append(
            Build(
                id=f"{command.id}.{definition.name}" if erasure else command.id,
                playbook=playbook.id,
                name=definition.name,
                version=definition.current,
                origin=origin,
                skip=skip,
                partial=playbook.is_partial(origin),
                order=self._builds,
                time=command.time,
                rolling=rolling,
                emits_from=emitting[0].history_end if emitting else None,
                continues=continues,
                erasure=erasure,
                former_ids=playbook.former_ids,
            )
        )


def _abandon(builds: list[Build], ids: tuple[str, ...]) -> bool:
    """Makes the build before `ids` the latest again. False if another has begun since them."""
    if not ids:
        return True
    if tuple(build.id for build in builds[-len(ids) :]) != ids:
        return False
    builds.append(builds.pop(-len(ids) - 1))
    return True


def _is_retired(playbook: Playbook, command: SaveDefinition) -> bool:
    existing = playbook.definitions.get((command.type, command.name))
    return existing is not None and existing.retired


def _require_continuable(playbook: Playbook, name: str, continues: Continuation) -> None:
    if playbook.erasures.under_way:
        raise Conflict("stale", "An erasure is under way. A view can be continued once it ends.")
    definition = playbook.definition(RECALL, name)
    if not any(build.id == continues.build for build in definition.lineage):
        raise Conflict("stale", f"The view of {name!r} that was to be continued is gone.")
    if continues.build in definition.tainted and not continues.migrates:
        raise Conflict(
            "stale",
            f"The view of {name!r} holds erased data. Save a new version whose `migrate` leaves "
            "that out, or rebuild it with `--from-earliest`.",
        )


def _require_unused(playbook: Playbook, command: SaveDefinition) -> None:
    playbook.require_active()
    if existing := playbook.definitions.get((command.type, command.name)):
        existing.require_active()
        raise Conflict("taken", f"The {noun(command.type)} {command.name!r} already exists.")


def _require_room(playbook: Playbook, command: SaveDefinition) -> None:
    playbook.require_active()
    if len(playbook.active(command.type)) >= command.limit:
        raise Conflict(
            "limit",
            f"The playbook {playbook.id!r} already keeps {command.limit} {noun(command.type)}s, "
            "which is the limit. Retire one first.",
        )


def _require_room_for_source(playbook: Playbook, command: AddSource) -> None:
    playbook.require_active()
    if taken := playbook.sources.get(command.name) or playbook.source_of(command.topic):
        raise Conflict(
            "taken",
            f"The source {taken.name!r} already copies {taken.topic}. To change it, remove it "
            "and add it again: it goes on where it stopped.",
        )
    if len(playbook.sources) >= command.limit:
        raise Conflict(
            "limit",
            f"The playbook {playbook.id!r} already has {command.limit} sources, which is the "
            "limit. Remove one first.",
        )


def _require_version(playbook: Playbook, type: str, name: str, expected: int) -> None:
    playbook.require_active()
    definition = playbook.definition(type, name)
    definition.require_active()
    _require_number(definition, expected)


def _require_number(definition: Definition, expected: int) -> None:
    if (number := definition.current.number) != expected:
        raise Conflict("stale", f"{definition.name!r} is at version {number}, not {expected}.")
