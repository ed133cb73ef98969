"""Membership of a consumer group, used only to be assigned partitions. It reads no records."""

from collections.abc import Callable, Mapping
from typing import Self

from confluent_kafka import Consumer, KafkaException
from confluent_kafka import TopicPartition as KafkaPartition

from playfold.platform.kafka.clients import Clients, ClientThread, KafkaDown, log
from playfold.platform.kafka.groups import read_offsets
from playfold.platform.kafka.reader import Message, TopicPartition

SESSION_SECONDS = 6
"""The least that brokers accept by default."""


class Membership:
    def __init__(self, clients: Clients, group: str, topic: str) -> None:
        self.clients = clients
        self._consumer = clients.consumer(
            {"session.timeout.ms": SESSION_SECONDS * 1000, "heartbeat.interval.ms": 500},
            {"group.id": group, "partition.assignment.strategy": "cooperative-sticky"},
        )
        self._consumer.subscribe([topic], self._assigned, self._revoked, self._revoked)
        self._thread = ClientThread("membership")
        self._owned: frozenset[int] = frozenset()
        self._rebalanced = False
        self._group = group
        self.generation: object = None
        """For `GroupOffsets`. A transaction that carries an outdated one is aborted."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.finish(self._consumer.close)

    async def watch(self, on_change: Callable[[frozenset[int]], None]) -> None:
        """Stays in the group until cancelled, and reports each new set of partitions."""
        reported = self._owned
        while True:
            message = await self._thread.call(self._poll)
            if message is not None and (error := message.error()):
                log.warning("In the group %s: %s", self._group, error.str())
            if reported != self._owned:
                reported = self._owned
                on_change(reported)

    async def commit(self, positions: Mapping[TopicPartition, int]) -> None:
        """Commits the group's offsets. Only a current member can, so success proves membership."""
        offsets = [KafkaPartition(*tp, position) for tp, position in positions.items()]
        try:
            await self._thread.call(
                lambda: self._consumer.commit(offsets=offsets, asynchronous=False)
            )
        except KafkaException as error:
            raise KafkaDown(f"confirm a place in the group {self._group}", error) from None

    async def committed(self, tp: TopicPartition) -> int:
        """The group's offset, once no open transaction can change it; 0 if it has none."""
        (offset,) = await self._thread.call(read_offsets, self._consumer, self._group, [tp])
        return offset

    def _poll(self) -> Message | None:
        self._rebalanced = False
        message = self._thread.poll(self._consumer, lambda: self._rebalanced)
        self.generation = self._consumer.consumer_group_metadata()
        return message

    def _assigned(self, consumer: Consumer, partitions: list[KafkaPartition]) -> None:
        consumer.incremental_assign(partitions)
        consumer.pause(partitions)
        self._owned |= {tp.partition for tp in partitions}
        self._rebalanced = True

    def _revoked(self, consumer: Consumer, partitions: list[KafkaPartition]) -> None:
        self._owned -= {tp.partition for tp in partitions}
        self._rebalanced = True
