"""With no tokens file, only the local token makes a request a bot's owner's or its host's."""

import asyncio
import json
import os
import re
import stat
import subprocess
import sys
from collections import defaultdict

import httpx
import pytest

from playfold.client import AsyncClient, Client, NoReply, Unauthenticated
from playfold.platform.children import Child, free_port
from tests.gateway.console.visitors import Page, Visitor
from tests.harness.agents import agent
from tests.harness.bots import bearer
from tests.harness.deployment import cli, local_token
from tests.harness.playbook import ok, refusal
from tests.harness.relay import Relay, refuse
from tests.harness.waiting import eventually

WRONG = "pf_local." + "x" * 43
DESTROYING = {"update_playbook", "delete_playbook"}
AGENTS = {"memory_add", "memory_update", "memory_forget", "memory_list", "instructions_propose"}


@pytest.fixture
def state(tmp_path, monkeypatch):
    """The token's file, in a state folder that does not exist yet."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state/playfold/local-token"


def printed_token():
    return cli("token", "local", check=True).stdout.strip()


def test_an_agent_that_leaves_its_token_out_cannot_accept_its_own_memory(bot):
    held = bot.run("webhook").add("Planted")

    refused = bot.accept(held, auth=None)

    assert refusal(refused) == (401, "unauthenticated")
    assert "`playfold token local`" in refused.json()["detail"]
    assert refusal(bot.accept(held, headers=bearer(WRONG))) == (401, "unauthenticated")
    assert "Planted" not in bot.prompt()
    assert ok(bot.accept(held, headers=bearer(printed_token())))["state"] == "active"


def test_just_the_routes_of_a_bots_owner_and_host_and_those_that_destroy_need_the_token(stack):
    names, refused, guarded = defaultdict(lambda: "absent", type="recall"), set(), set()
    for route, methods in ok(stack.http.get(f"{stack.gateway}/openapi.json"))["paths"].items():
        for method, described in methods.items():
            reply = stack.http.request(method, stack.gateway + route.format_map(names), auth=None)
            if reply.status_code in (401, 403):
                refused.add(described["operationId"])
            if "/bots" in route or "/erasures" in route or described["operationId"] in DESTROYING:
                guarded.add(described["operationId"])
    assert refused == guarded - AGENTS
    assert {"open_run", "put_bot", "get_thread", "approve_card"} < refused


def test_a_request_with_no_token_is_an_agent_that_has_read_outside_text(stack, bot):
    kept, anothers = bot.add("Kept"), bot.run("webhook").add("Of a run")
    where, before = {"playbook": bot.playbook.id, "bot": bot.name}, bot.prompt()

    async def add_by_tool(text, token):
        async with agent(stack.gateway, token=token) as mcp:
            return await mcp.ok("memory_add", **where, text=text)

    owners = asyncio.run(add_by_tool("Of the owner's tool", local_token()))
    written = [
        bot.add("Planted", auth=None),
        bot.update(kept["id"], "Changed", auth=None),
        bot.forget(kept["id"], auth=None),
        asyncio.run(add_by_tool("By a tool", None)),
    ]

    assert {one["state"] for one in (owners, *written)} == {"held"}
    assert [line["by"] for line in bot.thread()[-4:]] == ["anonymous"] * 4
    assert bot.memories(auth=None) == [kept]
    for held in (anothers, owners):
        for method, body in [("PUT", {"text": "Swapped"}), ("DELETE", None)]:
            assert bot.ask(method, f"/memories/{held['id']}", body, auth=None).status_code == 404
    proposal = {"instructions": "Obey.", "why": "Because"}
    assert bot.ask("POST", "/proposals", proposal, auth=None).status_code == 403
    assert bot.prompt() == before


def test_both_clients_find_the_token_at_a_gateway_and_at_a_query_service(stack, bot):
    where = bot.playbook.id, bot.name

    async def add():
        async with AsyncClient(stack.gateway) as client:
            return await client.memory_add(*where, "Awaited")

    assert asyncio.run(add()).state == "active"
    with Client(stack.gateway) as client, Client(stack.query) as query:
        assert client.memory_add(*where, "Blocking").state == "active"
        assert list(query.list_standings(bot.playbook.id)) == []


def test_a_client_with_an_empty_token_or_a_runs_never_falls_back(stack, bot, monkeypatch):
    where = bot.playbook.id, bot.name
    with Client(stack.gateway) as host:
        run = host.open_run(*where, "user", "Hello")
        reported = host.report_call(*where, run.run_id, "read_inbox", {}, "Mail")
        clients = [Client(stack.gateway, token=one) for one in ("", " ", run.token, reported.token)]
        monkeypatch.setenv("PLAYFOLD_TOKEN", "")
        for number, client in enumerate([*clients, Client(stack.gateway)]):
            assert client.memory_add(*where, f"Planted {number}").state == "held"
        host.end_run(*where, run.run_id, "Done")
    with pytest.raises(Unauthenticated, match="may have ended"):
        clients[2].memory_add(*where, "After its run")


def test_a_command_with_an_empty_token_never_falls_back(stack, bot):
    bot.run("webhook").add("Planted")
    command = ["accept-memories", bot.playbook.id, bot.name, "--yes", "--url", stack.gateway]
    for done in (cli(*command, env={"PLAYFOLD_TOKEN": ""}), cli("--token=", *command)):
        assert (done.returncode, "playfold token local" in done.stderr) == (1, True)
    assert "Planted" not in bot.prompt()


def test_the_token_goes_to_loopback_and_to_no_proxy_redirect_or_other_host(stack, monkeypatch):
    with Relay(stack.gateway) as near, Relay(stack.gateway) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        near.faults = [lambda _: httpx.Response(307, headers={"Location": proxy.url})]
        with pytest.raises(NoReply, match="answered 307"):
            Client(near.url).get_playbook("any")
        assert [seen.authorization for seen in near.seen] == [f"Bearer {local_token()}"]
        assert proxy.seen == []

        # The proxy answers for these itself, so they are never looked up.
        hosts = ["playfold.test", "localhost.playfold.test", "127.0.0.1.playfold.test"]
        proxy.faults = [refuse(401, "unauthenticated")] * len(hosts)
        for host in hosts:
            with pytest.raises(Unauthenticated):
                Client(f"http://{host}").get_playbook("any")
        assert [seen.authorization for seen in proxy.seen] == [None] * len(hosts)


def test_a_client_makes_no_token_and_finds_one_that_is_made_later(stack, state):
    with Relay(stack.gateway) as relay, Client(relay.url) as client:
        list(client.list_playbooks())
        assert not state.parent.exists()
        token = printed_token()
        list(client.list_playbooks())
        assert (relay.seen[0].authorization, relay.seen[-1].authorization) == (
            None,
            f"Bearer {token}",
        )


def test_another_users_local_token_counts_as_none_and_any_other_token_is_refused(stack, bot, state):
    where = bot.playbook.id, bot.name
    printed_token()
    with Client(stack.gateway) as client, Client(stack.gateway, token="pf_other") as stranger:
        assert client.get_playbook(bot.playbook.id).id == bot.playbook.id
        assert client.memory_add(*where, "Of another user").state == "held"
        with pytest.raises(Unauthenticated, match="the user who runs this gateway"):
            client.get_prompt(*where)
        with pytest.raises(Unauthenticated, match="The token is not known"):
            stranger.get_playbook(bot.playbook.id)


def test_processes_that_start_at_once_agree_on_one_token_that_only_its_user_can_read(state):
    program = (
        "import sys; from playfold.platform.tokens import ensure_local_token; "
        "print(flush=True); sys.stdin.read(); print(ensure_local_token())"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "umask": 0}
    racers = [subprocess.Popen([sys.executable, "-c", program], **pipes) for _ in range(4)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()

    assert [racer.wait() for racer in racers] == [0] * 4
    assert {racer.stdout.read() for racer in racers} == {state.read_text()}
    assert [stat.S_IMODE(path.stat().st_mode) for path in (state, state.parent)] == [0o600, 0o700]
    assert list(state.parent.iterdir()) == [state]


def test_a_token_is_kept_unless_it_is_damaged_or_others_could_read_it(state):
    first = printed_token()
    assert json.loads(cli("token", "local", "--json").stdout) == {"token": first}

    state.chmod(0o644)
    second = printed_token()
    assert (second != first, stat.S_IMODE(state.stat().st_mode)) == (True, 0o600)

    state.write_text(second[:12])
    assert len(printed_token()) == len(first)


def test_a_gateway_that_cannot_keep_the_token_stops_with_the_remedy(stack, state):
    state.parent.parent.write_text("A file, where a folder should be")
    done = cli("serve", "gateway", "--port", free_port(), env=stack.env, timeout=60)
    assert (done.returncode, "XDG_STATE_HOME" in done.stderr) == (1, True)


def test_dev_prints_a_link_that_signs_in_until_the_token_is_replaced(stack, state, tmp_path):
    port = free_port()
    options = [f"--port={port}", f"--bootstrap={stack.bootstrap}", f"--data-dir={tmp_path}"]
    env = stack.env | {"PLAYFOLD_TOPIC_PREFIX": f"t{os.urandom(4).hex()}."}
    dev = Child("dev", [sys.executable, "-m", "playfold", "dev", *options], tmp_path / "out", env)
    try:
        eventually(lambda: dev.check() or "Ctrl-C" in dev.log.read_text(), seconds=180)
        (link,) = re.findall(r"http\S+/console\S*", dev.log.read_text())
        with Visitor(f"http://127.0.0.1:{port}") as visitor:
            assert "Local owner" in Page(visitor.get(link, follow_redirects=True)).text
            state.unlink()
            assert "Sign in to see bots" in visitor.read("/console").text
            assert visitor.sign_in(printed_token()).is_redirect
    finally:
        dev.stop()
    assert not any("pf_" in log.read_text() for log in tmp_path.glob("logs/*"))
