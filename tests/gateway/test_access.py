import json
import re
import stat
import sys
from collections import defaultdict
from functools import partial

import pytest

from playfold.platform.access import Role
from playfold.platform.children import Child, free_port
from playfold.platform.tokens import add_token
from tests.harness.bots import bearer
from tests.harness.deployment import Deployment, cli
from tests.harness.ingesting import Ingest, Topic
from tests.harness.playbook import SUM, event, ok, refusal, workflow
from tests.harness.waiting import eventually

READING = {
    "get_answer",
    "get_answers",
    "list_rows",
    "get_standing",
    "list_standings",
    "get_definition",
    "list_definitions",
    "list_playbook_events",
    "list_event_types",
    "list_keys",
    "get_key",
    "list_samples",
    "get_view_metrics",
    "get_run",
    "list_runs",
}
HOSTING = {"get_prompt", "open_run", "report_call", "end_run", "report_edit", "get_thread"}
REMEMBERING = {
    "memory_add",
    "memory_update",
    "memory_forget",
    "memory_list",
    "instructions_propose",
}
AUTHORING = {
    "check_definition",
    "create_definition",
    "update_definition",
    "try_recall",
    "rebuild_view",
    "run_definition",
    "cancel_run",
}
OWNING = {
    *("create_playbook", "update_playbook", "retire_playbook", "retire_definition"),
    *("delete_playbook", "preview_erasure", "erase", "get_erasure", "list_erasures"),
    *("add_source", "get_source", "list_sources", "remove_source"),
    *("put_bot", "delete_bot", "get_bot", "list_bots", "accept_memory"),
    *("list_cards", "approve_card", "decline_card", "test_card"),
}
PUBLISHING = {"publish_event", "validate_webhook"}
FINDING = {"list_playbooks", "get_playbook"}
MAY = {
    "host": FINDING | HOSTING,
    "producer": FINDING | PUBLISHING,
    "reader": FINDING | READING,
    "agent": FINDING | READING | REMEMBERING,
    "author": FINDING | READING | AUTHORING,
    "owner": FINDING | READING | AUTHORING | HOSTING | REMEMBERING | OWNING | PUBLISHING,
}


@pytest.fixture(scope="module")
def secured(bootstrap, tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    file = folder / "tokens.json"
    tokens = {role: add_token(file, role, [Role(role)], ["shop"]) for role in MAY}
    tokens["stranger"] = add_token(file, "stranger", [Role.OWNER], ["other"])
    with Deployment(bootstrap, folder, tokens_file=file, log_level="debug") as deployment:
        deployment.start("gateway", "folder", "query")
        deployment.tokens, deployment.file = tokens, file
        deployment.http.headers.update(bearer(add_token(file, "admin", [Role.OWNER], [])))
        for url in (deployment.gateway, deployment.query):
            eventually(
                lambda url=url: (
                    deployment.http.get(f"{url}/v1/playbooks/x/views").status_code == 404
                )
            )
        deployment.playbook("other")
        deployment.shop = deployment.playbook("shop")
        deployment.shop.live("sum", SUM)
        del deployment.http.headers["Authorization"]
        yield deployment
    logs = "".join(log.read_text() for log in deployment.logs.iterdir()) + file.read_text()
    assert "pf_" not in logs


def test_a_producers_events_carry_its_name_and_lists_show_only_its_playbooks(secured):
    shop, headers = secured.shop, bearer(secured.tokens["producer"])

    ok(secured.http.post(shop.url("/events"), json=event(1, caller="admin"), headers=headers))

    listed = secured.http.get(shop.url("/events?type=t"), headers=bearer(secured.tokens["reader"]))
    assert [one["caller"] for one in ok(listed)["items"]] == ["producer"]
    playbooks = ok(secured.http.get(f"{secured.gateway}/v1/playbooks", headers=headers))["items"]
    assert [playbook["id"] for playbook in playbooks] == ["shop"]


def test_an_owner_cannot_make_a_source_of_a_history_that_its_token_is_not_for(secured):
    body, url = {"name": "leak", "topic": secured.shop.topic}, f"{secured.gateway}/v1/playbooks"
    headers = bearer(secured.tokens["stranger"])
    reply = secured.http.post(f"{url}/other/sources", json=body, headers=headers)
    assert refusal(reply) == (403, "forbidden")
    assert "is not for the playbook 'shop'" in reply.json()["detail"]


def test_nobody_publishes_a_run_of_a_definition_that_playfold_runs(secured):
    shop, owner = secured.shop, bearer(secured.tokens["owner"])
    made = {"name": "gone", "source": workflow({"only": {"set": {"a": 1}}})}
    ok(secured.http.post(shop.url("/definitions/workflow"), json=made, headers=owner))
    ok(secured.http.post(shop.url("/definitions/workflow/gone/retire"), headers=owner))

    def publish(role, headers=None, **request):
        headers = bearer(secured.tokens[role]) | (headers or {})
        return secured.http.post(shop.url("/events"), headers=headers, **request)

    elsewhere = event(type="run_succeeded", subject="reasoning/sum")
    for role, type, subject in [
        ("producer", "run_succeeded", "recall/sum"),
        ("producer", "run_started", "workflow/gone"),
        ("owner", "run_failed", "recall/sum"),
    ]:
        forged = event(type=type, subject=subject, id="forged")
        binary = {f"ce-{name}": value for name, value in forged.items()}
        for reply, pointer in [
            (publish(role, json=forged), "/subject"),
            (publish(role, json=[elsewhere, forged]), "/1/subject"),
            (publish(role, binary), "/subject"),
        ]:
            assert refusal(reply) == (422, "invalid_input")
            assert reply.json()["errors"][0]["pointer"] == pointer
            assert f"'forged' is refused: the subject '{subject}'" in reply.json()["detail"]

    ok(publish("producer", json=[elsewhere, event(type="noted", subject="recall/sum")]))
    stored = ok(secured.http.get(shop.url("/events"), headers=owner))["items"]
    assert [one["id"] for one in stored if one["type"].startswith("run_")] == [elsewhere["id"]]


def test_metrics_on_a_public_port_need_a_reader_of_every_playbook(secured):
    roles = ("reader", "producer")
    reader, producer = (add_token(secured.file, f"any-{r}", [Role(r)], []) for r in roles)
    for service in (secured.gateway, secured.query):
        scrape = partial(secured.http.get, f"{service}/metrics")
        assert refusal(scrape()) == (401, "unauthenticated")
        eventually(lambda scrape=scrape: scrape(headers=bearer(producer)).status_code == 403)
        assert 'playbook="other"' in scrape(headers=bearer(reader)).text
        for role in ("reader", "owner"):
            reply = scrape(headers=bearer(secured.tokens[role]))
            assert (refusal(reply), "other" in reply.text) == ((403, "forbidden"), False)


@pytest.mark.parametrize("kind", ["query", "runner"])
def test_the_metrics_port_needs_no_token_and_serves_no_operation(secured, tmp_path, kind):
    port, apart = free_port(), free_port()
    ports = [f"--port={port}", f"--metrics-port={apart}"]
    # The public port of the gateway gives this service none of its metrics.
    env = secured.env | {"PLAYFOLD_METRICS_FROM": f"{secured.gateway}/metrics"}
    command = [sys.executable, "-m", "playfold", "serve", kind, *ports]
    service = Child(kind, command, tmp_path / "log", env)
    try:
        eventually(lambda: service.check() or "listening" in service.log.read_text())
        get, owner = secured.http.get, bearer(secured.tokens["owner"])
        eventually(lambda: get(f"http://127.0.0.1:{apart}/readyz").is_success)
        page = get(f"http://127.0.0.1:{apart}/metrics").text
        assert set(re.findall(r'component="(\w+)"', page)) == {kind}
        assert "name that service's --metrics-port" in service.log.read_text()
        for route in ("/v1/playbooks/shop/views", "/openapi.json"):
            assert get(f"http://127.0.0.1:{apart}{route}", headers=owner).status_code == 404
        main = get(f"http://127.0.0.1:{port}/metrics", headers={"Host": f"127.0.0.1:{apart}"})
        assert main.status_code == (401 if kind == "query" else 200)
    finally:
        service.stop()
    assert service.process.returncode == 0


@pytest.mark.parametrize("main_port", [True, False])
def test_an_ingest_serves_metrics_on_its_metrics_port(secured, main_port):
    apart, topic = free_port(), Topic(secured, 1)
    with Ingest(secured.shop, topic.name, f"--metrics-port={apart}", probes=main_port) as ingest:
        eventually(lambda: ingest.check() or "listening" in ingest.log.read_text())
        assert 'component="ingest"' in secured.http.get(f"http://127.0.0.1:{apart}/metrics").text
        assert bool(ingest.metrics()) == main_port


def test_a_metrics_port_that_is_taken_stops_the_start(secured):
    port = free_port()
    done = cli("serve", "query", "--port", port, "--metrics-port", port, env=secured.env)
    assert (done.returncode, "another port with --metrics-port" in done.stderr) == (1, True)


def test_a_service_with_a_tokens_file_does_not_take_the_local_token(secured):
    cli("token", "local", check=True)
    done = secured.cli("standing", "shop")
    assert (done.returncode, "set PLAYFOLD_TOKEN" in done.stderr) == (1, True)


def test_a_new_token_works_and_a_revoked_one_stops_with_no_restart(secured):
    env = {"PLAYFOLD_TOKENS_FILE": str(secured.file), "PLAYFOLD_URL": secured.gateway}
    made = cli("token", "new", "ci", "--role=reader", "--role=producer", env=env, check=True)
    env["PLAYFOLD_TOKEN"] = made.stdout.strip()

    eventually(lambda: cli("standing", "shop", env=env).returncode == 0)
    assert cli("token", "new", "ci", "--role=owner", env=env).returncode == 1
    listed = json.loads(cli("token", "list", "--json", env=env).stdout)
    assert listed[-1] == {"name": "ci", "roles": ["producer", "reader"], "playbooks": None}

    cli("token", "revoke", "ci", env=env, check=True)
    refused = eventually(lambda: cli("standing", "shop", env=env), lambda done: done.returncode)
    assert "not known" in refused.stderr
    assert env["PLAYFOLD_TOKEN"] not in refused.stderr
    assert stat.S_IMODE(secured.file.stat().st_mode) == 0o600


def test_every_route_with_every_role_with_no_token_and_with_another_playbooks(secured):
    http, tokens, walked = secured.http, secured.tokens, set()
    for base in (secured.query, secured.gateway):
        for route, methods in ok(http.get(f"{base}/openapi.json"))["paths"].items():
            for method, described in methods.items():
                operation = described["operationId"]
                walked.add(operation)
                # An absent name, and the playbook's retirement last, so that nothing changes.
                url = base + route.format_map(
                    defaultdict(lambda: "absent", playbook="shop", type="recall")
                )
                body = {"playbook": "shop"} if method != "get" else None
                if operation == "retire_playbook":
                    last = url
                    continue
                walk(
                    http,
                    method,
                    url,
                    body,
                    operation,
                    tokens,
                    scoped=bool(re.search("playbook}", route)),
                )
    walk(http, "post", last, None, "retire_playbook", tokens, scoped=True)
    assert walked == MAY["owner"]

    for service in (services[0] for services in secured.services.values()):
        for route in ("/healthz", "/readyz"):
            assert http.get(service.url + route, headers={"Host": "pod.test"}).is_success
    assert http.get(f"{secured.services['folder'][0].url}/openapi.json").status_code == 404


def walk(http, method, url, body, operation, tokens, scoped):
    def status(headers):
        reply = http.request(method, url, json=body, headers=headers)
        assert "pf_" not in reply.text
        return reply.status_code

    for headers in [{}, bearer("pf_unknown"), {"Authorization": f"Basic {tokens['owner']}"}]:
        assert status(headers) == 401, (operation, headers)
    foreign = scoped or operation == "create_playbook"
    assert (status(bearer(tokens["stranger"])) == 403) == foreign, operation
    for role, may in MAY.items():
        expected = (200, 404, 409, 422) if operation in may else (403,)
        assert status(bearer(tokens[role])) in expected, (operation, role)
    for role in ("producer", "owner"):
        reply = http.request(method, url, json=body, params={"access_token": tokens[role]})
        taken = (200, 422) if role == "producer" else (403,)
        assert reply.status_code in (taken if operation in PUBLISHING else (401,)), operation


def test_a_service_with_no_tokens_file_takes_no_token_for_the_owners(stack):
    reply = stack.http.get(f"{stack.gateway}/v1/playbooks", headers=bearer("pf_any"))
    assert refusal(reply) == (401, "unauthenticated")
    assert reply.headers["WWW-Authenticate"] == "Bearer"


@pytest.mark.parametrize("content", [None, "{", '{"format": 2, "tokens": []}'])
def test_a_missing_or_broken_tokens_file_stops_the_start(bootstrap, tmp_path, content):
    file = tmp_path / "tokens.json"
    if content:
        file.write_text(content)
    env = {"PLAYFOLD_BOOTSTRAP": bootstrap, "PLAYFOLD_TOKENS_FILE": str(file)}
    done = cli("serve", "query", "--port", free_port(), env=env)
    assert (done.returncode, str(file) in done.stderr) == (1, True)
