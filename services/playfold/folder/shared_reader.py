"""One Kafka consumer for the ends of all the histories that a folder follows."""

import asyncio
from collections.abc import AsyncGenerator
from typing import NoReturn

from playfold.platform.kafka import Batch, Reader, TopicPartition

# Under a steady trickle, reading no more often than commits are made keeps folding cheap.
_PACE_SECONDS = 0.04
_MAX_WAITING = 6


class SharedReader:
    """Never waits for a feed. One that falls behind is dropped, and catches up by itself."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._inboxes: dict[TopicPartition, asyncio.Queue[Batch | None]] = {}

    async def batches(self, partition: TopicPartition, position: int) -> AsyncGenerator[Batch]:
        """The records from this position on, for as long as the caller keeps up with them."""
        inbox = self._inboxes[partition] = asyncio.Queue()
        self._reader.follow(partition, position)
        try:
            while batch := await inbox.get():
                yield batch
        finally:
            if self._inboxes.get(partition) is inbox:
                self._let_go(partition)

    async def run(self) -> NoReturn:
        while True:
            batches = await self._reader.read()
            for partition, batch in batches.items():
                inbox = self._inboxes[partition]
                inbox.put_nowait(batch)
                if inbox.qsize() == _MAX_WAITING:
                    self._let_go(partition)
            if batches:
                full = any(batch.full for batch in batches.values())
                await asyncio.sleep(0 if full else _PACE_SECONDS)

    def _let_go(self, partition: TopicPartition) -> None:
        self._inboxes.pop(partition).put_nowait(None)
        self._reader.leave(partition)
