"""What a host gives its agent when it starts it."""

import json

from playfold.bots.desk import Desk
from playfold.problems import Conflict

_NOTICE_MS = 28 * 86_400_000
"""Less than runs are kept for, or a notice would come back once the run that heard it is gone."""


def prompt(desk: Desk) -> str:
    bot = desk.bot
    if bot.instructions not in desk.texts:
        raise Conflict("unworkable", "Kafka has lost the bot's instructions. Save them again.")
    # A memory is one line, and its line begins with its id: it cannot pass for anything else.
    lines = [f"- [{id}] {desk.texts[key]}" for id, key in bot.memories.items() if key in desk.texts]
    parts = [
        desk.texts[bot.instructions].rstrip(),
        "## What you remember",
        "\n".join(lines) or "Nothing yet.",
    ]
    if why := _unheard(desk):
        parts += [
            "## Your proposal was not applied",
            "Your instructions changed before the owner approved the proposal that you made for "
            f"the reason {json.dumps(why, ensure_ascii=False)}. If it is still needed, propose "
            "again, starting from the instructions above.",
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _unheard(desk: Desk) -> str | None:
    """A stale proposal's reason, until a run that was free to propose again has had the news."""
    if desk.bot.overtaken is None:
        return None
    card, since = desk.bot.overtaken
    over = desk.bot.runs.last_unmarked > since or desk.now - since > _NOTICE_MS
    return None if over else desk.texts.get(card.why)
