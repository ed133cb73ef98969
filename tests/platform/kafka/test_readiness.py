"""A service that has stopped reading, or cannot commit, is not ready, and says why."""

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from tests.harness.ingesting import Ingest, Topic
from tests.harness.metrics import values
from tests.harness.playbook import SUM, event, ok, workflow
from tests.harness.secured import SecuredDeployment, documented_acls, secured_kafka
from tests.harness.waiting import eventually
from tests.platform.kafka.records import NEWER_FORMAT

SERVICES = ("gateway", "folder", "query", "runner")


def probe(deployment, service):
    return deployment.http.get(f"{service.url}/readyz")


def not_ready(deployment, service):
    """Waits until the service is not ready, and gives the reason."""
    reply = eventually(lambda: probe(deployment, service), lambda reply: reply.is_error, 120)
    assert reply.status_code == 503
    assert values(deployment, service, "ready") == [0]
    return reply.json()["detail"]


def deny(deployment, user, operation, name, type=ResourceType.TOPIC):
    """Gives the filter that deletes the denial again."""
    resource = type, deployment.prefix + name, ResourcePatternType.PREFIXED
    rule = *resource, f"User:{deployment.prefix}{user}", "*", operation, AclPermissionType.DENY
    for made in deployment.admin.create_acls([AclBinding(*rule)]).values():
        made.result()
    return AclBindingFilter(*rule)


def allow_again(deployment, denials, *services):
    for deleted in deployment.admin.delete_acls(denials).values():
        deleted.result()
    for service in services:
        eventually(lambda: probe(deployment, service).is_success, seconds=120)  # noqa: B023


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    logs = tmp_path_factory.mktemp("denied")
    with secured_kafka(logs) as kafka, SecuredDeployment(kafka, logs, SERVICES) as deployment:
        deployment.start(*SERVICES)
        yield deployment


def test_a_service_that_stops_at_a_newer_record_of_any_topic_is_not_ready(deploy):
    deployment = deploy("gateway", "query", "runner")
    producer = deployment.producer()

    for name, kind in (("bots", "gateway"), ("views", "query")):
        (service,) = deployment.services[kind]
        assert probe(deployment, service).is_success
        producer.produce(deployment.prefix + name, NEWER_FORMAT, b"key")
        producer.flush()
        assert f"Stopped reading {deployment.prefix}{name}" in not_ready(deployment, service)
    assert "Upgrade this service" in not_ready(deployment, deployment.services["runner"][0])


@pytest.mark.slow
def test_a_reader_that_kafka_stops_serving_is_not_ready_until_that_is_mended(secured):
    gateway, folder, query, _ = (secured.services[kind][0] for kind in SERVICES)
    playbook, views = secured.playbook("readers"), f"{secured.prefix}views"
    playbook.live("sum", SUM)

    denials = [
        deny(secured, "query", AclOperation.READ, "views"),
        deny(secured, "gateway", AclOperation.ALL, "views"),
    ]
    assert f"Stopped reading {views}, as it cannot get past" in not_ready(secured, query)
    assert f"Stopped reading {views}, as Kafka does not allow" in not_ready(secured, gateway)
    assert probe(secured, folder).is_success

    allow_again(secured, denials, gateway, query)
    playbook.publish(event(2))
    assert playbook.answer("sum") == 2


@pytest.mark.slow
def test_a_writer_whose_commits_keep_failing_is_not_ready_until_that_is_mended(secured):
    _, folder, query, runner = (secured.services[kind][0] for kind in SERVICES)
    playbook, topic = secured.playbook("writers"), Topic(secured, 1)
    playbook.live("sum", SUM)
    playbook.define("workflow", "flow", workflow({"one": {"set": {"n": 1}}}))
    secured.enrol("ingest", documented_acls("ingest", secured.prefix, playbook.id, topic.name))
    with Ingest(playbook, topic.name, "--type=t", env=secured.env_of("ingest")) as ingest:
        ingest.wait(active=1, ready=1)

        denials = [
            deny(secured, "folder", AclOperation.WRITE, "views"),
            deny(secured, "ingest", AclOperation.WRITE, "cursors"),
            deny(secured, "runner", AclOperation.WRITE, "runner", ResourceType.TRANSACTIONAL_ID),
        ]
        assert "keeps failing" in not_ready(secured, folder)
        topic.send((0, "5"))
        ok(playbook.start("workflow", "flow", run_id="waits", wait=0))
        for service in (runner, ingest):
            assert "keeps failing" in not_ready(secured, service)
        assert probe(secured, query).is_success

        allow_again(secured, denials, folder, runner, ingest)
    assert playbook.answer("sum") == 5
    assert playbook.ended("waits")["output"] == {"n": 1}
