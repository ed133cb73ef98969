"""A transactional producer. Opening it fences any earlier one with the same id."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

from confluent_kafka import KafkaException
from confluent_kafka import TopicPartition as KafkaPartition

from playfold.platform.kafka.clients import Clients, ClientThread, KafkaDown
from playfold.platform.kafka.reader import TopicPartition
from playfold.platform.kafka.writer import DeliveryReports, ProducerRecord

# A dead writer's open transaction hides later records from every reader for this long.
TRANSACTION_SECONDS = 10
_PADDING_RECORDS = 50_000


class Aborted(KafkaDown):
    """None of the transaction was stored, and its writer may go on."""


class GroupOffsets(NamedTuple):
    """A consumer group's offsets, to commit in one transaction with the records produced."""

    group: object
    """What the consumer's `consumer_group_metadata()` gave."""
    positions: Mapping[TopicPartition, int]


class Transactions:
    """After a `KafkaDown` other than `Aborted`, the commit may have happened: restore to see."""

    def __init__(
        self,
        clients: Clients,
        id: str,
        on_commit: Callable[[], None] = lambda: None,
        seconds: int = TRANSACTION_SECONDS,
    ) -> None:
        """`seconds` is how long a transaction may stay open."""
        self._seconds = seconds
        self._id = id
        self._on_commit = on_commit
        self._producer = clients.producer(
            # A commit sends at once whatever lingers, so lingering only makes larger batches.
            {
                "transaction.timeout.ms": seconds * 1000,
                "retry.backoff.ms": 10,
                "linger.ms": 20,
            },
            {"transactional.id": id},
        )
        self._thread = ClientThread("transactions")
        self._closed = False

    async def __aenter__(self) -> Self:
        try:
            await self._thread.call(self._retry, self._producer.init_transactions)
        except BaseException as error:
            await self.__aexit__()
            if isinstance(error, KafkaException):
                raise KafkaDown(f"take over {self._id}", error) from None
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closed = True
        self._thread.finish(self._close)

    async def commit(
        self,
        records: Sequence[ProducerRecord],
        consumed: GroupOffsets | None = None,
        *,
        report: Iterable[int] = (),
    ) -> list[int | None]:
        """Gives the position after each record whose index is in `report`, if Kafka tells it."""
        deliveries = {index: DeliveryReports(1) for index in report}
        await self._call(f"commit as {self._id}", self._commit, records, consumed, deliveries)
        self._on_commit()
        return [delivery.position for delivery in deliveries.values()]

    async def pad(self, tp: TopicPartition, count: int) -> None:
        """Takes up that many offsets with empty records, and one more with their abort marker.

        As they are aborted, no reader of committed records ever sees them. Only the partition's
        end tells how many were stored.
        """
        await self._call(f"write to {tp[0]} as {self._id}", self._pad, tp, count)

    async def _call(self, doing: str, function: Callable[..., None], *arguments: object) -> None:
        try:
            # After a connection was cut, librdkafka may never return from sending offsets.
            async with asyncio.timeout(3 * self._seconds):
                await self._thread.call(function, *arguments)
        except (KafkaException, TimeoutError) as error:
            cause = error if isinstance(error, KafkaException) else "no answer in time"
            raise KafkaDown(doing, cause) from None

    def _pad(self, tp: TopicPartition, count: int) -> None:
        producer, (topic, partition) = self._producer, tp
        producer.list_topics(topic, self._seconds)  # Or it would look for the leader on a timer.
        producer.begin_transaction()
        while count and not self._closed:
            batch = [dict[str, Any]()] * min(count, _PADDING_RECORDS)
            producer.produce_batch(topic, batch, partition=partition)
            count -= len(batch)
            # An abort discards what is not yet sent, and the queue has room for only so many.
            if producer.flush(self._seconds) or "_error" in batch[0]:
                break
        self._retry(producer.abort_transaction)

    def _commit(
        self,
        records: Sequence[ProducerRecord],
        consumed: GroupOffsets | None,
        deliveries: Mapping[int, DeliveryReports],
    ) -> None:
        self._producer.begin_transaction()
        try:
            for index, record in enumerate(records):
                try:
                    record.send(self._producer, deliveries.get(index))
                except BufferError:
                    self._producer.flush(self._seconds)
                    record.send(self._producer, deliveries.get(index))
            if consumed:
                offsets = [KafkaPartition(*tp, at) for tp, at in consumed.positions.items()]
                send = self._producer.send_offsets_to_transaction
                # Unlike the others, this call begins again after a time-out.
                self._retry(partial(send, offsets, consumed.group), TRANSACTION_SECONDS // 2)
            self._retry(self._producer.commit_transaction)
        except KafkaException as error:
            if not error.args[0].txn_requires_abort():
                raise
            self._retry(self._producer.abort_transaction)
            raise Aborted(f"commit as {self._id}", error) from None

    def _retry(self, call: Callable[[float], None], seconds: int = 1) -> None:
        """Retries with short time-outs, so that closing never waits for a broker that is down."""
        for left in reversed(range(2 * TRANSACTION_SECONDS // seconds)):
            try:
                return call(seconds)
            except KafkaException as error:
                if self._closed or not left or not error.args[0].retriable():
                    raise

    def _close(self) -> None:
        self._producer.purge()
        del self._producer
