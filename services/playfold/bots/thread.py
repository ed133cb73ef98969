"""A bot's thread, in words."""

from collections.abc import Mapping
from dataclasses import dataclass

from playfold.bots.desk import Desk
from playfold.bots.model import Line
from playfold.bots.rehearsal import CardTest
from playfold.events import format_time

_WAITS = "It came after outside text, and waits for you to accept it."

# By a line's kind, and the change that it is about.
_WORDS = {
    ("memory_saved", None): "Remembering «{}»",
    ("memory_held", "add"): f"Held back: remembering «{{}}». {_WAITS}",
    ("memory_held", "update"): f"Held back: changing a memory to «{{}}». {_WAITS}",
    ("memory_held", "forget"): f"Held back: forgetting «{{}}». {_WAITS}",
    ("memory_accepted", "add"): "Accepted «{}»",
    ("memory_accepted", "update"): "Accepted the change to «{}»",
    ("memory_accepted", "forget"): "Accepted forgetting «{}»",
    ("memory_forgotten", None): "Forgot «{}»",
    ("memory_forgotten", "add"): "Dropped the held memory «{}»",
    ("memory_forgotten", "update"): "Dropped the held change «{}»",
    ("memory_forgotten", "forget"): "Dropped a held request to forget. The memory stays.",
    ("instructions_changed", None): "The instructions changed.",
    ("suggestion", None): "Suggested from your edits: «{}»",
    ("proposal", None): "Proposed new instructions: «{}»",
    ("rehearsal", None): "{}",
    ("card_approved", None): "Approved the card.",
    ("card_declined", None): "Declined the card.",
    ("card_stale", None): "The proposal was made from older instructions, and changed nothing.",
}


@dataclass(frozen=True, slots=True)
class ThreadLine:
    at: str
    kind: str
    text: str
    by: str
    memory: str | None
    card: str | None


def worded(desk: Desk, line: Line, tests: Mapping[str, CardTest]) -> ThreadLine:
    text = tests[line.rehearsal].summary if line.rehearsal else desk.read(line.text)
    # A suggestion quotes drafts, which may have been written after outside text too.
    unaccepted = line.text in desk.texts and line.text not in desk.bot.memories.values()
    if desk.author.is_agent and unaccepted:
        text = "(not shown to agents)"
    words, command = _WORDS[line.kind, line.change].format(text), line.command
    return ThreadLine(
        format_time(command.time), line.kind, words, command.caller, line.memory, line.card
    )
