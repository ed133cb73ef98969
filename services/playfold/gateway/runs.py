"""Starting and cancelling runs, and reading their records."""

import asyncio
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from playfold.agents.runs.records import RUN_ID, Ended, Job, Started, digest_of, problem_of
from playfold.agents.runs.store.rows import Row
from playfold.agents.runs.store.run_store import NotReadBack
from playfold.agents.runs.store.runners import NO_RUNNER
from playfold.engine.catalog.model import RECALL, WORKFLOW
from playfold.engine.documents.schema import require_small
from playfold.engine.views.serving.routes import MAX_AGE_HELP
from playfold.engine.views.serving.snapshots import Freshness
from playfold.gateway.context import GatewayContext
from playfold.gateway.definitions import MAX_WAIT_SECONDS, Position
from playfold.gateway.recall_runs import RecallRuns
from playfold.gateway.run_records import Progress, Run, require_readable, require_same, shown
from playfold.platform.clock import now_ms
from playfold.platform.http.bodies import Body
from playfold.platform.names import new_id
from playfold.platform.problems import InvalidInput, NotFound, quoted
from playfold.platform.signals import first
from playfold.platform.strict_json import dump_json


class NewRun(Body):
    input: Any = Field({}, description="Checked against `input.schema`; at most 256 KiB")
    after: Position | Literal["now"] | None = Field(
        None, description="Wait up to 3 s for the view to read this far"
    )
    previous: bool = Field(False, description="Accept the last view that was live")
    max_age: float | None = Field(None, ge=0, allow_inf_nan=False, description=MAX_AGE_HELP)
    run_id: str | None = Field(
        None,
        pattern=f"^{RUN_ID}$",
        description="A repeat returns that run; with another input it is a conflict",
    )
    wait: float = Field(
        MAX_WAIT_SECONDS,
        ge=0,
        le=MAX_WAIT_SECONDS,
        description="Seconds to wait for a reasoning function or a workflow to end",
    )


class Runs:
    def __init__(self, context: GatewayContext) -> None:
        self._state = context.state
        self._run_store = context.run_store
        self._recalls = RecallRuns(context)
        self._progress = Progress(context.run_store)

    async def run(
        self, caller: str, id: str, type: str, name: str, new: NewRun, stopping: asyncio.Event
    ) -> Run:
        if type != RECALL:
            if new.previous:
                raise InvalidInput.at("/previous", "Only a recall function has a previous view.")
            if new.max_age is not None:
                rule = "Only a recall function has a view, and so an age."
                raise InvalidInput.at("/max_age", rule)
            await self._state.current_catalog()
        # A recall run with no `run_id` looks nothing up. It needs only a partition for its record.
        if type != RECALL or new.run_id or not self._run_store.runs.partitions:
            await self._run_store.require_ready()
        playbook, definition = await self._state.definition(id, type, name)
        input = {} if new.input is None else new.input
        job = Job(
            *(new_id(), now_ms(), caller, id, new.run_id or new_id(), type, name),
            *(definition.current.number, dump_json(input), digest_of(type, name, input)),
        )
        # A run that exists is returned even after its definition is retired.
        row = self._run_store.index.find(id, job.run_id) if new.run_id else None
        if row is None:
            playbook.require_active()
            definition.require_active()
        found: Job | Ended | Row
        if type == RECALL:
            freshness = Freshness(new.after, new.previous, max_age_seconds=new.max_age)
            found = await self._recalls.run(playbook, job, freshness, named=new.run_id is not None)
        else:
            found = row or await self._enter(job, named=new.run_id is not None)
        if isinstance(found, Row):
            require_same(found, job)
        record = await self._latest(found, new.wait, stopping) if isinstance(found, Row) else found
        if isinstance(record, Ended) and record.status != "succeeded":
            raise problem_of(record)
        return await self._shown(record)

    async def get(self, id: str, run_id: str, wait: float, stopping: asyncio.Event) -> Run:
        return await self._with_progress(await self._find(id, run_id), wait, stopping)

    async def cancel(
        self, caller: str, id: str, run_id: str, wait: float, stopping: asyncio.Event
    ) -> Run:
        row = await self._find(id, run_id)
        require_readable(row)
        if not row.ended:
            await self._run_store.cancel(row, caller)
            wait = 0 if await self._run_store.runners.none_is_up() else wait
        return await self._with_progress(row, wait, stopping)

    async def _find(self, id: str, run_id: str) -> Row:
        await self._state.playbook(id)
        row = self._run_store.index.find(id, run_id)
        if not (row and row.ended) or row.repeatable:
            await self._run_store.sync()
            row = self._run_store.index.find(id, run_id)
        if row is None or not (row.listed or row.stage == "unreadable"):
            raise _no_such_run(id, run_id)
        return row

    async def _with_progress(self, row: Row, wait: float, stopping: asyncio.Event) -> Run:
        record = await self._latest(row, wait, stopping)
        run = await self._shown(record)
        if not (isinstance(record, Started) and run.type == WORKFLOW):
            return run
        row = self._run_store.index.row(row.key) or row
        if _has_ended(row):  # Just now, and its journal has left the index.
            return await self._shown(await self._latest(row, 0, stopping))
        return replace(run, record=run.record | await self._progress.of(record.job, row))

    async def _shown(self, record: Job | Started | Ended) -> Run:
        run = shown(record)
        # A gateway answers a recall run itself, unless a workflow called it.
        needs_runner = run.status == "started" and (run.type != RECALL or run.called_by)
        if needs_runner and await self._run_store.runners.none_is_up():
            return replace(run, note=NO_RUNNER)
        return run

    async def _enter(self, job: Job, *, named: bool) -> Row | Job:
        """Queues the job for a runner. `named` says that the caller chose its `run_id`."""
        require_small(job.input)
        try:
            return await self._run_store.enter(job)
        except NotReadBack:
            if named:
                raise
            return job  # No other request has this id, and a retry would start a second run.

    async def _latest(
        self, row: Row, wait: float, stopping: asyncio.Event
    ) -> Job | Started | Ended:
        """Waits for the run's end, unless this gateway is stopping: the run goes on without it."""
        run_id = row.run_id
        if wait and not _has_ended(row):
            await first(self._run_store.until(row, _has_ended, wait), stopping.wait())
            row = self._run_store.index.row(row.key) or row
        require_readable(row)
        (record,) = await self._run_store.read([row.address])
        if not isinstance(record, Job | Started | Ended):
            raise _no_such_run(row.playbook, run_id)
        return record


def _has_ended(row: Row) -> bool:
    """Also true if this gateway will never see it end."""
    return row.ended or row.stage in ("unreadable", "erased")


def _no_such_run(id: str, run_id: str) -> NotFound:
    return NotFound(f"The playbook {id!r} has no run {quoted(run_id)}. Runs are kept for 30 days.")
