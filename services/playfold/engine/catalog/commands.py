"""What the catalog topic holds. A command carries everything that applying it needs."""

from typing import Literal

from msgspec import Struct

from playfold.engine.events.wrapping.options import SourceOptions
from playfold.platform.formats import Formats, Identified

SEMANTICS = 1
"""Names the rules for reading events, dropping duplicates and counting steps."""


class Origin(Struct, frozen=True):
    """Which history a build reads, and from which offset."""

    history_id: str
    start: int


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


class SaveDefinition(Command, frozen=True):
    type: str
    name: str
    source: str
    semantics: int
    expected_version: int
    limit: int


class ReviseDefinition(SaveDefinition, frozen=True):
    """A save that may keep the view, or roll it. Unlike a plain one, it revives a retired name."""

    view: Literal["rebuild", "roll", "keep"]
    abandons: tuple[str, ...] = ()
    """With `keep`, the latest builds, by id, if the view to keep is the one before them."""
    history_end: Origin | None = None
    """Given if the version emits events or is triggered by them. Earlier events cause nothing."""


class RetireDefinition(Command, frozen=True):
    type: str
    name: str


class RebuildView(Command, frozen=True):
    name: str
    expected_version: int
    skip: tuple[int, ...]
    origin: Origin | None


class RollView(RebuildView, frozen=True):
    """A rebuild beside the view that is live."""


class AddSource(Command, frozen=True):
    name: str
    topic: str
    options: SourceOptions
    limit: int


class RemoveSource(Command, frozen=True):
    name: str


COMMANDS: Formats[Command] = Formats(
    "catalog",
    [
        *(CreatePlaybook, RetirePlaybook, SaveDefinition, RetireDefinition, RebuildView),
        *(ReviseDefinition, RollView, AddSource, RemoveSource),
    ],
)
