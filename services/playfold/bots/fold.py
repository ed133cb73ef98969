"""The bots' rules. Like the catalog's, they are part of the stored format.

A gateway decides what a request comes to, with the texts in hand. The fold only tells whether the
bot is still as that gateway saw it, and reads no setting, clock or text.
"""

from collections import defaultdict
from typing import Any

from playfold.bots.commands import (
    AcceptMemory,
    Amendment,
    Command,
    DecideCard,
    EndRun,
    ForgetMemory,
    HoldMemory,
    MarkRun,
    OpenRun,
    Propose,
    RecordEdit,
    SaveBot,
    SaveMemory,
    TestCard,
)
from playfold.bots.model import (
    DECIDED_CARDS,
    EDITS_COMPARED,
    ENDED_RUNS,
    Bot,
    Card,
    Held,
    Line,
    Run,
)
from playfold.problems import Conflict, NotFound, quoted

INSIDE_TRIGGERS = ("user", "routine")
PUBLIC = ("memory_", "instructions_")


class Overtaken(Conflict):
    """Another amendment came first. Decide again."""

    def __init__(self, bot: str) -> None:
        super().__init__("stale", f"The bot {bot!r} changed meanwhile.")


class Bots:
    def __init__(self) -> None:
        self.playbooks: dict[str, dict[str, Bot]] = defaultdict(dict)
        self.public: dict[str, list[Line]] = defaultdict(list)
        """By playbook, the lines that its folder announces to the history."""

    def find(self, playbook: str, name: str) -> Bot | None:
        return self.playbooks.get(playbook, {}).get(name)

    def bot(self, playbook: str, name: str) -> Bot:
        if bot := self.find(playbook, name):
            return bot
        raise NotFound(f"The playbook {playbook!r} has no bot {quoted(name)}.")

    def apply(self, command: Command) -> None:
        """Applies the command whole, or raises a problem and changes nothing."""
        if isinstance(command, SaveBot) and not self.find(command.playbook, command.bot):
            self._create(command)
        bot = self.bot(command.playbook, command.bot)
        if isinstance(command, Amendment):
            if command.sequence != bot.sequence:
                raise Overtaken(bot.name)
            bot.sequence += 1
            self._amend(bot, command)
        else:
            _follow_run(bot, command)

    def _create(self, command: SaveBot) -> None:
        bots = self.playbooks[command.playbook]
        if len(bots) >= command.limit:
            detail = f"The playbook already keeps {command.limit} bots, which is the limit."
            raise Conflict("limit", detail)
        bots[command.bot] = Bot(command.playbook, command.bot)

    def _amend(self, bot: Bot, command: Amendment) -> None:
        match command:
            case SaveBot():
                self._instruct(bot, command, command.instructions)
                bot.model = command.model
            case SaveMemory(memory=id, text=text):
                self._save(bot, command, id, text)
            case HoldMemory(memory=id, change=change, text=text, replaces=replaces):
                bot.held[id] = Held(change, text, replaces, command.author)
                shown = text or bot.memories[replaces or ""]
                self._note(bot, "memory_held", command, text=shown, memory=id, change=change)
            case AcceptMemory():
                self._accept(bot, command)
            case ForgetMemory(memory=id):
                self._forget(bot, command, id)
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
                bot.overtaken = None
                self._note(bot, "proposal", command, text=why, card=id)
            case DecideCard():
                self._decide(bot, command)
            case TestCard(card=id, rehearsal=rehearsal):
                bot.cards[id].rehearsal = rehearsal
                self._note(bot, "rehearsal", command, card=id, rehearsal=rehearsal)

    def _instruct(self, bot: Bot, command: Command, text: str, card: str | None = None) -> None:
        bot.revision += 1
        if text != bot.instructions:
            bot.instructions = text
            self._note(bot, "instructions_changed", command, card=card)

    def _save(self, bot: Bot, command: Command, id: str, text: str) -> None:
        bot.held.pop(id, None)
        bot.memories[id] = text
        self._note(bot, "memory_saved", command, text=text, memory=id)

    def _accept(self, bot: Bot, command: AcceptMemory) -> None:
        held = bot.held.pop(command.memory)
        target = held.replaces or command.memory
        if held.text and not command.same_as:
            bot.memories[target] = held.text
        id = command.same_as or target
        text = bot.memories[id]
        self._note(bot, "memory_accepted", command, text=text, memory=id, change=held.change)
        # An update to what another memory says already leaves only that one.
        if held.replaces and (held.change == "forget" or id != target):
            self._forget(bot, command, target)

    def _forget(self, bot: Bot, command: Command, id: str) -> None:
        held = bot.held.pop(id, None)
        bot.memories.pop(id, None)
        bot.held = {other: one for other, one in bot.held.items() if one.replaces != id}
        self._note(bot, "memory_forgotten", command, memory=id, change=held and held.change)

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
            bot.overtaken = card, bot.runs_opened
        decided = [one for one in bot.cards.values() if one.state != "open" and one is not card]
        for old in decided[: 1 - DECIDED_CARDS]:
            del bot.cards[old.id]

    def _note(self, bot: Bot, kind: str, command: Command, **about: Any) -> None:
        line = Line(bot.thread[-1].number + 1 if bot.thread else 1, kind, command, **about)
        bot.thread.append(line)
        if kind.startswith(PUBLIC):
            self.public[bot.playbook].append(line)


def _follow_run(bot: Bot, command: Command) -> None:
    match command:
        case OpenRun():
            _open(bot, command)
        case MarkRun():
            bot.run(command.run).outside = True
        case EndRun():
            run = bot.runs.pop(bot.run(command.run).opened.token_sha256)
            run.end = command.end
            if run.opened.trigger in INSIDE_TRIGGERS:
                bot.ended = sorted([*bot.ended, run], key=lambda one: one.order)[-ENDED_RUNS:]
            # This run began with the news in its prompt, and was free to propose.
            if bot.overtaken and run.order > bot.overtaken[1] and not run.outside:
                bot.overtaken = None


def _open(bot: Bot, command: OpenRun) -> None:
    while bot.runs and (oldest := next(iter(bot.runs.values())).opened).expires <= command.time:
        del bot.runs[oldest.token_sha256]
    if len(bot.runs) >= command.limit:
        raise Conflict(
            "limit",
            f"The bot has {command.limit:,} open runs, which is the limit. Its host must end them.",
        )
    bot.runs_opened += 1
    outside = command.outside or command.trigger not in INSIDE_TRIGGERS
    bot.runs[command.token_sha256] = Run(command, bot.runs_opened, outside)
