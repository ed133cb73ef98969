import asyncio
import json
import socket
import time
import traceback

import httpx
import pytest

from playfold.client import AsyncClient, Client, NoReply, Refused, Unauthenticated, Unavailable
from tests.harness.deployment import cli
from tests.harness.playbook import SUM, event, ok
from tests.harness.relay import amend, lose_reply, refuse

TOKEN = "pf_never-to-be-shown"


@pytest.fixture
def client(relay):
    with Client(relay.url) as client:
        yield client


def test_events_whose_reply_was_lost_are_sent_again_and_count_once(client, relay, playbook):
    playbook.live("sum", SUM)
    relay.faults = [lose_reply]
    mapping = {"type": "t", "source": "/s", "data": 1}
    texts = [
        b'{"type":"t","source":"/s","data":20} ',
        b'{"id":null,"type":"t","source":"/s","data":300}',
    ]

    published = client.publish_event(playbook.id, [mapping, mapping, *texts])

    assert client.answer(playbook.id, "sum", after=published.position).output == 322
    assert client.standing(playbook.id, "sum").duplicates == 4
    assert "id" not in mapping


def test_a_run_whose_reply_was_lost_is_one_run(relay, playbook):
    playbook.live("sum", SUM)
    relay.faults = [lose_reply]

    async def run():
        async with AsyncClient(relay.url) as client:
            return await client.run_definition(playbook.id, "sum")

    started = f"{asyncio.run(run()).run_id}/run_started"
    assert [e["id"] for e in playbook.events(type="run_started")] == [started]


def test_a_run_that_is_refused_and_tried_again_never_has_two_endings(stack, playbook):
    playbook.live("sum", SUM)

    with Client(stack.gateway, retry_for=7) as client, pytest.raises(Unavailable):
        client.run_definition(playbook.id, "sum", after=999)

    runs = [e["source"] for e in playbook.events(type="run_rejected")]
    assert len(runs) == len(set(runs)) > 1


@pytest.mark.parametrize("fault", [lose_reply, refuse(503, "unavailable", "kafka", 0)])
def test_a_change_that_may_have_been_made_is_not_sent_again(client, relay, playbook, fault):
    ok(playbook.create("sum", SUM))
    changes = [
        lambda: client.create_playbook(f"{playbook.id}-b"),
        lambda: client.create_definition(playbook.id, "other", SUM),
        lambda: client.update_definition(playbook.id, "sum", SUM),
        lambda: client.rebuild_view(playbook.id, "sum"),
    ]
    for change in changes:
        relay.faults = [fault]
        with pytest.raises((NoReply, Unavailable)):
            change()
    assert len(relay.seen) == len(changes)


def test_a_starting_replica_is_asked_again_no_sooner_than_it_says(client, relay, playbook):
    relay.faults = [refuse(503, "unavailable", "starting", retry_after=1)]

    assert client.create_definition(playbook.id, "sum", SUM).version == 1

    first, second = relay.seen
    assert second.at - first.at >= 1


@pytest.mark.parametrize(("retry_for", "retry_after"), [(0, 0), (30, 3600)])
def test_a_wait_that_does_not_fit_the_budget_is_not_begun(relay, retry_for, retry_after):
    relay.faults = [refuse(503, "unavailable", "model", retry_after)]
    with Client(relay.url, retry_for=retry_for) as client, pytest.raises(Unavailable) as refused:
        client.get_playbook("any")
    assert (refused.value.kind, len(relay.seen)) == ("model", 1)


def test_a_closed_port_is_tried_until_the_budget_is_spent():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        client, began = (
            Client(f"127.0.0.1:{closed.getsockname()[1]}", retry_for=1),
            time.monotonic(),
        )
        with client, pytest.raises(NoReply, match=r"Cannot reach Playfold at .*refused"):
            client.create_playbook("any")
    assert 0.3 < time.monotonic() - began < 10


def test_a_silent_server_is_no_reply():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = Client(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.1, retry_for=0)
        with client, pytest.raises(NoReply, match="no reply in time"):
            client.get_playbook("any")


def test_the_wait_for_a_run_is_added_to_the_timeout(relay):
    def held_back(_):
        time.sleep(0.6)
        return httpx.Response(200, json={"run_id": "one", "status": "succeeded"})

    relay.faults = [held_back, held_back]
    with Client(relay.url, timeout=0.3, retry_for=0) as client:
        assert client.run_definition("any", "flow", type="workflow", wait=30).run_id == "one"
        assert client.get_run("any", "one", wait=30).status == "succeeded"


def test_a_proxys_bad_gateway_is_waited_out_and_a_strangers_page_is_not(client, relay, playbook):
    relay.faults = [lambda _: httpx.Response(502, text="<html>")]
    assert client.get_playbook(playbook.id).id == playbook.id

    for status, text in [(200, "<html>"), (200, "{}"), (200, "[]"), (404, '{"detail": "No."}')]:
        relay.faults = [lambda _, reply=httpx.Response(status, text=text): reply]  # noqa: B008
        with pytest.raises(NoReply, match=f"answered {status}, and not as Playfold does"):
            client.get_playbook(playbook.id)


def test_a_newer_servers_fields_states_and_reasons_are_taken(client, relay, playbook):
    ok(playbook.create("sum", SUM))
    newer = amend(state="paused", keys=7)
    relay.faults = [newer, newer, refuse(429, "too_many_requests")]

    standing = client.standing(playbook.id, "sum")
    printed = cli("standing", playbook.id, "sum", "--json", "--url", relay.url).stdout
    with pytest.raises(Refused) as refused:
        client.standing(playbook.id, "sum")

    assert (standing.state, standing.raw["keys"], json.loads(printed)["keys"]) == ("paused", 7, 7)
    assert (type(refused.value), refused.value.reason) == (Refused, "too_many_requests")


def test_the_token_is_sent_and_never_shown(relay, monkeypatch):
    monkeypatch.setenv("PLAYFOLD_TOKEN", f"{TOKEN}\n")
    relay.faults = [refuse(401, "unauthenticated"), lambda _: None]
    client = Client(relay.url, retry_for=0)
    failures = [
        (Unauthenticated, lambda: client.get_playbook("any")),
        (NoReply, lambda: client.get_playbook("any")),
        (ValueError, lambda: Client(relay.url, token=f"{TOKEN}\nmore")),
        (ValueError, lambda: Client(f"http://me:{TOKEN}@127.0.0.1")),
    ]
    shown = [repr(client), repr(vars(client))]
    for kind, fail in failures:
        with pytest.raises(kind) as raised:
            fail()
        shown += [repr(raised.value), *traceback.format_exception(raised.value)]

    assert {seen.authorization for seen in relay.seen} == {f"Bearer {TOKEN}"}
    assert TOKEN not in "".join(shown)


def test_the_run_command_does_not_wait_out_a_rebuild(relay):
    relay.faults = [refuse(503, "unavailable", "rebuilding", retry_after=1)]
    done = cli("run", "any", "sum", "--json", "--url", relay.url)
    assert (done.returncode, json.loads(done.stdout)["kind"]) == (1, "rebuilding")


def test_the_publish_command_sends_a_batch_again_with_its_bytes_kept(relay, playbook):
    line = json.dumps(event("DATA")).replace('"DATA"', '{"n" : 1.50}')
    relay.faults = [lambda forward: forward(), lose_reply]

    cli("publish", playbook.id, "-", "--url", relay.url, input=line, check=True)

    _, first, second = relay.seen
    assert first.body == second.body
    assert b'{"n" : 1.50}' in first.body


def test_the_publish_command_says_that_a_file_is_empty(stack, playbook, tmp_path):
    (file := tmp_path / "none.jsonl").write_text("\n")
    assert f"{file} is empty" in stack.cli("publish", playbook.id, file, check=True).stdout
