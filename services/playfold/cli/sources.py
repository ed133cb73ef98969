"""`playfold source`, and the options that `playfold ingest` shares with it."""

from typing import Annotated, Any

import typer

from playfold.cli.output import console, one_line, print_items, print_result, say, table
from playfold.cli.remote import DEFAULT_URL, AsJson, PlaybookId, Url, connect
from playfold.engine.events.wrapping import options

app = typer.Typer(
    help="Add, list and remove the topics that feed a playbook.", no_args_is_help=True
)


def _place(what: str) -> Any:
    return typer.Option(metavar="PLACE", help=f"Take {what} from header:NAME, or a JSON pointer.")


SourceName = Annotated[str, typer.Argument(help="The source's name.")]
Topic = Annotated[str, typer.Option(help="The topic to copy, of any number of partitions.")]
Type = Annotated[
    str | None, typer.Option(help="Make each value that is not a CloudEvent an event's data.")
]
Format = Annotated[
    options.Format | None, typer.Option(help="Make each of Debezium's changes an event.")
]
KeyFormat = Annotated[
    options.KeyFormat | None, typer.Option(help="How the key becomes the subject.")
]
TypeFrom = Annotated[str | None, _place("the type")]
IdFrom = Annotated[str | None, _place("the id")]
SubjectFrom = Annotated[str | None, _place("the subject")]
TimeFrom = Annotated[str | None, _place("the time")]
AllowUnreadable = Annotated[
    bool, typer.Option("--allow-unreadable", help="Go on if the first records cannot be read.")
]


@app.command()
def add(
    playbook: PlaybookId,
    name: SourceName,
    topic: Topic,
    type: Type = None,
    format: Format = None,
    key_format: KeyFormat = None,
    type_from: TypeFrom = None,
    id_from: IdFrom = None,
    subject_from: SubjectFrom = None,
    time_from: TimeFrom = None,
    allow_unreadable: AllowUnreadable = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Have a topic copied into a playbook, exactly once, by the ingest service."""
    source = connect(url).add_source(
        playbook,
        name,
        topic=topic,
        type=type,
        format=format,
        key_format=key_format,
        type_from=type_from,
        id_from=id_from,
        subject_from=subject_from,
        time_from=time_from,
        allow_unreadable=allow_unreadable,
    )
    text = f"Added {source.name}. `playfold source list {playbook}` shows how far it has copied."
    print_result(as_json, source.raw, text)


@app.command("list")
def list_(playbook: PlaybookId, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List a playbook's sources, each with its lag and whatever has stopped it."""
    sources = list(connect(url).list_sources(playbook))
    if as_json:
        return print_items(source.raw for source in sources)
    if not sources:
        return say(f"{playbook} has no sources. Add one with `playfold source add`.")
    fields = ("name", "topic", "state", "copied", "lag")
    rows = ([source.raw[field] for field in fields] for source in sources)
    console().print(table(fields, rows))
    for source in sources:
        if source.cause:
            say(f"\n{source.name}: {one_line(source.cause)}")


@app.command()
def remove(
    playbook: PlaybookId, name: SourceName, url: Url = DEFAULT_URL, as_json: AsJson = False
) -> None:
    """Stop copying a source. The events that it has copied stay."""
    source = connect(url).remove_source(playbook, name)
    print_result(as_json, source.raw, f"Removed {source.name}. Its events stay in {playbook}.")
