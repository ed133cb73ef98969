"""A folder: a member of the group, and the owner of whichever partitions the group gives it."""

import asyncio
import logging
from typing import NoReturn

from playfold.folder.feed import Feeds
from playfold.folder.metrics import PARTITIONS, REGISTRY, Standings
from playfold.folder.term import Term
from playfold.folder.tools import Tools
from playfold.formats import UnknownFormat
from playfold.history import Engine
from playfold.kafka import Cluster, Membership, Reader
from playfold.metrics import KEY_CACHE_BYTES
from playfold.problems import Unavailable
from playfold.replica import BotReplica, CatalogReplica
from playfold.signals import alongside
from playfold.store import Store

log = logging.getLogger(__name__)

MAX_SCANS = 32
_REPORT_SECONDS = 5.0


class Folder:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._replica = CatalogReplica(cluster)
        self._owners: dict[int, asyncio.Task[None]] = {}
        self._revoked: dict[int, asyncio.Task[None]] = {}
        self._terms: dict[int, Term] = {}
        self._outdated = False
        self._store = Store.of(cluster.settings, "folder")
        self.collectors = [
            REGISTRY,
            Standings(lambda: (s for term in self._terms.values() for s in term.standings())),
        ]

    @property
    def ready(self) -> bool:
        return self._replica.ready and not self._outdated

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
        cluster, names = self._cluster, self._cluster.names
        KEY_CACHE_BYTES.set_function(self._store.size)
        with (
            Membership(cluster.clients, names.folder_group, names.views) as membership,
            Reader(cluster.clients) as reader,
            self._store as store,
        ):
            async with (
                Engine.of(cluster.settings.max_sandboxes) as engine,
                asyncio.TaskGroup() as tasks,
            ):
                feeds, bots = Feeds(reader, tasks), BotReplica(cluster)
                scans = asyncio.Semaphore(MAX_SCANS)
                tools = Tools(cluster, self._replica, bots, membership, engine, feeds, scans, store)
                tasks.create_task(bots.run())
                tasks.create_task(feeds.run())
                tasks.create_task(self._report_offsets(membership))
                await membership.watch(lambda owned: self._reassign(owned, tools, tasks))

    def _reassign(self, owned: frozenset[int], tools: Tools, tasks: asyncio.TaskGroup) -> None:
        log.info("This folder owns partitions %s", sorted(owned))
        PARTITIONS.set(len(owned))
        # Kept apart, since a task's own `cancelling()` is also true while a timeout in it expires.
        for partition in self._owners.keys() - owned:
            self._revoked[partition] = self._owners.pop(partition)
            self._revoked[partition].cancel()
        for partition in owned - self._owners.keys():
            last = self._revoked.pop(partition, None)
            self._owners[partition] = tasks.create_task(self._own(partition, tools, last))

    async def _own(self, partition: int, tools: Tools, last: asyncio.Task[None] | None) -> None:
        if last:
            await asyncio.wait([last])
        playbooks = self._replica.catalog.playbooks.values()
        await self._replica.changed.until(lambda: any(p.partition == partition for p in playbooks))
        muted: dict[str, float] = {}
        # A failure at the moment of revocation can take the place of the cancellation.
        while self._owners.get(partition) is asyncio.current_task():
            term = self._terms[partition] = Term(tools, partition, muted)
            try:
                await term.run()
            except Unavailable as problem:
                log.warning("Partition %d starts again: %s", partition, problem)
            except UnknownFormat as error:
                log.error(
                    "Cannot restore partition %d: a record is unknown, as %s", partition, error
                )
                self._outdated = True
                self._replica.changed.fire()
                return
            except Exception:
                log.exception("Partition %d starts again", partition)
            finally:
                del self._terms[partition]
            await asyncio.sleep(0.5)

    async def _report_offsets(self, membership: Membership) -> NoReturn:
        """Nothing reads these back. They make the usual consumer-lag tools tell the truth."""
        while True:
            await asyncio.sleep(_REPORT_SECONDS)
            terms = list(self._terms.items())
            offsets = await self._cluster.ends([(self._cluster.names.views, p) for p, _ in terms])
            for _, term in terms:
                offsets |= {(topic, 0): position for topic, position in term.offsets().items()}
            try:
                if offsets:
                    await membership.commit(offsets)
            except Unavailable as problem:
                log.info("%s", problem)
