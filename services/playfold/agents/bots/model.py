"""Bot state. Texts are stored apart, and referred to by key."""

from collections import deque
from dataclasses import dataclass, field
from typing import Literal

from playfold.agents.bots.commands import Change, Command, Mark, Verdict
from playfold.agents.bots.runs import Runs
from playfold.platform.problems import NotFound, quoted

EDITS_COMPARED = 20
THREAD_LINES = 1000
DECIDED_CARDS = 100


@dataclass(frozen=True, slots=True)
class Held:
    """A change that waits for the owner."""

    change: Change
    text: str | None
    replaces: str | None
    """The id of the memory that it would update or forget."""
    author: str
    """The run that wrote it, or else the token's name."""
    by_run: bool
    mark: Mark | None


@dataclass(slots=True)
class Card:
    """A suggested memory, or proposed instructions, for the owner to approve or decline."""

    id: str
    kind: Literal["memory", "instructions"]
    time: int
    text: str
    why: str
    base: str | None = None
    """The instructions that a proposal was made from."""
    run: str | None = None
    """The run that proposed it."""
    state: Literal["open"] | Verdict = "open"
    rehearsal: str | None = None
    """The id of the unlisted run that tested it last."""


@dataclass(frozen=True, slots=True)
class Line:
    """An entry in a bot's thread. Some kinds are also announced in the playbook's history."""

    number: int
    kind: str
    command: Command
    text: str | None = None
    memory: str | None = None
    card: str | None = None
    rehearsal: str | None = None
    change: Change | None = None
    previous: str | None = None
    """The key of the text that this line's `text` replaced."""


@dataclass(slots=True)
class Bot:
    playbook: str
    name: str
    runs: Runs = field(default_factory=Runs)
    generation: int = 0
    """The bot's first `sequence`: 0, or the last one of a deleted bot with the same name."""
    instructions: str = ""
    model: str | None = None
    revision: int = 0
    """Counts the changes of its instructions and its model."""
    sequence: int = 0
    """Counts every amendment."""
    memories: dict[str, str] = field(default_factory=dict)
    """The text keys of the memories in use, by id."""
    held: dict[str, Held] = field(default_factory=dict)
    cards: dict[str, Card] = field(default_factory=dict)
    suggested: set[str] = field(default_factory=set)
    """Hashes of all that has been suggested from edits. See `edits/marks.py`."""
    edits: dict[str, str] = field(default_factory=dict)
    """The text keys of the latest edits, by id."""
    stale_proposal: tuple[Card, int] | None = None
    """A proposal approved after the instructions had changed, and when. The next one clears it."""
    thread: deque[Line] = field(default_factory=lambda: deque(maxlen=THREAD_LINES))
    deleted: bool = False

    def require_present(self) -> None:
        """Raises `NotFound` if the bot was deleted after the caller looked it up."""
        if self.deleted:
            raise NotFound(f"The bot {self.name!r} has been deleted.")

    def memory_texts(self) -> list[str]:
        """The keys of its memories' texts, in use or held."""
        return [*self.memories.values(), *(held.text for held in self.held.values() if held.text)]

    def texts(self) -> set[str]:
        """The keys of the texts that must be kept."""
        in_use = set(self.memories.values())
        keys = {self.instructions, *self.memory_texts(), *self.edits.values()}
        for card in self.cards.values():
            # A suggestion that became a memory is erased with it.
            if (card.kind, card.state) != ("memory", "approved") or card.text in in_use:
                keys.update((card.text, card.why, card.base or ""))
        return keys - {""}

    def card(self, id: str) -> Card:
        if id not in self.cards:
            raise NotFound(f"The bot {self.name!r} has no card {quoted(id)}.")
        return self.cards[id]

    def open_cards(self) -> list[Card]:
        return [card for card in self.cards.values() if card.state == "open"]
