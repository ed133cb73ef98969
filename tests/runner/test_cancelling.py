"""Cancelling runs that are queued, waiting or calling, with and without a runner."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.models import Hold
from tests.harness.playbook import call, ok, patiently, refusal, workflow
from tests.harness.triggers import PASS_ON, emit
from tests.harness.waiting import eventually

NAP = {"nap": {"wait": {"hours": 1}}}
CANCELLED = ["run_started", "run_rejected"]
FLEET = ("gateway", "runner", "runner")


@pytest.fixture
def shop(fleet):
    playbook = fleet.playbook(f"p-{uuid.uuid4().hex[:12]}")
    playbook.define("workflow", "inner", workflow(emit("napping"), NAP, emit("woken")))
    playbook.define("workflow", "middle", workflow({"call": call("workflow", "inner")}))
    caught = {"try": [{"call": call("workflow", "middle")}], "catch": {"do": [emit("caught")]}}
    playbook.define("workflow", "outer", workflow(PASS_ON, {"attempt": caught}))
    return playbook


def napping(shop):
    """Starts `outer`, and waits until it has called down to the `wait`."""
    ok(shop.start("workflow", "outer", run_id="top", wait=0))
    eventually(lambda: shop.events(type="napping"))


def cancel(shop, run_id):
    return ok(shop.post(f"/runs/{run_id}/cancel"))


def kinds(shop):
    ended = (shop.ended(run["run_id"]) for run in shop.runs())
    return {run["name"]: (run["rejection"] or {}).get("kind") for run in ended}


def test_a_run_ends_with_those_that_it_awaits_and_no_catch_keeps_it_going(shop):
    napping(shop)

    cancel(shop, "top")

    assert kinds(shop) == dict.fromkeys(("outer", "middle", "inner"), "cancelled")
    assert [shop.told(run["run_id"])[-1] for run in shop.runs()] == ["run_rejected"] * 3
    told = [one["data"] for one in shop.events(type="run_rejected")]
    assert told == [{"reason": "conflict", "kind": "cancelled"}] * 3
    assert shop.events(type="caught") == shop.events(type="woken") == []
    ended = shop.ended("top")
    assert [step["name"] for step in ended["record"]["steps"]] == ["pass-on"]
    assert cancel(shop, "top") == ended


def test_a_workflow_can_catch_that_the_run_it_called_was_cancelled(shop):
    napping(shop)

    cancel(shop, shop.runs(name="middle")[0]["run_id"])

    assert kinds(shop) == {"outer": None, "middle": "cancelled", "inner": "cancelled"}
    assert len(shop.events(type="caught")) == 1


def test_the_caller_of_a_reasoning_function_is_told_and_the_model_is_not_awaited(fleet, shop):
    shop.define("reasoning", "echo", "---\nmodel: openai/small\n---\nHello\n")
    fleet.models.script(hold := Hold())
    with ThreadPoolExecutor(1) as thread:
        asking = thread.submit(shop.start, "reasoning", "echo", run_id="slow")
        assert hold.reached.wait(60)
        assert fleet.cli("cancel", shop.id, "slow").stdout == "Cancelled slow.\n"
        assert refusal(asking.result()) == (409, "cancelled")
    fleet.models.reset()


def test_a_run_that_has_ended_stays_as_it_is_and_an_unknown_one_is_refused(fleet, shop):
    shop.define("workflow", "quick", workflow(PASS_ON))
    done = ok(shop.start("workflow", "quick", run_id="done"))

    assert cancel(shop, "done") == done
    assert "had already ended as succeeded" in fleet.cli("cancel", shop.id, "done").stdout
    assert refusal(shop.post("/runs/unknown/cancel")) == (404, "not_found")


def test_a_cancel_waits_for_a_runner_and_no_further_step_is_taken(fleet, shop):
    napping(shop)
    fleet.stop("runner", kill=True)
    fleet.stop("runner", kill=True)
    shop.define("workflow", "queued", workflow(emit("began")))
    ok(patiently(lambda: shop.start("workflow", "queued", run_id="q", wait=0)))
    for run_id in ("top", "q"):
        reply = patiently(lambda: shop.post(f"/runs/{run_id}/cancel?wait=0"))  # noqa: B023
        assert ok(reply)["status"] == "started"

    fleet.start("runner", "runner")

    assert kinds(shop) == dict.fromkeys(("outer", "middle", "inner", "queued"), "cancelled")
    assert shop.told("q") == shop.told("top") == CANCELLED
    assert [step["name"] for step in shop.ended("top")["record"]["steps"]] == ["pass-on"]
