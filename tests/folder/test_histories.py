"""What producers and operators do to a history topic."""

import json

import pytest
from confluent_kafka.admin import NewPartitions

from tests.harness.ingesting import Topic
from tests.harness.playbook import COLLECT, SUM, event, ok, refusal
from tests.harness.topics import configure, recreate
from tests.harness.transactions import begin, transactional_producer
from tests.harness.waiting import eventually


@pytest.fixture
def transactional(playbook):
    return transactional_producer(playbook.deployment)


def test_aborted_events_are_never_folded_and_a_final_marker_leaves_no_lag(playbook, transactional):
    playbook.live("before", COLLECT)
    begin(transactional, playbook, 1, 2)
    transactional.abort_transaction()
    begin(transactional, playbook, 3)
    transactional.commit_transaction()
    playbook.live("after", COLLECT)
    begin(transactional, playbook, 4)
    transactional.abort_transaction()

    for name in ("before", "after"):
        playbook.wait(name, state="live", lag=0)
        assert playbook.answer(name) == [3]
    assert [e["data"] for e in playbook.events(type="t")] == [3]


def test_an_open_transaction_never_lets_after_now_miss_an_acknowledged_event(
    playbook, transactional
):
    playbook.live("all", COLLECT)
    playbook.wait("all", position=2)
    begin(transactional, playbook, *[1] * 20)
    playbook.publish(event(2))

    assert refusal(playbook.run("all", after="now")) == (503, "behind")
    assert playbook.standing("all")["lag"] >= 2
    for order in ("asc", "desc"):
        assert playbook.events(type="t", order=order, limit=1) == []
    assert ok(playbook.post("/try", {"source": COLLECT}))["view"] == []
    eventually(lambda: playbook.ask("all", _max_age=2).status_code == 503)

    transactional.commit_transaction()
    assert playbook.answer("all") == [1] * 20 + [2]
    eventually(lambda: playbook.ask("all", _max_age=2).is_success)


def test_unreadable_records_and_retries_are_counted_and_block_nothing(playbook):
    playbook.live("before", COLLECT)
    first = event(1, id="one")
    playbook.produce([first, b"not json", first, first | {"data": 2}, b'{"id": "x"}'])
    playbook.publish(first, event(3))
    playbook.live("after", COLLECT)

    for name in ("before", "after"):
        assert playbook.answer(name) == [1, 2, 3]
        playbook.wait(name, folded=3, duplicates=2, unreadable=2)
    listed = playbook.events(unreadable=True)
    assert listed[1]["offset"] - listed[0]["offset"] == 3
    assert "JSON" in listed[0]["cause"]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_any_compression_is_read(playbook, codec):
    producer = playbook.deployment.producer(**{"compression.type": codec})
    for number in range(200):
        producer.produce(playbook.topic, json.dumps(event(number)))
    producer.flush()
    playbook.live("sum", SUM)
    assert playbook.answer("sum") == sum(range(200))


def test_events_are_listed_in_pages_either_way(playbook):
    playbook.produce(event(n, subject=f"s{n % 100}") for n in range(1000))

    def listed(**search):
        found, cursor = [], {}
        while True:
            page = ok(playbook.get("/events", **search, **cursor))
            found += [item["data"] for item in page["items"]]
            if page["next_cursor"] is None:
                return found
            cursor = {"cursor": page["next_cursor"]}

    assert listed(limit=300) == list(reversed(range(1000)))
    assert listed(limit=300, order="asc") == list(range(1000))
    assert listed(limit=4, subject="s7") == list(range(907, 0, -100))
    assert listed(order="asc", **{"from": 998}) == [998, 999]
    assert listed(**{"from": 1}) == [1, 0]


def stalls_as_history(playbook, name, words):
    stalled = playbook.wait(name, state="stalled")["stalled"]
    assert (stalled["kind"], stalled["event"]) == ("history", None)
    assert words in stalled["error"]
    assert f"playfold rebuild {playbook.id} {name} --from-earliest" in stalled["error"]
    assert refusal(playbook.ask(name)) == (409, "stalled")


def test_deleted_records_stall_a_view_until_the_loss_is_accepted(playbook):
    playbook.publish(event(1), event(2), event(3))
    playbook.live("old", COLLECT)
    Topic.existing(playbook.deployment, playbook.topic).trim(0, 2)
    ok(playbook.create("new", COLLECT))

    for name in ("old", "new"):
        stalls_as_history(playbook, name, "before offset 2 were deleted")
    ok(playbook.rebuild("new", from_earliest=True))
    playbook.wait("new", state="live", partial=True)
    assert playbook.answer("new") == [3]
    ok(playbook.update("new", SUM))
    assert playbook.answer("new", _min_version=2) == 3


@pytest.mark.parametrize("watched", [True, False], ids=["while folding", "while stopped"])
def test_a_recreated_history_is_never_mixed_with_the_old_one(deploy, watched):
    deployment = deploy("gateway", "folder")
    playbook = deployment.playbook("recreated")
    playbook.publish(event(1), event(2))
    playbook.live("all", COLLECT)
    playbook.wait("all", lag=0, position=4)
    if not watched:
        deployment.stop("folder")

    recreate(deployment.admin, playbook.topic, {})
    playbook.produce(event(n) for n in range(100, 120))  # Past the old view's position.
    if not watched:
        deployment.start("folder")

    stalls_as_history(playbook, "all", "The history topic was")
    assert ok(playbook.ask("all", _previous="true")) == [1, 2]
    ok(playbook.rebuild("all", from_earliest=True))
    eventually(lambda: playbook.post("/events", event(120, id="once")).is_success)
    assert playbook.answer("all") == list(range(100, 121))


def test_a_deleted_history_stalls_its_views_and_no_other_playbook(playbook, stack):
    neighbours = [stack.playbook(f"{playbook.id}-{n}") for n in range(2)]  # One on each partition.
    playbook.live("sum", SUM)
    stack.admin.delete_topics([playbook.topic])[playbook.topic].result()
    ok(playbook.create("late", SUM))

    for name in ("sum", "late"):
        stalls_as_history(playbook, name, "was deleted")
    for neighbour in neighbours:
        neighbour.publish(event(1))
        assert neighbour.live("sum", SUM)["folded"] == 1
    ok(playbook.rebuild("sum", from_earliest=True))
    playbook.publish(event(7))
    assert playbook.answer("sum") == 7


def test_a_second_partition_stalls_the_views(playbook):
    playbook.live("sum", SUM)
    playbook.deployment.admin.create_partitions([NewPartitions(playbook.topic, 2)])[
        playbook.topic
    ].result()
    stalls_as_history(playbook, "sum", "has 2 partitions")


def test_a_history_that_refuses_announcements_disturbs_no_view(stack, playbook):
    (folder,) = stack.services["folder"]
    playbook.publish(event(1))
    configure(stack.admin, playbook.topic, {"max.message.bytes": "100"})
    eventually(lambda: playbook.post("/events", event(0)).is_error)
    restarts = folder.log.read_text().count("starts again")

    playbook.live("sum", SUM)
    eventually(lambda: f"{playbook.topic} was not told" in folder.log.read_text())
    configure(stack.admin, playbook.topic, {"max.message.bytes": str(4 << 20)})

    assert len(eventually(lambda: playbook.events(type="definition_created"))) == 1
    assert playbook.answer("sum") == 1
    assert folder.log.read_text().count("starts again") == restarts


@pytest.mark.slow
def test_a_recreated_views_topic_is_never_served_as_current(deploy):
    deployment = deploy("gateway", "folder", views_partitions=1)
    playbook = deployment.playbook("shop")
    playbook.publish(event(1))
    playbook.live("sum", SUM)
    (gateway,) = deployment.services["gateway"]

    recreate(deployment.admin, f"{deployment.prefix}views", {"cleanup.policy": "compact"})

    assert gateway.process.wait(60) == 1
    assert "views was recreated" in gateway.log.read_text()
    deployment.stop("gateway")
    deployment.start("gateway")
    assert playbook.answer("sum") == 1
