"""What the catalog topic holds. A command carries everything that applying it needs."""

from typing import Literal

from msgspec import Struct

from playfold.engine.events.wrapping.options import SourceOptions
from playfold.platform.formats import Formats, Identified

SEMANTICS = 1
"""The version of the rules for reading events, dropping duplicates and counting steps."""


class Origin(Struct, frozen=True):
    """Which history a build reads, and from which offset."""

    history_id: str
    start: int


class Continuation(Struct, frozen=True):
    """An earlier build of the same function, from whose state and position a new one starts."""

    build: str
    migrates: bool
    """Whether the state passes through the new version's `migrate`, if it has one."""


class Command(Identified, frozen=True):
    time: int
    caller: str
    playbook: str


class CreatePlaybook(Command, frozen=True):
    name: str
    description: str
    history_id: str
    partition: int
    schema_registry: str | None


class RetirePlaybook(Command, frozen=True):
    pass


class DeletePlaybook(Command, frozen=True):
    """Begins to erase the whole playbook. Afterwards only its id remains, and cannot be reused."""


class SaveDefinition(Command, frozen=True):
    type: str
    name: str
    source: str
    semantics: int
    expected_version: int
    limit: int


class ReviseDefinition(SaveDefinition, frozen=True):
    """A save that may keep the view or roll it. Unlike its base, it can revive a retired name."""

    view: Literal["rebuild", "roll", "keep"]
    abandons: tuple[str, ...] = ()
    """With `keep`: the ids of the latest builds, to give up in favour of the one before them."""
    history_end: Origin | None = None
    """Given if the version emits events or is triggered by them. Earlier events cause nothing."""
    origin: Origin | None = None
    """Where its build starts, if the first events are no longer kept."""
    continues: Continuation | None = None


class RetireDefinition(Command, frozen=True):
    type: str
    name: str


class RebuildView(Command, frozen=True):
    name: str
    expected_version: int
    skip: tuple[int, ...]
    origin: Origin | None


class RollView(RebuildView, frozen=True):
    """A rebuild during which the live view goes on folding and answering."""


class ContinueView(Command, frozen=True):
    """A rebuild that starts from the view's own state, and not from the history's first event."""

    name: str
    expected_version: int
    skip: tuple[int, ...]
    continues: Continuation
    rolling: bool


class AddSource(Command, frozen=True):
    name: str
    topic: str
    options: SourceOptions
    limit: int


class RemoveSource(Command, frozen=True):
    name: str


class SetRetention(Command, frozen=True):
    """How long the topic keeps records, and the segments keep events. 0 means for ever.

    None leaves an age as it is, so that two requests which race cannot undo each other.
    """

    keep_records_ms: int | None
    keep_events_ms: int | None


class BeginErasure(Command, frozen=True):
    """The terms to erase are stored in the erasures topic, from which they can later be removed."""

    history_end: Origin
    limit: int


class Replacement(Struct, frozen=True):
    """A view that an erasure builds again: from the history, or else from its own state."""

    name: str
    continues: Continuation | None


class EraseEvents(Command, frozen=True):
    """One step of an erasure. `schemas/catalog` documents each field."""

    erasure: str
    expected_revision: int
    searched_to: Origin
    offsets: bytes
    views: tuple[Replacement, ...] = ()
    events: int = 0
    unreadable: int = 0
    runs: int = 0


class Remnant(Struct, frozen=True):
    """Something that an erasure could not clean."""

    what: str
    why: str


class EndErasure(Command, frozen=True):
    """Records that no route shows the erased data any more, apart from the remnants."""

    erasure: str
    remnants: tuple[Remnant, ...]
    clean_by: int | None
    """When the brokers' files will be clean, if that is known."""


class CloseErasure(Command, frozen=True):
    """Records that the erasure has nothing left to do about the brokers' log files."""

    erasure: str


class FormerId(Struct, frozen=True):
    """An id that a playbook had up to a position. Its views emitted events under that id."""

    playbook: str
    until: int


class BeginImport(CreatePlaybook, frozen=True):
    """No service sees the playbook until `EndImport`. `schemas/catalog` documents each field."""

    archive: str
    exported_at: int
    semantics: int
    end: Origin
    origin: Origin
    keep_records_ms: int | None
    keep_events_ms: int | None
    retired: bool
    former_ids: tuple[FormerId, ...]


class ImportChange(Command, frozen=True):
    """A version or, without a source, a retirement, stamped as the command that first made it."""

    type: str
    name: str
    source: str | None
    history_end: Origin | None


class ImportBuild(Command, frozen=True):
    name: str
    version: int
    origin: Origin
    skip: tuple[int, ...]
    rolling: bool
    emits_from: Origin | None
    continues: Continuation | None
    retired: bool
    tainted: bool


class EndImport(Command, frozen=True):
    pass


COMMANDS: Formats[Command] = Formats(
    "catalog",
    [
        *(CreatePlaybook, RetirePlaybook, SaveDefinition, RetireDefinition, RebuildView),
        *(ReviseDefinition, RollView, ContinueView, AddSource, RemoveSource, SetRetention),
        *(DeletePlaybook, BeginErasure, EraseEvents, EndErasure, CloseErasure),
        *(BeginImport, ImportChange, ImportBuild, EndImport),
    ],
)
