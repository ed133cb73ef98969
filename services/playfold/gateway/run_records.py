"""Turns a run's stored records into the JSON that the API returns."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, cast

from cachetools import LRUCache
from msgspec import Raw

from playfold.agents.runs.records import Ended, Job, Journalled, Started, TriggerKind, called_id
from playfold.agents.runs.steps import steps_and_calls, steps_record
from playfold.agents.runs.store.rows import Row
from playfold.agents.runs.store.run_store import RunStore
from playfold.agents.workflows.journal import Entry
from playfold.engine.events.json_text import members
from playfold.engine.events.times import format_time
from playfold.platform.problems import Cause, Conflict, InvalidInput, Unavailable
from playfold.platform.strict_json import dump_json

Status = Literal["started", "succeeded", "rejected", "failed"]

_CURSOR = re.compile(r"([0-9]{1,18})\.([0-9a-f]{32})")

_CACHED_RUNS = 16


@dataclass(frozen=True, slots=True)
class RunSummary:
    run_id: str
    status: Status
    type: str
    name: str
    version: int
    caller: str
    called_by: str | None
    """The id of the workflow's run that called this one."""
    started_at: str
    ended_at: str | None
    triggerkind: TriggerKind | None
    """Set if the workflow's `schedule` started the run."""
    triggerreference: str | None
    """The id of the event that started it, or the due time."""


@dataclass(frozen=True, slots=True)
class Run(RunSummary):
    input: Any
    output: Any
    rejection: dict[str, Any] | None
    """The `reason`, `kind` and `detail` of a run that was rejected or has failed."""
    record: dict[str, Any]
    """What ran, and how. Besides `type`, `name` and `version`, its fields depend on the type."""
    note: str | None = None
    """Why a run that has not ended is not going on: no runner is up. It is not stored."""


def summary(row: Row) -> RunSummary:
    return RunSummary(
        run_id=row.run_id,
        status=cast(Status, row.stage) if row.ended else "started",
        type=row.type,
        name=row.name,
        version=row.version,
        caller=row.caller,
        called_by=row.called_by,
        started_at=format_time(row.time),
        ended_at=None if row.ended_at is None else format_time(row.ended_at),
        triggerkind=row.triggerkind,
        triggerreference=row.triggerreference,
    )


def shown(record: Job | Started | Ended) -> Run:
    job = record if isinstance(record, Job) else record.job
    ended = record if isinstance(record, Ended) else None
    rejection = None
    if ended and ended.status != "succeeded":
        why = {"reason": None, "kind": None} | json.loads(ended.result)
        rejection = {name: Raw(dump_json(value)) for name, value in why.items()}
    what = {"type": job.type, "name": job.name, "version": job.version}
    return Run(
        run_id=job.run_id,
        status=ended.status if ended else "started",
        type=job.type,
        name=job.name,
        version=job.version,
        caller=job.caller,
        called_by=job.parent.run_id if job.parent else None,
        started_at=format_time(job.time),
        ended_at=format_time(ended.time) if ended else None,
        triggerkind=job.trigger.kind if job.trigger else None,
        triggerreference=job.trigger.reference if job.trigger else None,
        input=Raw(job.input),
        output=Raw(ended.result) if ended and not rejection else None,
        rejection=rejection,
        record=what | (members(ended.details) if ended else {}),
    )


def require_readable(row: Row) -> None:
    if row.stage == "unreadable":
        detail = "The run is stored in a format that this gateway cannot read."
        raise Unavailable("starting", f"{detail} It needs an upgrade.")


def require_same(row: Row, job: Job) -> None:
    """Refuses a job whose `run_id` already belongs to a different request."""
    require_readable(row)
    if row.stage == "erased":
        raise Conflict(
            "taken", "A run with this `run_id` was erased. Give this one a `run_id` of its own."
        )
    if row.digest != job.digest:
        raise Conflict(
            "taken",
            f"The run {job.run_id!r} was started with another input, or of another definition. "
            "Give this one a `run_id` of its own.",
        )


def cursor_of(row: Row) -> str:
    return f"{row.time}.{row.key.hex()}"


def position_of(cursor: str) -> tuple[int, bytes]:
    if match := _CURSOR.fullmatch(cursor):
        return int(match[1]), bytes.fromhex(match[2])
    rule = "Give the last page's `next_cursor`."
    raise InvalidInput(f"The cursor is not one of this list. {rule}", [Cause(rule, "/cursor")])


class _JournalPrefix(NamedTuple):
    """How many records of a journal have been read, and the steps and calls in them."""

    records: int = 0
    entries: tuple[Entry, ...] = ()


class Progress:
    """Caches the journals that callers poll, and fetches only the records that are new."""

    def __init__(self, run_store: RunStore) -> None:
        self._run_store = run_store
        self._cache: LRUCache[str, _JournalPrefix] = LRUCache(_CACHED_RUNS)
        run_store.on_erased.append(self._cache.clear)

    async def of(self, job: Job, row: Row) -> dict[str, Any]:
        """The members that the run's record will have once it ends, as they stand now."""
        index, read = self._run_store.index, self._cache.get(job.id, _JournalPrefix())
        if unread := index.journal(row)[read.records :]:
            records = await self._run_store.read(unread)
            new = (e for r in records if isinstance(r, Journalled) for e in r.entries)
            read = _JournalPrefix(
                read.records + len(unread), (*read.entries, *steps_and_calls(new))
            )
        if not index.is_erased(row.key):
            self._cache[job.id] = read

        def called(key: str) -> str | None:
            run_id = called_id(job, key)
            return run_id if index.find(job.playbook, run_id) else None

        return steps_record(read.entries, called)
