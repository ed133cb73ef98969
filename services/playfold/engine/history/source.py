"""Where one playbook's records come from, and reading them with a consumer of one's own."""

import asyncio
import time
from bisect import bisect_left
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass
from typing import Self, cast

from playfold.engine.catalog.model import Playbook
from playfold.engine.events.event import Record, SchemaId, UnknownSchema
from playfold.engine.events.page import Page
from playfold.engine.events.page_reader import read_page
from playfold.engine.events.resolved_schema import ResolvedSchema
from playfold.engine.history.schemas import Schemas
from playfold.platform.kafka import Batch, Cluster, Reader, TopicPartition

# While others wait for a consumer, a reader gives its own up after this long, and queues again.
_TURN_SECONDS = 2.0
# Either takes a few milliseconds, after which other tasks get their turn.
_SLICE_RECORDS = 250
_SLICE_BYTES = 256 << 10


@dataclass(frozen=True, slots=True)
class HistorySource:
    cluster: Cluster
    partition: TopicPartition
    schemas: Schemas
    readers: asyncio.Semaphore
    """Bounds the Kafka consumers, and so the memory, of the sources that share it."""

    @classmethod
    def of(
        cls,
        cluster: Cluster,
        playbook: Playbook,
        recorded: Mapping[SchemaId, ResolvedSchema],
        readers: asyncio.Semaphore,
    ) -> Self:
        """`recorded` is what the playbook's Schema Registry has already answered."""
        partition = cluster.names.history(playbook.id), 0
        schemas = Schemas(playbook.created.schema_registry, cluster, partition, recorded)
        return cls(cluster, partition, schemas, readers)

    async def batches(self, position: int) -> AsyncGenerator[Batch]:
        """The topic's records from this position on. Past the last, it waits for the next."""
        while True:
            async with self.readers:
                over = time.monotonic() + _TURN_SECONDS
                with Reader(self.cluster.clients) as reader:
                    reader.follow(self.partition, position)
                    while time.monotonic() < over or not self.readers.locked():
                        if batch := (await reader.read()).get(self.partition):
                            position = batch.end
                            yield batch

    async def decode(self, history_id: str, start: int, batch: Batch) -> Page:
        """The page from `start` to the batch's end. No record is marked as a duplicate yet."""
        pages, rest = [Page(start, start)], cast(list[Record], batch.messages)
        fitting = _SLICE_BYTES * len(rest) // (sum(map(len, batch.messages)) + 1)
        step = min(_SLICE_RECORDS, fitting + 1)
        while rest:
            if len(pages) > 1:
                await asyncio.sleep(0)
            # Within one slice, each registry id has one meaning.
            known, until = self.schemas.at(history_id, rest[0].offset())
            cut = min(step, bisect_left(rest, until, key=lambda record: record.offset()))
            try:
                pages.append(
                    read_page(rest[:cut], pages[-1].end, rest[cut - 1].offset() + 1, known)
                )
                rest = rest[cut:]
            except UnknownSchema as unknown:
                await self.schemas.learn(unknown.id, history_id)
        return Page.joined([*pages, Page(pages[-1].end, batch.end)])
