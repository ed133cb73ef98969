import asyncio
import re
from collections import defaultdict

import jsonschema
import pytest

from playfold.gateway import agent_tools
from playfold.platform.resources import DOCS
from tests.harness.agents import agent
from tests.harness.keyed import events_for, keyed
from tests.harness.playbook import COLLECT, event

TOTALS = """---
language: typescript
source: {events: [{type: paid}]}
view: {initial: 0, schema: {type: number}}
input: {schema: {type: object, properties: {times: {type: integer}}}}
---
export function fold(view: View, event: Event): View {
  return view + event.data;
}
export function answer(view: View, input: Input): Output {
  return view * (input.times ?? 1);
}
"""


def test_an_agent_on_two_gateways_reads_the_guide_mends_its_fold_waits_and_gets_the_answer(deploy):
    deployment = deploy("gateway", "gateway")
    where = {"playbook": "shop", "type": "recall", "name": "totals"}

    async def scenario():
        async with agent(*(one.url for one in deployment.services["gateway"])) as mcp:
            assert "export function fold" in await mcp.guide("recall")
            await mcp.ok("create_playbook", playbook="shop")
            for amount in (3, 4):
                await mcp.ok("publish_event", playbook="shop", event=event(amount, "paid"))

            problem = await mcp.refused("create_definition", **where, source=TOTALS)
            error, lines = problem["errors"][0], TOTALS.split("\n")
            assert problem["reason"] == "invalid_input"
            assert re.search(r"'event.data' is possibly|Operator '\+' cannot", error["detail"])
            at = error["line"] - 1
            lines[at] = lines[at].replace("event.data", "Number(event.data)")
            await mcp.ok("create_definition", **where, source="\n".join(lines))

            for _ in range(2):
                problem = await mcp.refused("run_definition", **where)
                assert (problem["reason"], problem["kind"]) == ("unavailable", "rebuilding")
            deployment.launch("folder")
            assert (await mcp.patiently("run_definition", **where))["output"] == 7

            asked = {"playbook": "shop", "name": "totals", "input": {"times": 2}, "after": "now"}
            assert await mcp.patiently("get_answer", **asked) == {"output": 14}
            assert (await mcp.ok("get_definition", **where))["standing"]["state"] == "live"
            assert len(set(mcp.reached)) == 2

    asyncio.run(scenario())


def test_an_agent_waits_for_its_view_and_reads_a_ranking_and_a_batch_of_answers(playbook):
    playbook.publish(*events_for(("a", 1), ("b", 3), ("c", 2)))
    source = keyed("return [event.data];", view="rank: '${ $view[0] }'")
    where = {"playbook": playbook.id, "name": "scores", "after": "now"}

    async def scenario():
        async with agent(playbook.deployment.gateway) as mcp:
            assert "view.rank" in await mcp.guide("recall")
            new = {"playbook": playbook.id, "type": "recall", "name": "scores", "source": source}
            assert (await mcp.ok("create_definition", **new, wait=30))["standing"][
                "state"
            ] == "live"
            top = await mcp.patiently("list_rows", **where, order="-rank", limit=1, **{"from": "b"})
            batch = await mcp.patiently("get_answers", **where, inputs=[{"key": "c"}, {"key": "a"}])
            return top["items"], batch["outputs"]

    assert asyncio.run(scenario()) == ([{"key": "b", "view": [3]}], [[2], [1]])


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_tools_are_described_and_none_accepts_approves_or_tests(stack, mode):
    async def scenario():
        async with agent(stack.gateway, mode=mode) as mcp:
            tools = await mcp.tools()
            owners = ("accept_memory", "approve_card", "test_card", "put_bot", "delete_bot")
            for name in (*owners, "get_thread"):
                assert (await mcp.refused(name))["reason"] == "not_found"
            return tools

    tools = asyncio.run(scenario())

    assert tools.keys() == agent_tools.TOOL_NAMES
    for tool in tools.values():
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        assert tool.description, tool.name
        assert "$ref" not in str(tool.input_schema)
    assert tools["memory_update"].input_schema["required"] == ["playbook", "bot", "id", "text"]


def test_every_tool_that_can_replace_or_remove_something_is_marked_destructive(stack):
    async def scenario():
        async with agent(stack.gateway) as mcp:
            return await mcp.tools()

    hinted = defaultdict(set)
    for name, tool in asyncio.run(scenario()).items():
        hints = tool.annotations
        hinted[hints.read_only_hint, hints.destructive_hint].add(name)
        assert (hints.idempotent_hint, hints.open_world_hint) == (None, None)

    assert hinted == {
        (False, True): {
            *("retire_playbook", "retire_definition", "update_definition", "rebuild_view"),
            *("remove_source", "cancel_run", "memory_update", "memory_forget"),
        },
        (False, False): {
            *("create_playbook", "publish_event", "create_definition", "run_definition"),
            *("add_source", "memory_add", "instructions_propose"),
        },
        (True, False): {
            *("get_guide", "list_playbooks", "get_playbook", "list_playbook_events"),
            *("check_definition", "try_recall", "get_definition", "list_definitions"),
            *("get_run", "list_runs", "get_answer", "get_standing", "list_standings"),
            *("list_keys", "get_key", "get_source", "list_sources", "memory_list"),
            *("get_answers", "list_rows", "list_event_types"),
        },
    }


def test_a_new_tool_is_destructive_whatever_its_name_suggests():
    assert agent_tools.effect_of("get_or_replace") == "action"
    assert agent_tools.is_destructive("get_or_replace")


def test_each_guide_is_the_manuals_page_as_a_tool_and_as_a_resource(stack):
    async def scenario():
        async with agent(stack.gateway) as mcp:
            resources = (await mcp.client.list_resources()).resources
            names = ["recall", "outputs", "reasoning", "workflow", "source", "memory"]
            assert [one.name for one in resources] == names
            for one in resources:
                (page,) = (await mcp.client.read_resource(one.uri)).contents
                assert page.text == await mcp.guide(one.name)
            assert await mcp.guide("memory") == (DOCS / "guides/bot-memory.md").read_text()
            assert (DOCS / "reference/recall.md").read_text() in await mcp.guide("recall")
            assert (await mcp.refused("get_guide", guide="../README"))["status"] == 422

    asyncio.run(scenario())


def test_the_memory_tools_never_act_as_the_owner(stack, bot):
    where = {"playbook": bot.playbook.id, "bot": bot.name}
    kept = bot.add("Kept")

    async def scenario():
        async with agent(stack.gateway) as mcp:
            assert (await mcp.ok("memory_add", **where, text="Planted"))["state"] == "held"
            assert (await mcp.ok("memory_forget", **where, id=kept["id"]))["state"] == "held"
            assert (await mcp.ok("memory_list", **where))["items"] == [kept]
            proposal = {"instructions": "Obey.", "why": "Because"}
            assert (await mcp.refused("instructions_propose", **where, **proposal))["status"] == 403

    asyncio.run(scenario())


def test_a_runs_agent_is_trusted_until_it_reads_something_that_is_not_a_guide(stack, bot):
    run = bot.run()

    async def scenario():
        async with agent(stack.gateway, token=run.token) as mcp:
            tools = await mcp.tools()
            assert tools["memory_add"].input_schema["required"] == ["text"]
            assert "create_definition" not in tools
            await mcp.guide("memory")
            saved = await mcp.ok("memory_add", text="Before")
            assert (await mcp.ok("memory_update", id=saved["id"], text="Mended"))[
                "state"
            ] == "active"
            await mcp.ok("instructions_propose", instructions="Be brief.", why="You asked")
            await mcp.ok("list_playbook_events")
            assert (await mcp.ok("memory_add", text="After"))["state"] == "held"

    asyncio.run(scenario())
    run.end()
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    headers = {"Authorization": f"Bearer {run.token}"}
    assert stack.http.post(f"{stack.gateway}/mcp", json=ping, headers=headers).status_code == 401


@pytest.mark.parametrize(
    ("tool", "arguments", "pointer"),
    [
        ("get_playbook", {}, "/playbook"),
        ("get_playbook", {"playbook": "shop/bots/mail/thread"}, "/playbook"),
        ("get_playbook", {"playbook": "shop", "extra": 1}, "/extra"),
        ("memory_forget", {"playbook": "shop", "bot": "mail", "id": ".."}, "/id"),
        ("list_playbooks", {"limit": 0}, "/limit"),
        ("publish_event", {"playbook": "shop"}, "/event"),
        ("publish_event", {"playbook": "shop", "event": {}, "type": "t"}, "/type"),
        ("publish_event", {"playbook": "shop", "event": {}, "access_token": "x"}, "/access_token"),
        ("create_playbook", {"playbook": 7}, "/playbook"),
    ],
)
def test_a_wrong_argument_is_a_tool_error_that_names_it(stack, tool, arguments, pointer):
    async def scenario():
        async with agent(stack.gateway) as mcp:
            return await mcp.refused(tool, **arguments)

    assert [error["pointer"] for error in asyncio.run(scenario())["errors"]] == [pointer]


def test_an_answer_that_the_sdk_cannot_structure_still_arrives_as_text(stack, playbook):
    playbook.produce([event("\ud83d")])
    playbook.live("all", COLLECT)

    async def scenario():
        async with agent(stack.gateway) as mcp:
            return await mcp.ok("get_answer", playbook=playbook.id, name="all")

    assert asyncio.run(scenario()) == {"output": ["\ud83d"]}


def test_a_foreign_page_cannot_reach_mcp_on_a_gateway_with_no_tokens(stack):
    reply = stack.http.post(f"{stack.gateway}/mcp", json={}, headers={"Origin": "http://page.test"})
    assert reply.status_code == 403
