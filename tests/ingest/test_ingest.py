"""`playfold ingest`, from topics that plain producers write."""

import asyncio
import json
import signal
import threading
from contextlib import contextmanager
from itertools import count

import pytest

from playfold.engine.events.wrapping.options import SourceOptions
from playfold.engine.sources.route import Route
from playfold.ingest.single import SingleIngest
from playfold.platform.kafka import Cluster
from playfold.platform.problems import CannotStart
from playfold.platform.settings import Settings
from tests.harness.deployment import cli
from tests.harness.ingesting import Ingest, Topic
from tests.harness.keyed import keyed
from tests.harness.playbook import COLLECT, event, ok, recall
from tests.harness.transactions import transactional_producer
from tests.harness.waiting import eventually

# Each partition's records count up from 0, so a lost, repeated or misplaced one stalls this.
COUNTING = recall(
    """const partition = Number(event.id.split('-')[0]);
    if (event.data !== view[partition]++) throw new Error(`${event.id} is out of turn`);
    return view;""",
    initial="[0, 0, 0]",
)


def refusal(playbook, topic, type="t", *, id=None, prefix=None):
    """Why an ingest ends. It runs in this process, which is quicker than starting one."""
    stack = playbook.deployment
    settings = Settings(bootstrap=stack.bootstrap, topic_prefix=prefix or stack.prefix)

    async def run():
        async with asyncio.timeout(60):
            route = Route(id or playbook.id, topic, SourceOptions(type))
            await SingleIngest(Cluster(settings), route).run()

    with pytest.raises(CannotStart) as refused:
        asyncio.run(run())
    return str(refused.value)


@contextmanager
def counting_into(topic):
    done, producer = threading.Event(), topic.deployment.producer(**{"enable.idempotence": True})

    def produce():
        for number in count():
            for partition in range(topic.partitions):
                producer.produce(topic.name, str(number), partition=partition)
            if number % 10 == 0 and done.wait(0.02):
                return producer.flush(60)

    thread = threading.Thread(target=produce)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_every_record_is_copied_or_listed_and_new_partitions_are_followed(stack, playbook):
    topic = Topic(stack, 2)
    aborting = transactional_producer(stack)
    aborting.begin_transaction()
    aborting.produce(topic.name, '"aborted"', partition=0)
    aborting.flush()
    aborting.abort_transaction()
    topic.send(
        (0, '{"n": 1}', {"key": "c-1", "timestamp": 1_700_000_000_123}),
        (0, json.dumps(event("passed", id="own"))),
        (1, "not JSON"),
        (1, None),
        (1, "1", {"key": b"\xff"}),
        (1, b'"%b"' % (b"x" * (5 << 20))),
        (1, b"\0\0\0\0\1\2"),
        (1, "2", {"headers": [("trace", None)]}),
    )
    playbook.live("all", COLLECT)
    with Ingest(playbook, topic.name, "--type", "t") as ingest:
        ingest.wait(ready=1, active=1, records_total=8, unreadable_records_total=4)
        topic.grow(3)
        topic.send((2, "3"))
        ingest.wait(records_total=9, lag_records=0)
        ingest.stop()

    assert ingest.process.returncode == 0
    assert all(
        json.loads(line)["component"] == "ingest" for line in ingest.log.read_text().splitlines()
    )
    assert topic.committed(ingest.group) == topic.ends()
    assert sorted(playbook.answer("all"), key=str) == [1, 2, 3, "passed", {"n": 1}]
    assert playbook.standing("all")["unreadable"] == 4
    (first,) = playbook.events(subject="c-1")
    assert (first["source"], first["time"]) == (f"/topics/{topic.name}", "2023-11-14T22:13:20.123Z")
    assert first["id"] in ("0-1", "0-2")  # The abort's marker may come after it.
    causes = [item["cause"] for item in playbook.events(unreadable=True)]
    words = {0: "not JSON", 1: "tombstone", 3: "too large to copy", 4: "Schema Registry"}
    for cause, (offset, word) in zip(causes, words.items(), strict=True):
        assert cause.startswith(f"{topic.name}, partition 1, offset {offset}: ")
        assert word in cause


def test_a_tombstone_removes_its_customer_from_a_keyed_view(stack, playbook):
    topic = Topic(stack, 1)
    records = [("c-1", '"gold"'), ("c-2", '"tin"'), ("c-3", "null"), ("c-1", None)]
    topic.send(*[(0, value, {"key": key}) for key, value in records])
    fold = "return event.deleted === true && event.data === null ? [] : [event.data];"
    playbook.live("plans", keyed(fold).replace("event: any", "event: Event"))

    with Ingest(playbook, topic.name, "--type", "t") as ingest:
        ingest.wait(records_total=4)

    assert [playbook.answer("plans", key=f"c-{n}") for n in (1, 2, 3)] == [[], ["tin"], [None]]
    assert {"keys": 2, "unreadable": 0}.items() <= playbook.standing("plans").items()


def test_one_of_two_copies_and_a_freeze_or_a_stop_loses_and_repeats_nothing(stack, playbook):
    topic = Topic(stack, 3)
    playbook.live("counts", COUNTING)

    def start():
        least = {"PLAYFOLD_KAFKA_SESSION_TIMEOUT_MS": "6000"}
        return Ingest(playbook, topic.name, "--type", "t", env=least)

    def busy(ingest):
        return ingest.metrics().get("records_total", 0) > 300

    with start() as first, start() as second:
        with counting_into(topic):
            first.wait(ready=1), second.wait(ready=1)
            eventually(lambda: busy(first) or busy(second))
            active, standby = (first, second) if first.metrics()["active"] else (second, first)
            assert standby.metrics()["active"] == 0

            active.process.send_signal(signal.SIGSTOP)
            standby.wait(active=1)
            active.process.send_signal(signal.SIGCONT)
            active.wait(active=0)
            eventually(lambda: busy(standby))
            assert "starts again" not in standby.log.read_text()

            standby.stop()
            active.wait(active=1)
        eventually(lambda: topic.committed(active.group) == topic.ends())

    assert playbook.answer("counts") == topic.ends()
    assert playbook.standing("counts")["duplicates"] == 0


def test_a_trimmed_or_recreated_topic_stops_the_copy_until_the_loss_is_accepted(stack, playbook):
    topic = Topic(stack, 2)
    topic.send((0, "1"), (1, "2"))
    playbook.live("all", COLLECT)
    accept = ("ingest", playbook.id, "--topic", topic.name, "--from-earliest")
    with Ingest(playbook, topic.name, "--type", "t", probes=False) as ingest:
        eventually(lambda: topic.committed(ingest.group) == [1, 1])
        ingest.stop()
    assert ingest.process.returncode == 0
    assert "has been copied with --type t" in refusal(playbook, topic.name, None)

    topic.send((0, "3"), (0, "4"), (0, "5"), (1, "6"))
    topic.trim(0, 3)
    refused = refusal(playbook, topic.name)
    assert "offsets 1 to 2 of partition 0 were never copied" in refused
    assert f"`playfold {' '.join(accept)}`" in refused
    assert "with 2 offsets to copy" in cli(*accept, env=stack.env).stdout

    with Ingest(playbook, topic.name, "--type", "t") as ingest:
        ingest.wait(records_total=2)
        ingest.process.send_signal(signal.SIGSTOP)
        topic.delete()
        topic.create(2)
        topic.send(*[(1, "7")] * 5)
        ingest.process.send_signal(signal.SIGCONT)
        assert f"{topic.name} was recreated" in ingest.last_words()
    assert sorted(playbook.answer("all")) == [1, 2, 5, 6]


def test_what_cannot_work_is_refused_with_its_remedy_and_copies_nothing(stack, playbook):
    topic = Topic(stack, 1)
    topic.send(*[(0, "1")] * 50)

    assert "playfold playbook create absent" in refusal(playbook, topic.name, id="absent")
    assert "PLAYFOLD_TOPIC_PREFIX" in refusal(playbook, topic.name, prefix=f"{stack.prefix}no.")
    assert "has no topic absent" in refusal(playbook, "absent")
    assert "Give --type" in refusal(playbook, topic.name, None)
    framed = Topic(stack, 1)
    framed.send(*[(0, b"\0\0\0\0\1\2", {"key": "a"})] * 50, (0, None, {"key": "a"}))
    assert "--schema-registry" in refusal(playbook, framed.name)
    assert playbook.events(unreadable=True) == []

    with Ingest(playbook, topic.name, "--type", "t") as ingest:
        ingest.wait(records_total=50)
        ok(playbook.post("/retire"))
        assert ingest.last_words() == f"The playbook '{playbook.id}' is retired."
