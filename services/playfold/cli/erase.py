"""`playfold erase`, `playfold erasures` and `playfold playbook delete`."""

from collections.abc import Callable
from typing import Annotated

import typer

from playfold.cli.output import (
    Refusal,
    complain,
    confirm,
    console,
    one_line,
    print_items,
    print_result,
    say,
    table,
)
from playfold.cli.remote import DEFAULT_URL, AsJson, PlaybookId, Url, Yes, connect
from playfold.client import Client, Erasure, ErasurePreview
from playfold.platform.problems import counted

_POLL_SECONDS = 2
_GATEWAY_AWAY_SECONDS = 120


def erase(
    playbook: PlaybookId,
    subject: Annotated[
        list[str] | None, typer.Option(help="Erase the events with this subject. Repeatable.")
    ] = None,
    value: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="Erase the events with this in their data. Repeatable."),
    ] = None,
    yes: Yes = False,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until no route shows it.")] = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Erase a subject or a value from a playbook's events, runs and views, for good."""
    if not (subject or value):
        raise typer.BadParameter("Give at least one --subject or --value.")
    client, terms = connect(url), {"subjects": subject or [], "values": value or []}
    if not yes:
        (complain if as_json else say)(_plan(playbook, client.preview_erasure(playbook, **terms)))
        confirm("Erase for good?", "Nothing was changed.")
    erasure = client.erase(playbook, **terms)
    if wait:
        id = erasure.id
        erasure = _awaited(
            url, erasure, lambda one: one.get_erasure(playbook, id, wait=_POLL_SECONDS)
        )
    print_result(as_json, erasure.raw, _receipt(playbook, erasure))


def erasures(
    playbook: PlaybookId,
    erasure: Annotated[str | None, typer.Argument(help="Show this one's receipt.")] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List a playbook's erasures, or show the receipt of one."""
    if erasure:
        found = connect(url).get_erasure(playbook, erasure)
        return print_result(as_json, found.raw, _receipt(playbook, found))
    items = [one.raw for one in connect(url).list_erasures(playbook)]
    if as_json:
        return print_items(items)
    if not items:
        return say(f"Nothing has been erased from {playbook}.")
    fields = ("id", "status", "requested_at", "events", "runs", "files_clean_by")
    rows = ([item[field] for field in fields] for item in items)
    console().print(table(fields, rows))


def delete(
    playbook: PlaybookId, yes: Yes = False, url: Url = DEFAULT_URL, as_json: AsJson = False
) -> None:
    """Delete a retired playbook with its topics, segments, runs and bots, for good."""
    client = connect(url)
    if not yes:
        if client.get_playbook(playbook).status != "retired":
            raise Refusal(f"{playbook} is active. Run `playfold playbook retire {playbook}` first.")
        question = f"Delete {playbook}, with all its events, runs and bots, for good?"
        confirm(question, "Nothing was changed.")
    erasure = client.delete_playbook(playbook)
    erasure = _awaited(url, erasure, lambda one: one.delete_playbook(playbook, wait=_POLL_SECONDS))
    print_result(as_json, erasure.raw, f"Deleted {playbook}. {_files(erasure)}")


def _awaited(url: str, erasure: Erasure, ask: Callable[[Client], Erasure]) -> Erasure:
    """Polls until the erasure ends. It survives a gateway's restart, so this retries too."""
    client, said = connect(url, retry_for=_GATEWAY_AWAY_SECONDS), None
    while erasure.status == "erasing":
        if erasure.waiting_for != said:
            complain(said := erasure.waiting_for or "")
        erasure = ask(client)
    return erasure


def _plan(playbook: str, found: ErasurePreview) -> str:
    lines = [f"Found in {playbook}: {_counts(found)}."]
    if found.subjects:
        lines.append(f"The events' subjects include {', '.join(map(one_line, found.subjects))}.")
    if found.events or found.unreadable or found.runs or found.continued:
        lines.append(
            f"The segments that hold them will be rewritten, and the topic trimmed to position "
            f"{found.position:,}. Its other events stay in the segments."
        )
    return "\n".join([*lines, *_views(found, "will be rebuilt", "will lose")])


def _receipt(playbook: str, erasure: Erasure) -> str:
    if erasure.status == "erasing":
        return (
            f"Erasing. {erasure.waiting_for}\n"
            f"`playfold erasures {playbook} {erasure.id}` shows the receipt."
        )
    return "\n".join(
        [
            f"Erased from {playbook} at {erasure.erased_at}: {_counts(erasure)}.",
            *_views(erasure, "were rebuilt", "lost"),
            *(f"Not cleaned: {one.what}. {one.why}" for one in erasure.not_cleaned),
            _files(erasure),
            f"The receipt is {erasure.id}.",
        ]
    )


def _files(erasure: Erasure) -> str:
    if erasure.files_clean_by:
        return f"The brokers' files will be clean by {erasure.files_clean_by}."
    return "Kafka's settings or ACLs give no date for the brokers' files. Run `playfold doctor`."


def _counts(taken: Erasure | ErasurePreview) -> str:
    counts = {"event": taken.events, "unreadable record": taken.unreadable, "run": taken.runs}
    return ", ".join(counted(count, noun) for noun, count in counts.items())


def _views(taken: Erasure | ErasurePreview, rebuilt: str, lost: str) -> list[str]:
    said = {
        f"These views {rebuilt}": taken.rebuilt,
        f"These cannot be rebuilt whole, and {lost} any erased keys": taken.continued,
    }
    return [f"{words}: {', '.join(names)}." for words, names in said.items() if names]
