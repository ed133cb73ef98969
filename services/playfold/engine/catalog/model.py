"""The catalog's state: playbooks, their sources and definitions, and the builds of views."""

from dataclasses import dataclass, field
from itertools import takewhile

from playfold.engine.catalog.commands import (
    AddSource,
    BeginImport,
    Command,
    Continuation,
    CreatePlaybook,
    FormerId,
    Origin,
)
from playfold.engine.catalog.erasures import Erasure, Erasures
from playfold.platform.problems import Conflict, NotFound, quoted

RECALL, REASONING, WORKFLOW = TYPES = ("recall", "reasoning", "workflow")


def noun(type: str) -> str:
    """What a message calls a definition of this type."""
    return type if type == WORKFLOW else f"{type} function"


@dataclass(frozen=True, slots=True)
class Version:
    number: int
    source: str
    time: int
    caller: str
    history_end: Origin | None = None
    """Where the history ended at its save, if it emits events or is triggered by them."""


@dataclass(frozen=True, slots=True)
class Build:
    """One attempt to fold a version's view. The view is a function of this and of the history."""

    id: str
    playbook: str
    name: str
    version: Version
    """The version that it serves. A save that keeps the view replaces it with the new one."""
    origin: Origin
    skip: frozenset[int]
    """The offsets of events that an operator chose to leave out."""
    partial: bool
    order: int
    """Its place among all builds, by the order of their commands."""
    time: int
    rolling: bool = False
    """Whether the view that was live before it goes on, until this one has caught up."""
    emits_from: Origin | None = None
    """If it has `emit` rules, where the history ended when its function began to have any."""
    continues: Continuation | None = None
    """If set, it has the origin of that build, and reads on from that one's position."""
    erasure: str | None = None
    """The erasure that began it, if one did."""
    former_ids: tuple[FormerId, ...] = ()
    """The ids that its playbook had before it was imported."""


@dataclass(slots=True)
class Definition:
    type: str
    name: str
    versions: list[Version] = field(default_factory=list)
    builds: list[Build] = field(default_factory=list)
    retired: bool = False
    retired_builds: int = 0
    """How many of the builds date from before it was last retired. None of those may answer."""
    retired_versions: int = 0
    """How many of the versions date from before it was last retired."""
    tainted: set[str] = field(default_factory=set)
    """The builds that may hold erased data, by id. They are dropped as soon as they can be."""
    exported_at: int = 0
    """When its archive was made, if it was imported. Timers due before then do not fire here."""

    @property
    def lineage(self) -> list[Build]:
        """Its builds since it was created or revived, oldest first."""
        return self.builds[self.retired_builds :]

    @property
    def current(self) -> Version:
        return self.versions[-1]

    def reacting(self, last: Version) -> list[Version]:
        """The unbroken run of versions up to this one that react to events, oldest first."""
        since_revival = self.versions[self.retired_versions : last.number]
        return list(takewhile(lambda one: one.history_end, reversed(since_revival)))[::-1]

    def version(self, number: int | None) -> Version:
        if number is None:
            return self.current
        if not 1 <= number <= len(self.versions):
            raise NotFound(
                f"{self.name!r} has no version {number}; its latest is {self.current.number}."
            )
        return self.versions[number - 1]

    def require_active(self) -> None:
        if self.retired:
            raise Conflict("retired", f"The {noun(self.type)} {self.name!r} is retired.")


@dataclass(frozen=True, slots=True)
class Change:
    """A public fact about a definition, which the folder announces to the history."""

    event_type: str
    definition: Definition
    version: int
    command: Command


@dataclass(slots=True)
class Playbook:
    created: CreatePlaybook
    origin: Origin
    """Where new versions start reading. A save or rebuild with an origin moves it for good."""
    retired: bool = False
    definitions: dict[tuple[str, str], Definition] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    sources: dict[str, AddSource] = field(default_factory=dict)
    keep_records_ms: int | None = None
    keep_events_ms: int | None = None
    trims: bool = False
    """Whether Playfold may have trimmed its topic, so that only segments have the older events."""
    erasures: Erasures = field(default_factory=Erasures)
    deletion: Erasure | None = None
    revision: int = 0
    """How many commands have changed it."""
    abandoned: tuple[str, ...] = ()
    """The history ids of imports into this id that never ended, and may have left segments."""

    @property
    def id(self) -> str:
        return self.created.playbook

    @property
    def deleted(self) -> bool:
        return bool(self.deletion and self.deletion.ended)

    @property
    def partition(self) -> int:
        return self.created.partition

    @property
    def imported(self) -> BeginImport | None:
        return self.created if isinstance(self.created, BeginImport) else None

    @property
    def former_ids(self) -> tuple[FormerId, ...]:
        return self.imported.former_ids if self.imported else ()

    def definition(self, type: str, name: str) -> Definition:
        try:
            return self.definitions[type, name]
        except KeyError:
            raise NotFound(
                f"The playbook {self.id!r} has no {noun(type)} {quoted(name)}."
            ) from None

    def add_version(
        self, definition: Definition, source: str, history_end: Origin | None, command: Command
    ) -> None:
        """Appends a version, and the change to announce. A retired definition is revived."""
        number = len(definition.versions) + 1
        is_new, definition.retired = definition.retired or number == 1, False
        definition.versions.append(
            Version(number, source, command.time, command.caller, history_end)
        )
        event_type = "definition_created" if is_new else "definition_updated"
        self.changes.append(Change(event_type, definition, number, command))

    def retire_definition(self, definition: Definition, command: Command) -> None:
        number = len(definition.versions)
        definition.retired, definition.retired_versions = True, number
        self.changes.append(Change("definition_retired", definition, number, command))

    def source(self, name: str) -> AddSource:
        try:
            return self.sources[name]
        except KeyError:
            raise NotFound(f"The playbook {self.id!r} has no source {quoted(name)}.") from None

    def source_of(self, topic: str) -> AddSource | None:
        return next((source for source in self.sources.values() if source.topic == topic), None)

    def is_partial(self, origin: Origin) -> bool:
        """Whether a view that starts there lacks the first events of the playbook's history."""
        return origin != Origin(self.created.history_id, 0)

    def active(self, type: str) -> list[Definition]:
        if self.retired:
            return []
        return [d for d in self.definitions.values() if d.type == type and not d.retired]

    def builds(self) -> list[Build]:
        """The build that each recall function should have, in the order they were asked for."""
        return sorted((d.builds[-1] for d in self.active(RECALL)), key=lambda build: build.order)

    def require_active(self) -> None:
        if self.retired:
            raise Conflict("retired", f"The playbook {self.id!r} is retired.")
