"""The runs of `cron` and `every`. Saves are dated back, so that a run is due at once."""

import uuid

import pytest

from playfold.engine.catalog.commands import COMMANDS, SEMANTICS, SaveDefinition
from playfold.engine.events.times import format_time
from playfold.platform.clock import now_ms
from tests.harness.playbook import ok, patiently, workflow
from tests.harness.triggers import PASS_ON, references, resave, scheduled
from tests.harness.waiting import eventually

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
HOURLY = {"every": {"hours": 1}}
NAP = {"nap": {"wait": {"hours": 5}}}
FLEET = ("gateway", "runner", "runner")


@pytest.fixture
def shop(fleet):
    return fleet.playbook(f"p-{uuid.uuid4().hex[:12]}")


def save_at(shop, time, name, source):
    stamp = {"id": uuid.uuid4().hex, "time": time, "caller": "ada", "playbook": shop.id}
    what = {"type": "workflow", "name": name, "source": source, "semantics": SEMANTICS}
    save = SaveDefinition(**stamp, **what, expected_version=0, limit=256)
    producer = shop.deployment.producer()
    producer.produce(f"{shop.deployment.prefix}catalog", COMMANDS.encode(save))
    assert producer.flush(60) == 0


def runs(shop, **search):
    return ok(patiently(lambda: shop.get("/runs", **search)))["items"]


def next_due(shop, name):
    return ok(shop.get(f"/definitions/workflow/{name}"))["schedule"]["next_due"]


def after_every_timer_has_looked(shop):
    """Each partition looks at all of its timers at once, and both get some of these."""
    prefix = f"probe-{uuid.uuid4().hex[:6]}"
    names = {f"{prefix}-{n}" for n in range(12)}
    for name in names:
        save_at(shop, now_ms() - HOUR, name, scheduled(HOURLY))
    eventually(lambda: names <= {run["name"] for run in runs(shop, status="succeeded")})


def test_of_the_missed_times_the_latest_runs_once_through_a_save_and_a_kill(fleet, shop):
    saved = now_ms() - 5 * HOUR - MINUTE
    due = format_time(saved + 5 * HOUR)
    save_at(shop, saved, "hourly", scheduled(HOURLY))

    run = shop.ended(eventually(lambda: runs(shop))[0]["run_id"])
    assert (run["triggerkind"], run["triggerreference"], run["caller"]) == ("every", due, "ada")
    assert run["output"] == {"schedule": {"due": due}}
    told = [(e["triggerkind"], e["triggerreference"], e.get("depth")) for e in shop.events()]
    assert told == [("every", due, None)] * 2

    resave(shop, "hourly", scheduled(HOURLY, {"other": {"set": {"a": 1}}}))
    assert next_due(shop, "hourly") == format_time(saved + 6 * HOUR)
    assert next_due(shop, "hourly") in fleet.cli("triggers", shop.id).stdout
    fleet.stop("runner", kill=True)
    fleet.stop("runner", kill=True)
    fleet.start("runner", "runner")
    after_every_timer_has_looked(shop)
    assert references(shop, "hourly") == [due]


def test_nothing_that_was_due_before_the_save_runs(shop):
    shop.define("workflow", "daily", scheduled({"every": {"days": 1}}))
    after_every_timer_has_looked(shop)
    assert references(shop, "daily") == []


def test_cron_runs_at_the_zones_own_time(shop):
    schedule = {"cron": "0 0 * * *", "time_zone": "Asia/Kathmandu"}
    save_at(shop, now_ms() - 2 * DAY, "nightly", scheduled(schedule))

    run = eventually(lambda: runs(shop))[0]
    assert (run["triggerkind"], run["triggerreference"][10:]) == ("cron", "T18:15:00.000Z")


def test_a_time_is_passed_over_while_the_last_run_goes_on_and_is_not_made_up(fleet, shop):
    soon = now_ms() + 5000
    save_at(shop, soon - 2 * HOUR, "slow", scheduled(HOURLY, NAP))
    save_at(shop, soon - HOUR, "witness", scheduled(HOURLY))
    eventually(lambda: runs(shop, name="witness") and runs(shop, name="slow"))
    after_every_timer_has_looked(shop)
    (going_on,) = runs(shop, name="slow")

    ok(shop.post(f"/runs/{going_on['run_id']}/cancel"))
    shop.ended(going_on["run_id"])
    resave(shop, "slow", scheduled(HOURLY))
    after_every_timer_has_looked(shop)

    assert references(shop, "slow") == [going_on["triggerreference"]]
    assert references(shop, "witness") == [format_time(soon)]


@pytest.mark.slow
def test_a_timer_goes_on_by_itself_until_it_is_removed(shop):
    names = ["kept", "removed", "retired"]
    saved = now_ms() - MINUTE
    for name in names:
        save_at(shop, saved, name, scheduled({"every": "PT1M"}))
    eventually(lambda: {run["name"] for run in runs(shop)} == {*names})
    resave(shop, "removed", workflow(PASS_ON))
    ok(shop.post("/definitions/workflow/retired/retire"))

    eventually(lambda: len(runs(shop, name="kept")) == 2, seconds=120)
    after_every_timer_has_looked(shop)

    times = [format_time(saved + n * MINUTE) for n in (1, 2)]
    assert [references(shop, name) for name in names] == [times, times[:1], times[:1]]
