"""Erasing a memory: leaves a fingerprint of its text, and finds the cards that quote it."""

from collections.abc import Iterable, Mapping
from functools import cache

from playfold.agents.bots.commands import Fingerprint, Phrase
from playfold.agents.bots.model import Bot
from playfold.agents.bots.redaction import FINGERPRINT_MS, Redactor, phrases_of
from playfold.agents.bots.texts import sequence_of
from playfold.agents.bots.transaction import BotTransaction
from playfold.platform.problems import InvalidInput

# In bytes. A shorter text gets no fingerprint, since it would match by chance. A stranger may have
# chosen a held text so that common words get redacted, so its minimum is higher.
_SHORTEST = 8
_SHORTEST_HELD = 16


def replace_memory(transaction: BotTransaction, id: str) -> None:
    """Fingerprints the old text of a memory in use that is about to get another."""
    text = transaction.texts.get(transaction.bot.memories[id], "")
    _leave_fingerprint(transaction, phrases_of(text, shortest=_SHORTEST, codes=False))


def delete_held(transaction: BotTransaction, id: str) -> None:
    """Fingerprints the text of a held change that is about to be dropped."""
    text = transaction.texts.get(transaction.bot.held[id].text or "", "")
    _leave_fingerprint(transaction, phrases_of(text, shortest=_SHORTEST_HELD, codes=False))


def delete_memory(transaction: BotTransaction, id: str) -> tuple[str, ...]:
    """Fingerprints a memory that is about to be dropped. Returns the ids of cards that quote it."""
    bot, text = transaction.bot, transaction.texts.get(transaction.bot.memories[id], "")
    for other in (other for other, held in bot.held.items() if held.replaces == id):
        delete_held(transaction, other)
    # A short code can be guessed from its hash, so none is kept unless a record may have it.
    recorded = bool(bot.runs.open or bot.runs.ended or any(c.rehearsal for c in bot.cards.values()))
    _leave_fingerprint(transaction, phrases_of(text, shortest=_SHORTEST, codes=recorded))

    erased = Fingerprint(transaction.now, None, phrases_of(text, shortest=_SHORTEST, codes=True))
    quotes = cache(_redactor(transaction, [erased], without=id).finds)
    texts = transaction.texts
    return tuple(
        card.id
        for card in bot.cards.values()
        # Two kinds of card stay. The suggestion that became this memory shares its text, which is
        # erased anyway. A proposal from this very run is moving the memory into the instructions.
        if card.text != bot.memories[id]
        and (card.run is None or card.run != transaction.author.run)
        and any(quotes(texts.get(key or "", "")) for key in (card.text, card.why, card.base))
    )


def require_nothing_erased(transaction: BotTransaction, run: str, texts: Iterable[str]) -> None:
    """Refuses texts that quote a memory erased since the run began, which its prompt still has."""
    began = transaction.bot.runs.find(run).opened.time
    since = [one for one in transaction.erased.values() if one.time >= began and one.run != run]
    if since and any(map(_redactor(transaction, since).finds, texts)):
        raise InvalidInput(
            "This quotes a memory that has been erased since the run began. List the memories, "
            "and leave out what is no longer there."
        )


def expired(bot: Bot, fingerprints: Mapping[str, Fingerprint], now: int) -> list[str]:
    """The keys of fingerprints that are no longer needed: too old, or of a deleted bot."""
    return [
        key
        for key, one in fingerprints.items()
        if now - one.time > FINGERPRINT_MS or sequence_of(key) < bot.generation
    ]


def _leave_fingerprint(transaction: BotTransaction, phrases: tuple[Phrase, ...]) -> None:
    if phrases:
        fingerprint = Fingerprint(transaction.now, transaction.author.run, phrases)
        transaction.fingerprints[transaction.new_key()] = fingerprint


def _redactor(
    transaction: BotTransaction, erased: list[Fingerprint], without: str | None = None
) -> Redactor:
    """A redactor that ignores whatever the instructions or another memory in use still say."""
    others = (key for id, key in transaction.bot.memories.items() if id != without)
    return Redactor({}, map(transaction.read, (transaction.bot.instructions, *others)), erased)
