"""`playfold dev` and `playfold demo`. They import late, so that other commands start quickly."""

import json
import os
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from platformdirs import user_data_path

from playfold.cli.event_options import ReadOptions
from playfold.cli.files import read_document
from playfold.cli.output import console, print_json, say
from playfold.cli.publishing import publish_file
from playfold.cli.remote import connect
from playfold.cli.saving import wait_until_live
from playfold.cli.views import standings
from playfold.client import Client, Standing
from playfold.platform.resources import EXAMPLES


def dev(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The gateway's port.")] = 8080,
    kafka_port: Annotated[int, typer.Option(min=1, max=65535, help="The local Kafka's.")] = 9092,
    data_dir: Annotated[
        Path | None, typer.Option(help="For Kafka's data and the logs. By default, your user's.")
    ] = None,
    bootstrap: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Use this Kafka, not a local one.")
    ] = None,
) -> None:
    """Run every service on one port, with a local Kafka. Data survives a restart."""
    from playfold.cli.local.dev_stack import dev_stack

    folder = data_dir or user_data_path("playfold")
    with dev_stack(folder, port=port, kafka_port=kafka_port, bootstrap=bootstrap) as stack:
        say(f"Playfold is ready at {stack.url}, and its routes are listed at {stack.url}/docs")
        say(f"Open the console at {stack.console}")
        say(f"Kafka is at {stack.bootstrap}. Data and logs are in {folder}. Stop with Ctrl-C.")
        while True:
            for child in stack.children:
                child.check()
            time.sleep(0.5)


def demo() -> None:
    """Start a throwaway stack, save an example, publish events, and show an answer."""
    from playfold.cli.local.dev_stack import dev_stack

    name, input = "customer-orders", {"customer": "c-1001"}
    with ExitStack() as running:
        scratch = running.enter_context(tempfile.TemporaryDirectory(prefix="playfold-"))
        os.environ["XDG_STATE_HOME"] = scratch  # So that the local token is thrown away too.
        stack = running.enter_context(dev_stack(Path(scratch), workers=["folder"]))
        client = connect(stack.url)
        say("\n$ playfold playbook create shop")
        client.create_playbook("shop")
        say("$ playfold publish shop examples/shop.jsonl")
        published = publish_file(stack.url, "shop", EXAMPLES / "shop.jsonl", ReadOptions())
        say(f"$ playfold save shop examples/{name}.md --wait")
        saved = client.create_definition("shop", name, read_document(EXAMPLES / f"{name}.md"))
        wait_until_live(client, "shop", [saved])
        say("$ playfold standing shop")
        console().print(standings([_caught_up(client, name, published["position"])]))
        say(f"$ playfold answer shop {name} --input '{json.dumps(input)}'")
        print_json(client.answer("shop", name, input=input).output, pretty=True)
    say("\nThat stack is gone. `playfold dev` starts one that keeps its data.")


def _caught_up(client: Client, name: str, published: int) -> Standing:
    """Waits until the view has also read the event that announces its own definition."""
    deadline = time.monotonic() + 30
    while True:
        standing = client.standing("shop", name)
        if (standing.position > published and not standing.lag) or time.monotonic() > deadline:
            return standing
        time.sleep(0.1)
