"""`playfold check` and `try`."""

import asyncio
from pathlib import Path
from typing import Annotated, Any

import typer

from playfold.cli.event_options import EventSource, EventType, FileFormat, ReadOptions, Skip
from playfold.cli.files import located, parse_input, read_document, type_of
from playfold.cli.output import Refusal, complain, print_json, say
from playfold.cli.remote import DEFAULT_URL, AsJson, Input, TypeOfFile, Url, as_refusal, connect
from playfold.cli.views import describe_filter_errors, describe_stall
from playfold.client import Refused
from playfold.platform.problems import counted


def check(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The documents.")],
    type: TypeOfFile = None,
    as_json: AsJson = False,
) -> None:
    """Check documents as saving would, with no server."""
    from playfold.cli import offline  # Slow to import, and most commands only talk HTTP.

    sources = [read_document(file) for file in files]
    types = [type or type_of(file, source) for file, source in zip(files, sources, strict=True)]
    found = asyncio.run(offline.check(sources, types))
    by_file = list(zip(files, found, strict=True))
    if as_json:
        print_json({"errors": [{"file": str(f), **e} for f, errors in by_file for e in errors]})
    elif any(found):
        say("\n".join(line for file, errors in by_file for line in located(file, errors)))
    else:
        say(f"No problems in {counted(len(files), 'document')}.")
    raise typer.Exit(1 if any(found) else 0)


def try_(
    file: Annotated[Path, typer.Argument(help="The document.")],
    events: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fold this file, with no server.")
    ] = None,
    format: FileFormat = "json",
    type: EventType = None,
    source: EventSource = None,
    skip: Skip = None,
    playbook: Annotated[str | None, typer.Option(help="Fold this playbook's history.")] = None,
    until: Annotated[
        int | None, typer.Option(metavar="POSITION", min=0, help="Stop before this offset.")
    ] = None,
    from_stall: Annotated[
        bool, typer.Option("--from-stall", help="Start at the event that stalled the view.")
    ] = False,
    name: Annotated[str | None, typer.Option(help="By default, the file's stem.")] = None,
    input: Input = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Fold a document without saving it, and print the result.

    Exits 1 if the view stalls, or if a filter threw on every event that it was given.
    """
    if (events is None) == (playbook is None):
        raise typer.BadParameter("Give one of them.", param_hint="--events or --playbook")
    if from_stall and playbook is None:
        raise typer.BadParameter("It needs --playbook.", param_hint="--from-stall")
    if events is None and (format, type, source, skip) != ("json", None, None, None):
        hint = "--format, --type, --source or --skip"
        raise typer.BadParameter("It needs --events.", param_hint=hint)
    options = ReadOptions(format, type, source)
    trial: dict[str, Any] = {
        "source": read_document(file),
        "input": parse_input(input),
        "until": until,
        "name": name or file.stem[:48],
    }
    try:
        if playbook is not None:
            tried = connect(url).try_recall(playbook, **trial, from_stall=from_stall).raw
        else:
            from playfold.cli import offline

            assert events is not None
            tried = asyncio.run(offline.try_file(file, events, options, skip, **trial))
    except Refused as refused:
        raise _with_positions(file, as_refusal(refused)) from None
    except Refusal as refusal:
        raise _with_positions(file, refusal) from None
    print_json(tried, pretty=not as_json)
    if errors := describe_filter_errors(tried):
        complain(f"{file} {errors}")
    if tried["stalled"]:
        complain(f"{file} {describe_stall(tried['stalled'])}")
    if tried["stalled"] or tried["failing_filters"]:
        raise typer.Exit(1)


def _with_positions(file: Path, refusal: Refusal) -> Refusal:
    errors: list[Any] = [e for e in (refusal.problem or {}).get("errors", ()) if "line" in e]
    return Refusal("\n".join(located(file, errors)), refusal.problem) if errors else refusal
