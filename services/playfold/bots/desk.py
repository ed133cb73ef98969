"""One look at a bot and its texts, and the amendment that is decided from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from playfold.bots.commands import Amendment
from playfold.bots.model import Bot
from playfold.bots.texts import ERASED, text_key


@dataclass(frozen=True, slots=True)
class Author:
    """Who is asking."""

    name: str
    is_agent: bool
    run: str | None = None

    @property
    def signature(self) -> str:
        return self.run or self.name


@dataclass(slots=True)
class Desk:
    """Good until the next `await`: the bot is the replica's own, and moves on with it."""

    bot: Bot
    texts: Mapping[str, str]
    """Just those that the bot keeps, so that one which awaits its tombstone is already gone."""
    author: Author
    now: int
    new_id: Callable[[], str]
    amendment: Amendment | None = None
    written: dict[str, str] = field(default_factory=dict)

    @property
    def after_outside_text(self) -> bool:
        """An agent without a run is taken to have read some."""
        author = self.author
        return author.is_agent and (author.run is None or self.bot.runs.find(author.run).outside)

    def read(self, key: str | None) -> str:
        return self.texts.get(key or "", ERASED)

    def write(self, text: str) -> str:
        key = text_key(self.bot.playbook, self.bot.name, self.bot.sequence, self.new_id())
        self.written[key] = text
        return key

    def short_id(self, letter: str) -> str:
        """Few enough characters for an agent to copy from its prompt."""
        return f"{letter}-{self.new_id()[-12:]}"

    def amend(self, kind: Callable[..., Amendment], **fields: Any) -> None:
        bot = self.bot
        stamp = self.new_id(), self.now, self.author.name, bot.playbook, bot.name, bot.sequence
        self.amendment = kind(*stamp, **fields)
