"""`playfold ingest`, which either copies its one topic or stands by to take over.

Fencing alone keeps the copy exact. The consumer group is there so that two processes do not fence
each other for ever: it assigns the one partition of the cursors topic, and only its owner copies.
"""

import asyncio
import logging

from playfold.engine.catalog.model import Playbook
from playfold.engine.sources.route import Route
from playfold.ingest.accepting import LossAcceptance
from playfold.ingest.catalog_reader import CatalogReader
from playfold.ingest.copier import SourceCopier
from playfold.ingest.cursors_reader import CursorsTopic
from playfold.ingest.metrics import Metrics
from playfold.ingest.task import IngestTask
from playfold.platform.kafka import Cluster, topics
from playfold.platform.kafka.changelog import not_ready
from playfold.platform.kafka.tasks import AssignedTasks
from playfold.platform.problems import CannotStart
from playfold.platform.signals import alongside

log = logging.getLogger(__name__)

_STANDBY_SECONDS = 5


class SingleIngest:
    def __init__(self, cluster: Cluster, route: Route) -> None:
        self.metrics = Metrics()
        self._progress = self.metrics.track(route)
        self._cluster = cluster
        self._route = route
        self._group = cluster.names.ingest(route.playbook, route.topic)
        self._cursors = CursorsTopic(cluster)
        self._replica = CatalogReader(cluster)
        self._tasks: AssignedTasks[IngestTask] | None = None

    def not_ready(self) -> str | None:
        """An ingest that stands by is ready, or a rolling update would wait for ever."""
        failing = self._tasks and self._tasks.not_ready()
        return failing or not_ready(self._replica, self._cursors.reader)

    async def run(self) -> None:
        """Runs until cancelled. Raises `CannotStart` when only an operator can help."""
        topic = self._route.topic
        async with alongside(self._replica.run()):
            playbook = await self._prepare()
            copying = self._cursors.follow_during(self._join_group)
            async with alongside(copying, self._log_standby()):
                changed = self._replica.changed
                await changed.until(lambda: playbook.retired or playbook.source_of(topic))
        playbook.require_active()
        raise CannotStart(
            f"{topic} is a source of {playbook.id}, so `playfold serve ingest` copies it, from "
            "where this command stopped."
        )

    async def accept_loss(self) -> str:
        """Moves the cursor to what the topic still holds, and says what it did."""
        async with alongside(self._replica.run()):
            await self._prepare()
            return await LossAcceptance(self._copier()).run()

    async def _prepare(self) -> Playbook:
        """Creates nothing until the playbook and the topic are known to be there."""
        id, catalog, replica = self._route.playbook, self._cluster.names.catalog, self._replica
        if await self._cluster.describe_one(catalog) is None:
            raise CannotStart(
                f"Kafka at {self._cluster.settings.bootstrap} has no topic {catalog}. Start a "
                "gateway there first, or check PLAYFOLD_BOOTSTRAP and PLAYFOLD_TOPIC_PREFIX."
            )
        await replica.changed.until(lambda: replica.ready or replica.halted_at)
        await replica.sync()
        playbook = replica.catalog.playbooks.get(id)
        if playbook is None:
            raise CannotStart(f"There is no playbook {id!r}. Run `playfold playbook create {id}`.")
        playbook.require_active()
        await self._copier().describe()
        await self._cluster.create(topics.for_ingest(self._cluster.settings))
        return playbook

    def _copier(self) -> SourceCopier:
        return SourceCopier(self._cluster, self._route, self._cursors.reader, self._replica)

    async def _join_group(self) -> None:
        copier, progress = self._copier(), self._progress

        def forget_lag(_: object) -> None:
            progress.lag = None

        self._tasks = AssignedTasks(
            self._cluster.clients,
            self._group,
            copier.cursors.topic,
            lambda _: IngestTask(copier, progress),
            forget_lag,
        )
        await self._tasks.run()

    async def _log_standby(self) -> None:
        logged = False
        while True:
            await asyncio.sleep(_STANDBY_SECONDS)
            standing_by = bool(self._tasks and not self._tasks.assigned)
            if standing_by and not logged:
                log.info("Standing by, while another process has the group %s", self._group)
            logged = standing_by
