"""`playfold save`, `show`, `rebuild` and `retire`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from playfold.cli.documents import Document
from playfold.cli.output import print_json, print_result, say
from playfold.cli.remote import (
    DEFAULT_URL,
    AsJson,
    Name,
    PlaybookId,
    TypeOfFile,
    TypeOfName,
    Url,
    connect,
    find_type,
)
from playfold.cli.saving import Continue, FromEarliest, Saving, Start, finish, refuse_together

Wait = Annotated[
    bool,
    typer.Option(
        "--wait",
        help="Wait until the view is live. Exits 1 if it stalls, or a filter fails every event.",
    ),
]
Rolling = Annotated[
    bool,
    typer.Option("--rolling", help="Let the live view answer until the new one has caught up."),
]


def save(
    playbook: PlaybookId,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The documents.")],
    type: TypeOfFile = None,
    name: Annotated[str | None, typer.Option(help="By default, the file's stem.")] = None,
    from_earliest: FromEarliest = False,
    continue_: Continue = False,
    rolling: Rolling = False,
    wait: Wait = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Create definitions or save new versions. If any document has a problem, none is saved."""
    if name is not None and len(files) > 1:
        raise typer.BadParameter("It goes with one file only.", param_hint="--name")
    documents = [Document.read(file, name=name, type=type) for file in files]
    start = Start(from_earliest, continue_)
    saving = Saving(connect(url), playbook, {document.type for document in documents}, start)
    documents = saving.checked(documents, hint="" if name else " Rename the file, or give --name.")
    if len(documents) > 1:
        refuse_together(saving.dry_run(documents).refusals.values())
    saved = saving.save_all(documents, rolling=rolling, quiet=as_json)
    finish(saving.client, playbook, saved, documents, wait=wait, as_json=as_json)


def show(
    playbook: PlaybookId,
    name: Name,
    version: Annotated[int | None, typer.Option(min=1, help="By default, the latest.")] = None,
    type: TypeOfName = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Print a definition's document."""
    client = connect(url)
    kind = type or find_type(client, playbook, name)
    definition = client.get_definition(playbook, name, type=kind, version=version)
    if as_json:
        print_json(definition.raw)
    elif sys.stdout.isatty():
        say(definition.source.replace("\r\n", "\n").rstrip("\n"))
    else:
        sys.stdout.buffer.write(definition.source.encode())  # So that it can be saved again.


def rebuild(
    playbook: PlaybookId,
    name: Name,
    skip: Annotated[
        list[int] | None, typer.Option(metavar="OFFSET", min=0, help="Pass over this event.")
    ] = None,
    from_earliest: FromEarliest = False,
    continue_: Continue = False,
    rolling: Rolling = False,
    wait: Wait = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Build a view again from the same source, to repair a stall without a new version."""
    start, client = Start(from_earliest, continue_), connect(url)
    definition = client.rebuild_view(
        playbook, name, skip=skip or (), rolling=rolling, **asdict(start)
    )
    if not as_json:
        say(f"Rebuilding {name}, version {definition.version}.")
    finish(client, playbook, [definition], wait=wait, as_json=as_json)


def retire(
    playbook: PlaybookId,
    name: Name,
    type: TypeOfName = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Retire a definition. Its view is dropped, and its name can be saved again."""
    client = connect(url)
    kind = type or find_type(client, playbook, name)
    definition = client.retire_definition(playbook, name, type=kind)
    print_result(as_json, definition.raw, f"Retired {name}.")
