"""`playfold ingest` without its cursor."""

import asyncio
import json

import pytest

from playfold.engine.sources.route import Route
from playfold.ingest import accepting
from playfold.ingest.recovery import recover
from playfold.ingest.single import SingleIngest
from playfold.platform.kafka import Transactions
from tests.harness.deployment import cli
from tests.harness.ingesting import Ingest, Topic, cursor_of, erase_cursor
from tests.harness.keyed import committed
from tests.harness.playbook import COLLECT, event, ok
from tests.harness.waiting import eventually
from tests.ingest.test_ingest import refusal

STRUCTURED = ("content-type", b"application/cloudevents+json")


def three_kinds(partition, number):
    """A plain value, a CloudEvent and an unreadable record."""
    passed = json.dumps(event(-number))
    return [(partition, str(number)), (partition, passed), (partition, f"not JSON {number}")]


def records_in(playbook):
    """Not counting the announcements of definitions. A copy that is a retry counts too."""
    records = committed(playbook.deployment.bootstrap, playbook.topic)
    return sum(b'"definition_' not in (record.value() or b"") for record in records)


def copy_all(playbook, topic):
    with Ingest(playbook, topic.name, "--type", "t") as ingest:
        ingest.wait(active=1)
        eventually(lambda: topic.committed(ingest.group) == topic.ends())
        ingest.stop()


@pytest.mark.slow
def test_with_the_cursors_topic_deleted_running_and_stopped_ingests_go_on(deploy):
    deployment = deploy("gateway")
    playbook, busy, idle = deployment.playbook("shop"), Topic(deployment, 2), Topic(deployment, 1)
    cursors = f"{deployment.prefix}cursors"
    idle.send(*three_kinds(0, 1))
    copy_all(playbook, idle)

    def start():
        return Ingest(playbook, busy.name, "--type", "t")

    with start() as first, start() as second:
        busy.send(*three_kinds(0, 2), *[(1, "3")] * 3000)
        first.wait(ready=1), second.wait(ready=1)
        eventually(lambda: busy.committed(first.group) == busy.ends())
        deployment.admin.delete_topics([cursors])[cursors].result()
        busy.send(*three_kinds(1, 4))
        eventually(lambda: all("was deleted" in i.log.read_text() for i in (first, second)))
        busy.send(*three_kinds(0, 5))
        eventually(lambda: busy.committed(first.group) == busy.ends())
        first.check(), second.check()

    idle.send(*three_kinds(0, 6))
    copy_all(playbook, idle)
    assert records_in(playbook) == sum(busy.ends()) + sum(idle.ends())
    assert cursor_of(playbook, busy).copied == sum(busy.ends())


def test_with_its_cursor_erased_an_ingest_goes_on_and_believes_no_forgery(stack, playbook):
    topic = Topic(stack, 2)
    playbook.live("all", COLLECT)
    topic.send(*three_kinds(0, 1), *three_kinds(1, 2))
    copy_all(playbook, topic)
    erase_cursor(playbook, topic)
    topic.send(*three_kinds(0, 3))
    claims = {"playfold-origin": f"{topic.name}, partition 0, offset 5", "playfold-cursor": "x"}
    headers = claims | {f"ce-{name}": value for name, value in claims.items()}
    headers |= {"ce-type": "other", "ce-source": f"/topics/{topic.name}", "ce-id": "0-5"}
    ok(stack.http.post(playbook.url("/events"), headers=headers, content="1"))
    playbook.publish(event(1, "other", source=f"/topics/{topic.name}", id="0-5"))

    assert "has been copied with --type t" in refusal(playbook, topic.name, None)
    copy_all(playbook, topic)

    assert sorted(playbook.answer("all")) == [-3, -2, -1, 1, 2, 3]
    assert records_in(playbook) == 9 + 2


def test_with_no_cursor_a_recreated_topic_is_still_noticed_and_none_of_it_is_a_retry(
    stack, playbook
):
    topic = Topic(stack, 1)
    playbook.live("all", COLLECT)
    topic.send((0, "1"), (0, "2"))
    copy_all(playbook, topic)
    erase_cursor(playbook, topic)
    topic.delete()
    topic.create(1)
    topic.send((0, "1"), (0, "3"), (0, "4"))

    assert f"{topic.name} was recreated" in refusal(playbook, topic.name)
    cli("ingest", playbook.id, "--topic", topic.name, "--from-earliest", env=stack.env, check=True)
    copy_all(playbook, topic)

    assert playbook.answer("all") == [1, 2, 1, 3, 4]


def test_a_loss_is_accepted_though_a_stopped_source_fences_each_search(
    stack, playbook, monkeypatch
):
    topic = Topic(stack, 1)
    topic.send((0, "1"))
    copy_all(playbook, topic)
    erase_cursor(playbook, topic)
    topic.delete()
    topic.create(1)
    topic.send((0, "2"), (0, "3"))

    async def search_and_be_fenced(copier, watermarks):
        async with Transactions(copier.cluster.clients, copier.name):
            return await recover(copier, watermarks)

    async def accept():
        cluster = stack.cluster()
        await cluster.connect()
        return await SingleIngest(cluster, Route(playbook.id, topic.name)).accept_loss()

    monkeypatch.setattr(accepting, "recover", search_and_be_fenced)

    assert "The cursor is moved, with 2 offsets to copy." in asyncio.run(accept())
    copy_all(playbook, topic)
    playbook.live("all", COLLECT)
    assert playbook.answer("all") == [1, 2, 3]


@pytest.fixture
def copied_without_headers(stack, playbook):
    """A topic, and its first 6,003 records as an ingest copied them before cursor headers."""
    topic, when = Topic(stack, 2), {"timestamp": 1_700_000_000_123}
    time, passed = "2023-11-14T22:13:20.123Z", [json.dumps(event(-1)) for _ in range(6000)]
    topic.send(
        (0, "1", when),
        (0, None, {"key": "c-1"}),
        (0, "2", when),
        *[(1, value, when) for value in passed],
    )

    def wrapped(offset, data):
        opening = f'{{"specversion":"1.0","source":"/topics/{topic.name}","type":"t"'
        return f'{opening},"id":"0-{offset}","time":"{time}","data":{data}}}'

    set_aside = [
        ("playfold-origin", f"{topic.name}, partition 0, offset 1"),
        ("content-type", "application/cloudevents-unreadable"),
        ("playfold-cause", "the record is a tombstone"),
    ]
    producer = stack.producer(**{"enable.idempotence": True})
    producer.produce(playbook.topic, wrapped(0, 1), headers=[STRUCTURED])
    for value in passed:
        producer.produce(playbook.topic, f'{value[:-1]},"time":"{time}"}}')
    producer.produce(playbook.topic, None, "c-1", headers=set_aside)
    producer.produce(playbook.topic, wrapped(2, 2), headers=[STRUCTURED])
    assert producer.flush(60) == 0
    return topic


def test_copies_with_no_cursor_header_are_found_by_their_content(playbook, copied_without_headers):
    topic = copied_without_headers
    topic.send(*three_kinds(0, 3), *three_kinds(1, 4))
    copy_all(playbook, topic)
    assert records_in(playbook) == 6003 + 6


def test_such_copies_of_a_topic_that_was_recreated_stop_the_ingest_until_that_is_accepted(
    stack, playbook, copied_without_headers
):
    topic = copied_without_headers
    topic.delete()
    topic.create(1)
    topic.send((0, "1"), (0, "7"))

    assert "do not match its records" in refusal(playbook, topic.name)
    cli("ingest", playbook.id, "--topic", topic.name, "--from-earliest", env=stack.env, check=True)
    copy_all(playbook, topic)

    assert records_in(playbook) == 6003 + 2


def test_when_the_history_has_lost_every_copy_too_the_groups_offsets_give_the_place(
    stack, playbook
):
    topic = Topic(stack, 2)
    topic.send(*three_kinds(0, 1), *three_kinds(1, 2))
    copy_all(playbook, topic)
    erase_cursor(playbook, topic)
    history = Topic.existing(stack, playbook.topic)
    history.trim(0, history.ends()[0])
    topic.send((1, "3"))

    copy_all(playbook, topic)

    assert records_in(playbook) == 1


def test_when_nothing_shows_whether_a_topic_was_copied_the_operator_decides(stack, playbook):
    topic, history = Topic(stack, 1), Topic.existing(stack, playbook.topic)
    topic.send((0, json.dumps(event(1))))
    playbook.publish(event(2))
    history.trim(0, history.ends()[0])

    assert "nothing shows whether the topic was copied" in refusal(playbook, topic.name)
    cli("ingest", playbook.id, "--topic", topic.name, "--from-earliest", env=stack.env, check=True)
    copy_all(playbook, topic)

    assert records_in(playbook) == 1


def test_a_stray_record_among_the_cursors_or_in_a_cursor_header_is_passed_over(stack, playbook):
    topic, history = Topic(stack, 1), Topic.existing(stack, playbook.topic)
    cursors, key = Topic.existing(stack, f"{stack.prefix}cursors"), f"{playbook.id}/{topic.name}"
    topic.send((0, "1"))
    copy_all(playbook, topic)
    # Under the second key, a real cursor would make this route a circle.
    other = Topic.existing(stack, stack.playbook(f"{playbook.id}-b").topic)
    cursors.send(*[(0, "stray", {"key": k}) for k in (key, f"{playbook.id}-b/{history.name}")])
    topic.send((0, "2"))
    copy_all(playbook, topic)
    copy_all(playbook, other)
    history.send((0, "stray", {"headers": [("playfold-cursor", f"{key} c3RyYXk=")]}))
    erase_cursor(playbook, topic)
    copy_all(playbook, topic)

    assert cursor_of(playbook, topic).copied == 2


def test_a_cursor_of_a_newer_format_stops_its_ingest(stack, playbook):
    topic = Topic(stack, 1)
    copy_all(playbook, topic)
    newer = (0, b"\xc3\x01" + bytes(8), {"key": f"{playbook.id}/{topic.name}"})
    Topic.existing(stack, f"{stack.prefix}cursors").send(newer)

    assert "A newer release wrote this cursor" in refusal(playbook, topic.name)
