"""`playfold run`."""

from typing import Annotated

import typer

from playfold.cli.files import parse_input
from playfold.cli.output import print_json
from playfold.cli.remote import DEFAULT_URL, AsJson, Input, Name, PlaybookId, Type, Url, connect


def run(
    playbook: PlaybookId,
    name: Name,
    input: Input = None,
    type: Type = "recall",
    after: Annotated[
        str | None, typer.Option(metavar="POSITION|now", help="Wait for the view to read this far.")
    ] = None,
    previous: Annotated[
        bool, typer.Option("--previous", help="Accept the last view that was live.")
    ] = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Run a function and print its output. The run is recorded in the history."""
    if after not in (None, "now") and not (after.isascii() and after.isdigit() and len(after) < 19):
        raise typer.BadParameter("Give a position, or now.", param_hint="--after")
    given = parse_input(input)
    done = connect(url).run_definition(
        playbook,
        name,
        input=given,
        type=type,
        after=None if after is None else "now" if after == "now" else int(after),
        previous=previous,
    )
    print_json(done.output, pretty=not as_json)
