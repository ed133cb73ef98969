"""Commits the writes of one partition's runs, batching many runs into each transaction."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn

from playfold.platform.backoff import Backoff
from playfold.platform.kafka import (
    Aborted,
    Cluster,
    GroupOffsets,
    KafkaDown,
    ProducerRecord,
    Transactions,
)
from playfold.platform.kafka.clients import MAX_RECORD_BYTES
from playfold.platform.topic_metadata import unwritable
from playfold.runner.metrics import COMMIT_SECONDS

log = logging.getLogger(__name__)

BATCH_WRITES = 1000
BATCH_BYTES = 8 << 20

_IDLE_SECONDS = 5.0
_RETRY_SECONDS = 1.0
_FRAMING_BYTES = 4096


@dataclass(eq=False, slots=True)
class Write:
    """Records to commit atomically. A run has one write at a time, so writes may be reordered."""

    records: Sequence[ProducerRecord]
    history: str | None
    """The topic that its events go to, if it has any."""
    job_offset: int | None = None
    """If this write starts a run, the offset of its job."""
    stored: asyncio.Future[int | None] = field(default_factory=asyncio.Future)
    """Resolves to a position in the history after the events, if the broker reported one."""


class Outbox:
    """After a failed commit, that history's writes are retried separately, with back-off."""

    def __init__(
        self,
        cluster: Cluster,
        transactions: Transactions,
        consumed: Callable[[Collection[int]], GroupOffsets],
        backoffs: dict[str, Backoff],
    ) -> None:
        """`consumed` gives the offsets to commit, once the jobs at the given ones have started.

        `backoffs` holds the histories that are being retried, and outlives a restart of the task.
        """
        self._cluster = cluster
        self._transactions = transactions
        self._consumed = consumed
        self._backoffs = backoffs
        self._queue: dict[Write, None] = {}
        self._wake = asyncio.Event()
        self._committed: GroupOffsets | None = None

    def add(self, write: Write) -> None:
        # Kafka's client would fail the whole transaction, and so restart the task, for ever.
        if any(len(r.value or b"") > MAX_RECORD_BYTES - _FRAMING_BYTES for r in write.records):
            raise ValueError("a record is larger than Kafka takes")
        self._queue[write] = None
        self._wake.set()

    async def run(self) -> NoReturn:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_RETRY_SECONDS if self._queue else _IDLE_SECONDS):
                    await self._wake.wait()
            self._wake.clear()
            await self._commit_batch()
            firsts = {write.history: write for write in reversed(self._queue)}
            for history, write in firsts.items():
                if history in self._backoffs and self._backoffs[history].due:
                    await self._try_alone(history, write)

    async def _commit_batch(self) -> None:
        batch, size = list[Write](), 0
        for write in (write for write in self._queue if write.history not in self._backoffs):
            if len(batch) == BATCH_WRITES or size > BATCH_BYTES:
                self._wake.set()
                break
            batch.append(write)
            size += sum(len(record.value or b"") for record in write.records)
        histories = {write.history for write in batch if write.history}
        waiting = histories
        with suppress(KafkaDown):
            described = await self._cluster.describe(histories)
            waiting = {name for name in histories if unwritable(described.get(name))}
        self._isolate(waiting)
        batch = [write for write in batch if write.history not in waiting]
        starting = {write.job_offset for write in batch if write.job_offset is not None}
        consumed = self._consumed(starting)
        # The position on the runs topic is only for lag tools, so it waits for an idle moment.
        moved = not self._committed or consumed.positions != self._committed.positions
        offsets = consumed if moved and (starting or not batch) else None
        if not batch and offsets is None:
            return
        try:
            await self._commit(batch, offsets)
        except KafkaDown as problem:
            self._isolate(histories - waiting)
            if not isinstance(problem, Aborted):
                raise
            log.warning("%s", problem)
        else:
            self._committed = offsets or self._committed

    def _isolate(self, histories: set[str]) -> None:
        """Keeps these histories' writes out of batches, until one of them commits alone."""
        self._backoffs |= {name: Backoff(_RETRY_SECONDS, _RETRY_SECONDS) for name in histories}

    async def _try_alone(self, history: str, write: Write) -> None:
        began, backoff = time.monotonic(), self._backoffs[history]
        try:
            cause = await self._commit_alone(history, write)
        finally:
            backoff.failed(blocked_seconds=time.monotonic() - began)
        if cause is None:
            del self._backoffs[history]
            self._wake.set()
            return
        self._queue[write] = self._queue.pop(write)  # To the back, in case it is the one at fault.
        if backoff.failures == 1:
            log.warning("%s cannot be written, so its playbook's runs wait. %s", history, cause)

    async def _commit_alone(self, history: str, write: Write) -> str | None:
        """Gives None if the write was committed, and otherwise the cause."""
        try:
            if cause := unwritable(await self._cluster.describe_one(history)):
                return f"{cause.capitalize()}."
        except KafkaDown as problem:
            return problem.detail
        try:
            await self._commit([write], None)
        except Aborted as problem:
            return problem.detail
        return None

    async def _commit(self, batch: list[Write], consumed: GroupOffsets | None) -> None:
        records = [record for write in batch for record in write.records]
        last = {record.topic: index for index, record in enumerate(records)}
        with COMMIT_SECONDS.time():
            reported = await self._transactions.commit(records, consumed, report=last.values())
        positions = dict(zip(last, reported, strict=True))
        for write in batch:
            del self._queue[write]
            write.stored.set_result(positions[write.history] if write.history else None)
