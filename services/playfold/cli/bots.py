"""`playfold bot`, `remember`, `memories`, `forget` and `accept-memories`, for a bot's owner."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from playfold.cli.files import read_document
from playfold.cli.output import (
    Refusal,
    complain,
    confirm,
    console,
    one_line,
    print_items,
    print_json,
    print_result,
    say,
    table,
)
from playfold.cli.remote import DEFAULT_URL, AsJson, PlaybookId, Url, Yes, connect
from playfold.client import Conflict, Memory, NotFound

app = typer.Typer(help="Save, list and delete bots.", no_args_is_help=True)

BotName = Annotated[str, typer.Argument(metavar="BOT", help="The bot's name.")]


@app.command()
def save(
    playbook: PlaybookId,
    bot: BotName,
    file: Annotated[Path, typer.Argument(help="Its instructions, as text.")],
    model: Annotated[
        str | None, typer.Option(help="provider/model, for rehearsals. By default it stays.")
    ] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Create a bot, or set its instructions and its model."""
    client, instructions = connect(url), read_document(file)
    if not instructions.strip():
        raise Refusal(f"{file} is empty.")
    if model is None:
        model = next((one.model for one in client.list_bots(playbook) if one.name == bot), None)
    saved = client.put_bot(playbook, bot, instructions, model=model or None)
    print_result(as_json, saved.raw, f"{saved.name} is at revision {saved.revision}.")


@app.command("list")
def list_(playbook: PlaybookId, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List a playbook's bots, and what waits for you."""
    bots = list(connect(url).list_bots(playbook))
    if as_json:
        return print_items(bot.raw for bot in bots)
    if not bots:
        return say("This playbook has no bots. Make one with `playfold bot save`.")
    rows = ([bot.name, bot.revision, bot.held, bot.open_cards] for bot in bots)
    console().print(table(("bot", "revision", "held", "open cards"), rows))


@app.command()
def delete(playbook: PlaybookId, bot: BotName, yes: Yes = False, url: Url = DEFAULT_URL) -> None:
    """Erase a bot for good, with its instructions, memories, cards and thread."""
    client = connect(url)
    client.get_bot(playbook, bot)
    if not yes:
        question = f"Erase {bot} with all that it remembers? It cannot be undone."
        confirm(question, "Nothing was deleted.")
    client.delete_bot(playbook, bot)
    say(f"Deleted {bot}.")


def remember(
    playbook: PlaybookId,
    bot: BotName,
    text: Annotated[str, typer.Argument(help="One line of at most 500 characters.")],
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Give a bot a memory. What its owner writes is always used."""
    _print_memory(connect(url).memory_add(playbook, bot, text), as_json)


def forget(
    playbook: PlaybookId,
    bot: BotName,
    id: Annotated[str, typer.Argument(help="From `playfold memories`.")],
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Erase a memory for good, or drop a held change."""
    _print_memory(connect(url).memory_forget(playbook, bot, id), as_json)


def memories(
    playbook: PlaybookId, bot: BotName, url: Url = DEFAULT_URL, as_json: AsJson = False
) -> None:
    """List a bot's memories: those in use, and those that are held."""
    found = list(connect(url).memory_list(playbook, bot))
    if as_json:
        return print_items(memory.raw for memory in found)
    if not found:
        return say(f"{bot} remembers nothing yet.")
    rows = ([one.id, one.state, _described(one, found)] for one in found)
    console().print(table(("id", "state", "text"), rows))


def accept_memories(
    playbook: PlaybookId,
    bot: BotName,
    yes: Yes = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Print every held memory, ask, and accept just those."""
    client, tell = connect(url), complain if as_json else say
    client.get_bot(playbook, bot)  # Refuses an agent's token, whose list omits held memories.
    found = list(client.memory_list(playbook, bot))
    held = [memory for memory in found if memory.state == "held"]
    for memory in held:
        tell(f"{memory.id}  {one_line(_described(memory, found))}")
        if memory.held_because:
            tell(f"{'':{len(memory.id)}}  {one_line(memory.held_because['detail'])}")
    question = "These came after outside text, where an attacker would plant them. Accept?"
    if held and not yes:
        confirm(question, "Nothing was accepted.")
    accepted, passed = [], []
    for memory in held:
        try:
            accepted.append(client.accept_memory(playbook, bot, memory.id, memory.digest).raw)
        except (Conflict, NotFound) as refused:
            passed.append(memory.id)
            complain(f"{memory.id} was not accepted: {refused}")
    if as_json:
        print_json({"accepted": accepted, "not_accepted": passed})
    else:
        say(f"Accepted {len(accepted)} of {len(held)}." if held else "Nothing is held.")
    raise typer.Exit(1 if passed else 0)


def _described(memory: Memory, others: Sequence[Memory]) -> str:
    if memory.change == "update":
        old = next((one.text for one in others if one.id == memory.replaces), "")
        return f"change «{old}» to «{memory.text}»"
    return f"{memory.change} «{memory.text}»" if memory.change else memory.text


def _print_memory(memory: Memory, as_json: bool) -> None:
    done = {"active": "Remembered as {}.", "forgotten": "Forgot {}."}
    held = "Held as {}, since the owner's token was not sent."
    print_result(as_json, memory.raw, done.get(memory.state, held).format(memory.id))
