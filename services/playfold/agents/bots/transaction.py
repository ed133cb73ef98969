"""Reads a bot with its texts, and collects the one amendment that a request makes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from playfold.agents.bots.commands import Amendment, Fingerprint
from playfold.agents.bots.model import Bot
from playfold.agents.bots.references import References
from playfold.agents.bots.texts import ERASED, text_key


@dataclass(frozen=True, slots=True)
class Author:
    """Who is asking."""

    name: str
    is_agent: bool
    run: str | None = None

    @property
    def signature(self) -> str:
        """What a held change records as its author."""
        return self.run or self.name


@dataclass(slots=True)
class BotTransaction:
    """Valid until the next `await`, since `bot` is the replica's live object."""

    bot: Bot
    texts: Mapping[str, str]
    """Only the texts that the bot uses, so one that awaits its tombstone is already hidden."""
    author: Author
    now: int
    new_id: Callable[[], str]
    erased: Mapping[str, Fingerprint] = field(default_factory=dict)
    """The fingerprints that are stored already."""
    amendment: Amendment | None = None
    written: dict[str, str] = field(default_factory=dict)
    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)
    """For the memories that the amendment drops. These and `written` are stored before it is."""

    def read(self, key: str | None) -> str:
        return self.texts.get(key or "", ERASED)

    def memory_texts(self) -> dict[str, str]:
        """The texts of the bot's memories, in use or held, by key."""
        return {key: self.texts[key] for key in self.bot.memory_texts() if key in self.texts}

    def references(self, run: str) -> References:
        """References for a run's record. They omit other runs' held, untrusted texts."""
        own = [held.text for held in self.bot.held.values() if held.author == run]
        keys = (*own, *self.bot.memories.values())
        return References({key: self.texts[key] for key in keys if key and key in self.texts})

    def write(self, text: str) -> str:
        """Adds a text to store, and returns its key."""
        self.written[key := self.new_key()] = text
        return key

    def new_key(self) -> str:
        return text_key(self.bot.playbook, self.bot.name, self.bot.sequence, self.new_id())

    def short_id(self, letter: str) -> str:
        """A new id that is short enough for an agent to copy from its prompt."""
        return f"{letter}-{self.new_id()[-12:]}"

    def amend(self, kind: Callable[..., Amendment], **fields: Any) -> None:
        bot = self.bot
        stamp = self.new_id(), self.now, self.author.name, bot.playbook, bot.name, bot.sequence
        self.amendment = kind(*stamp, **fields)
