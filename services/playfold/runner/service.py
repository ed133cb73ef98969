"""A runner: it joins the runners' group, and runs a `RunnerTask` for each assigned partition."""

import asyncio
import logging
from collections import defaultdict
from functools import partial

from playfold.agents.bots.rehearsal import REHEARSAL
from playfold.agents.runs.store.run_store import RunStore
from playfold.engine.catalog.model import REASONING, RECALL, WORKFLOW
from playfold.platform.backoff import Backoff
from playfold.platform.kafka.changelog import not_ready, stop_cause
from playfold.platform.kafka.tasks import AssignedTasks
from playfold.platform.signals import alongside
from playfold.runner import metrics
from playfold.runner.context import JobContext
from playfold.runner.functions import run_reasoning, run_recall
from playfold.runner.rehearsals import run_rehearsal
from playfold.runner.task import RunnerTask
from playfold.runner.timers import Timers
from playfold.runner.workflows import run_workflow

log = logging.getLogger(__name__)

_HANDLERS = {
    RECALL: run_recall,
    REASONING: run_reasoning,
    WORKFLOW: run_workflow,
    REHEARSAL: run_rehearsal,
}


class Runner:
    def __init__(self, context: JobContext) -> None:
        """The caller runs the context's catalog replica."""
        cluster, names = context.cluster, context.cluster.names
        self._context = context
        self._run_store = RunStore(cluster, self._notice_cancel)
        self._backoffs: dict[int, dict[str, Backoff]] = defaultdict(dict)
        """For each partition's `Outbox`, kept for as long as the partition is assigned."""
        self._tasks = AssignedTasks(
            cluster.clients, names.runner_group, names.jobs, self._new_task, self._forget_revoked
        )
        running = self._tasks.running.values()
        metrics.PARTITIONS.set_function(lambda: len(self._tasks.assigned))
        metrics.OPEN.set_function(lambda: sum(len(task.open) for task in running))
        metrics.QUEUED.set_function(lambda: sum(task.queued for task in running))
        metrics.UNWRITABLE.set_function(lambda: len(set().union(*self._backoffs.values())))

    def not_ready(self) -> str | None:
        return (
            not_ready(self._context.replica, self._run_store.jobs, self._run_store.runs)
            or stop_cause(self._context.bots.commands, self._context.bots.texts)
            or self._tasks.not_ready()
        )

    async def run(self) -> None:
        context, replica = self._context, self._context.replica
        async with (
            context.models,
            alongside(self._run_store.follow(self._work), context.bots.run()),
        ):
            await replica.changed.until(lambda: replica.halted_at)
        log.error("This runner has left its group, so that an upgraded one gets its jobs.")
        await asyncio.Future()

    async def _work(self) -> None:
        replica = self._context.replica
        await replica.changed.until(lambda: replica.ready)
        await self._tasks.run()

    def _new_task(self, partition: int) -> RunnerTask:
        handlers = {type: partial(handler, self._context) for type, handler in _HANDLERS.items()}
        context, run_store = self._context, self._run_store
        timers = Timers(context.replica, context.documents, run_store, partition)
        backoffs = self._backoffs[partition]
        return RunnerTask(context.cluster, run_store, handlers, timers, partition, backoffs)

    def _notice_cancel(self, hash: bytes) -> None:
        for task in self._tasks.running.values():
            if run := task.open.get(hash):
                run.notice_cancel()

    def _forget_revoked(self, assigned: frozenset[int]) -> None:
        for partition in self._backoffs.keys() - assigned:
            del self._backoffs[partition]
