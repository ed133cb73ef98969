"""Three brokers and folders, two of each other service, and ingests, under faults."""

import json
import math
import os
import random
import time
from collections import Counter

import pytest

from tests.chaos.agents import Agents
from tests.chaos.copying import Copying
from tests.chaos.erasing import Erasing
from tests.chaos.faults import Faults
from tests.chaos.network import LinkedKafka
from tests.chaos.outputs import Outputs
from tests.chaos.traffic import CUSTOMERS, Traffic
from tests.harness.deployment import Deployment
from tests.harness.files import QUICK_TO_CLEAN
from tests.harness.keyed import committed, keyed, live_keys
from tests.harness.playbook import chain, event, ok, recall
from tests.harness.waiting import eventually

SEED = int(os.environ.get("PLAYFOLD_TEST_SEED", "1"))
TAKEOVER_SECONDS = 15

KEYS = recall(
    "view[event.subject] = ((view[event.subject] ?? 0) * 31 + event.data) % 1000000007;\n"
    "return view;",
    initial="{}",
    answer="return input.key ? view[input.key] ?? null : view;",
)
CHAIN = recall(
    "return {count: view.count + 1, hash: (view.hash * 31 + event.data) % 1000000007};",
    initial="{count: 0, hash: 0}",
)
CHAINS = [f"chain-{n}" for n in range(5)]
KEYED = keyed(
    "return event.data % 5 ? [((view[0] ?? 0) * 31 + event.data) % 1000000007] : [];",
    key=f"String($event.data % {CUSTOMERS})",
)
REBUILT = [*CHAINS, "keyed-again"]


def history(bootstrap, topic):
    """Each event of the topic once, in order, read with none of Playfold's code."""
    events = {}
    for record in committed(bootstrap, topic):
        one = json.loads(record.value()) | {"offset": record.offset()}
        events.setdefault((one["source"], one["id"]), one)
    return list(events.values())


def check_keys(playbook, folded, answers, of_other_views):
    """Every answer that was given is its key's view at the position that it claimed."""
    by_key = {key: [] for key in range(CUSTOMERS)}
    for one in folded:
        by_key[one["data"] % CUSTOMERS].append(one)

    def view(key, position=math.inf):
        numbers = []
        for one in by_key[key]:
            if one["offset"] < position:
                numbers = [*numbers, one["data"]] if one["data"] % 5 else []
        return [chain(numbers)] if numbers else []

    for position, key, answer in answers:
        assert answer == view(key, position), f"the key {key} at {position}"
    present = sum(bool(view(key)) for key in by_key)
    for name in ("keyed", "keyed-again"):
        assert playbook.answer(name, key=0) == view(0)
        assert [playbook.ask(name, key=key).json() for key in by_key] == list(map(view, by_key))
        assert playbook.standing(name)["keys"] == present
    # No earlier build has left a key behind.
    total = 2 * present + of_other_views
    eventually(lambda: len(live_keys(playbook.deployment, playbook)), total.__eq__)


def rebuild_six(playbook):
    for name in REBUILT:
        eventually(
            lambda name=name: playbook.post(f"/definitions/recall/{name}/rebuild").is_success
        )


def survive(tmp_path, choose):
    rng, caches = random.Random(SEED), tmp_path / "caches"
    caches.mkdir()
    properties = QUICK_TO_CLEAN | {"default.replication.factor": "3"}
    with (
        LinkedKafka(tmp_path / "kafka", brokers=3, properties=properties) as kafka,
        Deployment(kafka.bootstrap, tmp_path, views_partitions=3, erasure_seconds=10) as deployment,
    ):
        deployment.env |= {"XDG_CACHE_HOME": str(caches), "TMPDIR": str(caches)}
        kinds = ("folder", "gateway", "query", "runner")
        deployment.start("folder", *kinds)
        far = [deployment.launch(kind, bootstrap=kafka.far_bootstrap) for kind in kinds]
        for service in far:
            service.wait_until_ready()
        erasing = Erasing(deployment, SEED)  # First, so that it gets the first partition.
        playbooks = [deployment.playbook(f"book-{n}") for n in range(3)]
        outputs = {playbook: Outputs(playbook) for playbook in playbooks}
        for playbook in playbooks:
            playbook.publish(event(1_000_000, id="known", subject="key-0"))
            playbook.live("keys", KEYS)
            for name in ("keyed", "keyed-again"):
                ok(playbook.create(name, KEYED))
            for name in CHAINS:
                ok(playbook.create(name, CHAIN))
        copying, agents = Copying(deployment), Agents(deployment, SEED)
        traffic, done = Traffic(deployment, playbooks, SEED), Counter()
        faults = Faults(kafka, deployment, playbooks, copying, traffic, far, caches, rng)
        for playbook in playbooks:
            traffic.burst(playbook, rng)

        with copying, agents, erasing, traffic:
            for fault in choose(faults, rng):
                began = time.monotonic()
                rebuild_six(rng.choice(playbooks))
                outputs[rng.choice(playbooks)].replace(rng)
                fault()
                done[fault.__name__] += 1
                print(
                    f"{done.total():3} {fault.__name__} ({time.monotonic() - began:.1f} s)",
                    flush=True,
                )
                assert traffic.faults == []
                faults.wait_until_current()
            copied, (runs, memories) = copying.check(), agents.check()

        erased, reactions = erasing.check(kafka.folder, caches), 0
        for playbook in playbooks:
            events = history(kafka.bootstrap, playbook.topic)
            folded = [one for one in events if one["type"] == "t"]
            numbers = [one["data"] for one in folded]
            assert traffic.acknowledged[playbook.id] <= set(numbers)
            for name in CHAINS:
                assert playbook.answer(name) == {"count": len(numbers), "hash": chain(numbers)}
            keys = {one["subject"] for one in folded}
            assert playbook.answer("keys") == {
                key: chain(one["data"] for one in folded if one["subject"] == key) for key in keys
            }
            emitted, more_keys = outputs[playbook].check(folded)
            reactions += emitted
            check_keys(playbook, folded, traffic.keyed_answers[playbook.id], more_keys)
            created = playbook.events(type="definition_created")
            assert len(created) == len(CHAINS) + 3 + Outputs.DEFINITIONS
        keyed_answers = sum(map(len, traffic.keyed_answers.values()))
        acknowledged = sum(map(len, traffic.acknowledged.values()))
        print(f"Seed {SEED}: {done.total()} faults {dict(done)}")
        print(f"{acknowledged} events acknowledged, {traffic.answers} answers checked")
        print(f"{keyed_answers} keyed answers checked, {copied} records copied by ingest")
        print(f"{runs} workflow runs, {memories} memories, {erased} customers erased")
        print(f"{reactions} events emitted, each of which started one run")
        print(f"Most rebuilds seen at once: {traffic.most_rebuilds}")
        print(f"Takeovers, in seconds: {[round(seconds, 1) for seconds in faults.takeovers]}")
        print(f"After a stop: {[round(seconds, 1) for seconds in faults.handovers]}")
        assert traffic.faults == []
        assert min(acknowledged, traffic.answers, keyed_answers, copied, runs, memories) > 0
        assert min(reactions, erased) > 0
        assert traffic.most_rebuilds <= 4
        return faults


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_nothing_is_lost_or_counted_twice_through_one_fault_of_each_kind(tmp_path):
    """The run for CI. A takeover must complete, but its time is only printed."""
    faults = survive(tmp_path, lambda f, rng: rng.sample(f.kinds, len(f.kinds)))
    assert len(faults.takeovers) == 1


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_nothing_is_lost_or_counted_twice_through_sixty_faults(tmp_path, monkeypatch):
    # These brokers run for long enough to gain from Java's optimising compiler.
    monkeypatch.delenv("JAVA_TOOL_OPTIONS")
    faults = survive(tmp_path, lambda f, rng: rng.sample(f.kinds * 4, 60))
    assert max(faults.takeovers + faults.handovers) < TAKEOVER_SECONDS
