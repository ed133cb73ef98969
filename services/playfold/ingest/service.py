"""An ingest service, which shares the catalog's sources with others through a consumer group.

The group assigns the partitions of the sources topic, and each source belongs to one of them. A
source that has stopped holds back no other, and is tried again until it goes on.
"""

import asyncio
import logging
from collections.abc import Mapping
from functools import partial

from playfold.engine.catalog.commands import AddSource
from playfold.engine.sources.standing import ReportsReader, route_of
from playfold.ingest.catalog_reader import CatalogReader
from playfold.ingest.copier import SourceCopier
from playfold.ingest.cursors_reader import CursorsTopic
from playfold.ingest.metrics import Metrics, Progress
from playfold.ingest.reporter import Reporter
from playfold.ingest.task import IngestTask
from playfold.platform.backoff import Backoff
from playfold.platform.kafka import Cluster, Membership, TopicPartition, Writer
from playfold.platform.kafka.changelog import TopicReplaced, not_ready
from playfold.platform.kafka.supervisor import FailureStreak, Supervisor
from playfold.platform.problems import CannotStart
from playfold.platform.signals import alongside, task_group

log = logging.getLogger(__name__)


class _SourceTask(IngestTask):
    async def group_offsets(self) -> Mapping[TopicPartition, int]:
        """An offset of the partition that the group assigned. Only its owner can commit one."""
        cluster = self._copier.cluster
        return await cluster.every_end([(cluster.names.sources, self._route.partition)])


class IngestService:
    def __init__(self, cluster: Cluster) -> None:
        self.metrics = Metrics()
        self._cluster = cluster
        self._replica = CatalogReader(cluster)
        self._cursors = CursorsTopic(cluster)
        self._partitions: frozenset[int] = frozenset()
        self._progress: dict[AddSource, Progress] = {}
        """The progress of each source that is assigned to this process."""

    def not_ready(self) -> str | None:
        """Stopped sources don't affect readiness, since their users must fix them."""
        return not_ready(self._replica, self._cursors.reader)

    async def run(self) -> None:
        replica = self._replica
        async with alongside(replica.run()):
            await replica.changed.until(lambda: replica.ready or replica.halted_at)
            async with alongside(self._cursors.follow_during(self._join_group)):
                await replica.changed.until(lambda: replica.halted_at)
        log.error("This ingest has left its group, so that an upgraded one gets its sources.")
        await asyncio.Future()

    async def _join_group(self) -> None:
        reports = ReportsReader(self._cluster)
        async with alongside(reports.run()):
            await reports.changed.until(lambda: reports.ready or reports.halted_at)
            await self._run_in_group(reports)

    async def _run_in_group(self, reports: ReportsReader) -> None:
        clients, names = self._cluster.clients, self._cluster.names
        self._partitions = frozenset()
        with (
            Membership(clients, names.ingest_group, names.sources) as membership,
            Writer(clients) as writer,
        ):
            async with task_group() as tasks:
                supervisor = Supervisor(partial(self._copy, membership), tasks, _label)
                reporter = Reporter(self._cluster, self._replica, reports, membership, writer)
                tasks.create_task(membership.watch(self._reassign))
                tasks.create_task(reporter.run(self._progress, supervisor.failures))
                tasks.create_task(reporter.delete_leftovers(lambda: self._partitions))
                while True:
                    self._run_assigned(supervisor, reports)
                    await self._replica.changed.until(
                        lambda: self._assigned() != self._progress.keys()
                    )

    def _run_assigned(self, supervisor: Supervisor[AddSource], reports: ReportsReader) -> None:
        assigned = self._assigned()
        for source in self._progress.keys() - assigned:
            del self._progress[source]
            self.metrics.forget(route_of(source))
        for source in assigned - self._progress.keys():
            progress = self._progress[source] = self.metrics.track(route_of(source))
            # Keep the last reported count. If the cursor is lost, it may be the only evidence that
            # the topic was copied before.
            progress.copied = reports.copied(source)
        supervisor.reassign(assigned)

    def _reassign(self, partitions: frozenset[int]) -> None:
        log.info("The group assigned partitions %s", sorted(partitions))
        self._partitions = partitions
        self._replica.changed.fire()

    def _assigned(self) -> frozenset[AddSource]:
        sources = self._replica.catalog.sources()
        return frozenset(one for one in sources if route_of(one).partition in self._partitions)

    async def _copy(
        self, membership: Membership, source: AddSource, failures: FailureStreak
    ) -> None:
        """Copies one source until cancelled.

        An error that needs an operator is reported, and retried here with back-off. Any other is
        raised, for the supervisor to retry.
        """
        progress, backoff = self._progress[source], Backoff(1, 15)
        copier = SourceCopier(self._cluster, route_of(source), self._cursors.reader, self._replica)
        while True:
            try:
                await copier.describe()
                await _SourceTask(copier, progress).run(membership, failures)
            except TopicReplaced:
                raise
            except CannotStart as stop:
                if progress.stopped != str(stop):
                    log.warning("%s has stopped: %s", _label(source), stop)
                progress.stopped, progress.lag = str(stop), None
            await backoff.wait()


def _label(source: AddSource) -> str:
    return f"The source {source.playbook}/{source.name}"
