"""Requests that are wrong, too large, or from where they should not be."""

import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from playfold.platform.children import free_port
from tests.harness.bots import Bot
from tests.harness.deployment import cli, local_token
from tests.harness.playbook import SUM, event, ok, recall, refusal

JSON = {"content-type": "application/json"}


def test_a_request_with_one_bad_event_stores_none(playbook):
    reply = playbook.post("/events", [event(1), {"id": "second", "type": "t"}])

    assert refusal(reply) == (422, "invalid_input")
    assert "second" in reply.json()["detail"]
    assert refusal(playbook.post("/events", event(1, type="definition_created")))[0] == 422
    assert playbook.events() == []


def test_input_past_each_limit_is_refused_in_bounded_memory(stack, playbook):
    playbook.live("sum", SUM)
    gateway = psutil.Process(stack.services["gateway"][0].process.pid)
    before = gateway.memory_info().rss

    def post(route, content):
        return refusal(playbook.http.post(playbook.url(route), content=content, headers=JSON))[0]

    def saved(source):
        reply = playbook.create("too-much", source)
        assert refusal(reply) == (422, "invalid_input")
        return reply.json()["detail"]

    nested = "[" * 100_000 + "]" * 100_000
    assert post("/events", b" " * (16 * 2**20 + 1)) == 413
    assert post("/events", (b" " * 2**20 for _ in range(200))) == 413
    assert post("/events", json.dumps(event("x" * 2**20))) == 413
    assert post("/events", f'{{"type": "t", "source": "/s", "data": {nested}}}') == 422
    assert post("/definitions/recall/sum/run", json.dumps({"input": "x" * 2**18})) == 413
    assert post("/definitions/recall/sum/run", f'{{"input": {nested}}}') == 400
    assert "65,536" in saved(SUM + "//" + "x" * 65_536)
    aliases = ", ".join(f"&a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12))
    assert "line 4" in saved(recall("return view;", initial=f"[&a0 [1], {aliases}]"))

    assert gateway.memory_info().rss - before < 150 * 2**20
    assert playbook.events(type="t") == []


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (b"{", 400),
        (b"\xff", 400),
        (b'{"after": NaN}', 400),
        (b"[]", 422),
        (b'{"inptu": {}}', 422),
        (b'{"after": true}', 422),
        (b'{"run_id": "\\ud800"}', 422),
        (b'{"\\ud800": 1}', 422),
    ],
)
def test_a_malformed_body_is_a_problem_document(playbook, content, status):
    url = playbook.url("/definitions/recall/sum/run")
    assert refusal(playbook.http.post(url, content=content, headers=JSON))[0] == status


def test_half_a_character_in_any_text_is_refused_or_kept_and_never_a_failure(stack, playbook):
    def post(url, body):
        return playbook.http.post(url, content=json.dumps(body), headers=JSON)

    for field in ("playbook", "name", "description", "schema_registry"):
        body = {"playbook": "halves", field: "\ud800"}
        assert post(f"{stack.gateway}/v1/playbooks", body).status_code == 422
    for n, source in enumerate(
        [
            SUM + "// \ud800",
            recall("return view;", front='description: "\\ud800"\n'),
            recall("return view;", front='input: {schema: {const: "\\ud800"}}\n'),
            recall("return '\\ud800' as 1;"),
        ]
    ):
        reply = post(playbook.url("/definitions/recall"), {"name": f"half-{n}", "source": source})
        assert reply.status_code in (201, 422)
    ok(playbook.get("/definitions/recall"))


def test_no_web_page_can_reach_a_service_that_has_no_tokens(stack):
    for url in (f"{stack.gateway}/v1/playbooks", f"{stack.query}/v1/playbooks/any/views"):
        for headers in [
            {"Host": "example.com"},
            {"Origin": "http://example.com"},
            {"Origin": "null"},
        ]:
            assert refusal(stack.http.get(url, headers=headers)) == (403, "forbidden")
    ok(stack.http.get(f"{stack.gateway}/v1/playbooks", headers={"Origin": stack.gateway}))
    for service in ("gateway", "query"):
        done = cli("serve", service, "--host=0.0.0.0", "--port", free_port(), env=stack.env)
        assert (done.returncode, "loopback" in done.stderr) == (1, True)


@pytest.fixture
def schemathesis(tmp_path):
    """In an environment of its own, since it needs another version of jsonschema-rs."""
    uv, venv = [sys.executable, "-m", "uv", "--quiet"], tmp_path / "venv"
    pins = Path(__file__).with_name("schemathesis.txt")
    subprocess.run([*uv, "venv", "--python", sys.executable, venv], check=True)
    subprocess.run([*uv, "pip", "sync", "--python", venv, "--require-hashes", pins], check=True)
    return venv / "bin" / "schemathesis"


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_generated_requests_meet_no_failure_and_replies_match_the_openapi_document(
    deploy, schemathesis, tmp_path
):
    deployment = deploy("gateway", "folder")
    playbook = deployment.playbook("fuzzed")
    playbook.publish(event(1))
    playbook.live("sum", SUM)
    assert "openapi.json" in deployment.http.get(f"{deployment.gateway}/docs").text
    conforming = ("status_code", "content_type", "response_schema")
    checks = ",".join(["not_a_server_error", *(f"{part}_conformance" for part in conforming)])
    command = [schemathesis, "--config-file=config.toml", "run"]
    command += [
        f"{deployment.gateway}/openapi.json",
        f"--checks={checks}",
        f"--header=Authorization: Bearer {local_token()}",
        "--seed=1",
        "--max-examples=25",
    ]
    # 503 is how a view says "not yet".
    allowed = '[checks.not_a_server_error]\nexpected-statuses = ["2xx", "3xx", "4xx", "503"]\n'
    existing = '[parameters]\n"path.playbook" = "fuzzed"\n"path.name" = "sum"\n'
    existing += f'"path.bot" = "{Bot(playbook).name}"\n"query.wait" = 0\n'

    # Once with names that exist, so that requests get past the look-ups, and once with any.
    for config, options in [
        (allowed + existing, ["--phases=coverage,fuzzing", "--exclude-path-regex=retire$"]),
        (allowed, ["--phases=fuzzing"]),
    ]:
        (tmp_path / "config.toml").write_text(config)
        done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("order", ["newest", "oldest"])
def test_events_are_ordered_only_as_asc_or_desc(playbook, order):
    assert refusal(playbook.get("/events", order=order))[0] == 422
