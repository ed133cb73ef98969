"""The `playfold` command. Exits 0 on success, 1 on a refusal and 2 on wrong usage."""

import os
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from playfold.cli import (
    authoring,
    bots,
    definitions,
    events,
    ingest,
    playbooks,
    runs,
    scaffolding,
    serve,
    sources,
    tokens,
    views,
)
from playfold.cli.apply import apply
from playfold.cli.archive.commands import export, import_
from playfold.cli.doctor.command import doctor
from playfold.cli.erase import erase, erasures
from playfold.cli.local.commands import demo, dev
from playfold.cli.output import Refusal, complain, print_json
from playfold.cli.remote import as_refusal
from playfold.cli.testing.command import run_cases
from playfold.client import PlayfoldError
from playfold.platform.problems import CannotStart, Problem

app = typer.Typer(
    help="Exact views, folded from Kafka topics of CloudEvents.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    add_completion=False,
)

_PANELS: dict[str, list[Callable[..., None]]] = {
    "Running Playfold": [demo, dev, serve.serve, ingest.ingest, doctor],
    "Writing recall functions": [
        scaffolding.new,
        scaffolding.types,
        authoring.check,
        authoring.try_,
        run_cases,
        definitions.save,
        apply,
        definitions.show,
        definitions.rebuild,
        definitions.retire,
    ],
    "Events and answers": [
        events.publish,
        events.events,
        views.answer,
        runs.run,
        runs.runs,
        runs.cancel,
        runs.triggers,
        views.standing,
        views.keys,
        views.rows,
    ],
    "Owning the data": [export, import_, erase, erasures],
    "Bots": [bots.remember, bots.memories, bots.forget, bots.accept_memories],
}
for panel, commands in _PANELS.items():
    for command in commands:
        name = "test" if command is run_cases else command.__name__.rstrip("_").replace("_", "-")
        app.command(name, rich_help_panel=panel)(command)
app.add_typer(playbooks.app, name="playbook", rich_help_panel="Events and answers")
app.add_typer(sources.app, name="source", rich_help_panel="Events and answers")
app.add_typer(bots.app, name="bot", rich_help_panel="Bots")
app.add_typer(tokens.app, name="token", rich_help_panel="Running Playfold")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"playfold {version('playfold')}")
        raise typer.Exit


@app.callback()
def _before(
    url: Annotated[str | None, typer.Option(help="The gateway, for any command.")] = None,
    token: Annotated[
        str | None,
        typer.Option(help='"" sends no token. Give a real one as PLAYFOLD_TOKEN, unseen by `ps`.'),
    ] = None,
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    if url:
        os.environ["PLAYFOLD_URL"] = url
    if token is not None:
        os.environ["PLAYFOLD_TOKEN"] = token


def main() -> None:
    try:
        app(prog_name="playfold")
    except (Refusal, Problem, CannotStart, PlayfoldError) as raised:
        error = as_refusal(raised) if isinstance(raised, PlayfoldError) else raised
        problem = error.as_json() if isinstance(error, Problem) else getattr(error, "problem", None)
        if "--json" in sys.argv:
            print_json(problem or {"detail": str(error)})
        complain(str(error))
        sys.exit(1)
