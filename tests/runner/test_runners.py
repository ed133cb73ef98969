"""Runners that are killed, crowded or given bad work, and gateways that race."""

import os
import signal
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest
from confluent_kafka import OFFSET_END, TopicPartition
from confluent_kafka.admin import NewTopic

from playfold.agents.runs.records import JOBS, Job, partition_of
from playfold.client import Client
from playfold.platform.clock import now_ms
from tests.harness.metrics import values
from tests.harness.models import Hold, Say
from tests.harness.playbook import SUM, call, ok, refusal, workflow
from tests.harness.waiting import eventually

ECHO = "---\nmodel: openai/small\n---\n{{ input.say }}\n"
QUICK = workflow({"done": {"set": {"done": True}}})
SLEEPER = workflow({"nap": {"wait": {"hours": 1}}})


def say(text):
    return call("reasoning", "echo", {"say": text})


def gauge(deployment, name, runners=None):
    runners = runners or deployment.services["runner"]
    return sum(values(deployment, runner, name, component="runner")[0] for runner in runners)


FLEET = ("gateway", "gateway", "runner")
FLEET_SETTINGS = {"max_model_calls": 2, "model_seconds": 600}


@pytest.fixture
def shop(fleet):
    playbook = fleet.playbook(f"p-{uuid.uuid4().hex[:12]}")
    playbook.define("reasoning", "echo", ECHO)
    playbook.define("workflow", "quick", QUICK)
    fleet.models.otherwise = lambda request: Say(request.message)
    yield playbook
    fleet.models.reset()


def test_racing_gateways_start_one_run_and_each_reads_what_the_other_wrote(fleet, shop):
    gateways = [service.url for service in fleet.services["gateway"]]
    shop.define("recall", "sum", SUM)

    def race(type, name, run_id, inputs):
        def start(at, input):
            return shop.start(type, name, at, run_id=run_id, input=input)

        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(start, gateways, inputs))

    for n in range(5):
        same = race("reasoning", "echo", f"same-{n}", [{"say": "a"}] * 2)
        assert ok(same[0]) == ok(same[1])
        rivals = race("workflow", "quick", f"rival-{n}", [1, 2])
        assert sorted(reply.status_code for reply in rivals) == [200, 409]
        # With no folder the view is never built, so each of these is refused.
        recalls = race("recall", "sum", f"recall-{n}", [{}, {}])
        assert [refusal(reply) for reply in recalls] == [(503, "rebuilding")] * 2
        rivals = race("recall", "sum", f"recall-rival-{n}", [1, 2])
        assert sorted(map(refusal, rivals)) == [(409, "taken"), (503, "rebuilding")]
        started = ok(shop.start("workflow", "quick", gateways[1], wait=0))
        assert shop.runs(limit=1)[0]["run_id"] == started["run_id"]

    shop.ended(started["run_id"])
    assert len(fleet.models.requests) == 5
    eventually(lambda: shop.runs(status="started"), lambda runs: not runs)
    assert Counter(Counter(e["source"] for e in shop.events()).values()) == {2: 25}


def test_bad_jobs_and_a_missing_history_hold_up_no_other_run(fleet, shop):
    broken = fleet.playbook("broken")
    broken.define("workflow", "quick", QUICK)
    fleet.admin.delete_topics([broken.topic])[broken.topic].result()
    eventually(lambda: broken.topic not in fleet.admin.list_topics().topics)
    waiting = [ok(broken.start("workflow", "quick", wait=0))["run_id"] for _ in range(6)]

    def job(run_id, type="workflow", version=1, **fields):
        facts = (run_id, now_ms(), "ada", shop.id, run_id, type, "quick", version, b"{}", b"")
        return JOBS.encode(Job(*facts, **fields))

    producer = fleet.producer()
    for run_id, value in {
        "damaged": b"\xc3\x01 no such format",
        "strange": job("strange", type="strange"),
        "quiet": job("quiet", listed=False),
        "future": job("future", version=9),
    }.items():
        producer.produce(f"{fleet.prefix}jobs", value, f"{shop.id}/{run_id}", partition=0)
    producer.produce(f"{fleet.prefix}jobs", b"no key", partition=1)
    producer.produce(f"{fleet.prefix}runs", b"not a run", f"@bot/{shop.id}/a", partition=0)
    producer.flush()

    for _ in range(6):
        assert ok(shop.start("workflow", "quick"))["output"] == {"done": True}
    assert shop.ended("strange")["status"] == "failed"
    assert shop.ended("future")["rejection"]["reason"] == "not_found"
    assert "needs an upgrade" in shop.get("/runs/damaged").json()["detail"]
    assert (refusal(shop.get("/runs/quiet")), shop.told("quiet")) == ((404, "not_found"), [])
    assert len(broken.runs(status="started")) == 6
    assert gauge(fleet, "runner_unwritable_histories") == 1

    fleet.admin.create_topics([NewTopic(broken.topic, 1)])[broken.topic].result()
    for run_id in waiting:
        assert broken.ended(run_id)["status"] == "succeeded"
        assert broken.told(run_id) == ["run_started", "run_succeeded"]


def test_a_thousand_waiting_runs_and_slow_models_hold_up_no_other_run(fleet, shop):
    shop.define("workflow", "sleeper", SLEEPER)
    fleet.models.script(first := Hold(), second := Hold())
    slow = [ok(shop.start("reasoning", "echo", input={"say": "slow"}, wait=0))]
    with Client(fleet.gateway) as client, ThreadPoolExecutor(16) as pool:
        start = partial(client.run_definition, name="sleeper", type="workflow", wait=0)
        list(pool.map(start, [shop.id] * 1000))
    eventually(lambda: gauge(fleet, "runs_waiting") == 1000)
    runner = psutil.Process(fleet.services["runner"][0].process.pid)
    assert first.reached.wait(60)

    slow += [ok(shop.start("reasoning", "echo", input={"say": "slow"}, wait=0)) for _ in range(2)]
    assert second.reached.wait(60)
    eventually(lambda: gauge(fleet, "model_calls_open") == 3)
    assert ok(shop.start("workflow", "quick"))["status"] == "succeeded"
    assert len(fleet.models.requests) == 2  # The third waits for its turn.
    second.release()
    assert ok(shop.start("reasoning", "echo", input={"say": "next"}))["output"].strip() == "next"

    assert ok(shop.get(f"/runs/{slow[0]['run_id']}"))["status"] == "started"
    assert gauge(fleet, "runs_waiting") == 1000
    assert runner.num_threads() < 200


@pytest.mark.parametrize(
    "fate",
    [signal.SIGKILL, pytest.param(signal.SIGSTOP, marks=pytest.mark.slow)],
    ids=["killed", "frozen"],
)
def test_a_runner_lost_in_mid_workflow_is_replaced_and_no_finished_step_repeats(fleet, shop, fate):
    emit = {"emit": {"event": {"with": {"source": "/flow", "type": "halfway"}}}}
    shop.define("workflow", "inner", workflow({"two": say("two")}, {"three": say("three")}))
    steps = [{"one": say("one")}, {"tell": emit}, {"rest": call("workflow", "inner")}]
    shop.define("workflow", "outer", workflow(*steps))
    fleet.models.script(Say("one"), Say("two"), hold := Hold(Say("too late")))
    ok(shop.start("workflow", "outer", run_id="long", wait=0))
    assert hold.reached.wait(60)
    waiting = gauge(fleet, "runs_waiting")

    old = fleet.services["runner"][0]
    os.kill(old.process.pid, fate)
    hold.release()
    queued = ok(shop.start("workflow", "quick", wait=0))
    fleet.start("runner")
    run = shop.ended("long")
    if fate == signal.SIGSTOP:
        os.kill(old.process.pid, signal.SIGCONT)
        eventually(lambda: gauge(fleet, "runner_partitions", [old]) == 1)
    fleet.stop("runner")

    assert run["output"].strip() == "three"
    asked = [request.message.strip() for request in fleet.models.requests]
    assert asked == ["one", "two", "three", "three"]
    assert [step["name"] for step in run["record"]["steps"]] == ["one", "tell", "rest"]
    assert shop.ended(queued["run_id"])["status"] == "succeeded"
    assert len(shop.events(type="halfway")) == 1
    for listed in shop.runs():
        assert shop.told(listed["run_id"]) == ["run_started", "run_succeeded"]
    assert len(shop.runs()) == 6
    eventually(lambda: gauge(fleet, "runs_waiting") == waiting)


def test_a_run_whose_journal_kafka_has_dropped_fails_alone_and_repeats_nothing(fleet, shop):
    emit = {"emit": {"event": {"with": {"source": "/flow", "type": "once"}}}}
    shop.define("workflow", "sleeper", workflow({"tell": emit}, {"nap": {"wait": {"hours": 1}}}))
    ids = [f"nap-{n}" for n in range(40)]
    trimmed, kept = (next(i for i in ids if partition_of(f"{shop.id}/{i}", 2) == p) for p in (0, 1))
    for run_id in (trimmed, kept):
        ok(shop.start("workflow", "sleeper", run_id=run_id, wait=0))
    eventually(lambda: len(shop.events(type="once")) == 2)
    (heir,) = fleet.start("runner")
    eventually(lambda: gauge(fleet, "runner_partitions", [heir]) == 1)

    runs = TopicPartition(f"{fleet.prefix}runs", 0, OFFSET_END)
    for deleted in fleet.admin.delete_records([runs]).values():
        deleted.result()
    # The heir may have taken that partition already, so its task is made to restart.
    fleet.producer(**{"transactional.id": f"{fleet.prefix}runner.0"}).init_transactions()
    fleet.stop("runner")

    for n in range(8):
        assert ok(shop.start("workflow", "quick", run_id=f"quick-{n}"))["status"] == "succeeded"
    assert "journal" in shop.ended(trimmed)["rejection"]["detail"]
    assert shop.told(trimmed) == ["run_started", "run_failed"]
    assert ok(shop.get(f"/runs/{kept}"))["status"] == "started"
    assert len(shop.events(type="once")) == 2


def test_a_runner_that_cannot_use_the_topics_of_runs_refuses_to_start(deploy):
    deployment = deploy()
    jobs = f"{deployment.prefix}jobs"
    unfit = NewTopic(jobs, 1, config={"cleanup.policy": "compact"})
    deployment.admin.create_topics([unfit])[jobs].result()

    runner = deployment.launch("runner")

    assert runner.process.wait(60) != 0
    assert f"{jobs} exists with cleanup.policy=compact" in runner.log.read_text()
