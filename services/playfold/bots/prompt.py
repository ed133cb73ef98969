"""What a host gives its agent when it starts it."""

import json

from playfold.bots.desk import Desk


def prompt(desk: Desk) -> str:
    bot = desk.bot
    # A memory is one line, and its line begins with its id: it cannot pass for anything else.
    lines = [f"- [{id}] {desk.texts[key]}" for id, key in bot.memories.items() if key in desk.texts]
    parts = [
        desk.texts.get(bot.instructions, "").rstrip(),
        "## What you remember",
        "\n".join(lines) or "Nothing yet.",
    ]
    if bot.overtaken and (why := desk.texts.get(bot.overtaken[0].why)):
        parts += [
            "## Your proposal was not applied",
            "Your instructions changed before the owner approved the proposal that you made for "
            f"the reason {json.dumps(why, ensure_ascii=False)}. If it is still needed, propose "
            "again, starting from the instructions above.",
        ]
    return "\n\n".join(filter(None, parts)) + "\n"
