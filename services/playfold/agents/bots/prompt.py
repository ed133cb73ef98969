"""Builds the prompt that a host starts a bot's agent with: instructions and memories."""

import json

from playfold.agents.bots.transaction import BotTransaction
from playfold.platform.problems import Conflict

_NOTICE_MS = 28 * 86_400_000
"""How long the prompt mentions a stale proposal, at most.

It is shorter than the retention of runs, or the notice would return when the run that saw it
expires.
"""


def prompt(transaction: BotTransaction) -> str:
    bot, texts = transaction.bot, transaction.texts
    if bot.instructions not in texts:
        raise Conflict("unworkable", "Kafka has lost the bot's instructions. Save them again.")
    # A memory is one line that begins with its id, so it cannot pose as a heading or instructions.
    lines = "\n".join(f"- [{id}] {texts[key]}" for id, key in bot.memories.items() if key in texts)
    parts = [texts[bot.instructions].rstrip(), "## What you remember", lines or "Nothing yet."]
    if why := _stale_proposal_reason(transaction):
        parts += [
            "## Your proposal was not applied",
            "Your instructions changed before the owner approved the proposal that you made for "
            f"the reason {json.dumps(why, ensure_ascii=False)}. If it is still needed, propose "
            "again, starting from the instructions above.",
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _stale_proposal_reason(transaction: BotTransaction) -> str | None:
    """The reason of a stale proposal, until a run that could propose again has seen the notice."""
    if transaction.bot.stale_proposal is None:
        return None
    card, since = transaction.bot.stale_proposal
    over = transaction.bot.runs.last_unmarked > since or transaction.now - since > _NOTICE_MS
    return None if over else transaction.texts.get(card.why)
