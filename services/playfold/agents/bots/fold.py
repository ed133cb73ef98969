"""Applies commands to the bots' state. These rules are part of the stored format.

A gateway, which has the texts, turns a request into a command. The fold only checks that the
bot is still as that gateway saw it, and reads no setting, clock or text.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from playfold.agents.bots.commands import (
    AcceptMemory,
    Amendment,
    Command,
    DecideCard,
    DeleteBot,
    ForgetMemory,
    HoldMemory,
    Propose,
    RecordEdit,
    SaveBot,
    SaveMemory,
    TestCard,
)
from playfold.agents.bots.model import DECIDED_CARDS, EDITS_COMPARED, Bot, Card, Held, Line
from playfold.agents.bots.runs import RunCommand, Runs
from playfold.platform.problems import Conflict, NotFound, quoted

PUBLIC = ("memory_", "instructions_", "bot_")
"""A line of a thread whose kind starts with one of these is also an event in the history."""


class Overtaken(Conflict):
    """Another amendment was applied first. The caller reads the bot again, and retries."""

    def __init__(self, bot: str) -> None:
        super().__init__("stale", f"The bot {bot!r} changed meanwhile.")


class Bots:
    def __init__(self, on_public: Callable[[Line], None] = lambda _: None) -> None:
        """`on_public` is given each change that is to be announced in its playbook's history."""
        self.playbooks: dict[str, dict[str, Bot]] = defaultdict(dict)
        self._on_public = on_public
        # Runs come from another topic, so a run may be known before its bot is.
        self._runs: dict[tuple[str, str, int], Runs] = defaultdict(Runs)
        self._generations: dict[tuple[str, str], int] = {}

    def find(self, playbook: str, name: str) -> Bot | None:
        return self.playbooks.get(playbook, {}).get(name)

    def bot(self, playbook: str, name: str) -> Bot:
        if bot := self.find(playbook, name):
            return bot
        raise NotFound(f"The playbook {playbook!r} has no bot {quoted(name)}.")

    def find_or_blank(self, playbook: str, name: str) -> Bot:
        """The bot, or else the empty one that saving under this name would start from."""
        start = self._generations.get((playbook, name), 0)
        return self.find(playbook, name) or Bot(playbook, name, generation=start, sequence=start)

    def apply(self, command: Command) -> None:
        """Applies the command whole, or raises a problem and changes nothing."""
        assert isinstance(command, Amendment)
        bot = self.find_or_blank(command.playbook, command.bot)
        if command.sequence != bot.sequence:
            raise Overtaken(bot.name)
        if isinstance(command, SaveBot) and not self.find(bot.playbook, bot.name):
            self.require_room(bot.playbook, command.limit)
            # Start past the revisions of a deleted bot of this name, so that a save which expects
            # one of those is refused.
            bot.revision = bot.generation
            bot.runs = self._runs[bot.playbook, bot.name, bot.generation]
            self.playbooks[bot.playbook][bot.name] = bot
        bot = self.bot(bot.playbook, bot.name)
        bot.sequence += 1
        self._amend(bot, command)

    def apply_to_runs(self, command: Command) -> None:
        assert isinstance(command, RunCommand)
        self._runs[command.playbook, command.bot, command.generation].apply(command)

    def require_room(self, playbook: str, limit: int) -> None:
        if len(self.playbooks.get(playbook, ())) >= limit:
            raise Conflict("limit", f"The playbook already keeps {limit} bots, which is the limit.")

    def _amend(self, bot: Bot, command: Amendment) -> None:
        match command:
            case SaveBot():
                self._instruct(bot, command, command.instructions)
                bot.model = command.model
            case DeleteBot():
                self._delete(bot, command)
            case SaveMemory(memory=id, text=text):
                self._save(bot, command, id, text)
            case HoldMemory():
                self._hold(bot, command)
            case AcceptMemory():
                self._accept(bot, command)
                self._erase_cards(bot, command, command.quoted_by)
            case ForgetMemory(memory=id):
                self._forget(bot, command, id)
                self._erase_cards(bot, command, command.quoted_by)
            case RecordEdit():
                bot.edits[command.edit] = command.text
                bot.edits = dict(list(bot.edits.items())[-EDITS_COMPARED:])
                for one in command.cards:
                    bot.suggested.update(one.marks)
                    bot.cards[one.card] = Card(one.card, "memory", command.time, one.text, one.why)
                    self._note(bot, "suggestion", command, text=one.text, card=one.card)
            case Propose(card=id, text=text, why=why):
                base, run = bot.instructions, command.run
                bot.cards[id] = Card(id, "instructions", command.time, text, why, base, run)
                bot.stale_proposal = None
                self._note(bot, "proposal", command, text=why, card=id)
            case DecideCard():
                self._decide(bot, command)
            case TestCard(card=id, rehearsal=rehearsal):
                bot.cards[id].rehearsal = rehearsal
                self._note(bot, "rehearsal", command, card=id, rehearsal=rehearsal)

    def _delete(self, bot: Bot, command: Command) -> None:
        self._note(bot, "bot_deleted", command)
        bot.deleted = True
        del self.playbooks[bot.playbook][bot.name]
        del self._runs[bot.playbook, bot.name, bot.generation]
        self._generations[bot.playbook, bot.name] = bot.sequence

    def _instruct(self, bot: Bot, command: Command, text: str, card: str | None = None) -> None:
        bot.revision += 1
        if text != bot.instructions:
            bot.instructions = text
            self._note(bot, "instructions_changed", command, card=card)

    def _save(self, bot: Bot, command: Command, id: str, text: str) -> None:
        bot.held.pop(id, None)
        previous, bot.memories[id] = bot.memories.get(id), text
        self._note(bot, "memory_saved", command, text=text, memory=id, previous=previous)

    def _hold(self, bot: Bot, command: HoldMemory) -> None:
        id, change, author = command.memory, command.change, command.author
        previous = bot.held[id].text if id in bot.held else None
        by_run = author != command.caller
        bot.held[id] = Held(change, command.text, command.replaces, author, by_run, command.mark)
        text = command.text or bot.memories[command.replaces or ""]
        self._note(
            bot, "memory_held", command, text=text, memory=id, change=change, previous=previous
        )

    def _accept(self, bot: Bot, command: AcceptMemory) -> None:
        held = bot.held.pop(command.memory)
        target, previous = held.replaces or command.memory, None
        if held.text and not command.same_as:
            previous, bot.memories[target] = bot.memories.get(target), held.text
        id = command.same_as or target
        about = {"text": bot.memories[id], "change": held.change, "previous": previous}
        self._note(bot, "memory_accepted", command, memory=id, **about)
        # If an update's new text is already another memory's, the updated memory is dropped.
        if held.replaces and (held.change == "forget" or id != target):
            self._forget(bot, command, target)

    def _forget(self, bot: Bot, command: Command, id: str) -> None:
        held = bot.held.pop(id, None)
        bot.memories.pop(id, None)
        bot.held = {other: one for other, one in bot.held.items() if one.replaces != id}
        self._note(bot, "memory_forgotten", command, memory=id, change=held and held.change)

    def _erase_cards(self, bot: Bot, command: Command, ids: tuple[str, ...]) -> None:
        for id in ids:
            del bot.cards[id]
            self._note(bot, "card_erased", command, card=id)

    def _decide(self, bot: Bot, command: DecideCard) -> None:
        card = bot.cards[command.card]
        card.state = command.verdict
        self._note(bot, f"card_{command.verdict}", command, card=card.id)
        if command.memory in bot.memories:
            card.text = bot.memories[command.memory]
        elif command.memory:
            self._save(bot, command, command.memory, card.text)
        elif command.verdict == "approved":
            self._instruct(bot, command, card.text, card.id)
        elif command.verdict == "stale":
            bot.stale_proposal = card, command.time
        decided = [one for one in bot.cards.values() if one.state != "open" and one is not card]
        for old in decided[: 1 - DECIDED_CARDS]:
            del bot.cards[old.id]

    def _note(self, bot: Bot, kind: str, command: Command, **about: Any) -> None:
        """Appends a line to the bot's thread."""
        line = Line(bot.thread[-1].number + 1 if bot.thread else 1, kind, command, **about)
        bot.thread.append(line)
        if kind.startswith(PUBLIC):
            self._on_public(line)
