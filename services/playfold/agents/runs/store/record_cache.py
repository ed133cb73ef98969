"""Fetches records by their address: recent ones from memory, and the others from Kafka."""

import asyncio
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from cachetools import LRUCache

from playfold.agents.runs.store.rows import RecordAddress
from playfold.platform.kafka import Cluster, Reader, TopicPartition

CACHE_BYTES = 32 << 20
MAX_READERS = 8

_ENTRY_OVERHEAD = 300
_NEAR_OFFSETS = 2000
"""A reader seeks past a longer gap than this, and reads through a shorter one."""


class RecordCache:
    def __init__(self, cluster: Cluster) -> None:
        self.recent: LRUCache[RecordAddress, bytes] = LRUCache(
            CACHE_BYTES, lambda value: len(value) + _ENTRY_OVERHEAD
        )
        self._cluster = cluster
        self._readers = asyncio.Semaphore(MAX_READERS)

    async def fetch(self, addresses: Iterable[RecordAddress]) -> dict[RecordAddress, bytes]:
        """Leaves out the records that Kafka no longer has."""
        found: dict[RecordAddress, bytes] = {}
        missing: dict[TopicPartition, set[int]] = defaultdict(set)
        for address in addresses:
            if address in self.recent:
                found[address] = self.recent[address]
            else:
                missing[address.topic, address.partition].add(address.offset)
        starts = await self._cluster.starts(missing.keys())
        for source, offsets in missing.items():
            if kept := {offset for offset in offsets if offset >= starts.get(source, 0)}:
                async with self._readers:
                    with Reader(self._cluster.clients) as reader:
                        found |= await _read(reader, source, kept)
        return found


async def _read(
    reader: Reader, source: TopicPartition, offsets: set[int]
) -> dict[RecordAddress, bytes]:
    found, left = {}, sorted(offsets)
    while left:
        async for batch in reader.between(source, left[0], left[-1] + 1):
            for message in batch.messages:
                if (offset := message.offset() or 0) in offsets and (value := message.value()):
                    found[RecordAddress(*source, offset)] = value
            left = left[bisect_left(left, batch.end) :]
            if left and left[0] > batch.end + _NEAR_OFFSETS:
                break
    return found
