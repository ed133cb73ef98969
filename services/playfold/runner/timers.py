"""Starts the runs of `cron` and `every`, for the workflows whose names hash to one partition.

It stores nothing of its own. The partition's task is the only one that starts these runs, and the
index of runs tells it, after a takeover too, whether a due time has had its run.
"""

import asyncio
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NoReturn

from playfold.agents.definitions import Documents
from playfold.agents.runs.record_keys import shared_key
from playfold.agents.runs.records import Job, partition_of
from playfold.agents.runs.store.run_store import RunStore
from playfold.agents.triggers.jobs import timer_job
from playfold.agents.triggers.timetable import Timetable
from playfold.engine.catalog.model import WORKFLOW, Definition
from playfold.engine.catalog.replica import CatalogReplica
from playfold.engine.documents.flaws import Flawed
from playfold.platform.clock import now_ms
from playfold.platform.problems import Unavailable
from playfold.runner.open_run import OpenRun

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0
_LONGEST_SLEEP_MS = 10_000
"""Sleeps are short, since one does not notice that the wall clock has been set."""

_Name = tuple[str, str]
"""A playbook, and a workflow in it."""


@dataclass(slots=True)
class _Entry:
    timetable: Timetable
    look_at: int | None = 0
    """When a due time may next need a run, or None if that is never."""


class Timers:
    def __init__(
        self,
        replica: CatalogReplica,
        documents: Documents,
        run_store: RunStore,
        partition: int,
        clock: Callable[[], int] = now_ms,
    ) -> None:
        self._replica = replica
        self._documents = documents
        self._run_store = run_store
        self._partition = partition
        self._clock = clock
        self._entries: dict[_Name, _Entry] = {}
        self._seen: int | None = -1
        """The position in the catalog from which `_entries` was built."""

    async def run(self, open: Mapping[bytes, OpenRun], start: Callable[[Job], None]) -> NoReturn:
        """`open` has the partition's runs that have not ended, and `start` must add to it."""
        while True:
            try:
                for job in await self.due_jobs(open):
                    start(job)
            except Unavailable as problem:
                log.warning("The timers of partition %d wait: %s", self._partition, problem)
                await asyncio.sleep(_RETRY_SECONDS)
            now = self._clock()
            times = [one.look_at for one in self._entries.values() if one.look_at is not None]
            wake = min([now + _LONGEST_SLEEP_MS, *times])
            await self._replica.changed.until(self._catalog_changed, (wake - now) / 1000)

    async def due_jobs(self, open: Mapping[bytes, OpenRun]) -> list[Job]:
        """The jobs to start now. The caller starts them before it asks again."""
        await self._follow_catalog()
        now = self._clock()
        if not self._to_look_at(now):
            return []
        # A run that is no longer open has been committed, so the index has it after the sync.
        going_on = {
            (run.job.playbook, run.job.name)
            for run in open.values()
            if run.job.trigger and run.job.trigger.kind != "event"
        }
        await self._run_store.sync()
        await self._replica.sync()
        await self._follow_catalog()
        jobs, index = [], self._run_store.index
        entries = self._to_look_at(now)
        for name, entry in entries.items():
            due = entry.timetable.latest(now)
            if due and name not in going_on and not index.timed_run_after(*name, due.time):
                job = timer_job(*name, entry.timetable.version, due, self._clock())
                # The last owner's clock may have been set back while this run went on.
                jobs += [] if index.find(job.playbook, job.run_id) else [job]
        for entry in entries.values():
            entry.look_at = entry.timetable.next(now)
        return jobs

    def _to_look_at(self, now: int) -> dict[_Name, _Entry]:
        entries = self._entries.items()
        return {
            name: one for name, one in entries if one.look_at is not None and one.look_at <= now
        }

    def _catalog_changed(self) -> bool:
        return self._replica.positions.get(0) != self._seen

    async def _follow_catalog(self) -> None:
        while self._catalog_changed():
            self._seen, entries = self._replica.positions.get(0), {}
            for name, definition in self._own_workflows().items():
                entry = self._entries.get(name)
                if entry is None or entry.timetable.version is not definition.current:
                    entry = _Entry(await self._timetable(name, definition))
                    entry.look_at = 0 if entry.timetable.timers else None
                entries[name] = entry
            self._entries = entries

    def _own_workflows(self) -> dict[_Name, Definition]:
        partitions = self._run_store.jobs.partitions
        return {
            (playbook.id, definition.name): definition
            for playbook in self._replica.catalog.playbooks.values()
            for definition in playbook.active(WORKFLOW)
            if partition_of(shared_key(playbook.id, definition.name), partitions) == self._partition
        }

    async def _timetable(self, name: _Name, definition: Definition) -> Timetable:
        try:
            return await Timetable.of(definition, self._documents.workflow)
        except Flawed as flawed:  # A newer release saved it, which must not stop other runs.
            log.error("The timers of %s/%s wait for an upgrade: %s", *name, flawed)
            return Timetable(definition.current, {})
