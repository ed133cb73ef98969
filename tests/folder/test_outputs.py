"""Emitted events and changes topics, as a plain Kafka consumer reads them."""

from itertools import count

import pytest
from confluent_kafka.admin import NewTopic

from tests.gateway.console.visitors import at
from tests.harness.keyed import committed, events_for, keyed
from tests.harness.outputs import emitted, table
from tests.harness.playbook import SUM, event, ok, recall
from tests.harness.secured import Acl, SecuredDeployment, secured_kafka
from tests.harness.topics import configure
from tests.harness.waiting import eventually

ADD = "return view + event.data;"


def emitting(type="seen", when="true", fold=ADD, takes="t"):
    rule = f"emit: [{{type: {type}, when: '${{ {when} }}', data: '${{ $event.data }}'}}]\n"
    return recall(fold, filters=f"[{{type: {takes}}}]", front=rule)


def mirrored(fold=ADD, **options):
    return keyed(fold, initial="0", front="changes: true\n", **options)


def seen(playbook, name="sums"):
    playbook.answer(name)
    return [one["data"] for one in emitted(playbook, name)]


def current(playbook, name="sums"):
    """The changes topic, once it follows the view and that has read everything."""
    eventually(lambda: (playbook.standing(name)["changes"] or {}).get("state") == "current")
    playbook.answer(name, key="a")
    return table(playbook, name)


def test_only_events_after_the_save_emit_and_no_rebuild_or_version_repeats_or_misses_one(playbook):
    playbook.publish(event(-1))
    playbook.live("sums", SUM)
    playbook.publish(event(-2))
    numbers = count()
    ok(playbook.update("sums", emitting(), rolling=True))
    with playbook.publishing(lambda: event(next(numbers))):
        playbook.wait("sums", version=2, rolling=None)
        ok(playbook.rebuild("sums", wait=30))
        ok(playbook.update("sums", emitting(fold="return view + 1;"), wait=30))
        ok(playbook.update("sums", emitting(fold="return view + 2;"), rolling=True, wait=30))
        ok(playbook.update("sums", emitting(fold="throw 1;"), rolling=True, wait=30))
        ok(playbook.update("sums", emitting(fold="return view + 2;"), rolling=True, wait=30))

    published = next(numbers)
    assert seen(playbook) == list(range(published))
    assert playbook.standing("sums")["emitted"] == published


@pytest.mark.slow
def test_a_rolling_version_that_overtakes_the_live_one_and_is_rejected_leaves_no_gap(playbook):
    slow = "let n = 0; for (let i = 0; i < 2e6; i++) n += i % 7; return view + n;"
    playbook.live("sums", emitting(fold=slow))
    playbook.produce(event(n) for n in range(1000))
    # Its filter fails on every event, and slowly enough for it to be checkpointed on the way.
    wasteful = "Array.from({ length: 1e5 }, (_, n) => n).length && $data.a.b"
    broken = emitting(takes=f"t, data: '${{ {wasteful} }}'")

    ok(playbook.update("sums", broken, rolling=True))

    eventually(lambda: playbook.standing("sums")["rolling"]["state"] == "stalled")
    playbook.wait("sums", folded=1000)
    assert seen(playbook) == list(range(1000))


def test_a_rule_that_stalls_misses_nothing_once_it_is_corrected(playbook):
    playbook.live("sums", emitting(when="$event.data < 2 || ($event.data as any).a.b"))
    playbook.publish(event(1), event(2), event(3))
    assert playbook.wait("sums", state="stalled")["stalled"]["line"] == 5
    playbook.publish(event(4))

    ok(playbook.update("sums", emitting(), wait=30))

    assert seen(playbook) == [1, 2, 3, 4]


def test_what_happened_while_a_function_was_retired_emits_nothing(playbook):
    playbook.live("sums", emitting())
    playbook.publish(event(1))
    assert seen(playbook) == [1]
    ok(playbook.post("/definitions/recall/sums/retire"))
    playbook.publish(event(2))
    playbook.live("sums", emitting())
    playbook.publish(event(3))

    assert seen(playbook) == [1, 3]


def test_two_views_that_feed_each_other_stop_at_a_depth_of_eight(playbook):
    playbook.live("ping", emitting("ping", takes="pong"))
    playbook.live("pong", emitting("pong", takes="ping"))
    playbook.live("echo", emitting("pong2", takes="pong2"))
    playbook.publish(event(1, "pong", id="first"), event(1, "pong2"))

    assert playbook.wait("ping", too_deep=1)["emitted"] == 4
    chain = sorted(emitted(playbook, "ping") + emitted(playbook, "pong"), key=lambda e: e["depth"])
    assert [one["depth"] for one in chain] == list(range(1, 9))
    assert [one["causationid"] for one in chain] == ["first", *(one["id"] for one in chain[:-1])]
    assert {one["correlationid"] for one in chain} == {"first"}
    assert seen(playbook, "echo") == [1]


def test_a_trial_shows_what_would_be_emitted_and_appends_nothing(playbook):
    playbook.publish(*(event(n) for n in range(25)))

    tried = ok(playbook.post("/try", {"source": emitting(), "name": "sums"}))

    assert (tried["emitted"], [e["data"] for e in tried["emissions"]]) == (25, list(range(20)))
    assert emitted(playbook, "sums") == []


def test_a_changes_topic_follows_its_view_through_versions_until_it_is_retired(playbook):
    playbook.publish(*events_for(("a", 1), ("b", 2), ("é/", 3)))
    playbook.live("sums", keyed(ADD, initial="0"))
    assert playbook.standing("sums")["changes"] is None
    ok(playbook.update("sums", mirrored()))
    assert current(playbook) == {"a": 1, "b": 2, "é/": 3}

    playbook.publish(*events_for(("a", 4), ("b", -2)))
    assert current(playbook) == {"a": 5, "é/": 3}

    ok(playbook.update("sums", mirrored("throw 1;"), wait=30))
    assert table(playbook, "sums") == {"a": 5, "é/": 3}
    upper = mirrored(key="$event.subject?.toUpperCase()")
    ok(playbook.update("sums", upper, rolling=True, wait=30))
    playbook.wait("sums", version=4, state="live")
    assert current(playbook) == {"A": 5, "É/": 3}

    ok(playbook.update("sums", recall(ADD, front="changes: true\n")))
    playbook.wait("sums", version=5, state="live")
    playbook.publish(event(10))
    assert current(playbook) == {"sums": 18}

    ok(playbook.post("/definitions/recall/sums/retire"))
    eventually(lambda: table(playbook, "sums") == {})


def test_a_key_that_expires_gets_a_tombstone_and_no_rank_or_expiry_is_written(playbook):
    playbook.live("sums", mirrored(view="expires: PT1S, rank: '${ $view }'"))
    assert current(playbook) == {}
    playbook.publish(*events_for(("a", 1)))
    assert current(playbook) == {"a": 1}
    eventually(lambda: playbook.answer("sums", key="a") == 0)
    playbook.publish(*events_for(("b", 2)))
    assert current(playbook) == {"b": 2}

    topic = playbook.standing("sums")["changes"]["topic"]
    records = committed(playbook.deployment.bootstrap, topic)
    assert [r.value() for r in records if r.key() == b"a"] == [b"1", None]


def test_a_topic_is_emptied_when_it_is_turned_off_and_filled_again_when_it_is_deleted(playbook):
    playbook.publish(*events_for(("a", 1)))
    playbook.live("sums", mirrored())
    assert current(playbook) == {"a": 1}
    topic, admin = playbook.standing("sums")["changes"]["topic"], playbook.deployment.admin

    admin.delete_topics([topic])[topic].result()
    playbook.publish(*events_for(("b", 2)))
    eventually(lambda: topic in admin.list_topics(timeout=30).topics)
    assert current(playbook) == {"a": 1, "b": 2}

    ok(playbook.update("sums", keyed(ADD, initial="0")))
    playbook.wait("sums", version=2, changes=None)
    assert table(playbook, "sums") == {}


def test_a_topic_that_is_turned_off_and_on_quickly_goes_on_being_written(playbook):
    playbook.publish(*events_for(("a", 1)))
    playbook.live("sums", mirrored())
    for source in [keyed(ADD, initial="0"), mirrored()] * 5:
        ok(playbook.update("sums", source))
    playbook.publish(*events_for(("b", 2)))

    eventually(lambda: playbook.standing("sums")["changes"])
    eventually(lambda: current(playbook) == {"a": 1, "b": 2})


def test_a_changes_topic_that_cannot_be_used_is_reported_and_holds_back_no_view(playbook):
    topic = f"{playbook.deployment.prefix}changes.{playbook.id}.sums"
    admin = playbook.deployment.admin
    admin.create_topics([NewTopic(topic, 2, 1)])[topic].result()
    playbook.live("sums", mirrored())
    playbook.publish(*events_for(("a", 1)))

    changes = eventually(lambda: playbook.standing("sums")["changes"])
    assert (changes["state"], playbook.answer("sums", key="a")) == ("failed", 1)
    assert "needs exactly one" in changes["error"]

    assert "needs exactly one" in playbook.deployment.cli("standing", playbook.id).stdout
    page = playbook.http.get(at(playbook, "/views/sums"))
    assert "needs exactly one" in page.text
    folder = playbook.deployment.services["folder"][0].url
    labels = f'component="folder",kind="changes",playbook="{playbook.id}"'
    assert (
        f"playfold_playbook_failing_outputs{{{labels}}} 1.0"
        in playbook.http.get(f"{folder}/metrics").text
    )

    ok(playbook.update("sums", keyed(ADD, initial="0")))
    playbook.wait("sums", version=2, changes=None)
    ok(playbook.update("sums", mirrored()))
    admin.delete_topics([topic])[topic].result()
    assert current(playbook) == {"a": 1}


@pytest.mark.slow
def test_topics_that_refuse_records_hold_back_no_other_view_and_lose_nothing(deploy):
    deployment = deploy("gateway", "folder", views_partitions=1)
    playbook, other = deployment.playbook("shop"), deployment.playbook("other")
    noise = "Array.from({ length: 3000 }, (_, n) => (n * n * 7919) % 10007)"
    rule = f"emit: [{{type: big, when: '${{ true }}', data: '${{ {noise} }}'}}]\n"
    playbook.live("loud", recall(ADD, front=rule))
    playbook.live("sums", mirrored(f"return {noise};"))
    other.live("sums", emitting())
    assert current(playbook) == {}
    topics = playbook.topic, playbook.standing("sums")["changes"]["topic"]

    for topic in topics:
        configure(deployment.admin, topic, {"max.message.bytes": "1000"})
    playbook.publish(event(1, subject="a"))
    assert len(playbook.answer("sums", key="a")) == 3000
    for number in range(3):
        other.publish(event(number))
        assert seen(other) == list(range(number + 1))
    assert playbook.standing("loud")["folded"] == 0

    configure(deployment.admin, playbook.topic, {"max.message.bytes": str(1 << 20)})
    assert len(seen(playbook, "loud")) == 1
    assert list(current(playbook)) == ["a"]


@pytest.mark.slow
def test_a_killed_folder_leaves_every_event_emitted_once_and_the_topic_equal_to_the_view(deploy):
    deployment = deploy("gateway", "folder", views_partitions=1)
    playbook = deployment.playbook("shop")
    playbook.produce(event(1, subject=f"k{n}") for n in range(12_000))
    playbook.live("sums", mirrored())
    playbook.live("loud", emitting())
    assert len(current(playbook)) == 12_000
    numbers = count(1)

    with playbook.publishing(lambda: event(n := next(numbers), subject=f"k{n}")):
        ok(playbook.update("sums", mirrored(key="`new ${$event.subject}`"), rolling=True, wait=30))
        deployment.stop("folder", kill=True)
        deployment.start("folder")
        playbook.wait("sums", version=2, rolling=None)

    published = range(1, next(numbers))
    assert seen(playbook, "loud") == list(published)
    assert current(playbook) == {f"new k{n}": 1 + n * (n in published) for n in range(12_000)}


@pytest.mark.slow
def test_a_view_goes_on_without_its_changes_topic_until_the_folder_has_the_acls(tmp_path):
    with (
        secured_kafka(tmp_path) as kafka,
        SecuredDeployment(kafka, tmp_path, ("gateway", "folder")) as secured,
    ):
        secured.start("gateway", "folder")
        shop = secured.playbook("shop")
        shop.live("sums", mirrored())
        shop.publish(*events_for(("a", 1)))
        changes = eventually(lambda: shop.standing("sums")["changes"])
        assert (changes["state"], shop.answer("sums", key="a")) == ("failed", 1)
        assert "uthorization" in changes["error"]

        needed = "Read", "Write", "Create", "DescribeConfigs"
        secured.grant("folder", [Acl("topic", f"{secured.prefix}changes.*", one) for one in needed])
        shop.wait("sums", changes=changes | {"state": "current", "error": None})


def test_a_changes_topic_is_no_source(playbook):
    topic = f"{playbook.deployment.prefix}changes.shop.sums"

    reply = playbook.post("/sources", {"name": "loop", "topic": topic})

    assert reply.status_code == 422
    assert "mirrors a view" in reply.json()["detail"]
