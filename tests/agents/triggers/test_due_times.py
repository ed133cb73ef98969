import asyncio
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from playfold.agents.triggers.timetable import Due, Timetable
from playfold.agents.workflows.document import read_workflow
from playfold.agents.workflows.timers import Cron, Every
from playfold.engine.catalog.model import Definition, Version
from tests.harness.triggers import scheduled

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000


def ms(text):
    return int(datetime.fromisoformat(text).timestamp()) * 1000


def following(timer, now, count):
    return [now := timer.next(0, now) for _ in range(count)]


@pytest.mark.parametrize(
    ("expression", "zone", "after", "expected"),
    [
        # In Paris 02:00 to 03:00 is skipped on 29 March 2026, and repeated on 25 October.
        ("30 2 * * *", "Europe/Paris", "03-28T12:00Z", ["03-29T01:00Z", "03-30T00:30Z"]),
        ("*/20 2 * * *", "Europe/Paris", "03-28T12:00Z", ["03-29T01:00Z", "03-30T00:00Z"]),
        ("30 * * * *", "Europe/Paris", "03-29T00:30Z", ["03-29T01:00Z", "03-29T01:30Z"]),
        ("30 2 * * *", "Europe/Paris", "10-24T12:00Z", ["10-25T00:30Z", "10-26T01:30Z"]),
        ("*/30 * * * *", "Europe/Paris", "10-25T00:00Z", ["10-25T00:30Z", "10-25T02:00Z"]),
        ("15 2 * * *", "Australia/Lord_Howe", "10-03T00:00Z", ["10-03T15:30Z", "10-04T15:15Z"]),
    ],
)
def test_a_skipped_time_is_due_after_the_gap_and_a_repeated_one_once(
    expression, zone, after, expected
):
    due = following(Cron(expression, ZoneInfo(zone)), ms(f"2026-{after}"), 2)
    assert due == [ms(f"2026-{time}") for time in expected]


@pytest.mark.parametrize("expression", ["* * * * *", "*/20 * * * *", "30 2 * * *", "10 1-3 * * *"])
@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("Europe/Paris", "2026-03-29T01:00Z"),
        ("Europe/Paris", "2026-10-25T01:00Z"),
        ("Europe/Dublin", "2026-10-25T01:00Z"),
        ("Australia/Lord_Howe", "2026-04-04T15:00Z"),
    ],
)
def test_the_latest_due_time_is_always_one_that_was_announced_as_next(expression, zone, change):
    cron, middle = Cron(expression, ZoneInfo(zone)), ms(change)
    due = following(cron, middle - 26 * HOUR, 1800 if expression == "* * * * *" else 100)
    for minute in range(middle - 2 * HOUR, middle + 2 * HOUR, 5 * MINUTE):
        for now in (minute - 1, minute, minute + 1):
            assert cron.latest(0, now) == max(time for time in due if time <= now)
            assert cron.next(0, now) == min(time for time in due if time > now)


@pytest.mark.parametrize("timer", [Every(HOUR), Cron("0 * * * *", ZoneInfo("UTC"))])
def test_only_times_after_the_save_are_due(timer):
    assert [timer.latest(DAY, now) for now in (0, DAY, DAY + HOUR - 1)] == [None] * 3
    assert timer.latest(DAY, DAY + HOUR) == timer.next(DAY, 0) == timer.next(DAY, DAY) == DAY + HOUR


def timetable(*schedules, **fields):
    """Of versions that were saved a minute apart, the first at one minute."""

    async def read(source):
        return read_workflow(source)

    versions = [Version(n, scheduled(one), n * MINUTE, "ada") for n, one in enumerate(schedules, 1)]
    definition = Definition("workflow", "flow", versions, **fields)
    return asyncio.run(Timetable.of(definition, read))


def test_a_due_time_before_an_export_starts_no_run_after_the_import():
    imported = timetable({"every": "PT1H"}, exported_at=2 * HOUR)
    assert imported.latest(2 * HOUR) is None
    assert imported.latest(3 * HOUR).time == MINUTE + 2 * HOUR


def test_an_interval_restarts_only_when_it_changes_or_the_workflow_is_revived():
    hourly, daily = {"every": "PT1H"}, {"every": "P1D"}
    assert timetable(hourly, hourly | {"cron": "0 9 * * *"}, hourly).next(0) == MINUTE + HOUR
    assert timetable(hourly, daily, hourly).next(0) == 3 * MINUTE + HOUR
    assert timetable(hourly, hourly, retired_versions=1).next(0) == 2 * MINUTE + HOUR


def test_of_two_timers_the_latest_due_time_counts():
    both = timetable({"every": "PT1H", "cron": "30 * * * *"})
    assert both.latest(HOUR) == Due(30 * MINUTE, "cron")
    assert both.latest(HOUR + MINUTE) == Due(HOUR + MINUTE, "every")


def test_a_time_so_old_that_its_run_may_be_forgotten_is_not_due():
    yearly = timetable({"cron": "0 0 2 1 *"})
    assert yearly.latest(28 * DAY) == Due(DAY, "cron")
    assert yearly.latest(29 * DAY) is None
