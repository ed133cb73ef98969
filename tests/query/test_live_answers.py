"""An answer as a stream, through everything that can change it."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.harness.keyed import LISTS, events_for, keyed
from tests.harness.playbook import COLLECT, SUM, event, ok, recall, refusal
from tests.harness.transactions import begin, transactional_producer
from tests.harness.waiting import eventually
from tests.harness.watching import ask_for_stream, watch
from tests.query.test_lookups import NAMES, named

ORDERS = keyed(
    "return [...view, event.data];",
    front="lookups: [names]\n",
    answer="return view.map((id: string) => lookup('names', id));",
)


@pytest.mark.parametrize("service", ["query", "gateway"])
def test_an_answer_is_sent_again_when_it_changes_and_only_then(playbook, service):
    playbook.publish(event(1))
    playbook.live("sum", SUM)

    with watch(playbook, "sum", getattr(playbook.deployment, service)) as stream:
        assert next(stream) == 1
        playbook.publish(event(0), event(5, "other"))
        playbook.wait("sum", folded=2)
        position = playbook.publish(event(2))

        assert next(stream) == 3
        assert stream.position == stream.provenance["position"] >= position
        assert (stream.provenance["version"], stream.provenance["partial"]) == (1, False)


def test_each_watcher_gets_its_own_key_and_learns_whether_it_is_known(playbook):
    playbook.live("lists", LISTS)
    keys = [f"key {n}/é" for n in range(30)]

    with ExitStack() as streams:
        by_key = {key: streams.enter_context(watch(playbook, "lists", key=key)) for key in keys}
        twin = streams.enter_context(watch(playbook, "lists", _input=json.dumps({"key": keys[0]})))
        for key, stream in by_key.items():
            assert (next(stream), stream.provenance["unknown_key"]) == ([], key)

        playbook.publish(*events_for(*((key, f"{key}\n\n\u2028") for key in keys)))
        for key, stream in by_key.items():
            assert next(stream) == [f"{key}\n\n\u2028"]
            assert "unknown_key" not in stream.provenance
        playbook.publish(*events_for((keys[0], "clear")))
        assert [next(twin) for _ in range(2)] == [[], [f"{keys[0]}\n\n\u2028"]]
        assert next(by_key[keys[0]]) == next(twin) == []


def test_a_key_that_expires_is_sent_as_unknown_with_no_further_event(playbook):
    playbook.live("brief", keyed("return [...view, event.data];", view="expires: PT5S"))

    with watch(playbook, "brief", key="ann") as stream:
        assert next(stream) == []
        playbook.publish(event(1, subject="ann"))
        assert next(stream) == [1]
        assert (next(stream), stream.provenance["unknown_key"]) == ([], "ann")
        # The folder removes an idle view's keys only later, so no write has told of this.
        assert playbook.standing("brief")["keys"] == 1


def test_an_answer_that_reads_the_clock_changes_with_no_event(playbook):
    playbook.live("clock", recall("return view;", answer="return Date.now();"))

    with watch(playbook, "clock") as stream:
        assert next(stream) < next(stream) < next(stream)


def test_an_input_whose_key_reads_the_clock_moves_from_key_to_key(playbook):
    by_time = LISTS.replace("$input.key", "String(Math.floor(Date.now() / 1000))")
    playbook.live("seconds", by_time)

    with watch(playbook, "seconds") as stream:
        keys = [(next(stream), int(stream.provenance["unknown_key"])) for _ in range(2)]
    assert keys[0] < keys[1]


def test_a_stream_goes_through_kept_rolling_and_plain_versions(playbook):
    playbook.publish(event(1), event(2))
    playbook.live("view", SUM)

    with watch(playbook, "view") as stream, watch(playbook, "view", _previous="true") as lenient:
        assert next(stream) == next(lenient) == 3
        ok(playbook.update("view", recall("return view + event.data;", answer="return -view;")))
        assert (next(stream), stream.provenance["version"]) == (-3, 2)
        ok(playbook.update("view", COLLECT, rolling=True))
        assert (next(stream), stream.provenance["version"]) == ([1, 2], 3)

        positions, producer = [stream.position], transactional_producer(playbook.deployment)
        begin(producer, playbook, 4)  # No build gets past it, and so none goes live.
        ok(playbook.update("view", SUM))
        assert next(stream) == (503, "rebuilding")
        producer.commit_transaction()
        assert (next(stream), stream.provenance["version"]) == (7, 4)
        assert stream.position > positions[0]
        assert not [found for found in lenient.until(7) if isinstance(found, tuple)]


def test_an_answer_follows_the_keys_that_it_looks_up_and_their_view(playbook):
    playbook.publish(named("p1", "Tea"), event("p1", subject="ann"))
    playbook.live("names", NAMES)
    playbook.live("orders", ORDERS)

    with watch(playbook, "orders", key="ann") as ann, watch(playbook, "orders", key="bo") as bo:
        assert (next(ann), next(bo)) == (["Tea"], [])
        playbook.publish(named("p1", "Green tea"))
        assert next(ann) == ["Green tea"]
        playbook.publish(event("p2", subject="ann"))
        assert next(ann) == ["Green tea", "nameless"]
        playbook.publish(named("p2", "Mug"))
        assert next(ann) == ["Green tea", "Mug"]

        playbook.publish(named("p3", "bad"))
        assert next(ann) == (409, "stalled")
        assert "lookup in 'names'" in ann.problem["detail"]
        ok(playbook.update("names", NAMES.replace("throw 1", "return view")))
        assert set(ann.until(["Green tea", "Mug"])) <= {(503, "rebuilding")}
        playbook.publish(event("p2", subject="bo"))
        assert next(bo) == ["Mug"]


def test_a_looked_up_key_that_expires_changes_the_answer(playbook):
    playbook.publish(event("p1", subject="ann"))
    playbook.live("names", NAMES.replace("nameless", "nameless, expires: PT5S"))
    playbook.live("orders", ORDERS)

    with watch(playbook, "orders", key="ann") as stream:
        assert next(stream) == ["nameless"]
        playbook.publish(named("p1", "Tea"))
        assert [next(stream), next(stream)] == [["Tea"], ["nameless"]]
        assert playbook.standing("names")["keys"] == 1


def test_a_stall_and_a_retirement_are_events_and_the_stream_recovers(playbook):
    playbook.publish(event(1))
    playbook.live("sum", SUM)

    with watch(playbook, "sum") as stream:
        assert next(stream) == 1
        offset = playbook.publish(event(None)) - 1
        assert next(stream) == (409, "stalled")
        with watch(playbook, "sum") as late:
            assert next(late) == (409, "stalled")
        ok(playbook.rebuild("sum", skip=[offset]))
        assert set(stream.until(1)) <= {(503, "rebuilding")}

        ok(playbook.post("/definitions/recall/sum/retire"))
        assert next(stream) == (409, "retired")
        assert refusal(ask_for_stream(playbook, "sum")) == (409, "retired")
        ok(playbook.create("sum", recall("return view + 10;")))
        assert set(stream.until(20)) <= {(503, "rebuilding")}


def test_a_view_that_grows_too_old_is_refused_until_it_is_current_again(playbook):
    playbook.live("sum", SUM)
    producer = transactional_producer(playbook.deployment)

    with watch(playbook, "sum", _max_age=4) as stream:
        stream.until(0)
        begin(producer, playbook, 0)
        assert next(stream) == (503, "behind")
        producer.commit_transaction()
        assert next(stream) == 0


def test_an_answer_that_fails_for_one_watcher_disturbs_no_other(playbook):
    answer = "if (view === 13) throw new Error('unlucky'); return view;"
    playbook.live("last", keyed("return event.data;", initial="0", answer=answer))

    with ExitStack() as opened:
        streams = [opened.enter_context(watch(playbook, "last", key=f"k{n}")) for n in range(9)]
        assert [next(stream) for stream in streams] == [0] * 9
        numbers = [1, 13, 3, 13, 13, 6, 7, 8, 13]
        playbook.publish(*events_for(*((f"k{n}", number) for n, number in enumerate(numbers))))
        expected = [(409, "unworkable") if number == 13 else number for number in numbers]
        assert [next(stream) for stream in streams] == expected
        playbook.publish(*events_for(("k1", 2)))
        assert next(streams[1]) == 2


def test_an_answer_that_failed_on_a_looked_up_key_is_tried_again(playbook):
    answer = "if (lookup('names', 'p1') === 'nameless') throw new Error('no'); return 1;"
    playbook.live("names", NAMES)
    playbook.live("strict", keyed("return view;", front="lookups: [names]\n", answer=answer))

    with watch(playbook, "strict", key="ann") as stream:
        assert next(stream) == (409, "unworkable")
        playbook.publish(named("p1", "Tea"))
        assert next(stream) == 1


def test_each_version_reads_the_parameters_by_its_own_schema(playbook):
    def echo(type):
        front = f"input: {{schema: {{type: object, properties: {{n: {{type: {type}}}}}}}}}\n"
        return recall("return view;", front=front, answer="return input.n;")

    playbook.live("echo", echo("integer"))

    with watch(playbook, "echo", n="7") as stream:
        assert next(stream) == 7
        ok(playbook.update("echo", echo("boolean"), rolling=True))
        assert next(stream) == (422, "invalid_input")
        ok(playbook.update("echo", echo("string"), rolling=True))
        assert next(stream) == "7"


def test_a_stream_resumes_on_any_replica_and_never_goes_back(playbook):
    playbook.live("sum", SUM)
    stack, producer = playbook.deployment, transactional_producer(playbook.deployment)
    with watch(playbook, "sum", _after=playbook.publish(event(1))) as first:
        assert set(first.until(1)) <= {(503, "behind")}
    with watch(playbook, "sum", stack.gateway, {"Last-Event-ID": str(first.position)}) as second:
        assert set(second.until(1)) <= {(503, "behind")}

    begin(producer, playbook, 10)  # It hides the next event, as if this replica were behind.
    position = playbook.publish(event(100))
    with (
        watch(playbook, "sum", headers={"Last-Event-ID": str(position)}) as resumed,
        watch(playbook, "sum", _after="now") as waiting,
    ):
        assert next(resumed) == next(waiting) == (503, "behind")
        producer.commit_transaction()
        assert next(resumed) == next(waiting) == 111
        assert resumed.position >= position


def test_positions_begin_again_with_a_history_that_was_recreated(playbook):
    playbook.publish(*(event(1) for _ in range(50)))
    playbook.live("sum", SUM)

    with watch(playbook, "sum") as stream:
        assert next(stream) == 50
        old = {"Last-Event-ID": str(stream.position)}
        playbook.deployment.admin.delete_topics([playbook.topic])[playbook.topic].result()
        assert next(stream) == (409, "stalled")
        ok(playbook.rebuild("sum", from_earliest=True))
        eventually(lambda: playbook.post("/events", event(7, id="once")).is_success)
        stream.until(7)
        assert (stream.position < 50, stream.provenance["partial"]) == (True, True)
    with watch(playbook, "sum", headers=old) as resumed:
        assert next(resumed) == 7


@pytest.mark.slow
def test_an_input_whose_answer_is_slow_holds_up_no_other_watcher_and_catches_up(playbook):
    # At 1, the slow input runs into the limit of 10 s, since searching a list takes no steps.
    spin = "const all = new Array(2e5).fill(0); while (input.slow && view === 1) all.indexOf(1);"
    playbook.live("sum", recall("return view + event.data;", answer=f"{spin} return view;"))

    with watch(playbook, "sum") as quick, watch(playbook, "sum", slow="yes") as slow:
        assert (next(quick), next(slow)) == (0, 0)
        with ThreadPoolExecutor(1) as thread:
            refused = thread.submit(next, slow)
            for total in (1, 2):
                playbook.publish(event(1))
                assert (next(quick), refused.done()) == (total, False)
        assert refused.result() == (409, "unworkable")
        assert next(slow) == 2
        playbook.publish(event(1))
        assert (next(quick), next(slow)) == (3, 3)
