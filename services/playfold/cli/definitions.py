"""`playfold save`, `show`, `rebuild` and `retire`."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from playfold.cli.files import located, read_document, type_of
from playfold.cli.output import Refusal, complain, print_json, print_result, progress, say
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
from playfold.cli.views import describe_filter_errors, describe_stall
from playfold.client import Client, Definition, Standing
from playfold.platform.names import check_name
from playfold.platform.problems import InvalidInput, counted

Wait = Annotated[
    bool,
    typer.Option(
        "--wait",
        help="Wait until the view is live. Exits 1 if it stalls, or a filter threw on every event.",
    ),
]


def save(
    playbook: PlaybookId,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The documents.")],
    type: TypeOfFile = None,
    name: Annotated[str | None, typer.Option(help="By default, the file's stem.")] = None,
    wait: Wait = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Create definitions or save new versions. If any document has a problem, none is saved."""
    if name is not None and len(files) > 1:
        raise typer.BadParameter("It goes with one file only.", param_hint="--name")
    client, names = connect(url), _names(files, name)
    sources = [read_document(file) for file in files]
    types = [type or type_of(file, source) for file, source in zip(files, sources, strict=True)]
    known = [d for kind in set(types) for d in client.list_definitions(playbook, type=kind)]
    versions = {(d.type, d.name): d.version for d in known}
    _check_all(client, types, files, sources)
    documents, saved = list(zip(types, names, files, sources, strict=True)), []
    if any("lookups" in source for source in sources):
        from playfold.cli.save_order import save_order  # Slow to import.

        order = save_order(
            {title: (file, text) for kind, title, file, text in documents if kind == "recall"},
            {d.name: d.keyed for d in known if d.type == "recall" and d.status == "active"},
        )
        documents.sort(key=lambda one: order.index(one[1]) if one[0] == "recall" else len(order))
    for kind, title, _, source in documents:
        store = client.update_definition if (kind, title) in versions else client.create_definition
        saved.append(store(playbook, title, source, type=kind))
        if not as_json:
            version = saved[-1].version
            same = version == versions.get((kind, title))
            say(
                f"{title} is unchanged at version {version}."
                if same
                else f"Saved {title}, version {version}."
            )
    _finish(client, playbook, saved, wait=wait, as_json=as_json)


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
    from_earliest: Annotated[
        bool, typer.Option("--from-earliest", help="Accept a trimmed or recreated history.")
    ] = False,
    wait: Wait = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Build a view again from the same source, to repair a stall without a new version."""
    client = connect(url)
    definition = client.rebuild_view(playbook, name, skip=skip or (), from_earliest=from_earliest)
    if not as_json:
        say(f"Rebuilding {name}, version {definition.version}.")
    _finish(client, playbook, [definition], wait=wait, as_json=as_json)


def retire(
    playbook: PlaybookId,
    name: Name,
    type: TypeOfName = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Retire a definition for good. Its view is dropped; its versions stay readable."""
    client = connect(url)
    kind = type or find_type(client, playbook, name)
    definition = client.retire_definition(playbook, name, type=kind)
    print_result(as_json, definition.raw, f"Retired {name}.")


def _names(files: list[Path], name: str | None) -> list[str]:
    names = [file.stem if name is None else name for file in files]
    for file, title in zip(files, names, strict=True):
        try:
            check_name(title, "/name")
        except InvalidInput as problem:
            hint = " Rename the file, or give --name." if name is None else ""
            raise Refusal(f"{file}: {problem}{hint}", problem.as_json()) from None
        if names.count(title) > 1:
            raise Refusal(f"{file}: more than one file would be saved as {title!r}.")
    return names


def _check_all(client: Client, types: list[str], files: list[Path], sources: list[str]) -> None:
    lines, errors = [], []
    for type, file, source in zip(types, files, sources, strict=True):
        found = [cause.raw for cause in client.check_definition(source, type=type).errors]
        lines += located(file, found)
        errors += [{"file": str(file), **error} for error in found]
    if errors:
        problem = InvalidInput(lines[0]).as_json() | {"errors": errors}
        raise Refusal("\n".join(lines), problem)


def _finish(
    client: Client, playbook: str, saved: list[Definition], *, wait: bool, as_json: bool
) -> None:
    with_views = [definition for definition in saved if definition.type == "recall"]
    live = wait_until_live(client, playbook, with_views) if wait else {}
    if as_json:
        shown = [d.raw | ({"standing": live[d.name].raw} if d.name in live else {}) for d in saved]
        print_json(shown[0] if len(shown) == 1 else shown)
    elif wait:
        for definition in with_views:
            folded = counted(live[definition.name].folded, "event")
            say(f"{definition.name} is live, with {folded} folded.")
    for name, standing in live.items():
        if errors := describe_filter_errors(standing.raw):
            complain(f"{name} {errors}")
    if any(standing.failing_filters for standing in live.values()):
        raise typer.Exit(1)


def wait_until_live(
    client: Client, playbook: str, definitions: list[Definition]
) -> dict[str, Standing]:
    """Waits until each definition's view is live, and returns the standings by name."""
    live: dict[str, Standing] = {}
    with progress() as bars:
        tasks = {d.name: bars.add_task(d.name, total=None) for d in definitions}
        while True:
            standings = {standing.name: standing for standing in client.list_standings(playbook)}
            for definition in (d for d in definitions if d.name not in live):
                name = definition.name
                standing = _require_progress(definition, standings.get(name))
                label, end = f"{name}: {standing.state}", standing.position + standing.lag
                bars.update(tasks[name], description=label, completed=standing.position, total=end)
                if standing.state == "live":
                    live[name] = standing
            if live.keys() == tasks.keys():
                return live
            time.sleep(0.1)


def _require_progress(definition: Definition, standing: Standing | None) -> Standing:
    name = definition.name
    if standing is None or standing.version > definition.version:
        raise Refusal(f"{name} was retired or saved again before it was live.")
    if standing.stalled:
        problem = {"reason": "conflict", "kind": "stalled", "standing": standing.raw}
        message = f"{name} {describe_stall(standing.stalled.raw)}"
        raise Refusal(message, {"status": 409, "detail": message, **problem})
    if standing.stale and standing.state != "live":
        raise Refusal(
            f"{name} is saved, but no folder has been heard for {standing.age_ms // 1000} s. "
            "Start one with `playfold serve folder`."
        )
    return standing
