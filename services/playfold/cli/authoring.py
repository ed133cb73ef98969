"""`playfold check` and `try`."""

import asyncio
import json
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from playfold.cli.documents import Document, error_lines
from playfold.cli.event_options import EventSource, EventType, FileFormat, ReadOptions, Skip
from playfold.cli.files import parse_input, read_events
from playfold.cli.output import Refusal, complain, print_json, progress, say
from playfold.cli.remote import DEFAULT_URL, AsJson, Input, TypeOfFile, Url, as_refusal, connect
from playfold.cli.traces import log_lines, step_lines
from playfold.cli.views import describe_filter_failures, stall_sentence
from playfold.client import Refused
from playfold.engine.events.event import Unreadable
from playfold.engine.events.times import parse_time
from playfold.platform.problems import Problem, counted
from playfold.platform.strict_json import dump_json

_BRIEF_CHARACTERS, _BRIEF_LINES = 2000, 40


def check(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The documents.")],
    type: TypeOfFile = None,
    as_json: AsJson = False,
) -> None:
    """Check documents as saving would, with no server."""
    from playfold.cli import offline  # Slow to import, and most commands only talk HTTP.

    errors = asyncio.run(offline.check([Document.read(file, type=type) for file in files]))
    if as_json:
        print_json({"errors": errors})
    elif errors:
        say("\n".join(error_lines(errors)))
    else:
        say(f"No problems in {counted(len(files), 'document')}.")
    raise typer.Exit(1 if errors else 0)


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
    now: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Answer and expire keys as of then, in RFC 3339."),
    ] = None,
    trace: Annotated[bool, typer.Option("--trace", help="Print what each event changed.")] = False,
    key: Annotated[str | None, typer.Option(help="Trace only this key.")] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Fold a document without saving it, and print the result.

    Exits 1 if the view stalls, or if a filter failed on every event that it was given.
    """
    if (events is None) == (playbook is None):
        raise typer.BadParameter("Give one of them.", param_hint="--events or --playbook")
    if from_stall and playbook is None:
        raise typer.BadParameter("It needs --playbook.", param_hint="--from-stall")
    if events is None and (format, type, source, skip) != ("json", None, None, None):
        hint = "--format, --type, --source or --skip"
        raise typer.BadParameter("It needs --events.", param_hint=hint)
    if key is not None and not trace:
        raise typer.BadParameter("It needs --trace.", param_hint="--key")
    given, now_ms = parse_input(input), _parse_now(now)
    document = Document.read(file, name=name or file.stem[:48], type="recall")
    try:
        if playbook is not None:
            tried = (
                connect(url)
                .try_recall(
                    playbook,
                    document.source,
                    input=given,
                    until=until,
                    from_stall=from_stall,
                    name=document.name,
                    now=now,
                    trace=trace,
                    key=key,
                )
                .raw
            )
        else:
            from playfold.cli import offline
            from playfold.engine.views.trial import TrialOptions

            assert events is not None
            options = TrialOptions(None if given is None else dump_json(given), now_ms, trace, key)
            with progress() as bars:
                read = read_events(events, bars, ReadOptions(format, type, source), skip)
                tried = asyncio.run(offline.try_events(document, islice(read, until), options))
    except Refused as refused:
        raise document.by_line(as_refusal(refused)) from None
    except Problem as problem:
        raise document.by_line(Refusal(problem.detail, problem.as_json())) from None
    _show(document, tried, as_json=as_json)
    if tried["partial"]:
        complain("This trial is partial: it lacks the start of the history.")
    if tried["stalled"] or tried["failing_filters"]:
        raise typer.Exit(1)


def _parse_now(text: str | None) -> int | None:
    try:
        return None if text is None else parse_time(text)
    except Unreadable as error:
        raise typer.BadParameter(f"{error.cause}.", param_hint="--now") from None


def _show(document: Document, tried: dict[str, Any], *, as_json: bool) -> None:
    trace = tried.get("trace")
    if as_json:
        print_json(tried)
    else:
        for line in step_lines(trace) if trace else ():
            say(line)
        hidden = ("trace",) if tried["emitted"] else ("trace", "emitted", "emissions")
        shown = {name: value for name, value in tried.items() if name not in hidden}
        if tried["stalled"]:
            shown |= {name: _brief(shown[name]) for name in ("view", "sample") if name in shown}
        print_json(shown, pretty=True)
    for line in log_lines(trace) if trace else ():
        complain(line)
    for failure in describe_filter_failures(tried):
        complain(f"{document.file} {failure}")
    if tried["stalled"]:
        complain(stall_sentence(document.file, tried["stalled"], document))


def _brief(value: Any) -> Any:
    """After a stall it is the error that matters, so a long view must not bury it."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if len(text) <= _BRIEF_CHARACTERS and json.dumps(value, indent=2).count("\n") < _BRIEF_LINES:
        return value
    return f"{text[:200]}… ({len(text):,} characters; --json prints them all)"
