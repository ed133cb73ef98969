"""How streams begin and end: bad requests, slow readers, tokens, the limit and stopping."""

import http.client
import resource
import socket
from contextlib import ExitStack, closing, contextmanager

import pytest

from playfold.platform.access import Role
from playfold.platform.tokens import add_token, revoke_token
from tests.harness.bots import Bot, bearer
from tests.harness.keyed import LISTS
from tests.harness.playbook import SUM, event, ok, patiently, recall, refusal
from tests.harness.waiting import eventually
from tests.harness.watching import STREAM, ask_for_stream, watch, watchers

LARGE = recall("return view + 1;", answer="return `<${view}>`.padEnd(400_000);")


@contextmanager
def slow_reader(playbook, name, headers=None):
    """A reply that takes only a few kilobytes until it is read."""
    port = playbook.deployment.services["query"][0].port
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.sock = socket.socket()
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.sock.settimeout(60)
        connection.sock.connect(("127.0.0.1", port))
        path = f"/v1/playbooks/{playbook.id}/views/{name}/answer"
        connection.request("GET", path, headers=STREAM | (headers or {}))
        with closing(connection.getresponse()) as reply:
            yield reply


def change(playbook, name, times):
    """Makes each change reach the view's watchers before the next."""
    with watch(playbook, name) as stream:
        next(stream)
        for _ in range(times):
            playbook.publish(event())
            next(stream)


def test_a_bad_request_gets_an_ordinary_problem_and_leaves_no_watcher(playbook):
    playbook.live("lists", LISTS)

    def refused(name="lists", **request):
        return refusal(ask_for_stream(playbook, name, **request))

    assert refused("missing") == (404, "not_found")
    assert refused() == refused(_input="{") == refused(key="a", _typo=1) == (422, "invalid_input")
    assert refused(key="a", _after="soon") == (422, "invalid_input")
    assert refused(key="a", headers={"Last-Event-ID": "-1"}) == (400, "bad_request")
    assert refused(key="a", other="x" * 8192) == (413, "content_too_large")
    eventually(lambda: watchers(playbook.deployment) == 0)


@pytest.mark.parametrize(
    ("accept", "streams"),
    [
        ("*/*", False),
        ("application/json, text/event-stream", False),
        ("text/event-stream;q=0", False),
        ("text/event-stream;q=0.1, application/json", False),
        ("text/event-streams", False),
        ("application/json;q=0.5, Text/Event-Stream", True),
        ("text/event-stream; charset=utf-8, */*", True),
    ],
)
def test_a_stream_is_given_to_a_caller_that_prefers_it_to_json(playbook, accept, streams):
    playbook.live("sum", SUM)

    with closing(ask_for_stream(playbook, "sum", headers={"Accept": accept})) as reply:
        assert reply.headers["Content-Type"] == (
            STREAM["Accept"] if streams else "application/json"
        )
        assert reply.headers["Vary"] == "Accept"


def test_a_view_is_watched_with_a_limited_number_of_different_options(playbook):
    playbook.live("sum", SUM)

    with ExitStack() as streams:
        for seconds in (*range(100, 132), 100):
            assert next(streams.enter_context(watch(playbook, "sum", _max_age=seconds))) == 0
        assert refusal(ask_for_stream(playbook, "sum", _max_age=99)) == (503, "busy")
        assert next(streams.enter_context(watch(playbook, "sum"))) == 0

    with closing(patiently(lambda: ask_for_stream(playbook, "sum", _max_age=99))) as reply:
        assert reply.status_code == 200


@pytest.mark.slow
def test_an_idle_stream_is_kept_alive_with_comments(playbook):
    playbook.live("sum", SUM)

    with closing(ask_for_stream(playbook, "sum")) as reply:
        lines = filter(None, reply.iter_lines())
        fields = [next(lines).partition(":")[0] for _ in range(5)]
    assert fields == ["event", "data", "data", "id", ""]


def test_a_slow_reader_skips_to_the_latest_and_holds_up_no_other(playbook):
    playbook.live("large", LARGE)

    with slow_reader(playbook, "large") as reply:
        change(playbook, "large", 40)
        seen = []
        while 40 not in seen:
            if (line := reply.readline()).startswith(b'data: "<'):
                seen.append(int(line[8:].partition(b">")[0]))
            assert line
    assert seen == sorted(seen)
    assert len(seen) < 20


def test_a_runs_token_is_refused_a_stream_and_its_run_is_marked_all_the_same(playbook):
    playbook.live("sum", SUM)
    run = Bot(playbook).run()

    reply = ask_for_stream(playbook, "sum", playbook.deployment.gateway, bearer(run.token))

    assert refusal(reply) == (403, "forbidden")
    assert ok(run.read("/views/sum/answer")) == 0
    assert run.end()["outside"]


@pytest.mark.slow
def test_a_revoked_token_ends_its_streams_even_unread_ones_and_no_others(deploy, tmp_path):
    file = tmp_path / "tokens.json"
    owner, reader = (add_token(file, role.value, [role], []) for role in (Role.OWNER, Role.READER))
    deployment = deploy("gateway", "folder", "query", tokens_file=file)
    deployment.http.headers.update(bearer(owner))
    playbook = deployment.playbook("shop")
    playbook.live("sum", recall("return view + 1;", filters="[{type: counted}]"))
    playbook.live("large", LARGE)

    with (
        watch(playbook, "sum") as kept,
        watch(playbook, "sum", headers=bearer(reader)) as revoked,
        slow_reader(playbook, "large", bearer(reader)),
    ):
        change(playbook, "large", 20)
        revoke_token(file, "reader")

        assert list(revoked) == [0, (401, "unauthenticated")]
        eventually(lambda: watchers(deployment) == 1)
        playbook.publish(event(type="counted"))
        assert [next(kept), next(kept)] == [0, 1]
    assert refusal(ask_for_stream(playbook, "sum", headers=bearer(reader)))[0] == 401


@pytest.mark.slow
def test_a_service_ends_its_streams_when_it_stops_even_unread_ones(deploy):
    deployment = deploy("gateway", "folder", "query")
    playbook = deployment.playbook("shop")
    playbook.live("large", LARGE)
    playbook.live("lists", LISTS)

    with watch(playbook, "lists", key="ann") as stream, slow_reader(playbook, "large"):
        change(playbook, "large", 20)
        query = deployment.stop("query")

        assert list(stream) == [[]]
    assert query.process.returncode == 0
    assert '"error"' not in query.log.read_text().lower()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Only Linux sets another's limits")
@pytest.mark.slow
def test_a_service_raises_its_limit_of_open_files_and_gives_half_to_watchers(deploy):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    deployment = deploy("gateway", "folder")
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
    try:
        (query,) = deployment.start("query")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    playbook = deployment.playbook("shop")
    playbook.live("sum", SUM)

    raised = resource.prlimit(query.process.pid, resource.RLIMIT_NOFILE, (400, 400))
    assert raised[0] == min(hard, 65_536)
    with ExitStack() as readers:
        for _ in range(200):
            assert readers.enter_context(slow_reader(playbook, "sum")).status == 200
        assert watchers(deployment) == 200
        assert refusal(ask_for_stream(playbook, "sum")) == (503, "busy")
        assert playbook.answer("sum") == 0

    eventually(lambda: watchers(deployment) == 0)
    with watch(playbook, "sum") as stream:
        assert next(stream) == 0
