"""A folder: a member of the folders' consumer group, with a task for each partition it owns."""

import asyncio
import logging
from collections.abc import Iterator
from functools import partial
from typing import NoReturn

from prometheus_client.core import Metric

from playfold.engine.catalog.replica import CatalogReplica
from playfold.engine.sandbox.engine import Engine
from playfold.engine.views.cache_sweeper import sweep_caches
from playfold.folder.announcements import Announcer
from playfold.folder.bot_changes import BotChanges
from playfold.folder.context import FolderContext
from playfold.folder.metrics import PARTITIONS, collect_outputs, collect_standings
from playfold.folder.shared_reader import SharedReader
from playfold.folder.task import FolderTask
from playfold.folder.trigger_jobs import JobsTopic
from playfold.platform.kafka import Cluster, Reader
from playfold.platform.kafka.changelog import not_ready, stop_cause
from playfold.platform.kafka.tasks import AssignedTasks
from playfold.platform.metrics import KEY_CACHE_BYTES
from playfold.platform.problems import Unavailable
from playfold.platform.signals import alongside, task_group
from playfold.platform.store.directory import StateDirectory

log = logging.getLogger(__name__)

_REPORT_SECONDS = 5.0


class Folder:
    def __init__(self, cluster: Cluster) -> None:
        self.tasks: AssignedTasks[FolderTask] | None = None
        """None until it has read the catalog, and joins its group."""
        self._cluster = cluster
        self._replica = CatalogReplica(cluster)
        self._bot_changes = BotChanges(cluster)
        self._outdated = False
        """Whether it has read a record of a newer format, and so must stop folding."""

    def not_ready(self) -> str | None:
        if reason := not_ready(self._replica) or stop_cause(self._bot_changes.replica):
            return reason
        if self._outdated:
            return "It has met a checkpoint of a newer format. Upgrade this service."
        return self.tasks.not_ready() if self.tasks else None

    async def run(self) -> None:
        replica = self._replica
        async with alongside(replica.run()):
            await replica.changed.until(lambda: replica.ready or replica.halted_at)
            async with alongside(self._fold()):
                await replica.changed.until(lambda: replica.halted_at or self._outdated)
        self._outdated = True
        log.error("This folder has left its group, so that an upgraded one gets its playbooks.")
        await asyncio.Future()

    async def _fold(self) -> None:
        cluster, names, settings = self._cluster, self._cluster.names, self._cluster.settings
        with Reader(cluster.clients) as reader, StateDirectory.of(settings, "folder") as directory:
            async with Engine.of(settings.max_sandboxes) as engine, task_group() as group:
                tails, announcer = SharedReader(reader), Announcer(cluster, self._bot_changes)
                context = FolderContext(
                    cluster, self._replica, announcer, engine, tails, directory, JobsTopic(cluster)
                )
                new_task = partial(FolderTask, context, self._met_newer_format)
                tasks = AssignedTasks(cluster.clients, names.folder_group, names.views, new_task)
                self.tasks = tasks
                KEY_CACHE_BYTES.set_function(directory.size)
                PARTITIONS.set_function(lambda: len(tasks.assigned))
                group.create_task(self._bot_changes.run())
                group.create_task(tails.run())
                group.create_task(self._report_offsets(tasks))
                group.create_task(sweep_caches(self._replica, directory, directory.tidy))
                await tasks.run()

    def _met_newer_format(self) -> None:
        self._outdated = True
        self._replica.changed.fire()

    def collect(self) -> Iterator[Metric]:
        tasks = self.tasks.running.values() if self.tasks else ()
        yield from collect_standings([playbook for task in tasks for playbook in task.standings()])
        yield collect_outputs((task.playbooks, task.checkpoints) for task in tasks)

    async def _report_offsets(self, tasks: AssignedTasks[FolderTask]) -> NoReturn:
        """Commits the group's offsets for consumer-lag tools. Playfold never reads them back."""
        while True:
            await asyncio.sleep(_REPORT_SECONDS)
            folding = [task for task in tasks.running.values() if task.playbooks]
            offsets = await self._cluster.ends([task.changelog_partition for task in folding])
            for task in folding:
                offsets |= task.history_offsets()
            try:
                if offsets:
                    await folding[0].membership.commit(offsets)
            except Unavailable as problem:
                log.info("%s", problem)
