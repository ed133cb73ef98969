"""A serving process's copy of the catalog and the checkpoints, and how old that copy is."""

import asyncio
from collections.abc import Callable, Iterator
from typing import NoReturn, TypeVar

from prometheus_client.core import GaugeMetricFamily, Metric

from playfold.engine.catalog.fold import Catalog
from playfold.engine.catalog.model import RECALL, Definition, Playbook
from playfold.engine.catalog.replica import CatalogReplica
from playfold.engine.views import rebuild_queue as queue
from playfold.engine.views.cache_sweeper import sweep_caches
from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.serving.changelog import ViewsReader
from playfold.engine.views.standing import Standing, function_standing
from playfold.engine.views.state_store import StateStore
from playfold.platform.clock import now_ms
from playfold.platform.kafka import Cluster, TopicPartition
from playfold.platform.kafka.changelog import not_ready
from playfold.platform.metrics import KEY_CACHE_BYTES
from playfold.platform.problems import NotFound, Unavailable
from playfold.platform.signals import alongside
from playfold.platform.store.directory import StateDirectory

T = TypeVar("T")

_END_SECONDS = 0.5
_SWEEP_SECONDS = 60


class ServedState:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.checkpoints = Checkpoints()
        self.replica = CatalogReplica(cluster)
        self._directory = StateDirectory.of(cluster.settings, "query")
        self.views = ViewsReader(cluster, self._directory, self.checkpoints)
        self.on_erasure: list[Callable[[], None]] = []
        """Called when an erasure has ended, to empty the caches that may hold its value."""
        self._erased_at = 0
        self._ends: dict[TopicPartition, int] = {}

    @property
    def ready(self) -> bool:
        return self.replica.ready and self.views.ready

    def not_ready(self) -> str | None:
        """Why the readiness probe fails, if it does. A stopped replica fails it, yet answers."""
        return not_ready(self.replica, self.views)

    async def run(self) -> None:
        KEY_CACHE_BYTES.set_function(self._directory.size)
        with self._directory:
            async with alongside(self.replica.run(), self.views.run()):
                for reader in (self.replica, self.views):
                    await reader.changed.until(lambda: reader.ready)  # noqa: B023
                async with alongside(self._sweep()):
                    await sweep_caches(self.replica, self._directory, self._note_erasure)

    def require_ready(self) -> Catalog:
        if not self.ready:
            raise Unavailable("starting", "This replica is still reading its topics.")
        return self.replica.catalog

    async def current_catalog(self) -> Catalog:
        """The catalog, with every change that any gateway has acknowledged."""
        self.require_ready()
        await self.replica.sync()
        return self.replica.catalog

    async def find(self, look_up: Callable[[Catalog], T]) -> T:
        """Looks something up. If it is not found, catches up with the catalog and looks again."""
        try:
            return look_up(self.require_ready())
        except NotFound:
            return look_up(await self.current_catalog())

    async def playbook(self, id: str) -> Playbook:
        return await self.find(lambda catalog: catalog.playbook(id))

    async def definition(self, id: str, type: str, name: str) -> tuple[Playbook, Definition]:
        definition = await self.find(lambda catalog: catalog.playbook(id).definition(type, name))
        return self.replica.catalog.playbooks[id], definition

    async def recall(self, id: str, name: str) -> tuple[Playbook, Definition]:
        """A recall function that is not retired, in a playbook that is not."""
        playbook, definition = await self.definition(id, RECALL, name)
        playbook.require_active()
        definition.require_active()
        return playbook, definition

    def history(self, playbook: Playbook) -> TopicPartition:
        return self.cluster.names.history(playbook.id), 0

    def store(self, playbook: Playbook) -> StateStore:
        """The state store that has the playbook's views."""
        return self.views.stores[playbook.partition]

    def age_ms(self, playbook: Playbook) -> int:
        """The age of the last heartbeat from the playbook's folder.

        A replica that has stopped reading the catalog may have missed a save, so it ages from then.
        """
        beat = max(self.checkpoints.heartbeats.get(playbook.partition, 0), playbook.created.time)
        stopped = self.replica.stopped
        return max(0, now_ms() - min(beat, stopped.since if stopped else beat))

    def collect_ages(self) -> Iterator[Metric]:
        """Unlike a folder's own metrics, these go on growing if the folder dies."""
        ages = GaugeMetricFamily(
            "playfold_playbook_age_seconds", "Time since its folder was heard", labels=["playbook"]
        )
        for playbook in self.replica.catalog.playbooks.values() if self.ready else ():
            if not playbook.retired:
                ages.add_metric([playbook.id], self.age_ms(playbook) / 1000)
        yield ages

    async def refresh_end(self, playbook: Playbook) -> None:
        """Asks where the history ends. While Kafka is down, standing uses the last answer."""
        await self.refresh_ends([playbook])

    async def refresh_ends(self, playbooks: list[Playbook]) -> list[Playbook]:
        """As `refresh_end`, in one request. Gives the playbooks for which Kafka answered."""
        ends = await self.cluster.ends([self.history(p) for p in playbooks], _END_SECONDS)
        self._ends |= ends
        return [playbook for playbook in playbooks if self.history(playbook) in ends]

    async def has_read_all(self, playbook: Playbook, position: int) -> bool:
        """Whether the history is known to end by this position."""
        answered = await self.refresh_ends([playbook])
        return bool(answered) and self._ends[self.history(playbook)] <= position

    def standing(self, playbook: Playbook, definition: Definition) -> Standing:
        return function_standing(
            playbook,
            definition,
            self.checkpoints,
            end=self._ends.get(self.history(playbook), 0),
            age_ms=self.age_ms(playbook),
            now=now_ms(),
        )

    def _note_erasure(self, ended: int) -> None:
        if ended != self._erased_at:
            self._erased_at = ended
            for forget in self.on_erasure:
                forget()

    async def _sweep(self) -> NoReturn:
        """Drops obsolete builds, whose tombstones may have been compacted away unread."""
        while True:
            for playbook in self.replica.catalog.playbooks.values():
                store = self.views.stores.get(playbook.partition)
                if store and store.on_disk:
                    for build in queue.obsolete(playbook, self.checkpoints):
                        store.forget(build)
            await asyncio.sleep(_SWEEP_SECONDS)
