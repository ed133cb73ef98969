import json
import stat
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from confluent_kafka import Producer

from playfold.cli.local.broker import JARS
from playfold.cli.local.jars import pinned
from tests.deploy.composed import SERVICES, Composed, compose_file
from tests.deploy.programs import DEPLOY, program
from tests.harness.models import KEY
from tests.harness.waiting import eventually

SECRETS = (
    "/secrets/owner/token",
    "/secrets/grafana/token",
    "/secrets/grafana/password",
    "/secrets/prometheus/token",
)


def test_ports_are_published_only_on_loopback():
    services = compose_file()["services"].values()
    hosts = {port.get("host_ip") for service in services for port in service.get("ports", [])}
    assert hosts == {"127.0.0.1"}


def test_kafka_is_the_version_that_the_tests_run():
    version = next(jar.version for jar in pinned(JARS) if jar.artifact == "kafka-clients")
    assert compose_file()["services"]["kafka"]["image"] == f"apache/kafka:{version}"


def test_no_running_container_can_read_the_owners_token():
    holders = [
        name
        for name, service in compose_file()["services"].items()
        if any(volume["source"] == "owner-secrets" for volume in service.get("volumes", []))
    ]
    assert holders == ["setup"]


def test_the_image_owns_every_folder_in_which_setup_writes_a_secret():
    volumes = compose_file()["services"]["setup"]["volumes"]
    made = (DEPLOY / "Dockerfile").read_text().partition("install -d")[2].partition("COPY")[0]
    assert {one["target"] for one in volumes if one["type"] == "volume"} <= set(made.split())


def test_the_runner_alone_can_name_the_host():
    services = compose_file()["services"].items()
    assert {name: one["extra_hosts"] for name, one in services if "extra_hosts" in one} == {
        "runner": ["host.docker.internal=host-gateway"]
    }


@pytest.mark.parametrize(("status", "healthy"), [(200, True), (503, False)])
def test_grafanas_health_check_follows_its_health_route(status, healthy):
    class Grafana(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status if self.path == "/api/health" else 404)
            self.end_headers()

    grafana = compose_file()["services"]["grafana"]
    kind, name, *words = grafana["healthcheck"]["test"]
    with HTTPServer(("127.0.0.1", 0), Grafana) as server:
        inside = f"127.0.0.1:{grafana['ports'][0]['target']}/"
        assert (kind, inside in words[-1]) == ("CMD", True)
        words[-1] = words[-1].replace(inside, f"127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.handle_request, daemon=True).start()
        done = subprocess.run([program(name), *words], env={}, timeout=30)
    assert (done.returncode == 0) == healthy


def test_the_composed_services_go_from_a_token_to_an_answer(composed):
    composed.playfold("playbook", "create", "shop")
    composed.playfold("publish", "shop", "examples/shop.jsonl")
    composed.playfold("save", "shop", "examples/daily-revenue.md", "--wait")
    made = composed.run("setup", "playfold", "token", "new", "till", "--role", "reader")
    assert made.returncode == 0, made.stderr
    bearer = {"Authorization": f"Bearer {made.stdout.strip()}"}

    for name in ("gateway", "query"):
        url = f"{composed.url(name)}/v1/playbooks/shop/views/daily-revenue/answer?days=1&_after=now"
        assert composed.http.get(url).status_code == 401
        reply = eventually(
            lambda url=url: composed.http.get(url, headers=bearer), lambda r: r.is_success
        )
        assert reply.json() == [{"day": "2026-06-03", "cents": 2310}]

    secrets = [made.stdout.strip(), *(composed.read("setup", path) for path in SECRETS)]
    for name in SERVICES:
        log = composed.children[name].log.read_text()
        assert [json.loads(line) for line in log.splitlines()]
        assert not any(secret in log for secret in secrets)


def test_the_runner_alone_gets_a_providers_key_and_asks_with_it(composed, depot):
    assert [name for name, one in composed.services.items() if KEY in str(one)] == ["runner"]
    assert depot["output"] == "Hello"
    assert KEY in str(composed.models.requests[0].headers)
    assert KEY not in composed.children["runner"].log.read_text()


def test_the_ingest_starts_only_by_name_and_copies_the_topic_that_it_is_given(composed, depot):
    assert [name for name, one in composed.services.items() if "profiles" in one] == ["ingest"]
    producer = Producer({"bootstrap.servers": composed.bootstrap})
    producer.produce(composed.topic, b'{"product": "tea"}')
    assert producer.flush(30) == 0
    (copy,) = eventually(lambda: composed.ask("GET", "/depot/events?type=pick")["items"])
    assert copy["data"] == {"product": "tea"}


def test_the_ingest_service_runs_a_source(composed, depot):
    eventually(lambda: composed.ask("GET", "/depot/sources/returns")["state"], "copying".__eq__)


def test_each_service_keeps_its_keyed_views_on_a_volume_of_its_own(composed, stalled):
    for name in SERVICES:
        cache = Path(composed.environment(name)["XDG_CACHE_HOME"])
        assert cache == composed.folder / f"{name}-cache"
        eventually(lambda cache=cache: list(cache.glob("playfold/keys/*/*")))


def test_a_second_start_keeps_the_secrets_and_replaces_a_deleted_one(bootstrap, tmp_path):
    def start():
        done = composed.run("setup")
        assert done.returncode == 0, done.stderr
        secrets = [composed.read("setup", path) for path in SECRETS]
        assert not any(secret in done.stdout + done.stderr for secret in secrets)
        return secrets

    with Composed(bootstrap, tmp_path) as composed:
        first = start()
        assert start() == first
        Path(composed.mapped("setup", SECRETS[0])).unlink()
        owner, *others = start()
        assert owner != first[0]
        assert others == first[1:]


def test_grafana_and_prometheus_alone_share_their_secrets_through_the_images_group(composed):
    modes = [stat.S_IMODE(Path(composed.mapped("setup", path)).stat().st_mode) for path in SECRETS]
    assert modes == [0o600, 0o640, 0o640, 0o640]
    grafana = composed.services["grafana"]
    assert f":{grafana['group_add'][0]}\nEXPOSE" in (DEPLOY / "Dockerfile").read_text()
    assert composed.services["prometheus"]["group_add"] == grafana["group_add"]
    password = grafana["environment"]["GF_SECURITY_ADMIN_PASSWORD__FILE"]
    assert len(composed.read("grafana", password)) >= 24
