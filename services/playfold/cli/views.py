"""`playfold answer`, `standing`, `keys` and `rows`."""

import json
import time
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any, Literal

import typer
from rich.console import Group, RenderableType
from rich.live import Live

from playfold.cli.documents import Document
from playfold.cli.files import parse_input
from playfold.cli.output import complain, console, one_line, print_items, print_json, say, table
from playfold.cli.remote import (
    DEFAULT_URL,
    After,
    AsJson,
    Input,
    MaxAge,
    Name,
    PlaybookId,
    Previous,
    Url,
    connect,
    parse_after,
)
from playfold.client import Answer, Refused, Row, Standing
from playfold.engine.views import stalls
from playfold.platform.problems import counted

RECONNECT_SECONDS = 60

Prefix = Annotated[str | None, typer.Option(help="Only the keys that begin so.")]
Limit = Annotated[int | None, typer.Option(min=1, help="By default, all of them.")]


def answer(
    playbook: PlaybookId,
    name: Name,
    input: Input = None,
    after: After = None,
    previous: Previous = False,
    max_age: MaxAge = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Print it again whenever it changes, one on each line.")
    ] = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Ask a recall function, and print its output. Nothing is recorded."""
    options: dict[str, Any] = {
        "input": parse_input(input),
        "after": parse_after(after),
        "previous": previous,
        "max_age": max_age,
    }
    if not watch:
        answered = connect(url).answer(playbook, name, **options)
        return _print_answer(name, answered, pretty=not as_json)
    connect(url).standing(playbook, name)  # So that a wrong address is reported at once.
    for update in connect(url, retry_for=RECONNECT_SECONDS).watch(playbook, name, **options):
        if isinstance(update, Refused):
            complain(one_line(update))
        else:
            _print_answer(name, update, pretty=False)


def _print_answer(name: str, answered: Answer, *, pretty: bool) -> None:
    print_json(answered.output, pretty=pretty)
    if answered.partial:
        complain(f"This answer is partial: {name} lacks the start of the history.")


def standing(
    playbook: PlaybookId,
    name: Annotated[str | None, typer.Argument(help="By default, every view.")] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it current.")] = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Show whether views can answer, and how far they have read."""
    client = connect(url)

    def fetch() -> list[Standing]:
        return [client.standing(playbook, name)] if name else list(client.list_standings(playbook))

    if as_json:
        if watch:
            raise typer.BadParameter("It prints more than one value.", param_hint="--watch")
        items = [standing.raw for standing in fetch()]
        return print_json(items[0]) if name else print_items(items)
    screen = console()
    if watch and screen.is_terminal:
        with Live(standings(fetch()), console=screen) as live:
            while True:
                time.sleep(0.5)
                live.update(standings(fetch()))
    screen.print(standings(fetch()))
    while watch:
        time.sleep(1)
        screen.print(standings(fetch()))


def keys(
    playbook: PlaybookId,
    name: Name,
    prefix: Prefix = None,
    limit: Limit = None,
    max_age: MaxAge = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Print the keys of a keyed view, one on each line."""
    client, size = connect(url), min(limit or 1000, 1000)
    pages = client.list_keys(playbook, name, prefix=prefix, max_age=max_age, page_size=size)
    if client.standing(playbook, name).partial:
        complain(f"These keys are partial: {name} lacks the start of the history.")
    found = islice(pages, limit)
    if as_json:
        return print_json({"items": [key.raw for key in found]})
    for key in found:
        say(one_line(key.key))


def rows(
    playbook: PlaybookId,
    name: Name,
    prefix: Prefix = None,
    from_key: Annotated[
        str | None, typer.Option("--from", metavar="KEY", help="The lowest key to print.")
    ] = None,
    to_key: Annotated[
        str | None, typer.Option("--to", metavar="KEY", help="The highest key to print.")
    ] = None,
    order: Annotated[
        Literal["key", "-key", "rank", "-rank"],
        typer.Option(help="With a minus, the highest comes first."),
    ] = "key",
    limit: Limit = None,
    after: After = None,
    previous: Previous = False,
    max_age: MaxAge = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Print the keys of a keyed view, each with a tab and its view."""
    found = connect(url).list_rows(
        playbook,
        name,
        prefix=prefix,
        from_key=from_key,
        to_key=to_key,
        order=order,
        limit=limit,
        after=parse_after(after),
        previous=previous,
        max_age=max_age,
    )
    found = _noting_partial(name, found)
    if as_json:
        return print_json({"items": [{"key": row.key, "view": row.view} for row in found]})
    for row in found:
        key = one_line(row.key).replace("\t", "\\t")
        say(f"{key}\t{json.dumps(row.view, ensure_ascii=False)}")


def _noting_partial(name: str, rows: Iterator[Row]) -> Iterator[Row]:
    noted = False
    for row in rows:
        if row.partial and not noted:
            complain(f"These rows are partial: {name} lacks the start of the history.")
            noted = True
        yield row


def standings(items: list[Standing]) -> RenderableType:
    if not items:
        return "This playbook has no views. Add one with `playfold save`."
    builds = [(one, build) for one in items for build in (one, one.rolling) if build]
    rows = (
        [
            s.name,
            s.version,
            _state(s, rolling=s is not one),
            s.position,
            s.lag,
            s.folded,
            s.view_bytes,
        ]
        for one, s in builds
    )
    headings = ("view", "version", "state", "position", "lag", "folded", "bytes")
    notes = (
        f"{s.name}{f', version {s.version},' if one.rolling else ''} {note}"
        for one, s in builds
        for note in _notes(s)
    )
    return Group(table(headings, rows), *notes)


def stall_sentence(subject: object, stalled: Any, document: Document | None = None) -> str:
    """Describes a stall. If the code is in a `.ts` file of its own, gives that file's line."""
    if document and document.code_file and stalled["line"]:
        file, line = document.place(stalled["line"])
        subject, stalled = f"{file}:{line}: {document.name}", {**stalled, "line": None}
    return one_line(f"{subject} {stalls.describe_stall(stalled)}")


def describe_filter_failures(view: dict[str, Any]) -> list[str]:
    """Sentences to follow a view's name, from a standing's or a trial's JSON."""
    sentences = []
    numbers = [str(index + 1) for index in view["failing_filters"]]
    for count, last, opening in (
        ("filter_errors", "last_filter_error", "has filter errors on {}."),
        ("mismatched", "last_mismatch", "left out {} as mismatched."),
    ):
        if not view.get(count):
            continue
        words = opening.format(counted(view[count], "event"))
        if numbers:
            which = f"Filter {numbers[0]}" if len(numbers) == 1 else f"Filters {', '.join(numbers)}"
            verb = "failed" if view.get("mismatched") else "threw"
            words += f" {which} {verb} on every event given, and matched nothing."
            numbers = []
        # A view that continues another can have its counts without its last failure.
        if fault := view[last]:
            event = fault["event"]
            place = f"at the event {event['id']!r} (offset {event['offset']}), line {fault['line']}"
            words += f" The last was {place}: {fault['error']}"
        sentences.append(one_line(words))
    return sentences


def _state(standing: Standing, *, rolling: bool) -> str:
    place = standing.queue_position
    return ("rolling: " if rolling else "") + (f"waiting (#{place})" if place else standing.state)


def _notes(standing: Standing) -> list[str]:
    notes = []
    if standing.stalled:
        notes.append(one_line(stalls.describe_stall(standing.stalled.raw)))
    elif standing.stale and standing.state == "live":
        notes.append(
            f"is stale: it was last known to be current {standing.age_ms // 1000:,} s ago."
        )
    elif standing.stale:
        notes.append(f"is stale: no folder has been heard for {standing.age_ms // 1000:,} s.")
    notes += describe_filter_failures(standing.raw)
    if standing.partial:
        notes.append("is partial: it was built from what was left of the history.")
    if standing.keys is not None:
        notes.append(f"has {counted(standing.keys, 'key')}.")
    if standing.emitted:
        notes.append(f"has emitted {counted(standing.emitted, 'event')}.")
    if standing.too_deep:
        notes.append(f"did not emit {counted(standing.too_deep, 'event')}: the chain was too deep.")
    if changes := standing.changes:
        cause = f" {changes.error}" if changes.error else ""
        notes.append(one_line(f"has the changes topic {changes.topic}: {changes.state}.{cause}"))
    if standing.reused_ids:
        notes.append(f"met {counted(standing.reused_ids, 'reused id')} with other data.")
    passed = {
        "duplicate": standing.duplicates,
        "unreadable record": standing.unreadable,
        "skipped event": standing.skipped,
    }
    if counts := [counted(count, noun) for noun, count in passed.items() if count]:
        notes.append(f"passed over {', '.join(counts)}.")
    return notes
