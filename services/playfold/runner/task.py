"""Carries out the jobs of one partition of the jobs topic, as its only runner.

It first continues the runs that had started and not ended, and then takes new jobs. A run's
`Started` record, its `run_started` event and its job's offset commit in one transaction.
"""

import asyncio
import logging
from collections.abc import Collection, Coroutine, Mapping
from typing import Any, NoReturn

from playfold.agents.runs.record_keys import run_hash
from playfold.agents.runs.records import Job, Journalled, Parent, Started, Trigger
from playfold.agents.runs.store.rows import Row
from playfold.agents.runs.store.run_store import RunStore
from playfold.platform.backoff import Backoff
from playfold.platform.kafka import Cluster, GroupOffsets, TopicPartition, Transactions
from playfold.platform.kafka.tasks import PartitionTask
from playfold.platform.problems import Problem
from playfold.platform.signals import alongside, stop
from playfold.runner.open_run import Handler, OpenRun, PartitionContext, abandoned
from playfold.runner.outbox import Outbox
from playfold.runner.timers import Timers

log = logging.getLogger(__name__)

MAX_OPEN_RUNS = 20_000
"""For each partition. It exceeds a playbook's limit, so no single playbook can fill a partition."""

_JOBS_AT_ONCE = 200
_SYNC_SECONDS = 30.0
_FULL_SECONDS = 0.5


class RunnerTask(PartitionTask):
    def __init__(
        self,
        cluster: Cluster,
        run_store: RunStore,
        handlers: Mapping[str, Handler],
        timers: Timers,
        partition: int,
        backoffs: dict[str, Backoff],
    ) -> None:
        self.transactional_id = f"{cluster.names.runner_group}.{partition}"
        self.open: dict[bytes, OpenRun] = {}
        self._cluster = cluster
        self._run_store = run_store
        self._handlers = handlers
        self._timers = timers
        self._partition = partition
        self._runs_partition = partition % run_store.runs.partitions
        self._backoffs = backoffs
        self._tasks: set[asyncio.Task[None]] = set()
        self._next = 0
        """The offset from which jobs have yet to be taken."""
        self._unstarted: set[int] = set()
        """The offsets of jobs that were taken, and whose start is not yet committed."""

    @property
    def queued(self) -> int:
        waiting = self._run_store.index.unfinished(self._partition, "queued", self._next)
        return len(self._unstarted) + len(waiting)

    async def group_offsets(self) -> Mapping[TopicPartition, int]:
        return self._runs_offset()

    async def restore(self) -> None:
        self._next = await self.membership.committed((self._cluster.names.jobs, self._partition))
        await self._run_store.sync(_SYNC_SECONDS)

    async def process(self, transactions: Transactions) -> None:
        outbox = Outbox(self._cluster, transactions, self._consumed, self._backoffs)
        context = PartitionContext(
            *(self._handlers, self._run_store, outbox, self._cluster.names),
            *(self._partition, self._runs_partition, self.open),
        )
        try:
            await self._continue_started(context)
            log.info("Running partition %d, with %d runs open", self._partition, len(self.open))
            async with alongside(outbox.run(), self._start_timed(context)):
                await self._take_jobs(context)
        finally:
            await stop(*self._tasks)

    async def _continue_started(self, context: PartitionContext) -> None:
        index = self._run_store.index
        rows = index.unfinished(self._partition, "started")
        journals = {row: index.journal(row) for row in rows}
        addresses = [address for row in rows for address in (row.address, *journals[row])]
        records = dict(zip(addresses, await self._run_store.read(addresses), strict=True))
        lost = set()
        for row in rows:
            started, pieces = records[row.address], [records[at] for at in journals[row]]
            job = started.job if isinstance(started, Started) else _job_from(row)
            run = OpenRun(context, job, [one for one in pieces if isinstance(one, Journalled)])
            if None in (started, *pieces):
                lost.add(run)
        for run in list(self.open.values()):
            playbook, called_by = run.job.playbook, run.job.parent and run.job.parent.run_id
            parent = self.open.get(run_hash(playbook, called_by)) if called_by else None
            if run in lost:
                self._launch(run, run.end(Problem("Kafka no longer has its journal.")))
            elif parent:
                parent.calling = run  # It continues when its parent reaches that step again.
            elif not called_by:
                self._launch(run, run.finish())
            elif not (caller := index.find(playbook, called_by)) or caller.stage != "unreadable":
                # Its caller has ended. An unreadable caller may still go on after an upgrade.
                self._launch(run, run.end(abandoned()))

    async def _take_jobs(self, context: PartitionContext) -> NoReturn:
        jobs, index = self._run_store.jobs, self._run_store.index
        while True:
            await jobs.reach(self._partition, self._next + 1)
            while len(self.open) >= MAX_OPEN_RUNS:  # noqa: ASYNC110
                await asyncio.sleep(_FULL_SECONDS)
            end = jobs.positions[self._partition]
            rows = index.unfinished(self._partition, "queued", self._next)[:_JOBS_AT_ONCE]
            rows = [row for row in rows if row.offset < end]
            # The group's offset stays before these, so that an upgraded runner reads them.
            unreadable = index.unfinished(self._partition, "unreadable", self._next)
            records = await self._run_store.read([row.address for row in rows])
            self._unstarted |= {row.offset for row in unreadable}
            for row, job in zip(rows, records, strict=True):
                if isinstance(job, Job):
                    self._unstarted.add(row.offset)
                    run = OpenRun(context, job)
                    self._launch(run, self._carry_out(run, row.offset))
            self._next = rows[-1].offset + 1 if len(rows) == _JOBS_AT_ONCE else end
            await asyncio.sleep(0)

    async def _start_timed(self, context: PartitionContext) -> None:
        """These runs have no job on the topic. Their `Started` is their first record."""

        def start(job: Job) -> None:
            run = OpenRun(context, job)
            self._launch(run, self._carry_out(run, None))

        await self._timers.run(self.open, start)

    async def _carry_out(self, run: OpenRun, offset: int | None) -> None:
        await run.start(offset)
        self._unstarted.discard(offset)
        await run.finish()

    def _launch(self, run: OpenRun, work: Coroutine[Any, Any, object]) -> None:
        def done(task: asyncio.Task[Any]) -> None:
            self._tasks.remove(task)
            if not task.cancelled() and (error := task.exception()):
                job = run.job
                log.error("The run %s/%s cannot be recorded: %r", job.playbook, job.run_id, error)

        task: asyncio.Task[Any] = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(done)

    def _consumed(self, starting: Collection[int]) -> GroupOffsets:
        position = min(self._unstarted.difference(starting), default=self._next)
        positions = {(self._cluster.names.jobs, self._partition): position, **self._runs_offset()}
        return GroupOffsets(self.membership.generation, positions)

    def _runs_offset(self) -> dict[TopicPartition, int]:
        """How far the runs topic was read. Only lag tools use it, so a stale one does no harm."""
        runs, partition = self._run_store.runs, self._runs_partition
        return {(runs.topic, partition): runs.positions.get(partition, 0)}


def _job_from(row: Row) -> Job:
    """Rebuilds a job whose record is gone from its row, which has enough to end its run."""
    parent = Parent(row.called_by, row.called_by, 1) if row.called_by else None
    trigger = Trigger(row.triggerkind, row.triggerreference or "") if row.triggerkind else None
    return Job(
        *(row.id, row.time, row.caller, row.playbook, row.run_id, row.type, row.name, row.version),
        *(b"null", row.digest, row.listed, parent, trigger, row.depth),
    )
