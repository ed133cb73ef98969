"""A run in progress on a runner: writing its start, journal and ending, and calling other runs."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from playfold.agents.runs.record_keys import run_hash
from playfold.agents.runs.records import (
    RUNS,
    Ended,
    Job,
    Journalled,
    Started,
    called_id,
    ending,
)
from playfold.agents.runs.run_events import end_event, start_event
from playfold.agents.runs.steps import steps_and_calls, steps_record
from playfold.agents.runs.store.rows import Row
from playfold.agents.runs.store.run_store import RunStore
from playfold.engine.events.outgoing import Outgoing
from playfold.platform.clock import now_ms
from playfold.platform.kafka import ProducerRecord, topics
from playfold.platform.problems import Conflict, Problem, Unavailable, quoted, refusal
from playfold.platform.store.key_value import StoreLost
from playfold.runner.metrics import ENDED
from playfold.runner.outbox import Outbox, Write

log = logging.getLogger(__name__)

T = TypeVar("T")

Handler = Callable[["OpenRun"], Awaitable[bytes]]
"""Carries out one type of job: gives the output as JSON, or raises the `Problem` that rejects it.

After a failover, the next runner calls it again for each run that had not ended.
"""

_RETRY_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class PartitionContext:
    """What the runs of one `RunnerTask` share."""

    handlers: Mapping[str, Handler]
    run_store: RunStore
    outbox: Outbox
    names: topics.Names
    jobs_partition: int
    runs_partition: int
    """The partition of the runs topic that their records go to."""
    open: dict[bytes, "OpenRun"]
    """The runs that have not ended, by the hash of their ids."""


class OpenRun:
    def __init__(
        self, context: PartitionContext, job: Job, journal: Sequence[Journalled] | None = None
    ) -> None:
        """A run that has started before comes with its journal, which may be empty."""
        self.job = job
        self.journal = journal or ()
        self.details: dict[str, Any] = {}
        """What the handler wants in the run's record, whether or not the run succeeds."""
        self.position: int | None = None
        """The position in the history after this run's latest event, if that is known."""
        self.calling: OpenRun | None = None
        """The run that this one has called, and is waiting for."""
        self._context = context
        self._started = journal is not None
        self._ended: Ended | None = None
        self._last_write: Write | None = None
        self._interrupt: asyncio.Timeout | None = None
        """Set while the handler runs. Expiring it cancels the handler, and the calls it awaits."""
        self._called: set[str] = set()
        self._hash = run_hash(job.playbook, job.run_id)
        context.open[self._hash] = self

    async def start(self, offset: int | None = None) -> None:
        """Commits the run's start, once. `offset` is its job's, if that is on the jobs topic."""
        if not self._started:
            self._started = True
            started = Started(self.job, self._context.jobs_partition)
            await self._write([started], [start_event(self.job)], offset)

    async def finish(self) -> Ended:
        """Runs the handler, and commits its outcome."""
        outcome: bytes | Problem
        try:
            outcome = await self._handle()
        except Problem as problem:
            outcome = problem
        except Exception:
            log.exception("The run %s/%s failed", self.job.playbook, self.job.run_id)
            outcome = Problem("The run failed. The runner's log has the cause.")
        return await self.end(outcome)

    def notice_cancel(self) -> None:
        """Call when this run is cancelled or erased. If that was earlier, `finish` finds it."""
        if self._interrupt and not self._interrupt.expired() and self._cancellation():
            self._interrupt.reschedule(0)

    async def _handle(self) -> bytes:
        if cancellation := self._cancellation():
            raise cancellation
        if self.job.type not in self._context.handlers:
            raise Problem(f"This runner has no way to run a {quoted(self.job.type)}.")
        try:
            async with asyncio.timeout(None) as self._interrupt:
                return await self._context.handlers[self.job.type](self)
        except TimeoutError as error:
            raise self._cancellation() or error from None
        finally:
            self._interrupt = None

    def _is_erased(self, run_id: str) -> bool:
        row = self._find(run_id)
        return row is not None and row.stage == "erased"

    def _cancellation(self) -> Problem | None:
        index = self._context.run_store.index
        if index.is_erased(self._hash):
            return _erased()
        cancel = index.cancels.get(self._hash)
        if cancel is None or cancel.job_id != self.job.id:
            return None
        return Conflict("cancelled", f"The run {self.job.run_id} was cancelled by {cancel.caller}.")

    async def end(self, outcome: bytes | Problem) -> Ended:
        """Ends any run that this one is calling, then this one. Only the first outcome counts."""
        cancelled = isinstance(outcome, Conflict) and outcome.kind == "cancelled"
        if cancelled and self.calling:
            await self.calling.end(outcome)
        await self._abandon_call()
        await self._await_write()
        if self._ended is None:
            if cancelled and self.journal:  # It was not resumed, so nothing has listed its steps.
                entries = (entry for piece in self.journal for entry in piece.entries)
                self.details |= steps_record(steps_and_calls(entries), self.called)
            self._ended = ending(self.job, outcome, self.details, now_ms())
            type = self.job.type if self.job.type in self._context.handlers else "other"
            ENDED.labels(type, self._ended.status).inc()
            await self._write([self._ended], [end_event(self._ended)])
        self._context.open.pop(self._hash, None)
        return self._ended

    async def commit(self, records: Sequence[Journalled], events: Sequence[Outgoing] = ()) -> None:
        """Returns once the records and events are committed, in one transaction."""
        if records or events:
            await self._write(records, events)

    async def call(
        self, key: str, job_for: Callable[[str], Awaitable[Job]], deadline: int
    ) -> Ended | None:
        """The ending of the run that this one calls under that key, or None at the deadline.

        `job_for` makes the called run's job from its id, unless that run has already started.
        """
        run_id = called_id(self.job, key)
        if not (self.calling and self.calling.job.run_id == run_id):
            await self._abandon_call()
            if ended := await self._earlier_ending(run_id):
                return ended
            if now_ms() >= deadline:
                return None
            self.calling = OpenRun(self._context, await job_for(run_id))
        called = self.calling
        self._called.add(run_id)
        try:
            async with asyncio.timeout((deadline - now_ms()) / 1000):
                await called.start()
                ended = await called.finish()
        except TimeoutError:
            ended = None
        await self._abandon_call()
        return ended

    def called(self, key: str) -> str | None:
        """The id of the run that this one called under that key, if one was started."""
        run_id = called_id(self.job, key)
        known = run_id in self._called or self._find(run_id)
        return run_id if known else None

    async def was_erased(self, run_id: str) -> bool:
        """Whether any gateway has erased this other run of the playbook."""
        await retrying(self._context.run_store.sync)
        return self._is_erased(run_id)

    async def earlier_endings(self, keys: Iterable[str]) -> list[Ended]:
        """The endings of the runs that were called under these keys, if Kafka still has them."""
        rows = (self._find(called_id(self.job, key)) for key in keys)
        records = await self._read([row for row in rows if row and row.ended])
        return [record for record in records if isinstance(record, Ended)]

    async def _earlier_ending(self, run_id: str) -> Ended | None:
        if (row := self._find(run_id)) is None:
            return None
        if row.stage == "erased":
            raise _erased()
        (record,) = await self._read([row]) if row.stage != "unreadable" else [None]
        if not isinstance(record, Ended):
            raise Problem(f"The record of the run {run_id}, which this one called, is lost.")
        return record

    def _find(self, run_id: str) -> Row | None:
        try:
            return self._context.run_store.index.find(self.job.playbook, run_id)
        except StoreLost:
            # As a `Problem` it would reject the run. The whole task is about to be restarted.
            raise asyncio.CancelledError from None

    async def _read(self, rows: list[Row]) -> Sequence[object]:
        return await retrying(lambda: self._context.run_store.read([row.address for row in rows]))

    async def _abandon_call(self) -> None:
        if called := self.calling:
            await called.end(abandoned())
            self.calling = None

    async def _write(
        self,
        records: Sequence[Started | Journalled | Ended],
        events: Sequence[Outgoing],
        job_offset: int | None = None,
    ) -> None:
        if self._is_erased(self.job.run_id):
            return
        job, names, partition = self.job, self._context.names, self._context.runs_partition
        key = partial(self._context.run_store.new_key, names.runs, job.playbook, job.run_id)
        outgoing = [
            ProducerRecord(names.runs, RUNS.encode(r), (), key(), partition) for r in records
        ]
        history = names.history(job.playbook) if events and job.listed else None
        if history:
            outgoing += [ProducerRecord(history, event.value, event.headers) for event in events]
        write = Write(outgoing, history, job_offset)
        self._context.outbox.add(write)
        self._last_write = write
        await self._await_write()

    async def _await_write(self) -> None:
        """Waits for the last write to commit. It goes on even if this wait is cancelled."""
        if write := self._last_write:
            position = await asyncio.shield(write.stored)
            self._last_write = None
            if write.history:
                self.position = position


def _erased() -> Problem:
    return Conflict("cancelled", "The run was erased.")


def abandoned() -> Problem:
    return refusal(Unavailable.reason, None, "The workflow that called it stopped waiting.")


async def retrying(attempt: Callable[[], Awaitable[T]]) -> T:
    """Retries while Kafka, a cache or a sandbox is unavailable, which must not reject a run."""
    while True:
        try:
            return await attempt()
        except Unavailable as problem:
            if problem.kind not in ("kafka", "starting", "sandbox"):
                raise
            log.warning("A run waits: %s", problem)
        await asyncio.sleep(_RETRY_SECONDS)
