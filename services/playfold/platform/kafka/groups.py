"""Using a consumer group without being its member.

The admin client's calls to a group's coordinator abort the process if they time out while that
broker is down (librdkafka issue 4605). So these ask through a consumer.
"""

import asyncio
import time
from collections.abc import Sequence
from contextlib import closing

from confluent_kafka import Consumer, KafkaError, KafkaException
from confluent_kafka import TopicPartition as KafkaPartition

from playfold.platform.kafka.clients import Clients, KafkaDown
from playfold.platform.kafka.reader import TopicPartition

NO_TOPIC = "no topic has spaces"

_OFFSETS_SECONDS = 5
_DENIED = KafkaError.GROUP_AUTHORIZATION_FAILED


def group_named(clients: Clients, group: str) -> object:
    """For `GroupOffsets`. It has no generation, so a rebalance aborts no transaction."""
    with closing(clients.consumer({}, {"group.id": group})) as consumer:
        return consumer.consumer_group_metadata()


async def committed_offsets(
    clients: Clients, group: str, tps: Sequence[TopicPartition]
) -> list[int]:
    """As `read_offsets`, with a consumer and a thread of its own."""

    def ask() -> list[int]:
        with closing(clients.consumer({}, {"group.id": group})) as consumer:
            return read_offsets(consumer, group, tps)

    return await asyncio.to_thread(ask)


def read_offsets(consumer: Consumer, group: str, tps: Sequence[TopicPartition]) -> list[int]:
    """In the order of `tps`, with 0 where the group has none. It blocks, and raises `KafkaDown`."""
    try:
        found = consumer.committed([KafkaPartition(*tp) for tp in tps], _OFFSETS_SECONDS)
    except KafkaException as error:
        raise KafkaDown(f"read the offsets of {group}", error) from None
    if failure := next((tp.error for tp in found if tp.error), None):
        raise KafkaDown(f"read the offsets of {group}", failure)
    return [max(0, tp.offset) for tp in found]


def may_describe(clients: Clients, group: str, seconds: float) -> bool:
    """Asks for an offset of an impossible topic. It blocks, and raises `KafkaDown`."""
    deadline = time.monotonic() + seconds
    with closing(clients.consumer({"log_level": 0}, {"group.id": group})) as consumer:
        while True:
            try:
                consumer.committed([KafkaPartition(NO_TOPIC, 0)], 1)
                return True
            except KafkaException as failure:
                # A client that may not look for the coordinator times out, and is told separately.
                told = [message.error() for message in consumer.consume(100, 0)]
                if any(error and error.code() == _DENIED for error in (failure.args[0], *told)):
                    return False
                if time.monotonic() >= deadline:
                    raise KafkaDown(f"describe the group {group}", failure) from None
