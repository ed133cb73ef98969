"""The rules for adding, updating, forgetting and accepting a memory.

| Request | Owner, or a run with no outside text | After outside text |
| --- | --- | --- |
| add | in use | held |
| update | in use, under the same id | held under an id of its own |
| forget | erased | held under an id of its own |

Only the owner's `accept` puts a held text to use. An agent cannot see a held change, unless it
wrote that change itself: then it may reword or withdraw it.
"""

from dataclasses import dataclass, replace
from typing import Literal

from playfold.agents.bots import erasure
from playfold.agents.bots.commands import AcceptMemory, Change, ForgetMemory, SaveMemory
from playfold.agents.bots.holding_back import (
    HeldBecause,
    explained,
    find_held,
    hold,
    must_hold_back,
)
from playfold.agents.bots.model import Held
from playfold.agents.bots.texts import ERASED, digest, memory_text
from playfold.agents.bots.transaction import BotTransaction
from playfold.platform.problems import Conflict, NotFound, quoted

MAX_IN_USE = 200

_WAITS = "came after outside text, so it waits for the owner to accept it."
_NOTES = {
    "add": f"Saved, but held back: it {_WAITS}",
    "update": f"Not changed yet: the change {_WAITS} The old text stays in use.",
    "forget": f"Not forgotten yet: the request {_WAITS} The memory stays in use.",
}


@dataclass(frozen=True, slots=True)
class Memory:
    id: str
    text: str
    """For a held forget, the text that it would remove."""
    state: Literal["active", "held", "forgotten"]
    digest: str
    change: Change | None = None
    replaces: str | None = None
    note: str | None = None
    held_because: HeldBecause | None = None
    """Set only in the owner's list of memories."""


def memories(transaction: BotTransaction) -> list[Memory]:
    held = () if transaction.author.is_agent else transaction.bot.held
    return [_shown(transaction, id) for id in (*transaction.bot.memories, *held)]


def add(transaction: BotTransaction, text: str) -> Memory:
    text = memory_text(text)
    if same := _id_of_text(transaction, text):
        return _in_use(same, text)
    if must_hold_back(transaction):
        return _hold(transaction, "add", text, None)
    id = id_for(transaction, text)
    transaction.amend(SaveMemory, memory=id, text=transaction.write(text))
    return _in_use(id, text)


def update(transaction: BotTransaction, id: str, text: str) -> Memory:
    text = memory_text(text)
    if held := _find(transaction, id):
        return _reword(transaction, id, held, text)
    same = _id_of_text(transaction, text)
    if same != id and must_hold_back(transaction):
        return _hold(transaction, "update", text, id)
    if same is None:
        erasure.replace_memory(transaction, id)
        transaction.amend(SaveMemory, memory=id, text=transaction.write(text))
    elif same != id:
        transaction.amend(ForgetMemory, memory=id, quoted_by=erasure.delete_memory(transaction, id))
    return _in_use(same or id, text)


def forget(transaction: BotTransaction, id: str, seen: str | None = None) -> Memory:
    """Erases a memory, or holds the request. `seen` is the digest of the text the caller means."""
    held, shown = _find(transaction, id), _shown(transaction, id)
    _require_seen(shown, seen or shown.digest)
    if held:
        # No fingerprint if an agent withdraws its text, or it could have any words redacted.
        if not transaction.author.is_agent:
            erasure.delete_held(transaction, id)
        transaction.amend(ForgetMemory, memory=id)
    elif must_hold_back(transaction):
        return _hold(transaction, "forget", shown.text, id)
    else:
        transaction.amend(ForgetMemory, memory=id, quoted_by=erasure.delete_memory(transaction, id))
    return _forgotten(id)


def accept(transaction: BotTransaction, id: str, seen: str) -> Memory:
    """Applies a held change, whose digest is `seen`. For a memory in use, it changes nothing."""
    held, shown = _find(transaction, id), _shown(transaction, id)
    _require_seen(shown, seen)
    if not held:
        return shown
    same = None if held.change == "forget" else _id_of_text(transaction, shown.text)
    if held.change == "add" and not same:
        _require_room(transaction)
    target = same or held.replaces or id
    quoted_by: tuple[str, ...] = ()
    if held.replaces and (held.change == "forget" or target != held.replaces):
        quoted_by = erasure.delete_memory(transaction, held.replaces)
    elif held.replaces:
        erasure.replace_memory(transaction, held.replaces)
    transaction.amend(AcceptMemory, memory=id, same_as=same, quoted_by=quoted_by)
    return _forgotten(target) if held.change == "forget" else _in_use(target, shown.text)


def id_for(transaction: BotTransaction, text: str) -> str:
    """The id for a trusted text: that of an equal memory, in use or held, or else a new one."""
    if same := _id_of_text(transaction, text):
        return same
    _require_room(transaction)
    return find_held(transaction, "add", text, None) or transaction.short_id("m")


def _require_seen(memory: Memory, seen: str) -> None:
    if seen != memory.digest:
        raise Conflict("stale", "The memory's text is not the one that you looked at. Look again.")


def _hold(transaction: BotTransaction, change: Change, text: str, replaces: str | None) -> Memory:
    return _held(transaction, hold(transaction, change, text, replaces), change, text, replaces)


def _reword(transaction: BotTransaction, id: str, held: Held, text: str) -> Memory:
    if held.change == "forget":
        raise Conflict("unworkable", f"{id} is a held request to forget, and has no text.")
    if not transaction.author.is_agent:
        raise Conflict("unworkable", f"{id} is held. Accept it, or delete it and add your own.")
    kept = hold(transaction, held.change, text, held.replaces, id)
    if kept != id:  # Another held change already says this.
        transaction.amend(ForgetMemory, memory=id)
    return _held(transaction, kept, held.change, text, held.replaces)


def _find(transaction: BotTransaction, id: str) -> Held | None:
    """The held change with this id, or None for a memory in use. Raises `NotFound`."""
    bot, author = transaction.bot, transaction.author
    held = bot.held.get(id)
    if id in bot.memories or (held and (not author.is_agent or held.author == author.signature)):
        return held
    raise NotFound(f"The bot {bot.name!r} has no memory {quoted(id)}.")


def _id_of_text(transaction: BotTransaction, text: str) -> str | None:
    in_use = transaction.bot.memories.items()
    return next((id for id, key in in_use if transaction.texts.get(key) == text), None)


def _require_room(transaction: BotTransaction) -> None:
    if len(transaction.bot.memories) >= MAX_IN_USE:
        detail = f"The bot has {MAX_IN_USE} memories in use, which is the limit. Forget one first."
        raise Conflict("limit", detail)


def _shown(transaction: BotTransaction, id: str) -> Memory:
    if (held := transaction.bot.held.get(id)) is None:
        return _in_use(id, transaction.read(transaction.bot.memories[id]))
    text = transaction.read(held.text or transaction.bot.memories[held.replaces or ""])
    memory = _held(transaction, id, held.change, text, held.replaces)
    return replace(memory, held_because=explained(held))


def _in_use(id: str, text: str) -> Memory:
    return Memory(id, text, "active", digest(text))


def _held(
    transaction: BotTransaction, id: str, change: Change, text: str, replaces: str | None
) -> Memory:
    # The owner judges an update beside the text that it replaces, so the digest covers both.
    in_use = transaction.bot.memories
    old = [transaction.read(in_use[replaces])] if replaces and change == "update" else []
    return Memory(id, text, "held", digest(text, *old), change, replaces, _NOTES[change])


def _forgotten(id: str) -> Memory:
    return Memory(id, ERASED, "forgotten", digest(ERASED))
