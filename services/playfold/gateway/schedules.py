"""The status of a workflow's triggers, which is shown with its definition."""

import time
from dataclasses import dataclass

from playfold.agents.definitions import Documents
from playfold.agents.triggers.limits import max_running
from playfold.agents.triggers.positions import first_cursor
from playfold.agents.triggers.timetable import Timetable
from playfold.engine.catalog.model import Definition, Playbook
from playfold.engine.events.times import format_time
from playfold.engine.views.records import trigger_key
from playfold.engine.views.serving.state import ServedState
from playfold.engine.views.trigger_cursor import FilterFailure, TriggerCursor
from playfold.platform.backoff import Backoff
from playfold.platform.clock import now_ms

_END_SECONDS = 0.5
_RETRY_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class EventTriggerInfo:
    """Its counts begin at the save that gave the workflow `schedule.on`."""

    position: int
    lag: int | None
    """How many of the history's offsets it has yet to read. None while Kafka does not answer."""
    started: int
    running: int
    max_running: int
    """While this many of its runs have not ended, further events wait in the history."""
    filter_errors: int
    last_filter_error: FilterFailure | None
    mismatched: int
    last_mismatch: FilterFailure | None
    too_deep: int
    too_large: int
    lost: int
    """How many offsets it passed unread, because the history was trimmed or recreated."""
    error: str | None
    """Why it cannot go on for now."""


@dataclass(frozen=True, slots=True)
class ScheduleInfo:
    next_due: str | None
    """When its `cron` or `every` trigger next starts a run."""
    events: EventTriggerInfo | None


class Schedules:
    def __init__(self, state: ServedState, documents: Documents) -> None:
        self._state = state
        self._documents = documents
        self._backoff = Backoff(_RETRY_SECONDS, _RETRY_SECONDS)
        """While Kafka is down, a list of workflows must not wait for it once for each."""

    async def of(self, playbook: Playbook, definition: Definition) -> ScheduleInfo:
        due = (await Timetable.of(definition, self._documents.workflow)).next(now_ms())
        events = None
        if versions := definition.reacting(definition.current):
            end = await self._end(playbook)
            cursor = self._state.checkpoints.triggers.get(trigger_key(playbook.id, definition.name))
            if cursor is None or cursor.first_version != versions[0].number:
                cursor = first_cursor(versions[0])
            events = _shown(cursor, playbook, end)
        return ScheduleInfo(format_time(due) if due else None, events)

    async def _end(self, playbook: Playbook) -> int | None:
        if not self._backoff.due:
            return None
        history, began = self._state.history(playbook), time.monotonic()
        ends = await self._state.cluster.ends([history], _END_SECONDS)
        if not ends and time.monotonic() > began + _END_SECONDS:
            self._backoff.failed()
        return ends.get(history)


def _shown(cursor: TriggerCursor, playbook: Playbook, end: int | None) -> EventTriggerInfo:
    return EventTriggerInfo(
        position=cursor.position,
        lag=None if end is None else max(0, end - cursor.position),
        started=cursor.started,
        running=cursor.running,
        max_running=max_running(playbook),
        filter_errors=cursor.filter_errors,
        last_filter_error=cursor.last_filter_error,
        mismatched=cursor.mismatched,
        last_mismatch=cursor.last_mismatch,
        too_deep=cursor.too_deep,
        too_large=cursor.too_large,
        lost=cursor.lost,
        error=cursor.error,
    )
