"""The index of runs across restarts, lost caches and recreated topics."""

import asyncio

import pytest
from confluent_kafka.admin import NewTopic

from playfold.agents.runs.records import Job
from playfold.agents.runs.store.run_store import RunStore
from playfold.platform.clock import now_ms
from playfold.platform.kafka import Cluster, topics
from playfold.platform.settings import Settings
from playfold.platform.signals import alongside
from playfold.platform.store.key_value import StoreLost
from tests.harness.metrics import values
from tests.harness.playbook import ok, workflow
from tests.harness.waiting import eventually, until

SERVICES = ("gateway", "runner")
QUICK = workflow({"done": {"set": {"done": True}}})


@pytest.mark.slow
def test_a_restart_reads_only_new_records_unless_the_cache_is_damaged(deploy, tmp_path):
    deployment = deploy()
    deployment.env["XDG_CACHE_HOME"] = str(tmp_path)
    deployment.start(*SERVICES)
    shop, producer = deployment.playbook("shop"), deployment.producer()
    shop.define("workflow", "quick", QUICK)
    # A process counts a stray record when it reads it, which shows where its reading began.
    both = [deployment.prefix + name for name in ("jobs", "runs")]
    for topic in both:
        producer.produce(topic, b"stray", b"any key", partition=0)
    producer.flush()
    ok(shop.start("workflow", "quick", run_id="first"))

    def strays_read():
        services = [deployment.services[kind][0] for kind in SERVICES]
        return [
            values(deployment, s, "stray_records_total", topic=t) for s in services for t in both
        ]

    def start_and_run(run_id):
        deployment.start(*SERVICES)
        assert ok(shop.start("workflow", "quick", run_id=run_id))["status"] == "succeeded"
        assert shop.ended("first")["output"] == {"done": True}
        return [run["run_id"] for run in shop.runs()]

    eventually(lambda: strays_read() == [[1]] * 4)
    for kind in SERVICES:
        deployment.stop(kind)
    assert start_and_run("second") == ["second", "first"]
    assert strays_read() == [[0]] * 4

    for kind in SERVICES:
        deployment.stop(kind)
    for table in tmp_path.glob("playfold/keys/*/runs-*/*.sst"):
        table.write_bytes(bytes(16) + table.read_bytes()[16:])
    assert start_and_run("third") == ["third", "second", "first"]
    assert strays_read() == [[1]] * 4


def test_a_gateway_and_a_runner_read_a_recreated_topic_anew(deploy):
    deployment = deploy(*SERVICES)
    shop, admin, runs = deployment.playbook("shop"), deployment.admin, f"{deployment.prefix}runs"
    shop.define("workflow", "quick", QUICK)
    ok(shop.start("workflow", "quick", run_id="first"))

    admin.delete_topics([runs])[runs].result()
    eventually(lambda: runs not in admin.list_topics().topics)
    admin.create_topics([NewTopic(runs, 2)])[runs].result()
    logs = [deployment.services[kind][0].log for kind in SERVICES]
    eventually(lambda: all("is read anew" in log.read_text() for log in logs))

    eventually(lambda: shop.start("workflow", "quick", run_id="second", wait=0).is_success)
    assert shop.ended("second")["status"] == "succeeded"
    assert [run["run_id"] for run in shop.runs(status="succeeded")] == ["second"]
    assert shop.told("first") == ["run_started", "run_succeeded"]


@pytest.fixture
def with_run_store(deploy, tmp_path, monkeypatch):
    """Runs a test's coroutine in this process, beside a store that has one queued job, `r`."""
    deployment = deploy()
    settings = Settings(bootstrap=deployment.bootstrap, topic_prefix=deployment.prefix)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    async def run(test):
        cluster = Cluster(settings)
        await cluster.create(topics.for_runs(settings))
        run_store = RunStore(cluster)
        async with asyncio.timeout(60), alongside(run_store.run()):
            await until(lambda: run_store.ready)
            await run_store.enter(
                Job("j", now_ms(), "ada", "shop", "r", "workflow", "w", 1, b"", b"")
            )
            await test(run_store)

    return lambda test: asyncio.run(run(test))


def test_a_store_that_is_lost_refuses_until_it_is_filled_again(with_run_store):
    async def test(run_store):
        lost = run_store.index
        lost.store.close()
        with pytest.raises(StoreLost):
            run_store.index.find("shop", "r")
        await until(lambda: run_store.index is not lost)
        assert run_store.index.find("shop", "r").stage == "queued"

    with_run_store(test)


def test_without_a_writable_cache_the_index_is_temporary(with_run_store, tmp_path):
    (tmp_path / "cache").write_text("No cache can be made while this is a file.")
    paths = []

    async def test(run_store):
        assert run_store.index.find("shop", "r").stage == "queued"
        paths.append(run_store.index.store.path)

    with_run_store(test)
    assert not paths[0].exists()
