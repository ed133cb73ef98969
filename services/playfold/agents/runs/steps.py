"""A workflow's steps and calls, as its run's record shows them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from playfold.agents.workflows.journal import Entry, steps
from playfold.engine.events.times import format_time

MAX_STEPS_SHOWN = 1000
"""A run's record lists at most this many steps, and as many calls: the latest ones."""


def steps_and_calls(journal: Iterable[Entry]) -> list[Entry]:
    """The entries that `steps_record` needs, without the calls' outputs, which can be large."""
    return [
        entry if entry.kind == "step" else replace(entry, value=None)
        for entry in journal
        if entry.kind in ("step", "call")
    ]


def steps_record(journal: Sequence[Entry], called: Callable[[str], str | None]) -> dict[str, Any]:
    """`called` gives the id of the run that a call's key stands for, if that run was started."""
    finished = steps(journal)
    calls = [entry for entry in journal if entry.kind == "call"]
    return {
        "steps_taken": len(finished),
        "steps": [
            {
                "name": step.name,
                "path": step.path,
                "status": step.status,
                "started_at": format_time(step.started_at),
                "ended_at": format_time(step.ended_at),
                "error": step.error,
            }
            for step in finished[-MAX_STEPS_SHOWN:]
        ],
        "calls": [
            {"step": call.name, "run_id": run_id}
            for call in calls[-MAX_STEPS_SHOWN:]
            if (run_id := called(call.key))
        ],
    }
