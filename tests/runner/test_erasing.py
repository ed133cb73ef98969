"""Erasing runs: from replies, from the runners' work, from caches and from the brokers' files."""

import secrets
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import pytest
from anyio.from_thread import start_blocking_portal
from confluent_kafka.admin import NewTopic

from playfold.agents.runs.record_keys import is_shared
from playfold.agents.runs.store.run_store import RunStore
from playfold.cli.local.broker import LocalKafka
from playfold.engine.events.terms import Texts
from playfold.engine.views.serving.state import ServedState
from playfold.gateway.bots.store import BotStore
from playfold.gateway.context import GatewayContext
from playfold.gateway.erasures import runs as erasing
from playfold.platform.kafka import Writer, topics
from playfold.platform.kafka.topic_setup import alteration
from playfold.platform.problems import Unavailable
from playfold.platform.signals import alongside
from tests.harness.bots import Bot
from tests.harness.deployment import Deployment
from tests.harness.files import files_holding
from tests.harness.keyed import LISTS, committed, events_for
from tests.harness.models import Hold, Say
from tests.harness.playbook import call, event, ok, refusal, workflow
from tests.harness.topics import configure
from tests.harness.triggers import PASS_ON, emit, on, scheduled, settled
from tests.harness.waiting import eventually

NAP = {"nap": {"wait": {"hours": 1}}}
ECHO = "---\nmodel: openai/small\n---\n{{ input.say }}\n"


@asynccontextmanager
async def eraser_of(deployment):
    """As one more gateway has it."""
    cluster = deployment.cluster()
    with Writer(cluster.clients) as writer:
        state, run_store = ServedState(cluster), RunStore(cluster)
        bots = BotStore(state, writer)
        async with alongside(state.run(), bots.run(), run_store.run()):
            await bots.changed.until(lambda: not bots.not_ready(), 5)
            context = GatewayContext(state, None, None, None, writer, bots, run_store, None, None)
            yield erasing.RunEraser(context)


@contextmanager
def calls_to_eraser(deployment, playbook):
    """Gives `find` and `erase`, which are repeated for as long as the eraser is starting."""

    def attempt(method, *arguments):
        try:
            return [portal.call(method, playbook.id, *arguments)]
        except Unavailable as problem:
            if problem.kind == "busy":
                raise
            return None

    def patiently(method, *arguments):
        return eventually(partial(attempt, method, *arguments))[0]

    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(eraser_of(deployment)) as eraser,
    ):
        yield partial(patiently, eraser.find), partial(patiently, eraser.erase)


def records(deployment):
    names = (f"{deployment.prefix}{topic}" for topic in ("jobs", "runs"))
    return [r for name in names for n in (0, 1) for r in committed(deployment.bootstrap, name, n)]


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_erased_runs_and_dropped_views_leave_the_files_of_brokers_and_caches(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache := tmp_path / "cache"))
    secret = secrets.token_hex(16)  # Which no compression shortens.
    with (
        LocalKafka(tmp_path / "kafka", properties={"log.cleaner.backoff.ms": "200"}) as kafka,
        Deployment(kafka.bootstrap, tmp_path) as deployment,
    ):
        names = [f"{deployment.prefix}{topic}" for topic in ("jobs", "runs")]

        def configure_both(config):
            for name in names:
                configure(deployment.admin, name, config)

        def in_brokers_files():
            files = files_holding(tmp_path / "kafka", secret)
            return {file.parent.name.rpartition("-")[0] for file in files} & set(names)

        deployment.start("gateway", "folder", "runner")
        configure_both({"compression.type": "uncompressed", "file.delete.delay.ms": "0"})
        shop = deployment.playbook("shop")
        shop.publish(*events_for((secret, 1)))
        shop.live("lists", LISTS)
        shop.define("reasoning", "echo", ECHO)
        shop.define("workflow", "sleeper", workflow(PASS_ON, emit("napping"), NAP))
        deployment.models.script(Say("Hi"), Say(f"Write to {secret}."))
        ok(shop.run("lists", input={"key": secret}, run_id="recall"))
        ok(shop.start("reasoning", "echo", input={"say": "x"}, run_id=f"mail:{secret}"))
        ok(shop.start("reasoning", "echo", input={"say": "x"}, run_id="in-its-output"))
        ok(shop.start("workflow", "sleeper", input=secret, run_id="open", wait=0))
        ok(shop.start("workflow", "sleeper", input="another", run_id="kept", wait=0))
        bot = Bot(shop)
        ended, still_open, kept = bot.run(), bot.run(input=secret), bot.run()
        ended.report("search", result=f"It is {secret}")
        ended.end(), kept.end()
        eventually(lambda: len(shop.events(type="napping")) == 2)
        for kind in ("gateway", "folder", "runner"):  # So that their caches are in files.
            deployment.stop(kind)
        deployment.start("gateway", "folder", "runner")
        in_caches = files_holding(cache, secret)
        assert len({file.parent for file in in_caches}) == 5
        assert in_brokers_files() == set(names)

        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "eraser"))
        with calls_to_eraser(deployment, shop) as (find, erase):
            found = find(Texts([secret]))
            assert len(found) == 6
            erase(found), erase(found)
            assert (find(Texts([secret])), len(find(None))) == ([], 2)
        ok(shop.post("/definitions/recall/lists/retire"))

        assert [run["run_id"] for run in shop.runs()] == ["kept"]
        assert refusal(shop.get("/runs/open")) == (404, "not_found")
        assert shop.told("open")[-1] == "run_rejected"
        assert refusal(still_open.bot.ask("POST", f"/runs/{still_open.id}/end", {}))[0] == 404
        eventually(lambda: files_holding(cache, secret), lambda files: not files)
        assert not any(file.exists() for file in in_caches if file.suffix == ".sst")

        configure_both({"max.compaction.lag.ms": "100", "delete.retention.ms": "0"})
        producer = deployment.producer()

        def ticking(probe):
            for name, partition in ((name, n) for name in names for n in (0, 1)):
                producer.produce(name, None, "@tick", partition)
            producer.flush()
            return probe()

        eventually(partial(ticking, in_brokers_files), lambda held: not held)

        def tombstones():
            return [one for one in records(deployment) if not one.value() and b"/" in one.key()]

        eventually(partial(ticking, tombstones), lambda left: not left)

        # Services with no cache go on from the compacted topics.
        deployment.stop("gateway", kill=True), deployment.stop("runner")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
        deployment.start("gateway", "runner")
        again = shop.start("workflow", "sleeper", input=secret, run_id="open")
        assert refusal(again) == (409, "taken")
        ok(shop.post("/runs/kept/cancel"))
        steps = shop.ended("kept")["record"]["steps"]
        assert [step["name"] for step in steps[:2]] == ["pass-on", "emit-napping"]
        assert not any("stray" in log.read_text() for log in deployment.logs.glob("*.log"))


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_an_uncompacted_topic_hides_erased_runs_and_none_of_them_is_carried_out(
    bootstrap, tmp_path, monkeypatch
):
    wanted = Texts(["cust-1"])
    with Deployment(bootstrap, tmp_path) as deployment:
        old = [
            NewTopic(f"{deployment.prefix}{t}", 2, config=topics.BOT_RUNS) for t in ("jobs", "runs")
        ]
        for created in deployment.admin.create_topics(old).values():
            created.result()
        deployment.start("gateway", "folder")
        shop = deployment.playbook("shop")
        shop.define("reasoning", "echo", "---\nmodel: openai/small\n---\nHello\n")
        shop.define("workflow", "reacts", scheduled(on("ordered"), emit("reacted")))
        shop.define("workflow", "marks", workflow(emit("marked")))
        caught = {"try": [{"ask": call("reasoning", "echo")}], "catch": {"do": [emit("caught")]}}
        shop.define("workflow", "parent", workflow({"attempt": caught}))
        shop.publish(event("cust-1", "ordered"))
        for who in ("cust-1", "cust-10"):
            ok(shop.start("workflow", "marks", input=who, run_id=f"id{who[5:]}", wait=0))
        eventually(lambda: len(shop.runs()) == 3)
        jobs = records(deployment)
        assert all(is_shared(record.key()) for record in jobs)

        with calls_to_eraser(deployment, shop) as (find, erase):
            with monkeypatch.context() as dying:
                dying.setattr(erasing, "_tombstone", lambda _: 1 / 0)
                with pytest.raises(ZeroDivisionError):
                    erase(find(wanted))
            found = find(wanted)
            assert len(found) == 2
            erase(found)
            assert find(wanted) == []

            producer = deployment.producer()
            for job in jobs:
                producer.produce(job.topic(), job.value(), job.key(), job.partition())
            producer.flush()
            deployment.start("runner")
            assert shop.ended("id10")["status"] == "succeeded"
            settled(shop, "reacts")
            erase(find(wanted))

            deployment.models.script(Hold())
            ok(shop.start("workflow", "parent", run_id="parent", wait=0))
            eventually(lambda: deployment.models.requests)
            (child,) = shop.runs(type="reasoning")
            erase(find(Texts([child["run_id"]])))
            assert shop.ended("parent")["status"] == "succeeded"

            bot = Bot(shop, model="openai/small")
            bot.run(input="Find cust-1").end()
            card = ok(bot.run().propose("Be brief."))
            erase(find(wanted))
            ok(bot.ask("POST", f"/cards/{card['id']}/test"))
            test = eventually(lambda: bot.cards()[0]["test"], lambda it: it["state"] != "running")
            assert test["summary"] == "There was no run to test the new instructions on."

        counts = [len(shop.events(type=type)) for type in ("marked", "reacted", "caught")]
        assert counts == [1, 0, 1]
        log = deployment.stop("gateway").log
        assert "destroys their journals" not in log.read_text()

        too_early = alteration(old[1].topic, {"cleanup.policy": "compact,delete"})
        deployment.admin.incremental_alter_configs([too_early])[too_early].result()
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
        deployment.start("gateway")
        assert [run["run_id"] for run in shop.runs()] == ["parent", "id10"]
        assert "destroys their journals" in log.read_text()
