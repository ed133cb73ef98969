"""Every face says when an answer comes from a view that lacks the start of its history."""

import asyncio
from contextlib import closing

import pytest

from playfold.client import Client
from tests.gateway.console.visitors import Visitor, at
from tests.harness.agents import agent
from tests.harness.ingesting import Topic
from tests.harness.keyed import LISTS
from tests.harness.models import Hold
from tests.harness.playbook import SUM, call, event, ok, workflow
from tests.harness.waiting import eventually
from tests.harness.watching import watch


def marks(playbook):
    """Whether each face marks the answer as partial."""
    stack, id = playbook.deployment, playbook.id
    client, reply = Client(stack.gateway), playbook.ask("sum")
    assert reply.is_success
    unchanged = playbook.http.get(reply.url, headers={"If-None-Match": reply.headers["ETag"]})
    assert unchanged.status_code == 304

    async def over_mcp():
        async with agent(stack.gateway) as mcp:
            return await mcp.ok("get_answer", playbook=id, name="sum")

    with Visitor(stack.gateway) as visitor:
        page = visitor.read(at(playbook, "/views/sum"), ask="")
    with watch(playbook, "sum") as stream, closing(client.watch(id, "sum")) as updates:
        next(stream)
        watched = next(updates)
    return {
        "stream": stream.provenance["partial"],
        "watch": watched.partial,
        "header": reply.headers.get("Playfold-Partial") == "true",
        "not modified": unchanged.headers.get("Playfold-Partial") == "true",
        "client": client.answer(id, "sum").partial,
        "run": client.run_definition(id, "sum").record["partial"],
        "keys": ok(playbook.get("/views/lists/keys"))["partial"],
        "keys command": "partial" in stack.cli("keys", id, "lists").stderr,
        "trial": client.try_recall(id, SUM).partial,
        "command": "partial" in stack.cli("run", id, "sum").stderr,
        "mcp": asyncio.run(over_mcp()).get("partial", False),
        "console": "Partial: the view lacks" in page.text,
    }


def lose_the_start(playbook, *views):
    """Deletes the first two records, and accepts what is left."""
    Topic.existing(playbook.deployment, playbook.topic).trim(0, 2)
    playbook.publish(event(5))
    eventually(lambda: playbook.events()[0]["offset"] == 2)
    for view in views:
        ok(playbook.rebuild(view, from_earliest=True))
        playbook.wait(view, state="live", partial=True)


def test_an_answer_from_what_is_left_of_a_history_is_marked_partial(playbook):
    playbook.publish(event(10), event(10))
    playbook.live("sum", SUM)
    playbook.live("lists", LISTS)
    assert [face for face, marked in marks(playbook).items() if marked] == []

    lose_the_start(playbook, "sum", "lists")

    assert playbook.answer("sum") == 5
    assert [face for face, marked in marks(playbook).items() if not marked] == []


@pytest.mark.slow
def test_a_workflow_that_was_given_a_partial_answer_is_partial_on_any_runner(deploy):
    deployment = deploy("gateway", "folder", "runner")
    playbook = deployment.playbook("shop")
    playbook.publish(event(10), event(10))
    playbook.live("sum", SUM)
    playbook.define("reasoning", "greet", "---\nmodel: openai/small\n---\nHello")
    playbook.define("workflow", "inner", workflow({"total": call("recall", "sum")}))
    steps = {"total": call("workflow", "inner")}, {"greet": call("reasoning", "greet")}
    playbook.define("workflow", "outer", workflow(*steps))
    assert "partial" not in ok(playbook.start("workflow", "inner"))["record"]

    lose_the_start(playbook, "sum")

    assert ok(playbook.start("workflow", "inner"))["record"]["partial"] is True
    deployment.models.script(first := Hold(), again := Hold())
    ok(playbook.start("workflow", "outer", run_id="taken-over", wait=0))
    assert first.reached.wait(60)
    deployment.stop("runner")
    again.release()
    deployment.start("runner")
    ended = playbook.ended("taken-over")
    assert (ended["status"], ended["record"]["partial"]) == ("succeeded", True)
