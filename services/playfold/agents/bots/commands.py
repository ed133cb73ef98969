"""The records of the bots topic (commands) and of the texts topic.

The bots topic is kept for ever, so a command holds no text and no digest of a memory. It names a
text by its key on the texts topic, where a tombstone erases it.
"""

from typing import Literal

from msgspec import Struct

from playfold.platform.formats import Formats, Identified

Change = Literal["add", "update", "forget"]
Verdict = Literal["approved", "declined", "stale"]


class Command(Identified, frozen=True):
    time: int
    caller: str
    playbook: str
    bot: str


class Amendment(Command, frozen=True):
    """A compare-and-set: it applies only if the bot is still at `sequence`.

    The gateway checked it against the texts at that sequence, so applying it needs no text.
    """

    sequence: int


class SaveBot(Amendment, frozen=True):
    instructions: str
    model: str | None
    limit: int


class DeleteBot(Amendment, frozen=True):
    pass


class SaveMemory(Amendment, frozen=True):
    memory: str
    text: str


class Mark(Struct, frozen=True):
    """Marks a run as having read outside text, and says what first brought it in."""

    by: Literal["trigger", "host", "tool"]
    name: str | None
    """The name of the trigger or the tool."""


class HoldMemory(Amendment, frozen=True):
    """Keeps a change to the memories out of use until the owner accepts it."""

    memory: str
    change: Change
    text: str | None
    replaces: str | None
    author: str
    mark: Mark | None = None


class AcceptMemory(Amendment, frozen=True):
    memory: str
    same_as: str | None
    """The id of a memory in use that already has the held text, if there is one."""
    quoted_by: tuple[str, ...] = ()


class ForgetMemory(Amendment, frozen=True):
    memory: str
    quoted_by: tuple[str, ...] = ()
    """The cards that quote its text, and are erased with it."""


class Suggested(Struct, frozen=True):
    card: str
    text: str
    why: str
    marks: tuple[str, ...]
    """Hashes that keep it from being suggested again. See `edits/marks.py`."""


class RecordEdit(Amendment, frozen=True):
    """Stores how a person changed a draft of the bot's, and opens the cards that this led to."""

    edit: str
    text: str
    cards: tuple[Suggested, ...]


class Propose(Amendment, frozen=True):
    card: str
    text: str
    why: str
    run: str


class DecideCard(Amendment, frozen=True):
    card: str
    verdict: Verdict
    memory: str | None


class TestCard(Amendment, frozen=True):
    card: str
    rehearsal: str


COMMANDS: Formats[Command] = Formats(
    "bots",
    [
        *(SaveBot, DeleteBot, SaveMemory, HoldMemory, AcceptMemory, ForgetMemory),
        *(RecordEdit, Propose, DecideCard, TestCard),
    ],
)


class Text(Struct, frozen=True):
    text: str


class Phrase(Struct, frozen=True):
    """Hashes of some consecutive words."""

    first: int
    """A 16-bit hash of the first word, for finding where the phrase may start."""
    words: int
    """How many words it has."""
    digest: bytes
    whole: bool
    """True for a memory's whole text, and False for a code in it, such as a PIN."""


class Fingerprint(Struct, frozen=True):
    """Kept in place of an erased memory, to recognise its text in the records of runs."""

    time: int
    run: str | None
    """The run whose agent erased the text, if one did."""
    phrases: tuple[Phrase, ...]


TEXTS: Formats[Text | Fingerprint] = Formats("texts", [Text, Fingerprint])
TICK_KEY = "@tick"
"""The key of the empty records that make Kafka roll a segment of the texts topic, and compact."""
