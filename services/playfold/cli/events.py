"""`playfold publish` and `events`."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from playfold.cli.event_options import EventSource, EventType, FileFormat, ReadOptions, Skip
from playfold.cli.output import complain, console, one_line, print_items, print_json, say, table
from playfold.cli.publishing import Interrupted, publish_file
from playfold.cli.remote import DEFAULT_URL, AsJson, PlaybookId, Url, connect
from playfold.client import Event, UnreadableRecord
from playfold.platform.problems import counted

_DATA_SHOWN = 80
_JSON_SHOWN = 1000


def publish(
    playbook: PlaybookId,
    file: Annotated[Path, typer.Argument(help="The file of events; - for stdin.")],
    format: FileFormat = "json",
    type: EventType = None,
    source: EventSource = None,
    again: Annotated[
        bool, typer.Option("--again", help="Send a file that was published before as new events.")
    ] = False,
    skip: Skip = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Publish a file of CloudEvents. The whole file is checked before any of it is sent."""
    options = ReadOptions(format, type, source)
    try:
        published = publish_file(url, playbook, file, options, again=again, skip=skip)
    except Interrupted as interrupted:
        if as_json:
            print_json({"detail": str(interrupted)})
        complain(str(interrupted))
        raise typer.Exit(interrupted.exit_status) from None
    if as_json:
        return print_json(published)
    count = counted(published["accepted"], "event")
    news = f"Published {count}." if published["accepted"] else _empty(file)
    if skipped := published.get("skipped"):
        why = "" if skip else ", which an earlier run stored (--again sends them anyway)"
        news = f"Published {count}, after skipping {skipped:,}{why}."
    say(f"{news} The history is at position {published['position']}.")


def _empty(file: Path) -> str:
    name = "Standard input" if str(file) == "-" else file
    return f"{name} is empty, so nothing was published."


def events(
    playbook: PlaybookId,
    start: Annotated[
        int | None, typer.Option("--from", metavar="OFFSET", min=0, help="Oldest first, from here.")
    ] = None,
    unreadable: Annotated[
        bool, typer.Option("--unreadable", help="List the records that are not events.")
    ] = False,
    types: Annotated[
        bool, typer.Option("--types", help="List the recent types, with a sample and a schema.")
    ] = False,
    type: Annotated[str | None, typer.Option(help="Only events of this type.")] = None,
    subject: Annotated[str | None, typer.Option(help="Only events with this subject.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="At most this many.")] = 50,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List a playbook's events, newest first."""
    client, size = connect(url), min(limit + 1, 1000)
    if types:
        if unreadable or (start, subject) != (None, None):
            raise typer.BadParameter("It goes only with --type.", param_hint="--types")
        found = [one.raw for one in client.list_event_types(playbook) if type in (None, one.type)]
        return _print_types(found, as_json=as_json)
    if unreadable and (type, subject) != (None, None):
        raise typer.BadParameter("Such records have no type or subject.", param_hint="--unreadable")
    order: Literal["desc", "asc"] = "desc" if start is None else "asc"
    listed: Iterator[Event | UnreadableRecord] = (
        client.list_unreadable_records(playbook, order=order, from_offset=start, page_size=size)
        if unreadable
        else client.list_playbook_events(
            playbook, type=type, subject=subject, order=order, from_offset=start, page_size=size
        )
    )
    items = [item.raw for item in islice(listed, limit + 1)]
    following = items.pop()["offset"] if len(items) > limit else None
    if as_json:
        return print_json(
            {"items": items, "next_cursor": None if following is None else str(following)}
        )
    if not items:
        return say("No unreadable records." if unreadable else "No events.")
    fields = ("offset", "cause") if unreadable else ("offset", "time", "type", "subject", "data")
    console().print(table(fields, ([_cell(item, field) for field in fields] for item in items)))
    if following is not None:
        say("There are more: raise --limit, or give --from.")


def _print_types(types: list[dict[str, Any]], *, as_json: bool) -> None:
    if as_json:
        return print_items(types)
    for one in types:
        say(one_line(f"{one['type']}: {counted(one['count'], 'event')}"))
        for label, value in (("sample", one["sample"]), ("schema", one["schema"])):
            text = json.dumps(value, ensure_ascii=False)
            say(f"  {label}: {text if len(text) <= _JSON_SHOWN else text[:_JSON_SHOWN] + '…'}")
    if not types:
        say("No events.")


def _cell(item: Any, field: str) -> str:
    if field != "data" or field not in item:
        return str(item.get(field, ""))
    text = json.dumps(item[field], ensure_ascii=False)
    return text if len(text) <= _DATA_SHOWN else text[: _DATA_SHOWN - 1] + "…"
