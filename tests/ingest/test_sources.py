"""Sources: declared at a gateway, run by ingest services, and shown with their standing."""

import asyncio
import json
import uuid

import httpx
import pytest

from playfold.client import Client, Conflict, InvalidInput, NotFound
from playfold.engine.catalog.commands import AddSource
from playfold.engine.events.wrapping.options import SourceOptions
from playfold.engine.sources.route import Route
from playfold.engine.sources.standing import SourceReport, standing_of
from tests.gateway.console.visitors import MARKUP, Visitor, at
from tests.harness.agents import agent
from tests.harness.ingesting import Ingest, Topic, add_source, await_source, caught_up
from tests.harness.playbook import COLLECT, ok, recall
from tests.harness.serializers import IN_HEADER, ORDER, ORDER_WRITERS
from tests.harness.waiting import eventually


def test_a_source_takes_over_from_the_command_and_goes_on_after_it_is_added_again(
    stack, playbook, ingest_service
):
    topic = Topic(stack, 1)
    topic.send((0, "1"))
    playbook.live("all", COLLECT)
    with Ingest(playbook, topic.name, "--type=t") as command, Client(stack.gateway) as client:
        command.wait(records_total=1)
        added = client.add_source(playbook.id, "orders", topic=topic.name, type="t")
        assert "is a source of" in command.last_words()
        topic.send((0, "2"))
        await_source(playbook, "orders", state="copying", lag=0, copied=2)

        again = client.add_source(playbook.id, "orders", topic=topic.name, type="t")
        assert again.raw["added_at"] == added.raw["added_at"]
        for name, options in [("orders", {"type": "u"}), ("second", {"type": "t"})]:
            with pytest.raises(Conflict, match="'orders' already copies"):
                client.add_source(playbook.id, name, topic=topic.name, **options)
        with pytest.raises(InvalidInput, match="Playfold's own records"):
            client.add_source(playbook.id, "texts", topic=f"{stack.prefix}texts")
        listed = stack.cli("source", "list", playbook.id).stdout
        assert listed.splitlines()[1].split() == ["orders", topic.name, "copying", "2", "0"]

        assert "Removed orders" in stack.cli("source", "remove", playbook.id, "orders").stdout
        assert list(client.list_sources(playbook.id)) == []
        with pytest.raises(NotFound):
            client.get_source(playbook.id, "orders")
        eventually(lambda: topic.name not in httpx.get(f"{ingest_service.url}/metrics").text)
        topic.send((0, '{"n": 3}'))
        client.add_source(playbook.id, "renamed", topic=topic.name, type="t", subject_from="/n")
        await_source(playbook, "renamed", state="copying", copied=3)

    assert playbook.answer("all") == [1, 2, {"n": 3}]
    assert [event.get("subject") for event in playbook.events(type="t")] == [None, None, "3"]
    assert playbook.standing("all")["duplicates"] == 0


def test_a_stopped_source_says_why_everywhere_and_goes_on_once_it_can(
    stack, playbook, ingest_service
):
    name = f"{stack.prefix}late-{uuid.uuid4().hex[:6]}"
    add_source(playbook, "late", name, type="t")
    await_source(playbook, "late", f"Kafka has no topic {name}", state="stopped")
    gauge = f'playbook="{playbook.id}",source="late",topic="{name}"}}'
    assert f"{gauge} 1.0" in stack.http.get(f"{stack.gateway}/metrics").text
    assert stack.http.get(f"{ingest_service.url}/readyz").is_success

    topic = Topic(stack, 1, name)
    topic.send((0, MARKUP))
    cause = await_source(playbook, "late", "cannot be read", state="stopped", lag=1)["cause"]
    assert "At offset 0 of partition 0, the value is not JSON" in cause
    assert cause in stack.cli("source", "list", playbook.id).stdout
    with Visitor(stack.gateway) as visitor:
        page = visitor.read(at(playbook))
        assert f"late has stopped. {cause}" in page.text
        assert not page.all("img", src="x")
        assert "stopped source" in visitor.read("/console", cursor=playbook.id[:-1]).text
    assert "<img" not in cause + ingest_service.log.read_text()
    assert playbook.events(unreadable=True) == []

    topic.send((0, "1"))
    await_source(playbook, "late", state="copying", copied=2, cause=None)
    assert len(playbook.events(unreadable=True)) == 1
    assert f"{gauge} 0.0" in stack.http.get(f"{stack.gateway}/metrics").text


def test_an_agent_adds_a_source_and_may_have_its_unreadable_start_copied(
    stack, playbook, ingest_service
):
    topic = Topic(stack, 1)
    topic.send(*[(0, "not JSON")] * 30)
    where = {"playbook": playbook.id, "name": "junk"}

    async def call(tool, **arguments):
        async with agent(stack.gateway) as mcp:
            assert "--key-format" in await mcp.guide("source")
            return await mcp.ok(tool, **arguments)

    asyncio.run(call("add_source", **where, topic=topic.name, type="t"))
    await_source(playbook, "junk", "The first 30 records", state="stopped", copied=0)
    (listed,) = asyncio.run(call("list_sources", playbook=playbook.id))["items"]
    assert "--allow-unreadable" in listed["cause"]

    assert asyncio.run(call("remove_source", **where))["state"] == "removed"
    add_source(playbook, "junk", topic.name, type="t", allow_unreadable=True)
    await_source(playbook, "junk", state="copying", copied=30)


def test_a_tombstone_does_not_let_an_unreadable_start_through(stack, playbook, ingest_service):
    topic = Topic(stack, 1)
    topic.send((0, None, {"key": "a"}))
    add_source(playbook, "first", topic.name, type="t")
    await_source(playbook, "first", state="copying", copied=1)
    ok(stack.http.delete(playbook.url("/sources/first")))

    topic.send(*[(0, "not JSON")] * 30)
    add_source(playbook, "second", topic.name, type="t")

    await_source(playbook, "second", "cannot be read", state="stopped", copied=1, lag=None)
    assert playbook.events(unreadable=True) == []


def test_a_source_that_would_close_a_circle_is_refused(stack, playbook):
    other = stack.playbook(f"{playbook.id}-b")
    with Client(stack.gateway) as client:
        client.add_source(playbook.id, "other", topic=other.topic)
        with pytest.raises(InvalidInput, match="circle"):
            client.add_source(other.id, "back", topic=playbook.topic)
        client.remove_source(playbook.id, "other")


def test_a_backlog_is_merged_by_timestamp(stack, playbook, ingest_service):
    """One partition alone is more than a merge holds, and its turn comes last."""
    topic, padding, count = Topic(stack, 3), "x" * 4000, 12_000
    place = {n: 0 if n >= 2000 and n % 7 else 1 + n % 2 for n in range(count)}
    topic.send(
        *[(p, json.dumps([n, padding]), {"timestamp": 10**12 + n}) for n, p in place.items()]
    )
    in_turn = "if (event.data[0] !== view) throw new Error('out of turn');\nreturn view + 1;"
    playbook.live("count", recall(in_turn))

    add_source(playbook, "backlog", topic.name, type="t")
    caught_up(playbook, topic)

    assert playbook.answer("count") == count


def test_framed_records_wait_for_their_registry(stack, registry, ingest_service):
    playbook = stack.playbook(f"p-{uuid.uuid4().hex[:12]}", schema_registry=registry.url)
    playbook.live("all", COLLECT)
    topic = Topic(stack, 1)
    written = [
        w(registry.client(), topic.name, c) for w in ORDER_WRITERS for c in (None, IN_HEADER)
    ]
    topic.send(*[(0, value, {"headers": headers}) for value, headers in written])

    registry.failure = 503
    add_source(playbook, "orders", topic.name, type="t")
    await_source(playbook, "orders", "Schema Registry does not give", state="stopped", lag=6)
    registry.failure = None
    await_source(playbook, "orders", state="copying", copied=6)

    # A producer may also write them to the history itself.
    history = Topic.existing(stack, playbook.topic)
    for number, (value, headers) in enumerate(written):
        event = {"ce_specversion": "1.0", "ce_id": str(number), "ce_source": "/s", "ce_type": "t"}
        history.send((0, value, {"headers": [*event.items(), *headers]}))
    assert playbook.answer("all") == [ORDER] * 12
    assert [event["data"] for event in playbook.events(type="t")] == [ORDER] * 12


@pytest.mark.slow
def test_two_services_share_the_sources_and_one_takes_over_the_others(deploy):
    deployment = deploy("gateway", "ingest", "ingest")
    playbook, topics = deployment.playbook("shop"), {}
    for number in range(1000):  # One source for each partition.
        name = f"{deployment.prefix}orders-{number}"
        topics.setdefault(Route("shop", name).partition, name)
    for partition, name in topics.items():
        topics[partition] = Topic(deployment, 1, name)
        add_source(playbook, f"orders-{partition}", name, type="t")

    def active():
        pages = [httpx.get(f"{one.url}/metrics").text for one in deployment.services["ingest"]]
        lines = [[line for line in page.splitlines() if "ingest_active{" in line] for page in pages]
        return [sum(line.endswith(" 1.0") for line in some) for some in lines]

    eventually(active, [4, 4].__eq__)
    deployment.stop("ingest", kill=True)
    for topic in topics.values():
        topic.send((0, "1"))
    for partition in topics:
        await_source(playbook, f"orders-{partition}", state="copying", copied=1)
    assert active() == [8]

    ok(playbook.post("/retire"))
    eventually(active, [0].__eq__)


def test_a_source_that_no_service_reports_on_has_stopped():
    source = AddSource("new", 1000, "owner", "shop", "orders", "orders", SourceOptions(), 32)
    report = SourceReport("new", 30_000, 7, 100, None)
    of_removed = SourceReport("old", 2000, 0, 100, None)

    assert standing_of(source, of_removed, 2000) == ("starting", None, None, None)
    assert standing_of(source, report, 31_000) == ("copying", 7, 100, None)
    for last, copied in [(None, None), (report, 100)]:
        state, lag, count, cause = standing_of(source, last, 60_000)
        assert (state, lag, count) == ("stopped", None, copied)
        assert "playfold serve ingest" in cause
