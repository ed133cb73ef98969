"""Event triggers through bursts, kills, and topics that lose records."""

import uuid
from collections import Counter

import pytest
from confluent_kafka.admin import NewTopic

from playfold.agents.triggers.limits import MAX_RUNNING
from playfold.engine.views.records import trigger_key
from tests.harness.ingesting import Topic
from tests.harness.playbook import SUM, event, ok, workflow
from tests.harness.secured import Acl, SecuredDeployment, documented_acls, secured_kafka
from tests.harness.triggers import PASS_ON, on, references, resave, scheduled, settled, trigger
from tests.harness.waiting import eventually

pytestmark = pytest.mark.slow
FLEET = ("gateway", "folder", "runner", "runner")


@pytest.fixture
def shop(fleet):
    playbook = fleet.playbook(f"p-{uuid.uuid4().hex[:12]}")
    playbook.define("workflow", "react", scheduled(on("t")))
    return playbook


def recreate(fleet, topic, partitions=1):
    def created():
        return not fleet.admin.create_topics([NewTopic(topic, partitions)])[topic].exception()

    eventually(created)


def test_each_event_of_a_burst_starts_one_run_though_folders_and_runners_are_killed(fleet, shop):
    ids = [f"e{n:03}" for n in range(900)]
    shop.produce(event(id=id) for id in ids)

    for kind, started in (("folder", 100), ("runner", 300), ("folder", 500)):
        eventually(lambda: trigger(shop, "react")["started"] >= started)  # noqa: B023
        fleet.stop(kind, kill=True)
        fleet.start(kind)

    assert settled(shop, "react")["started"] == len(ids)
    assert references(shop, "react") == ids
    for type in ("run_started", "run_succeeded"):
        assert Counter(one["causationid"] for one in shop.events(type=type)) == Counter(ids)


def test_events_that_waited_are_judged_and_run_by_the_version_of_their_time(fleet, shop):
    fleet.stop("folder")
    shop.publish(event(type="t", id="t1"), event(type="u", id="u1"))
    resave(shop, "react", scheduled(on("u")))
    shop.publish(event(type="t", id="t2"), event(type="u", id="u2"))
    assert trigger(shop, "react")["lag"] >= 4
    fleet.start("folder")

    settled(shop, "react")
    assert {run["triggerreference"]: run["version"] for run in shop.runs()} == {"t1": 1, "u2": 2}


def test_a_trigger_goes_on_after_records_that_were_trimmed_unread(fleet, shop):
    fleet.stop("folder")
    position = shop.publish(event(id="gone"), event(id="gone-too"))
    shop.publish(event(id="kept"))
    Topic.existing(fleet, shop.topic).trim(0, position)
    fleet.start("folder")

    assert settled(shop, "react")["lost"] >= 2
    assert references(shop, "react") == ["kept"]


def test_a_recreated_history_starts_runs_only_for_what_comes_next(fleet, shop):
    shop.publish(event(id="old"))
    settled(shop, "react")
    fleet.admin.delete_topics([shop.topic])[shop.topic].result()
    assert "deleted" in eventually(lambda: trigger(shop, "react")["error"])

    fleet.stop("folder")
    recreate(fleet, shop.topic)
    shop.produce([event(id="old"), event(id="copied-back")])
    fleet.start("folder")
    eventually(lambda: trigger(shop, "react", error=None)["lost"] >= 2)
    shop.produce([event(id="new")])

    trigger(shop, "react", started=2, running=0)
    assert references(shop, "react") == ["new", "old"]


def test_a_folder_that_is_up_follows_a_history_that_is_recreated(fleet, shop):
    shop.publish(*(event(type="other") for _ in range(50)))
    before = settled(shop, "react")["position"]
    fleet.admin.delete_topics([shop.topic])[shop.topic].result()
    recreate(fleet, shop.topic)
    eventually(lambda: trigger(shop, "react", error=None)["position"] < before)

    shop.produce([event(id="new")])

    trigger(shop, "react", started=1, running=0)
    assert references(shop, "react") == ["new"]


def test_a_trigger_that_has_lost_its_cursor_starts_no_run_again(fleet, shop):
    shop.publish(event(id="first"), event(id="second"))
    trigger(shop, "react", started=2, running=0, lag=0)
    fleet.stop("folder")
    producer = fleet.producer()
    for partition in (0, 1):
        key = trigger_key(shop.id, "react")
        producer.produce(f"{fleet.prefix}views", None, key, partition=partition)
    assert producer.flush(60) == 0
    trigger(shop, "react", started=0)
    shop.publish(event(id="third"))

    fleet.start("folder")

    assert settled(shop, "react")["started"] == 1
    assert references(shop, "react") == ["first", "second", "third"]


def test_a_burst_waits_while_too_many_runs_go_on_and_callers_do_not(fleet, shop):
    resave(shop, "react", scheduled(on("t"), {"nap": {"wait": {"hours": 1}}}))
    shop.define("workflow", "quick", workflow(PASS_ON))
    shop.produce(event() for _ in range(MAX_RUNNING + 5))

    full = trigger(shop, "react", running=MAX_RUNNING)
    assert (full["started"], full["lag"] >= 5) == (MAX_RUNNING, True)
    assert ok(shop.start("workflow", "quick"))["status"] == "succeeded"
    assert "Events wait, since 1,000 of its runs" in fleet.cli("triggers", shop.id).stdout

    for run in shop.runs(name="react", limit=2):
        ok(shop.post(f"/runs/{run['run_id']}/cancel"))
    trigger(shop, "react", started=MAX_RUNNING + 2, running=MAX_RUNNING)


def test_without_the_jobs_topic_events_wait_and_views_go_on(deploy):
    deployment = deploy("gateway", "folder")
    shop, jobs = deployment.playbook("shop"), f"{deployment.prefix}jobs"
    shop.define("workflow", "react", scheduled(on("t")))
    shop.live("sum", SUM)
    shop.publish(event(1, id="lost-with-the-topic"))
    trigger(shop, "react", running=1)
    deployment.admin.delete_topics([jobs])[jobs].result()
    assert f"cannot write {jobs}" in eventually(lambda: trigger(shop, "react")["error"])

    shop.publish(event(2, id="waited"))
    assert shop.answer("sum") == 3
    assert trigger(shop, "react")["started"] == 1

    recreate(deployment, jobs, partitions=2)
    deployment.start("runner")
    trigger(shop, "react", started=2, running=0, error=None)
    assert [one["causationid"] for one in shop.events(type="run_succeeded")] == ["waited"]


def test_events_wait_and_views_go_on_until_the_folder_may_write_jobs(tmp_path):
    with (
        secured_kafka(tmp_path) as kafka,
        SecuredDeployment(kafka, tmp_path, ("gateway", "runner")) as secured,
    ):
        jobs = f"{secured.prefix}jobs"
        acls = documented_acls("folder", secured.prefix)
        secured.enrol("folder", [acl for acl in acls if acl.name != jobs])
        secured.start("gateway", "runner", "folder")
        shop = secured.playbook("shop")
        shop.define("workflow", "react", scheduled(on("t")))
        shop.live("sum", SUM)
        shop.publish(event(1, id="first"))
        eventually(lambda: f"describe {jobs}" in (trigger(shop, "react")["error"] or ""))

        secured.grant("folder", [Acl("topic", jobs, "Describe")])
        eventually(lambda: "commit as" in (trigger(shop, "react")["error"] or ""))
        shop.publish(event(2, id="second"))
        assert (shop.answer("sum"), shop.runs(type="workflow")) == (3, [])

        secured.grant("folder", [Acl("topic", jobs, "Write")])
        trigger(shop, "react", started=2, running=0, error=None)
        assert references(shop, "react") == ["first", "second"]
