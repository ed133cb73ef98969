"""What the bots and texts topics hold.

The bots topic is kept for ever, so a command holds no text and no digest of a memory. It names a
text by its key on the texts topic, where a tombstone erases it.
"""

from typing import Literal

from msgspec import Struct

from playfold.formats import Formats

Change = Literal["add", "update", "forget"]
Verdict = Literal["approved", "declined", "stale"]
Trigger = Literal["user", "routine", "webhook", "run_finished", "task", "issue"]


class Command(Struct, frozen=True):
    id: str
    time: int
    caller: str
    playbook: str
    bot: str


class Amendment(Command, frozen=True):
    """Applies only to the very state that it was decided on, so the fold needs no text."""

    sequence: int


class SaveBot(Amendment, frozen=True):
    instructions: str
    model: str | None
    limit: int


class SaveMemory(Amendment, frozen=True):
    memory: str
    text: str


class HoldMemory(Amendment, frozen=True):
    memory: str
    change: Change
    text: str | None
    replaces: str | None
    author: str


class AcceptMemory(Amendment, frozen=True):
    memory: str
    same_as: str | None


class ForgetMemory(Amendment, frozen=True):
    memory: str


class Suggested(Struct, frozen=True):
    card: str
    text: str
    why: str
    marks: tuple[str, ...]


class RecordEdit(Amendment, frozen=True):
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


class OpenRun(Command, frozen=True):
    run: str
    trigger: Trigger
    outside: bool
    token_sha256: str
    expires: int
    limit: int
    partition: int
    start: int


class MarkRun(Command, frozen=True):
    run: str


class EndRun(Command, frozen=True):
    run: str
    end: int


COMMANDS: Formats[Command] = Formats(
    "bots",
    [
        *(SaveBot, SaveMemory, HoldMemory, AcceptMemory, ForgetMemory),
        *(RecordEdit, Propose, DecideCard, TestCard, OpenRun, MarkRun, EndRun),
    ],
)


class Text(Struct, frozen=True):
    text: str


TEXTS: Formats[Text] = Formats("texts", [Text])
