"""The rules for saving a bot's instructions, proposing new ones, and deciding a card."""

from dataclasses import dataclass
from typing import Literal

from rapidfuzz.distance import Indel

from playfold.agents.bots.commands import DecideCard, Propose, SaveBot, Verdict
from playfold.agents.bots.erasure import require_nothing_erased
from playfold.agents.bots.holding_back import must_hold_back
from playfold.agents.bots.memory import id_for
from playfold.agents.bots.model import Card
from playfold.agents.bots.rehearsal import CardTest
from playfold.agents.bots.texts import MAX_INSTRUCTIONS, MAX_WHY, prose
from playfold.agents.bots.transaction import BotTransaction
from playfold.engine.events.times import format_time
from playfold.platform.problems import Conflict, Forbidden, InvalidInput

MAX_BOTS = 100
MAX_OPEN_PROPOSALS = 20


@dataclass(frozen=True, slots=True)
class DiffLine:
    change: Literal["kept", "removed", "added"]
    text: str


@dataclass(frozen=True, slots=True)
class ShownCard:
    id: str
    kind: Literal["memory", "instructions"]
    state: Literal["open", "approved", "declined", "stale"]
    at: str
    why: str
    text: str
    diff: list[DiffLine] | None
    """For a proposal, every line, compared with the instructions that it was made from."""
    outdated: bool
    """Whether it is an open proposal from older instructions, so that approving changes nothing."""
    test: CardTest | None = None
    """The latest test. It quotes what runs read and wrote, so only the owner may see it."""


def shown(transaction: BotTransaction, card: Card) -> ShownCard:
    text, why = transaction.read(card.text), transaction.read(card.why)
    lines = diff(transaction.read(card.base), text) if card.base else None
    at, outdated = format_time(card.time), card.state == "open" and _is_outdated(transaction, card)
    return ShownCard(card.id, card.kind, card.state, at, why, text, lines, outdated)


def instruct(
    transaction: BotTransaction, instructions: str, model: str | None, expected: int | None
) -> None:
    """Saves the instructions and the model. `expected` is the revision that the caller read."""
    bot, instructions = transaction.bot, prose(instructions, "/instructions", MAX_INSTRUCTIONS)
    if expected not in (None, bot.revision):
        raise Conflict("stale", f"The bot is at revision {bot.revision}, not {expected}.")
    same = transaction.texts.get(bot.instructions) == instructions
    if not same or model != bot.model:
        key = bot.instructions if same else transaction.write(instructions)
        transaction.amend(SaveBot, instructions=key, model=model, limit=MAX_BOTS)


def propose(transaction: BotTransaction, instructions: str, why: str) -> str:
    """Opens a card that proposes instructions and returns its id, or an equal open card's id."""
    bot, run = transaction.bot, transaction.author.run
    if run is None:
        raise Forbidden("Only a run's agent proposes instructions, with that run's token.")
    if must_hold_back(transaction):
        raise Forbidden(
            "This run has read outside text, so it cannot propose instructions. Tell the user "
            "what you would change; they can ask for it in a new message."
        )
    instructions = prose(instructions, "/instructions", MAX_INSTRUCTIONS)
    why = prose(why, "/why", MAX_WHY).strip()
    if instructions == transaction.read(bot.instructions):
        raise InvalidInput.at("/instructions", "These are the instructions as they are.")
    require_nothing_erased(transaction, run, (instructions, why))
    proposals = [card for card in bot.open_cards() if card.kind == "instructions"]
    for card in proposals:
        if (card.base, transaction.read(card.text)) == (bot.instructions, instructions):
            return card.id
    if len(proposals) >= MAX_OPEN_PROPOSALS:
        detail = f"{MAX_OPEN_PROPOSALS} proposals already wait for the owner, which is the limit."
        raise Conflict("limit", detail)
    id, write = transaction.short_id("c"), transaction.write
    transaction.amend(Propose, card=id, text=write(instructions), why=write(why), run=run)
    return id


def decide(transaction: BotTransaction, id: str, wanted: Literal["approved", "declined"]) -> None:
    """Approves or declines a card. Repeating a verdict changes nothing."""
    card = transaction.bot.card(id)
    if card.state == wanted or card.state == "stale":
        return
    if card.state != "open":
        raise Conflict("stale", f"The card {id} is already {card.state}.")
    verdict: Verdict = wanted
    memory = None
    if wanted == "approved" and card.kind == "memory":
        memory = id_for(transaction, transaction.read(card.text))
    elif wanted == "approved" and _is_outdated(transaction, card):
        verdict = "stale"
    transaction.amend(DecideCard, card=id, verdict=verdict, memory=memory)


def _is_outdated(transaction: BotTransaction, card: Card) -> bool:
    current = transaction.read(transaction.bot.instructions)
    return card.kind == "instructions" and transaction.read(card.base) != current


def diff(old: str, new: str) -> list[DiffLine]:
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    # difflib takes seconds on some texts of this size, and an agent chooses the text.
    numbers = {line: number for number, line in enumerate({*before, *after})}
    steps = Indel.opcodes([numbers[line] for line in before], [numbers[line] for line in after])
    lines: list[DiffLine] = []
    added: list[DiffLine] = []
    for step in steps:
        was = before[step.src_start : step.src_end]
        if step.tag == "equal":
            lines += [*added, *(DiffLine("kept", text) for text in was)]
            added = []
        else:
            lines += [DiffLine("removed", text) for text in was]
            added += [DiffLine("added", text) for text in after[step.dest_start : step.dest_end]]
    return lines + added
