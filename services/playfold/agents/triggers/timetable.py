"""When a workflow's timers are due, and which due time may start a run."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

from playfold.agents.runs.records import TriggerKind
from playfold.agents.workflows.limits import MAX_MS
from playfold.agents.workflows.model import Workflow
from playfold.agents.workflows.timers import Timer
from playfold.engine.catalog.model import Definition, Version


class Due(NamedTuple):
    time: int
    kind: TriggerKind


@dataclass(frozen=True, slots=True)
class Timetable:
    version: Version
    timers: dict[Timer, int]
    """Each timer, and when it was first saved in its present form."""
    exported_at: int = 0
    """For an imported playbook, the time of the export. Due times up to then start no run."""

    @classmethod
    async def of(cls, definition: Definition, read: Callable[[str], Awaitable[Workflow]]) -> Self:
        """A save that leaves a timer as it was does not restart it, or lose its due time."""
        versions = definition.versions[definition.retired_versions :]
        current, timers = definition.current, dict[Timer, int]()
        kept: list[Timer] | None = None
        for version in reversed(versions):
            schedule = (await read(version.source)).schedule
            own = schedule.timers if schedule else ()
            kept = [timer for timer in own if kept is None or timer in kept]
            if not kept:
                break
            timers |= dict.fromkeys(kept, version.time)
        return cls(current, timers, definition.exported_at)

    def latest(self, now: int) -> Due | None:
        """The latest due time up to `now`. Earlier ones that were missed start no run.

        None if it is so old that the index may have forgotten whether it had its run.
        """
        found = ((timer.latest(since, now), timer) for timer, since in self.timers.items())
        oldest = max(now - MAX_MS, self.exported_at)
        recent = (Due(time, timer.kind) for time, timer in found if time and time > oldest)
        return max(recent, default=None)

    def next(self, now: int) -> int | None:
        found = (timer.next(since, now) for timer, since in self.timers.items())
        return min(filter(None, found), default=None)
