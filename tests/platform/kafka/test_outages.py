import re
from pathlib import Path

import pytest

import playfold
from playfold.cli.local.broker import LocalKafka
from playfold.engine.catalog.commands import COMMANDS, RetirePlaybook
from tests.harness.deployment import Deployment
from tests.harness.playbook import SUM, event, ok, refusal
from tests.harness.waiting import eventually
from tests.platform.kafka.records import NEWER_FORMAT


@pytest.mark.slow
def test_answers_go_on_while_kafka_is_down_and_everything_recovers(tmp_path):
    with LocalKafka(tmp_path) as kafka, Deployment(kafka.bootstrap, tmp_path) as deployment:
        deployment.start("gateway", "folder", "query")
        playbook = deployment.playbook("outage")
        playbook.publish(event(1))
        playbook.live("sum", SUM)

        kafka.nodes[0].kill()

        refused = event(2)
        assert refusal(playbook.post("/events", refused)) == (503, "kafka")
        assert refusal(playbook.create("other", SUM)) == (503, "kafka")
        standing = playbook.wait("sum", state="live", stale=True)
        reply = playbook.ask("sum")
        assert ok(reply) == 1
        assert int(reply.headers["Playfold-Age-Ms"]) >= standing["age_ms"] > 30_000
        assert refusal(playbook.ask("sum", _max_age=10)) == (503, "behind")
        for url in (deployment.query, deployment.gateway):
            assert deployment.http.get(f"{url}/readyz").status_code == 200

        kafka.start_node(0)

        eventually(lambda: playbook.post("/events", refused).is_success, seconds=120)
        assert playbook.answer("sum") == 3
        assert ok(playbook.ask("sum", _max_age=10)) == 3
        assert playbook.live("other", SUM)["folded"] == 2


def test_a_newer_command_stops_each_reader_there_and_what_it_has_is_still_served(deploy):
    deployment = deploy("gateway", "folder", "query")
    playbook = deployment.playbook("older")
    playbook.publish(event(1))
    playbook.live("sum", SUM)
    producer, catalog = deployment.producer(), f"{deployment.prefix}catalog"

    producer.produce(catalog, NEWER_FORMAT)
    producer.produce(catalog, COMMANDS.encode(RetirePlaybook("id", 0, "owner", "older")))
    producer.flush()

    eventually(lambda: playbook.standing("sum")["age_ms"] > 3000)
    assert ok(playbook.ask("sum")) == 1
    assert refusal(playbook.create("other", SUM)) == (503, "starting")
    for (service,) in deployment.services.values():
        assert "newer than this release" in service.log.read_text()
        assert deployment.http.get(f"{service.url}/readyz").status_code == 503


def test_a_replica_that_has_not_read_its_topics_says_so_and_never_says_not_found(deploy):
    deployment = deploy()
    query = deployment.launch("query")  # No gateway or folder has made the topics yet.
    eventually(lambda: "Waiting for" in query.log.read_text())

    for route in ("/readyz", "/v1/playbooks/any/views", "/v1/playbooks/any/views/sum/answer"):
        assert refusal(deployment.http.get(query.url + route)) == (503, "starting")

    deployment.start("folder")
    query.wait_until_ready()
    assert refusal(deployment.http.get(f"{query.url}/v1/playbooks/any/views")) == (404, "not_found")


def test_no_service_makes_the_admin_calls_that_abort_librdkafka_in_an_outage():
    calls = re.compile(r"\.(describe|delete)_consumer_groups\(|_consumer_group_offsets\(")
    sources = Path(playfold.__file__).parent.rglob("*.py")
    assert [file.name for file in sources if calls.search(file.read_text())] == []
