"""Writing the segments of one partition's playbooks, apart from its checkpoints.

It has a transactional id of its own, so that no live view waits behind a segment, and so that a
folder which has lost the partition cannot replace a segment of the next owner's.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from typing import Self

from playfold.engine.history.directory import SegmentLocation
from playfold.engine.history.segments import location_of
from playfold.platform.kafka import Cluster, ProducerRecord, Transactions, topics


class SegmentWriter:
    """Connects when it is first needed, and again after each failure."""

    def __init__(
        self,
        cluster: Cluster,
        views_partition: int,
        prove_membership: Callable[[], Awaitable[None]],
    ) -> None:
        self._cluster = cluster
        self._views_partition = views_partition
        self._prove_membership = prove_membership
        self._partition = 0
        self._transactions: Transactions | None = None
        self._connection = AsyncExitStack()
        self._lock = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._transactions = None
        await self._connection.aclose()

    async def write(self, values: Mapping[str, bytes | None]) -> list[SegmentLocation | None]:
        """Stores values and tombstones by key, and says where each value went. Raises `Problem`."""
        async with self._lock:
            try:
                transactions = self._transactions or await self._connect()
                topic, partition = self._cluster.names.segments, self._partition
                records = [ProducerRecord(topic, v, (), k, partition) for k, v in values.items()]
                positions = await transactions.commit(records, report=range(len(records)))
            except BaseException:
                await self.__aexit__()
                raise
        return [
            location_of(value, partition, position - 1) if value and position else None
            for value, position in zip(values.values(), positions, strict=True)
        ]

    async def fence(self) -> None:
        """Stops earlier owners from writing or deleting any more segments. Raises `Problem`."""
        async with self._lock:
            if self._transactions is None:
                await self._connect()

    async def partition(self) -> int:
        """Its partition of the segments topic. It creates the topic if that was deleted."""
        (topic,) = await self._cluster.create(topics.for_segments(self._cluster.settings))
        return self._views_partition % topic.partitions

    async def _connect(self) -> Transactions:
        cluster, self._partition = self._cluster, await self.partition()
        await self._prove_membership()
        id = f"{cluster.names.folder_group}.{self._views_partition}.segments"
        connecting = Transactions(cluster.clients, id)
        self._transactions = await self._connection.enter_async_context(connecting)
        return self._transactions
