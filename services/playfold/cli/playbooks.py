"""`playfold playbook`."""

from datetime import timedelta
from typing import Annotated

import typer

from playfold.cli.erase import delete
from playfold.cli.output import console, print_items, print_result, say, table
from playfold.cli.remote import DEFAULT_URL, AsJson, PlaybookId, Url, connect

app = typer.Typer(help="Create, list, set, retire and delete playbooks.", no_args_is_help=True)


@app.command()
def create(
    playbook: PlaybookId,
    name: Annotated[str | None, typer.Option(help="A name for people.")] = None,
    description: Annotated[str | None, typer.Option(help="What it is for.")] = None,
    schema_registry: Annotated[str | None, typer.Option(help="The URL, for framed data.")] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Create a playbook and its history topic."""
    created = connect(url).create_playbook(
        playbook, name=name, description=description, schema_registry=schema_registry
    )
    print_result(
        as_json, created.raw, f"Created {created.id}. Its history is the topic {created.topic}."
    )


@app.command("list")
def list_(url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List the playbooks."""
    items = [playbook.raw for playbook in connect(url).list_playbooks()]
    if as_json:
        return print_items(items)
    if not items:
        return say("There are no playbooks yet. Make one with `playfold playbook create`.")
    fields = ("id", "status", "name", "topic")
    console().print(table(fields, ([item[field] for field in fields] for item in items)))


@app.command("set")
def set_(
    playbook: PlaybookId,
    keep_records: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Trim the topic's older records. Nothing is lost."),
    ] = None,
    keep_events: Annotated[
        str | None,
        typer.Option(
            metavar="AGE", help="Drop older events for good. Live views keep their state."
        ),
    ] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Set how long a playbook keeps its history, or show that. An age is like 7d, or forever."""
    client = connect(url)
    now = client.update_playbook(playbook, keep_records=keep_records, keep_events=keep_events)
    in_topic = min(filter(None, (now.keep_records_ms, now.keep_events_ms)), default=None)
    text = (
        f"{now.id} keeps its events for {_age(now.keep_events_ms)}, "
        f"and the records of {now.topic} for {_age(in_topic)}."
    )
    if now.retention_error:
        text += f"\nIts folder cannot trim the topic. {now.retention_error}"
    print_result(as_json, now.raw, text)


def _age(ms: int | None) -> str:
    return "ever" if ms is None else str(timedelta(milliseconds=ms)).removesuffix(", 0:00:00")


@app.command()
def retire(playbook: PlaybookId, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """Retire a playbook for good. Its views are dropped; its history stays."""
    retired = connect(url).retire_playbook(playbook)
    print_result(
        as_json, retired.raw, f"Retired {retired.id}. Its history stays in {retired.topic}."
    )


app.command()(delete)
