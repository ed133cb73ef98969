"""`watch` in both clients, and `playfold answer --watch`."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager

import httpx
import pytest

from playfold.client import (
    AsyncClient,
    Client,
    Conflict,
    InvalidInput,
    NoReply,
    NotFound,
    Unauthenticated,
)
from playfold.platform.children import free_port
from tests.harness.deployment import cli
from tests.harness.keyed import LISTS, events_for
from tests.harness.playbook import SUM, event, ok
from tests.harness.relay import Relay, refuse
from tests.harness.waiting import eventually
from tests.harness.watching import watchers


@contextmanager
def blocking(url, *arguments, **options):
    with (
        Client(url, retry_for=60) as client,
        closing(client.watch(*arguments, **options)) as updates,
    ):
        yield lambda: next(updates)


@contextmanager
def awaited(url, *arguments, **options):
    client = AsyncClient(url, retry_for=60)
    updates = client.watch(*arguments, **options)

    async def run(awaitable):
        return await awaitable

    with asyncio.Runner() as runner:
        try:
            yield lambda: runner.run(run(anext(updates)))
        finally:
            runner.run(run(updates.aclose()))
            runner.run(client.aclose())


@pytest.fixture(params=[blocking, awaited])
def watching(request):
    """Opens a watch, and gives the function that waits for its next update."""
    return request.param


def events(*texts):
    body = "".join(f"{text}\n\n" for text in texts)
    return lambda _: httpx.Response(200, headers={"Content-Type": "text/event-stream"}, text=body)


def answer_event(output, position):
    about = '{"version": 1, "age_ms": 0, "partial": false}'
    return f"event: provenance\ndata: {about}\n\ndata: {output}\nid: {position}"


def test_a_watch_gives_each_answer_and_closing_it_ends_its_stream(watching, stack, playbook):
    playbook.live("lists", LISTS)

    with watching(stack.query, playbook.id, "lists", input={"key": "ann"}) as update:
        first = update()
        playbook.produce(events_for(("bo", 1), ("ann", "a\ud83d\n")))
        second = update()

    assert (first.output, first.unknown_key, first.version, first.partial) == ([], "ann", 1, False)
    assert (second.output, second.unknown_key) == (["a\ud83d\n"], None)
    assert second.position > first.position
    eventually(lambda: watchers(stack) == 0)


def test_a_refusal_that_may_pass_is_given_and_a_wrong_request_is_raised(watching, stack, playbook):
    playbook.publish(event(None))
    ok(playbook.create("sum", SUM))
    playbook.wait("sum", state="stalled")
    playbook.live("lists", LISTS)

    with watching(stack.query, playbook.id, "sum") as update:
        refused = update()
        assert (type(refused), refused.kind) == (Conflict, "stalled")
        ok(playbook.rebuild("sum", skip=[0]))
        assert eventually(update, lambda found: hasattr(found, "output")).output == 0
    for name, error in {"missing": NotFound, "lists": InvalidInput}.items():
        with watching(stack.query, playbook.id, name) as update, pytest.raises(error):
            update()


@pytest.mark.slow
def test_a_watch_goes_on_after_its_service_is_killed_and_started_again(deploy):
    deployment = deploy("gateway", "folder", "query")
    playbook = deployment.playbook("shop")
    playbook.live("sum", SUM)

    with ExitStack() as watches:
        updates = [
            watches.enter_context(watching(deployment.query, "shop", "sum"))
            for watching in (blocking, awaited)
        ]
        assert [update().output for update in updates] == [0, 0]
        port = deployment.stop("query", kill=True).port
        playbook.publish(event(5))
        deployment.launch("query", port)

        assert [update().output for update in updates] == [5, 5]


def test_a_reconnection_names_the_last_position_and_repeats_nothing(watching, stack, monkeypatch):
    revoked = 'event: refusal\ndata: {"status": 401, "reason": "unauthenticated", "detail": "No."}'
    sent, build = [], httpx.Request.__init__

    def noting(request, *arguments, **options):
        build(request, *arguments, **options)
        sent.append(request.headers.get("Last-Event-ID"))

    monkeypatch.setattr(httpx.Request, "__init__", noting)
    with Relay(stack.gateway) as relay, watching(relay.url, "shop", "sum") as update:
        relay.faults = [
            events(answer_event(1, 7), ": keep-alive", "event: newer\ndata: ?"),
            refuse(503, "unavailable", "starting", 0),
            events(answer_event(1, 8)),
            events(answer_event(2, 9), revoked),
        ]
        assert [update().output, update().output] == [1, 2]
        with pytest.raises(Unauthenticated):
            update()
    assert sent == [None, "7", "7", "8"]


@pytest.mark.parametrize("reply", [lambda _: httpx.Response(200, json=1), events("data: {")])
def test_a_reply_that_is_no_stream_of_answers_is_an_error(watching, stack, reply):
    with Relay(stack.gateway) as relay, watching(relay.url, "shop", "sum") as update:
        relay.faults = [reply]
        with pytest.raises(NoReply, match="Playfold"):
            update()


def test_a_clients_many_watches_leave_room_for_its_other_calls(stack, playbook):
    playbook.live("sum", SUM)

    with Client(stack.query) as client, ExitStack() as opened:
        watches = [
            opened.enter_context(closing(client.watch(playbook.id, "sum"))) for _ in range(110)
        ]
        assert {next(watch).output for watch in watches} == {0}
        assert client.answer(playbook.id, "sum").output == 0


def test_the_command_prints_a_line_for_each_answer_until_it_is_interrupted(stack, playbook):
    playbook.live("lists", LISTS)
    command = ["answer", playbook.id, "lists", "--input", '{"key": "ann"}', "--watch"]

    with subprocess.Popen(
        [sys.executable, "-m", "playfold", *command],
        env=os.environ | {"PLAYFOLD_URL": stack.query},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background ignores the signal, and its children would too.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert process.stdout.readline() == "[]\n"
            playbook.publish(*events_for(("ann", "\x1b[2J\x9b")))
            assert process.stdout.readline() == '["\\u001b[2J\\u009b"]\n'
            ok(playbook.post("/definitions/recall/lists/retire"))
            assert "is retired" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60) == ("", "")
        finally:
            process.kill()


def test_the_command_does_not_wait_for_a_service_that_was_never_there():
    done = cli("answer", "shop", "sum", "--watch", "--url", f"http://127.0.0.1:{free_port()}")

    assert (done.returncode, done.stdout) == (1, "")
    assert "Cannot reach Playfold" in done.stderr
