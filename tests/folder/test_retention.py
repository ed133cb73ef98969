"""Trimming a topic behind its segments, and what happens to segments that are the only copy."""

import asyncio
import itertools

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from playfold.platform.kafka.reader import Reader, RecordsDeleted
from tests.folder.test_segments import (
    EVENTS,
    NUMBERS,
    entries,
    fill,
    latest,
    numbered,
    rebuilds_whole,
)
from tests.harness.playbook import CHAIN, SUM, chain, event, ok, recall, refusal
from tests.harness.topics import recreate
from tests.harness.waiting import eventually


def keep(playbook, **ages):
    return playbook.http.patch(playbook.url(), json=ages)


def topic_start(playbook):
    asked = {TopicPartition(playbook.topic, 0): OffsetSpec.earliest()}
    (reply,) = playbook.deployment.admin.list_offsets(asked).values()
    return reply.result().offset


def trimmed(playbook, position):
    eventually(lambda: topic_start(playbook) >= position)


def listings(playbook):
    return [
        playbook.events(type="t", limit=300),
        playbook.events(type="t", order="desc", limit=300),
        playbook.events(unreadable="true"),
        [one for one in ok(playbook.get("/events/types"))["items"] if one["type"] == "t"],
    ]


def test_a_trimmed_topic_loses_nothing_even_with_no_view_to_read_it(playbook):
    fill(playbook)
    before = listings(playbook)
    said = playbook.deployment.cli("playbook", "set", playbook.id, "--keep-records", "1s").stdout
    assert "events for ever" in said
    trimmed(playbook, EVENTS + 2)

    assert listings(playbook) == before
    assert before[2][0]["excerpt"] == "no event"
    assert refusal(playbook.get("/events", unreadable="true", subject="a"))[0] == 422
    rebuilds_whole(playbook, "first")
    trimmed(playbook, playbook.publish(*numbered([7, EVENTS])))
    assert playbook.answer("first") == chain([*NUMBERS, EVENTS])
    standing = playbook.standing("first")
    assert (standing["duplicates"], standing["partial"]) == (2, False)


def test_a_listing_is_whole_though_the_topic_is_trimmed_under_it(playbook):
    async def read_what_was_there():
        cluster = playbook.deployment.cluster()
        with Reader(cluster.clients) as reader, pytest.raises(RecordsDeleted):
            await anext(reader.between((playbook.topic, 0), 0, 1))

    ok(keep(playbook, keep_records="1s"))
    numbers = itertools.count()
    with playbook.publishing(lambda: event(next(numbers))):
        while topic_start(playbook) < 100:
            listed = [one["data"] for one in playbook.events()]
            assert listed == list(range(len(listed)))
    asyncio.run(read_what_was_there())


@pytest.mark.parametrize("age", ["0d", "7", "1y", "1.5d", "-1d", "36501d", " 7d", ""])
def test_an_age_that_is_not_one_is_refused(playbook, age):
    assert refusal(keep(playbook, keep_events=age))[0] == 422
    assert ok(playbook.get(""))["keep_events_ms"] is None


def test_each_age_is_set_apart_and_can_be_undone(playbook):
    def ages(reply):
        return ok(reply)["keep_records_ms"], ok(reply)["keep_events_ms"]

    assert ages(keep(playbook, keep_records="7d")) == (604_800_000, None)
    assert ages(keep(playbook, keep_events="90m")) == (604_800_000, 5_400_000)
    assert ages(keep(playbook, keep_records="forever")) == (None, 5_400_000)


def test_old_events_go_once_no_view_needs_them_and_live_views_keep_their_state(playbook):
    playbook.live("sum", SUM)
    playbook.live("picky", recall("if (event.data === 2) throw new Error('no'); return view;"))
    trimmed_first = playbook.publish(event(1))
    ok(keep(playbook, keep_events="1s"))
    trimmed(playbook, trimmed_first)
    end = playbook.publish(event(2), event(4))
    playbook.wait("picky", state="stalled")
    trimmed(playbook, end)

    def kept():
        return [one["data"] for one in playbook.events(type="t")]

    eventually(lambda: playbook.get("/events").is_success and kept() == [2, 4])
    ok(playbook.post("/definitions/recall/picky/retire"))
    eventually(lambda: playbook.get("/events").is_success and kept() == [])
    playbook.publish(event(8))
    assert (playbook.answer("sum"), playbook.standing("sum")["partial"]) == (15, False)


@pytest.mark.slow
def test_only_copies_outlive_the_views_topic_and_their_loss_is_never_silent(deploy):
    deployment = deploy("gateway", "folder", views_partitions=1)
    shop, admin = deployment.playbook("shop"), deployment.admin
    fill(shop)
    ok(keep(shop, keep_records="1s"))
    trimmed(shop, EVENTS + 2)
    ok(keep(shop, keep_records="forever"))
    shop.live("first", CHAIN)

    for kind in ("gateway", "folder"):
        deployment.stop(kind, kill=True)
    recreate(admin, f"{deployment.prefix}views", {"cleanup.policy": "compact"})
    deployment.start("gateway", "folder")
    shop.wait("first", state="live", partial=False)
    rebuilds_whole(shop, "second")
    assert {f"shop/{e.start}" for e in entries(deployment)} == set(latest(deployment, "segments"))

    recreate(admin, f"{deployment.prefix}segments", {"cleanup.policy": "compact"})
    ok(shop.create("third", CHAIN))
    assert shop.wait("third", state="stalled")["stalled"]["kind"] == "history"
    shop.publish(event(5))
    assert shop.answer("first") == chain([*NUMBERS, 5])
    ok(shop.rebuild("third", from_earliest=True))
    shop.wait("third", state="live", partial=True)
    assert shop.answer("third") == 5


@pytest.mark.slow
def test_only_copies_outlive_their_topic_until_its_loss_is_accepted(deploy):
    deployment = deploy("gateway", "folder", views_partitions=1)
    shop = deployment.playbook("shop")
    shop.live("sum", SUM)
    ok(keep(shop, keep_records="1s"))
    trimmed(shop, shop.publish(event(1)))
    before = set(latest(deployment, "segments"))

    recreate(deployment.admin, shop.topic, {"message.timestamp.type": "LogAppendTime"})
    shop.produce([event(10)] + [event(20) for _ in range(9)])
    shop.wait("sum", state="stalled")
    assert set(latest(deployment, "segments")) >= before

    ok(shop.rebuild("sum", from_earliest=True))
    shop.wait("sum", state="live", partial=True)
    trimmed(shop, 10)
    ok(shop.rebuild("sum"))
    assert shop.answer("sum") == 190
