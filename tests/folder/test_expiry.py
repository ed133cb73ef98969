"""Keys that expire, on real Kafka and by real clocks."""

import json
import time
from datetime import datetime
from itertools import islice
from random import Random

import pytest

from tests.harness.keyed import committed, events_for, keyed, live_keys
from tests.harness.playbook import event, ok, patiently, refusal
from tests.harness.tallies import ORDERS, random_data, sorted_apart, tallies, worked_out
from tests.harness.transactions import transactional_producer
from tests.harness.waiting import eventually

BRIEF = keyed("return [...view, event.data];", view="expires: PT2S")


def expiry_of(playbook, name, key):
    stored = ok(playbook.get(f"/views/{name}/key", key=key))
    return datetime.fromisoformat(stored["expires_at"]).timestamp()


@pytest.mark.slow
def test_a_key_of_an_idle_view_is_gone_from_answers_at_once_and_from_kafka_soon_after(playbook):
    playbook.live("brief", BRIEF.replace("PT2S", "PT5S"))
    # The events' own times, long past, have no part in it.
    position = playbook.publish(event(1, subject="ann", time="2001-01-01T00:00:00Z"))
    assert ok(patiently(lambda: playbook.get("/views/brief/answer", key="ann", _after=position)))
    expiry = expiry_of(playbook, "brief", "ann")

    while True:
        asked, reply, answered = time.time(), playbook.ask("brief", key="ann"), time.time()
        assert asked < expiry if ok(reply) else answered >= expiry
        if not ok(reply):
            break
        time.sleep(0.05)

    assert reply.headers["Playfold-Unknown-Key"] == "ann"
    assert [ok(playbook.get(f"/views/brief/{route}"))["items"] for route in ("keys", "rows")] == [
        [],
        [],
    ]
    assert refusal(playbook.get("/views/brief/key", key="ann")) == (404, "not_found")
    assert ok(playbook.post("/try", {"source": BRIEF}))["keys"] == 0
    assert playbook.wait("brief", seconds=60, keys=0)["view_bytes"] == 0
    assert live_keys(playbook.deployment, playbook) == []


@pytest.mark.slow
def test_without_a_folder_a_key_expires_only_if_no_unread_event_can_have_kept_it(deploy):
    deployment = deploy("gateway", "folder")
    idle, busy = playbooks = [deployment.playbook(id) for id in ("idle", "busy")]
    for playbook in playbooks:
        playbook.live("brief", BRIEF.replace("PT2S", "PT12S"))
    for playbook in reversed(playbooks):
        playbook.publish(*events_for(("ann", 1)))
        assert playbook.answer("brief", key="ann") == [1]
    deployment.stop("folder", kill=True)
    busy.publish(*events_for(("ann", 2)))

    eventually(lambda: ok(idle.ask("brief", key="ann")) == [])

    assert ok(busy.ask("brief", key="ann")) == [1]
    assert ok(busy.get("/views/brief/rows"))["items"] == [{"key": "ann", "view": [1]}]


def test_a_trial_up_to_a_position_shows_the_keys_and_their_ranks_as_they_then_were(playbook):
    source = keyed("return [event.data];", view="expires: PT0.001S, rank: '${ $view[0] }'")
    position = playbook.publish(*events_for(("ann", 1)))
    playbook.publish(event(type="other"))

    then = ok(playbook.post("/try", {"source": source, "until": position, "input": {"key": "ann"}}))

    assert (then["output"], then["ranking"]) == ([1], [{"key": "ann", "rank": 1}])


@pytest.mark.slow
def test_an_event_in_a_long_transaction_finds_its_key_as_it_was_when_it_was_appended(playbook):
    """The transaction outlasts the expiry and the grace, and the key must wait for it."""
    playbook.live("brief", BRIEF.replace("PT2S", "PT10S"))
    playbook.publish(*events_for(("ann", 1)))
    producer = transactional_producer(playbook.deployment)
    producer.begin_transaction()
    producer.produce(playbook.topic, json.dumps(event(2, subject="ann")))
    producer.flush(30)
    playbook.wait("brief", keys=1)

    eventually(lambda: playbook.standing("brief")["age_ms"] > 43_000, seconds=90)

    assert playbook.standing("brief")["keys"] == 1
    producer.commit_transaction(30)
    assert playbook.wait("brief", folded=2, keys=0)["state"] == "live"


@pytest.mark.slow
def test_a_view_is_the_same_live_through_kills_and_rebuilt_and_equals_the_one_worked_out_apart(
    deploy,
):
    deployment, random = deploy("gateway", "folder", "query"), Random(17)
    playbook, numbers = deployment.playbook("tallies"), iter(range(1 << 30))
    playbook.live("live", tallies("PT3S"))
    compared = 0

    def compare(name):
        """Keys expire as it reads, so the rows must be those of some moment of the request."""
        for order in ORDERS:
            url = playbook.url(f"/views/{name}/rows", deployment.query)
            asked, options = int(time.time() * 1000), {"order": order, "_after": "now"}
            page = ok(patiently(lambda: playbook.http.get(url, params=options)))  # noqa: B023
            moments = {asked, answered := int(time.time() * 1000)}
            position = page["position"]
            timed = [
                (record.timestamp()[1], one["data"])
                for record in islice(committed(deployment.bootstrap, playbook.topic), position)
                if record.offset() < position
                and "keys" in (one := {"data": {}} | json.loads(record.value()))["data"]
            ]
            moments |= {at + 3000 for at, _ in timed if asked <= at + 3000 <= answered}
            rows = [(row["key"], row["view"]) for row in page["items"]]
            assert rows in [sorted_apart(worked_out(timed, 3000, now), order) for now in moments]
            yield len(rows)

    with playbook.publishing(lambda: event(random_data(random, next(numbers)))):
        for kind in ("folder", "query", "folder"):
            compared += sum(compare("live"))
            deployment.stop(kind, kill=True)
            deployment.start(kind)
        playbook.live("rebuilt", tallies("PT3S"))
        compared += sum(compare("live")) + sum(compare("rebuilt"))

    assert compared > 100
