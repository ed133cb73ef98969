"""Sealing a history, rebuilding from its segments, and what happens when they are lost."""

import json
import shutil

import pytest
from msgspec.structs import replace

from playfold.engine.history.segments import SEGMENTS
from playfold.engine.views.records import RECORDS
from tests.harness.ingesting import Topic
from tests.harness.keyed import committed
from tests.harness.playbook import CHAIN, chain, event, ok
from tests.harness.topics import configure, recreate
from tests.harness.waiting import eventually

PADDING = "x" * 10_000
EVENTS = 450
"""Four segments, and some more."""
NUMBERS = list(range(EVENTS))


def numbered(numbers):
    return [event(n, id=str(n), padding=PADDING) for n in numbers]


def latest(deployment, topic):
    records = committed(deployment.bootstrap, deployment.prefix + topic, 0)
    found = {record.key().decode(): record for record in records}
    return {key: record for key, record in found.items() if record.value()}


def entries(deployment):
    found = (one for key, one in latest(deployment, "views").items() if "@segment" in key)
    return sorted((RECORDS.decode(one.value()) for one in found), key=lambda entry: entry.start)


def stored(deployment, count=4):
    """The directory, once the segments topic has all that it lists."""

    def all_there(found):
        offsets = {key: one.offset() for key, one in latest(deployment, "segments").items()}
        listed = {f"shop/{e.start}": e.location and e.location.offset for e in found}
        return len(found) == count and offsets == listed

    return eventually(lambda: entries(deployment), all_there)


def fill(playbook):
    odd = [*numbered([0]), event(200, id="0"), b"no event"]
    playbook.produce([*numbered(range(200)), *odd, *numbered(range(201, EVENTS))])


@pytest.fixture
def shop(deploy, tmp_path):
    """A playbook with segments. Among its records are a duplicate, a reused id and no event."""
    deployment = deploy(views_partitions=1)
    deployment.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    deployment.start("gateway", "folder")
    playbook = deployment.playbook("shop")
    fill(playbook)
    playbook.live("first", CHAIN)
    stored(deployment)
    return playbook


def rebuilds_whole(playbook, name):
    standing = playbook.live(name, CHAIN)
    counts = {"folded": EVENTS, "duplicates": 1, "reused_ids": 1, "unreadable": 1}
    assert counts.items() <= standing.items()
    assert playbook.answer(name) == chain(NUMBERS)
    tried = ok(playbook.post("/try", {"source": CHAIN}))
    assert (counts | {"view": chain(NUMBERS)}).items() <= tried.items()


def log_of(playbook):
    return playbook.deployment.services["folder"][0].log.read_text()


@pytest.mark.slow
def test_segments_serve_rebuilds_until_they_are_lost_or_damaged_and_are_then_sealed_again(shop):
    deployment, topic = shop.deployment, f"{shop.deployment.prefix}segments"
    before = stored(deployment)
    rebuilds_whole(shop, "from-segments")
    assert (entries(deployment), "lost or damaged" in log_of(shop)) == (before, False)

    # Other bytes where the segments were.
    values = [record.value() for record in committed(deployment.bootstrap, topic, 0)]
    recreate(deployment.admin, topic, {"cleanup.policy": "compact"})
    producer = deployment.producer()
    for number in range(before[-1].location.offset + 1):
        producer.produce(topic, values[0][:-1] + b"?", f"shop/{before[number % 4].start}")
    producer.flush()
    rebuilds_whole(shop, "after-damage")
    assert log_of(shop).count("lost or damaged") >= 4
    assert not {e.location for e in stored(deployment)} & {e.location for e in before}

    deployment.admin.delete_topics([topic])[topic].result()
    rebuilds_whole(shop, "after-deletion")
    eventually(lambda: topic in deployment.admin.list_topics(timeout=10).topics)
    assert [(e.start, e.end) for e in stored(deployment)] == [(e.start, e.end) for e in before]


@pytest.mark.slow
def test_a_new_folder_without_files_knows_the_duplicates_of_the_last(shop, tmp_path):
    deployment = shop.deployment
    shop.produce(event(type="other") for _ in range(100_500))
    shop.answer("first")
    last = eventually(lambda: entries(deployment), lambda found: found[-1].end > 90_000)
    eventually(lambda: all(entry.location for entry in entries(deployment)))
    deployment.stop("folder", kill=True)
    shutil.rmtree(tmp_path / "cache")
    deployment.start("folder")

    shop.produce([*numbered(n for n in NUMBERS if n != 200), event(EVENTS)])
    assert shop.answer("first") == chain([*NUMBERS, EVENTS])
    assert shop.standing("first")["duplicates"] == EVENTS
    assert entries(deployment)[-1].series == last[0].series
    assert "lost or damaged" not in log_of(shop)

    # Its files go while it runs.
    shutil.rmtree(tmp_path / "cache")
    shop.produce([*numbered([7]), event(EVENTS + 1)])
    assert shop.answer("first") == chain([*NUMBERS, EVENTS, EVENTS + 1])


def test_deleting_records_deletes_their_copies_in_segments(shop):
    deployment, before = shop.deployment, stored(shop.deployment)
    start = before[1].start + 7
    Topic.existing(deployment, shop.topic).trim(0, start)
    shop.wait("first", state="stalled")
    ok(shop.rebuild("first", from_earliest=True))

    assert shop.answer("first") == chain(NUMBERS[start:])
    assert ok(shop.post("/try", {"source": CHAIN}))["view"] == chain(NUMBERS[start:])
    assert [e.start for e in stored(deployment, 3)] == [start, before[2].start, before[3].start]
    first = SEGMENTS.decode(latest(deployment, "segments")[f"shop/{start}"].value())
    assert json.loads(first.page().text.partition(b"\0")[0])["data"] == start

    recreate(deployment.admin, shop.topic, {})
    shop.produce(numbered(range(1000, 1150)))
    shop.wait("first", state="stalled")
    ok(shop.rebuild("first", from_earliest=True))
    assert shop.answer("first") == chain(range(1000, 1150))
    assert stored(deployment, 1)[0].series != before[0].series


def test_segments_are_dropped_if_the_topic_has_other_records_at_their_offsets(shop):
    """As when brokers lose records while no folder runs. Here it is the entry that changes."""
    deployment, last = shop.deployment, stored(shop.deployment)[-1]
    deployment.stop("folder")
    producer, changed = deployment.producer(), RECORDS.encode(replace(last, last_time=1))
    producer.produce(f"{deployment.prefix}views", changed, f"shop/@segment/{last.start}")
    producer.flush()
    deployment.start("folder")

    rebuilds_whole(shop, "again")
    eventually(lambda: last.series not in {entry.series for entry in stored(deployment)})


def test_views_go_on_while_segments_cannot_be_stored(shop):
    deployment, topic = shop.deployment, f"{shop.deployment.prefix}segments"
    recreate(deployment.admin, topic, {"cleanup.policy": "delete"})
    configure(deployment.admin, topic, {"max.message.bytes": "100"})
    shop.produce(numbered(range(EVENTS, 2 * EVENTS)))
    eventually(lambda: "were not stored" in log_of(shop))

    shop.live("second", CHAIN)
    assert shop.answer("first") == shop.answer("second") == chain(range(2 * EVENTS))
