"""Turns the lines of a bot's thread, which is its activity log, into sentences."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass

from playfold.agents.bots.model import Line
from playfold.agents.bots.transaction import BotTransaction
from playfold.engine.events.times import format_time

# By a line's kind, and the change that it is about.
_WORDS = {
    ("memory_saved", None): "Remembering {}",
    ("memory_held", "add"): "Held back after outside text: remembering {}",
    ("memory_held", "update"): "Held back after outside text: changing a memory to {}",
    ("memory_held", "forget"): "Held back after outside text: forgetting {}",
    ("memory_accepted", "add"): "Accepted {}",
    ("memory_accepted", "update"): "Accepted changing a memory to {}",
    ("memory_accepted", "forget"): "Accepted a request to forget a memory.",
    ("memory_forgotten", None): "Forgot a memory, and erased its text.",
    ("memory_forgotten", "add"): "Dropped a held memory.",
    ("memory_forgotten", "update"): "Dropped a held change. The memory stays as it was.",
    ("memory_forgotten", "forget"): "Dropped a held request to forget. The memory stays.",
    ("instructions_changed", None): "The instructions changed.",
    ("suggestion", None): "Suggested from your edits: {}",
    ("proposal", None): "Proposed new instructions: {}",
    ("card_approved", None): "Approved the card.",
    ("card_declined", None): "Declined the card.",
    ("card_stale", None): "The proposal was made from older instructions, and changed nothing.",
    ("card_erased", None): "Erased a card, since it quoted a memory that was deleted.",
}


@dataclass(frozen=True, slots=True)
class ThreadLine:
    at: str
    kind: str
    text: str
    by: str
    memory: str | None
    card: str | None


def worded(
    transaction: BotTransaction, lines: Iterable[Line], summaries: Mapping[str, str]
) -> list[ThreadLine]:
    """Quotes only texts that the bot still has. `summaries` has each test's summary, by job id."""
    replaced = {line.previous for line in transaction.bot.thread}
    return [
        ThreadLine(
            format_time(line.command.time),
            line.kind,
            summaries[line.rehearsal] if line.rehearsal else _words(transaction, line, replaced),
            line.command.caller,
            line.memory,
            line.card,
        )
        for line in lines
    ]


def _words(transaction: BotTransaction, line: Line, replaced: Container[str | None]) -> str:
    words = _WORDS[line.kind, line.change]
    if line.kind == "memory_saved" and line.previous:
        words = "Changed a memory to {}"
    elif line.kind == "memory_saved" and line.text not in transaction.texts:
        words = "Remembered {}"
    elif line.kind == "memory_held" and _still_waits(transaction, line):
        words += ". It waits for you to accept it."
    return words.format(_quoted(transaction, line.text, replaced))


def _still_waits(transaction: BotTransaction, line: Line) -> bool:
    held = transaction.bot.held.get(line.memory or "")
    return held is not None and held.text in (None, line.text)


def _quoted(transaction: BotTransaction, key: str | None, replaced: Container[str | None]) -> str:
    if key not in transaction.texts:
        return f"a text that has since been {'replaced' if key in replaced else 'erased'}"
    # A suggestion quotes drafts, which may have been written after outside text too.
    if transaction.author.is_agent and key not in transaction.bot.memories.values():
        return "a text that is not shown to agents"
    return f"«{transaction.read(key)}»"
