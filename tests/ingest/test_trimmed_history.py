"""Ingesting into, and from, a history that Playfold trims."""

from contextlib import suppress

import pytest
from confluent_kafka import Consumer, KafkaException, TopicPartition

from playfold.engine.events.wrapping.options import SourceOptions
from playfold.engine.sources.route import Route
from playfold.ingest.batch import Batch
from playfold.platform.problems import quoted
from tests.harness.deployment import cli
from tests.harness.ingesting import Ingest, Topic, add_source, await_source, erase_cursor
from tests.harness.keyed import committed
from tests.harness.playbook import COLLECT, event, ok
from tests.harness.waiting import eventually
from tests.ingest.test_ingest import refusal


def forget_offsets(playbook, topic):
    deployment = playbook.deployment
    group = f"{deployment.prefix}ingest.{playbook.id}.{topic.name}"

    def deleted():
        with suppress(KafkaException):
            return deployment.admin.delete_consumer_groups([group])[group].result() is None

    eventually(deleted)
    return group


def has_report(playbook, topic):
    deployment, route = playbook.deployment, Route(playbook.id, topic)
    records = committed(deployment.bootstrap, f"{deployment.prefix}sources", route.partition)
    return [one.value() for one in records if one.key() == route.key.encode()][-1] is not None


def test_a_first_start_just_works_and_a_lost_cursor_copies_nothing_again(
    stack, playbook, ingest_service
):
    added, commanded = Topic(stack, 1), Topic(stack, 1)
    added.send((0, "2"))
    commanded.send((0, "3"))
    playbook.live("all", COLLECT)
    playbook.publish(event(1))
    playbook.trim()

    add_source(playbook, "added", added.name, type="t")
    await_source(playbook, "added", state="copying", copied=1)
    with Ingest(playbook, commanded.name, "--type=t") as ingest:
        ingest.wait(records_total=1)
        ingest.stop()

    ok(stack.http.delete(playbook.url("/sources/added")))
    playbook.trim()
    for topic in (added, commanded):
        erase_cursor(playbook, topic)
    forget_offsets(playbook, commanded)
    assert "it had a cursor, which was deleted" in refusal(playbook, commanded.name)
    added.send((0, "4"))
    add_source(playbook, "added", added.name, type="t")

    eventually(lambda: playbook.answer("all"), [1, 2, 3, 4].__eq__)
    assert playbook.standing("all")["duplicates"] == 0

    other = stack.playbook(f"{playbook.id}-b")
    add_source(other, "mirror", playbook.topic)
    await_source(other, "mirror", state="copying", lag=0)
    ok(stack.http.delete(other.url("/sources/mirror")))
    eventually(lambda: not has_report(other, playbook.topic))
    playbook.publish(event(5))
    playbook.trim()
    add_source(other, "mirror", playbook.topic)
    await_source(other, "mirror", f"It is the history of {playbook.id}", state="stopped")


@pytest.mark.slow
def test_a_source_that_has_lost_cursor_offsets_and_copies_waits_for_the_operator(deploy):
    deployment = deploy("gateway", "folder", "query", "ingest")
    playbook, cursors = deployment.playbook("shop"), f"{deployment.prefix}cursors"
    topics = {name: Topic(deployment, 1) for name in ("kept", "again", "gone")}
    playbook.live("all", COLLECT)
    for number, (name, topic) in enumerate(topics.items()):
        topic.send((0, str(number)))
        add_source(playbook, name, topic.name, type="t")
        await_source(playbook, name, copied=1)
    deployment.stop("ingest")
    playbook.trim()
    deployment.admin.delete_topics([cursors])[cursors].result()
    groups = {name: forget_offsets(playbook, topic) for name, topic in topics.items()}
    for name in ("again", "gone"):
        ok(deployment.http.delete(playbook.url(f"/sources/{name}")))
    add_source(playbook, "again", topics["again"].name, type="t")
    topics["kept"].send((0, "10"))

    deployment.start("ingest")

    await_source(playbook, "kept", "its source had copied 1 record.", state="stopped")
    await_source(playbook, "again", "it was a source before", state="stopped")
    eventually(lambda: not has_report(playbook, topics["gone"].name))

    operator = Consumer({"bootstrap.servers": deployment.bootstrap, "group.id": groups["again"]})
    operator.commit(offsets=[TopicPartition(topics["again"].name, 0, 1)], asynchronous=False)
    operator.close()
    accept = ("ingest", "shop", "--topic", topics["kept"].name, "--from-earliest")
    cli(*accept, env=deployment.env, check=True)
    await_source(playbook, "kept", state="copying", lag=0, copied=2)
    await_source(playbook, "again", state="copying", lag=0)
    assert playbook.answer("all") == [0, 1, 2, 10]
    assert playbook.standing("all")["duplicates"] == 1


@pytest.mark.parametrize("data", ["ada@example.com", "Ada's", "\"Ada\" 'L'\\", "Ada" * 99])
def test_a_refusal_quotes_the_options_and_never_the_record(data):
    route = Route("shop", "orders", SourceOptions(type="t", time_from="header:at"))
    cause = f"an attribute's {quoted(data)} in 'at' is {quoted(data, 2)}, at the time 4155550123"

    said = str(Batch(unreadable=1, first_fault=(0, 7, cause)).refusal(route))

    assert said.endswith("of partition 0, an attribute's … in 'at' is …, at the time ….")
