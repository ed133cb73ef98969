"""Which events start a workflow's runs, and what those runs carry."""

import json

import pytest

from tests.harness.playbook import call, event, ok, refusal, workflow
from tests.harness.triggers import emit, on, references, resave, scheduled, settled, trigger

pytestmark = pytest.mark.usefixtures("runner")


def test_each_event_after_the_save_starts_one_run_with_the_event_as_its_input(playbook):
    playbook.publish(event(0, id="before"))
    playbook.define("workflow", "react", scheduled(on("t")))
    first = event({"n": 1}, id="first")
    playbook.publish(first, event(type="other"), first, event(id="second"))

    assert settled(playbook, "react")["started"] == 2
    assert references(playbook, "react") == ["first", "second"]
    (listed,) = (run for run in playbook.runs() if run["triggerreference"] == "first")
    run = playbook.ended(listed["run_id"])
    assert (run["status"], run["triggerkind"]) == ("succeeded", "event")
    assert run["input"] == run["output"]
    assert [first.items() <= one.items() for one in run["input"]] == [True]
    carried = {"triggerkind": "event", "triggerreference": "first", "causationid": "first"}
    told = [one for one in playbook.events() if one["source"] == f"/runs/{run['run_id']}"]
    assert [(carried | {"depth": 1}).items() <= one.items() for one in told] == [True, True]
    taking = playbook.start("workflow", "react", run_id=run["run_id"])
    assert refusal(taking) == (422, "invalid_input")


def test_filters_choose_as_a_views_do_and_the_rest_is_counted(playbook):
    totals = {"type": "object", "required": ["total"], "properties": {"total": {"type": "number"}}}
    endless = "${ (() => { while ($data.spin) {} return $data.a.b; })() }"
    filters = [
        {"type": "paid", "schema": totals, "data": "${ $data.total > 100 }"},
        {"type": "note", "subject": "urgent"},
        {"type": "odd", "data": endless},
    ]
    source = scheduled({"on": {"any": [{"with": one} for one in filters]}})
    start = playbook.define("workflow", "react", source)["schedule"]["events"]["position"]
    playbook.publish(
        event({"total": 101}, "paid", id="large"),
        event({"total": 1}, "paid"),
        event({"total": "much"}, "paid"),
        event(None, "note", subject="urgent", id="urgent"),
        event(None, "note", subject="later"),
        event({}, "odd"),
        event({"spin": True}, "odd"),
        event({"a": {"b": True}}, "odd", id="after-the-limit"),
        event("x" * (900 << 10), "note", subject="urgent", id="long"),
    )
    # As long as an event may be, and then a time is added.
    empty = event("", "note", subject="urgent")
    playbook.produce([empty | {"data": "x" * ((1 << 20) - len(json.dumps(empty)))}])

    counts = settled(playbook, "react")

    assert references(playbook, "react") == ["after-the-limit", "large", "long", "urgent"]
    assert {run["status"] for run in playbook.runs()} == {"succeeded"}
    assert [counts[name] for name in ("filter_errors", "mismatched", "too_large")] == [2, 1, 1]
    assert counts["last_filter_error"]["offset"] == counts["last_mismatch"]["offset"] + 4 > start
    shown = playbook.deployment.cli("triggers", playbook.id).stdout
    assert shown.splitlines()[1].split() == ["react", "0", "4", "0"]
    assert "react: 2 events made a filter throw. The last, at offset" in shown
    assert "react: 1 event broke a filter's schema." in shown


def test_odd_events_from_a_kafka_producer_stop_no_trigger(playbook):
    thrower = "${ (() => { if ($data?.raise) throw new Error($data.raise); return true; })() }"
    playbook.define("workflow", "react", scheduled(on("t", data=thrower)))
    deep = json.loads("[" * 511 + "]" * 511)
    playbook.produce(
        [
            event({"raise": "half \ud83d"}),
            event("half \ud83d", id="half-in-data"),
            event(id="half \ud83d"),
            event(callchain="half \ud83d"),
            event(id="é" * 5000),
            event(deep, id="deep"),
            event(id="odd-attributes", depth="many", callchain=7),
            b"not an event",
            json.dumps(event(id="spaced"), indent=2).encode() + b"\n",
        ]
    )

    assert settled(playbook, "react")["filter_errors"] == 1
    expected = ["deep", "half-in-data", "odd-attributes", "spaced", "é" * 1000]
    assert references(playbook, "react") == expected
    assert playbook.runs(status="failed") == []


def test_a_workflow_is_started_by_nothing_that_it_or_its_calls_wrote(playbook):
    disguised = emit("t", source="/elsewhere", correlationid="other", causationid="other")
    playbook.define("workflow", "inner", workflow(disguised))
    filters = [{"with": {"type": type}} for type in ("t", "run_started", "run_succeeded")]
    tasks = disguised, {"call": call("workflow", "inner")}
    playbook.define("workflow", "react", scheduled({"on": {"any": filters}}, *tasks))

    ok(playbook.start("workflow", "react"))
    playbook.publish(event(id="outside"))
    settled(playbook, "react")

    assert references(playbook, "react") == ["outside"]
    chains = [(one.get("callchain"), one.get("depth")) for one in playbook.events(type="t")]
    manual, triggered = ([("react", depth), ("react,inner", depth)] for depth in (None, 1))
    assert chains == [*manual, (None, None), *triggered]

    ok(playbook.start("workflow", "inner"))
    assert settled(playbook, "react")["started"] == 1 + len(["started", "emitted", "succeeded"])
    assert refusal(playbook.post("/events", event(callchain="react"))) == (422, "invalid_input")


def test_two_workflows_that_start_each_other_stop_at_a_depth_of_eight(playbook):
    playbook.define("workflow", "ping", scheduled(on("ping"), emit("pong")))
    playbook.define("workflow", "pong", scheduled(on("pong"), emit("ping")))
    playbook.publish(event(type="ping"))

    trigger(playbook, "ping", too_deep=1, started=4)
    assert settled(playbook, "pong")["started"] == 4
    depths = [one.get("depth", 0) for one in playbook.events() if one["type"] in ("ping", "pong")]
    assert depths == list(range(9))


def test_nothing_starts_while_a_workflow_has_no_trigger_or_is_retired(playbook):
    def publish(id):
        playbook.publish(event(id=id))

    playbook.define("workflow", "react", scheduled(on("t")))
    publish("first")
    settled(playbook, "react")
    assert resave(playbook, "react", workflow(emit("x")))["schedule"] is None
    publish("without")
    resave(playbook, "react", scheduled(on("t")))
    publish("second")
    settled(playbook, "react")
    assert ok(playbook.post("/definitions/workflow/react/retire"))["schedule"] is None
    publish("retired")
    resave(playbook, "react", scheduled(on("t")))
    publish("third")

    assert settled(playbook, "react")["started"] == 1
    assert references(playbook, "react") == ["first", "second", "third"]
    shown = json.loads(playbook.deployment.cli("triggers", playbook.id, "--json").stdout)
    assert shown["react"]["events"]["started"] == 1
