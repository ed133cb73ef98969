"""Reading committed records from chosen offsets, outside any consumer group."""

import time
from bisect import bisect_left
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Self, cast

from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException
from confluent_kafka import Message as Message
from confluent_kafka import TopicPartition as KafkaPartition

from playfold.platform.kafka.clients import Clients, ClientThread, KafkaDown, log

BEGINNING = OFFSET_BEGINNING
BATCH_RECORDS = 5000
BATCH_BYTES = 8 << 20

TopicPartition = tuple[str, int]
"""A topic and a partition."""

_RETRY_SECONDS = 1.0
SILENT_SECONDS = 10.0


@dataclass(slots=True)
class Batch:
    """Consecutive records of one partition."""

    messages: list[Message] = field(default_factory=list)
    end: int = 0
    """The position after them. Commit markers and aborted records can move it on their own."""
    at_end: bool = False
    """Whether that was the end of what is committed."""
    full: bool = False
    """Whether the read stopped at its limit, so that more is probably waiting."""


class RecordsDeleted(KafkaDown):
    def __init__(self, topic: str, offset: int) -> None:
        super().__init__(f"read {topic}", f"its records at offset {offset} have just been deleted")


class Reader:
    """Never skips: an offset that is out of range is logged and tried again, never reset."""

    def __init__(
        self,
        clients: Clients,
        *,
        small: bool = False,
        steady: bool = False,
        partition_bytes: int = 1 << 20,
    ) -> None:
        """A `small` one fetches little ahead, which suits a caller that reads short stretches.

        A `steady` one costs the brokers less while it is idle, and is slower to change position.
        `partition_bytes` is how much of one partition a fetch asks for.
        """
        self._consumer = clients.consumer(
            {
                "queued.max.messages.kbytes": (2 if small else 16) << 10,
                "queued.min.messages": 10 * BATCH_RECORDS,
                "fetch.wait.max.ms": 500 if steady else 100,
                "fetch.queue.backoff.ms": 10,
                "fetch.max.bytes": 8 << 20,
                "max.partition.fetch.bytes": partition_bytes,
                "fetch.error.backoff.ms": 100,
            },
            {
                "group.id": f"{clients.settings.topic_prefix}reader",  # Required, never joined.
                "auto.offset.reset": "error",
                "enable.partition.eof": True,
                "enable.auto.offset.store": False,
            },
        )
        self._thread = ClientThread("reader")
        self._moves: dict[TopicPartition, int | None] = {}
        # Only the client's thread uses the rest.
        self._positions: dict[TopicPartition, int] = {}
        self._retries: dict[TopicPartition, float] = {}
        self._known_topics: set[str] = set()
        self._record_bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.finish(self._consumer.close)

    def follow(self, tp: TopicPartition, position: int) -> None:
        """From the next batch on, reads this partition from this position."""
        self._moves[tp] = position

    def leave(self, tp: TopicPartition) -> None:
        self._moves[tp] = None

    async def read(self) -> dict[TopicPartition, Batch]:
        """What has arrived, or nothing after up to a second. If cancelled, close the reader."""
        moves, self._moves = self._moves, {}
        batches = await self._thread.call(self._read, moves)
        return {tp: batch for tp, batch in batches.items() if tp not in self._moves}

    async def between(self, tp: TopicPartition, start: int, end: int) -> AsyncGenerator[Batch]:
        """The records from `start` up to `end`, which must exist. Raises `KafkaDown`."""
        self.follow(tp, start)
        heard_at = time.monotonic()
        while start < end:
            if batch := (await self.read()).get(tp):
                start = batch.end
                del batch.messages[bisect_left(batch.messages, end, key=_offset) :]
                yield batch
                heard_at = time.monotonic()
            elif await self._thread.call(self._is_deleted, tp, start):
                raise RecordsDeleted(tp[0], start)
            elif time.monotonic() - heard_at > SILENT_SECONDS:
                raise KafkaDown(f"read {tp[0]}", "no answer in time")

    async def is_high_watermark(self, tp: TopicPartition, position: int) -> bool:
        """Whether the latest fetch gave this as the partition's high watermark.

        If the reader has reached that position too, then no transaction was open when the partition
        ended there. So none has records on both sides of it.
        """
        ask = partial(self._consumer.get_watermark_offsets, KafkaPartition(*tp), cached=True)
        return (await self._thread.call(ask))[1] == position

    def _is_deleted(self, tp: TopicPartition, offset: int) -> bool:
        """It asks the brokers only once a fetch has failed."""
        if tp in self._retries:
            with suppress(KafkaException):
                held = self._consumer.get_watermark_offsets(KafkaPartition(*tp), _RETRY_SECONDS)
                return bool(held and held[0] > offset)
        return False

    def _read(self, moves: dict[TopicPartition, int | None]) -> dict[TopicPartition, Batch]:
        now = time.monotonic()
        due = {tp: self._positions[tp] for tp, at in self._retries.items() if at <= now}
        if moves or due:
            self._move(due | moves)
        # `consume` would wait out its whole timeout for a full batch.
        first = self._thread.poll(self._consumer, lambda: self._moves)
        if first is None:
            return {}
        # Compression hides sizes from the fetch limits, so go by the records last seen.
        limit = min(BATCH_RECORDS, 2 + BATCH_BYTES // max(1, len(first), self._record_bytes))
        messages = [first, *self._consumer.consume(limit - 1, 0)]
        self._record_bytes = sum(map(len, messages)) // len(messages)
        batches = self._into_batches(messages)
        for batch in batches.values():
            batch.full = len(messages) == limit and not batch.at_end
        return batches

    def _move(self, moves: dict[TopicPartition, int | None]) -> None:
        if leaving := [KafkaPartition(*tp) for tp in moves if tp in self._positions]:
            self._consumer.incremental_unassign(leaving)
        joining = []
        for tp, position in moves.items():
            self._retries.pop(tp, None)
            self._positions.pop(tp, None)
            if position is not None:
                self._positions[tp] = position
                joining.append(KafkaPartition(*tp, position))
        self._find_leaders({place.topic for place in joining} - self._known_topics)
        if joining:
            self._consumer.incremental_assign(joining)

    def _find_leaders(self, topics: set[str]) -> None:
        """Left to itself, the client would do that on a timer, up to a second later."""
        self._known_topics |= topics
        with suppress(KafkaException):
            for topic in topics:
                self._consumer.list_topics(topic, _RETRY_SECONDS)

    def _into_batches(self, messages: list[Message]) -> dict[TopicPartition, Batch]:
        batches: dict[TopicPartition, Batch] = {}
        if len(self._positions) == 1 and not any(map(Message.error, messages)):
            (tp,) = self._positions
            batches[tp] = Batch(messages, _offset(messages[-1]) + 1)
        else:
            for message in messages:
                self._add_to_batch(message, batches)
        for tp, batch in batches.items():
            # An error moves the client's position too, past a record that is still to be read.
            if not (batch.at_end or tp in self._retries) and (end := self._end_if_reached(tp)):
                batch.end, batch.at_end = end, True
            self._positions[tp] = batch.end
        return batches

    def _end_if_reached(self, tp: TopicPartition) -> int | None:
        """The high watermark of the latest fetch, if the consumer has reached it.

        The client itself reports an end only after an empty fetch, which a busy topic never gives.
        """
        (place,) = self._consumer.position([KafkaPartition(*tp)])
        _, end = self._consumer.get_watermark_offsets(place, cached=True)
        return end if place.offset == end > 0 else None

    def _add_to_batch(self, message: Message, batches: dict[TopicPartition, Batch]) -> None:
        tp = cast(TopicPartition, (message.topic(), message.partition()))
        error = message.error()
        if error is None or error.code() == KafkaError._PARTITION_EOF:
            batch = batches.get(tp) or batches.setdefault(tp, Batch())
            batch.at_end = error is not None
            batch.end = _offset(message) + (error is None)
            if error is None:
                batch.messages.append(message)
        elif error.fatal():
            raise KafkaException(error)
        else:
            log.warning("Reading %s: %s", message.topic(), error.str())
            if tp in self._positions:
                self._retries.setdefault(tp, time.monotonic() + _RETRY_SECONDS)


def _offset(message: Message) -> int:
    return cast(int, message.offset())
