"""The options, connection and errors that commands share when they call the gateway."""

import math
from contextlib import suppress
from typing import Annotated, Literal, get_args

import typer

from playfold.cli.output import Refusal
from playfold.client import Client, NoReply, NotFound, PlayfoldError, Refused
from playfold.platform.problems import NotFound as NoSuch
from playfold.platform.problems import quoted

DEFAULT_URL = "http://127.0.0.1:8080"

Url = Annotated[str, typer.Option(envvar="PLAYFOLD_URL", help="The gateway.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask.")]
PlaybookId = Annotated[str, typer.Argument(metavar="PLAYBOOK", help="The playbook's id.")]
Name = Annotated[str, typer.Argument(help="The function's name.")]
Input = Annotated[str | None, typer.Option(metavar="JSON", help="The function's input.")]

DefinitionType = Literal["recall", "reasoning", "workflow"]
TypeOfFile = Annotated[
    DefinitionType | None, typer.Option(help="By default, what each document is.")
]
TypeOfName = Annotated[
    DefinitionType | None, typer.Option(help="Needed only if two types have that name.")
]


def _seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise typer.BadParameter("Give a number of seconds, from 0.")
    return float(text)


MaxAge = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS",
        parser=_seconds,
        help="Accept a view that was last known to be current this long ago.",
    ),
]


After = Annotated[
    str | None, typer.Option(metavar="POSITION|now", help="Wait for the view to read this far.")
]
Previous = Annotated[bool, typer.Option("--previous", help="Accept the last view that was live.")]


def parse_after(text: str | None) -> int | Literal["now"] | None:
    if text is None:
        return None
    if text.isascii() and text.isdigit() and len(text) < 19:
        return int(text)
    if text != "now":
        raise typer.BadParameter("Give a position, or now.", param_hint="--after")
    return "now"


def connect(url: str, *, retry_for: float = 0) -> Client:
    """A client that by default does not retry, so that a user sees an error at once."""
    try:
        return Client(url, retry_for=retry_for)
    except ValueError as error:
        raise Refusal(str(error)) from None


def as_refusal(error: PlayfoldError) -> Refusal:
    hint = " Start it with `playfold dev`, or name it with --url."
    message = str(error) + (hint if isinstance(error, NoReply) else "")
    return Refusal(message, error.raw if isinstance(error, Refused) else None)


def find_type(client: Client, playbook: str, name: str) -> str:
    """The type of the definition with this name. An active one is preferred to a retired one."""
    found = []
    for type in get_args(DefinitionType):
        with suppress(NotFound):
            found.append(client.get_definition(playbook, name, type=type))
    if not found:
        client.get_playbook(playbook)
        raise NoSuch(
            f"The playbook {playbook!r} has no recall function {quoted(name)}, "
            "and no reasoning function or workflow of that name."
        )
    types = [d.type for d in found if d.status != "retired"] or [d.type for d in found]
    if len(types) > 1:
        raise Refusal(f"{name} has more than one type. Give --type {' or --type '.join(types)}.")
    return types[0]
