"""Asking the brokers about topics and groups, and creating topics."""

import asyncio
import time
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from typing import Any

from confluent_kafka import (
    ConsumerGroupState,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
)
from confluent_kafka import TopicPartition as KafkaPartition
from confluent_kafka.admin import OffsetSpec, TopicDescription

from playfold.platform.kafka import topics
from playfold.platform.kafka.clients import Clients, KafkaDown
from playfold.platform.kafka.groups import may_describe
from playfold.platform.kafka.reader import TopicPartition
from playfold.platform.kafka.topic_setup import TopicSetup
from playfold.platform.problems import CannotStart, Conflict
from playfold.platform.settings import Settings
from playfold.platform.topic_metadata import TopicMetadata

_SECONDS = 5.0
_LEADERS_SECONDS = 300
"""Well within the 15 minutes for which librdkafka keeps a topic's leaders."""


class Cluster:
    """Every method but `connect` raises `KafkaDown` when the brokers do not answer in time."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.names = topics.Names(settings.topic_prefix)
        self.clients = Clients(settings)
        self._last_error = "no answer"
        self._auth_error: str | None = None
        self._refresh: asyncio.Future[None] | None = None
        self._described_at: dict[str, float] = {}
        """When each topic that exists was last described."""
        self._admin = self.clients.admin(self._on_error)
        self.setup = TopicSetup(self._admin, self._replies)

    async def connect(self) -> None:
        try:
            await self._brokers(self.settings.connect_seconds)
        except KafkaDown:
            if self._auth_error:
                remedy = "Check the TLS and SASL settings in PLAYFOLD_KAFKA_*."
                if self.settings.msk_iam_region:
                    remedy = "Check PLAYFOLD_MSK_IAM_REGION, and that IAM allows it to connect."
                raise CannotStart(
                    f"Cannot sign in to Kafka at {self.settings.bootstrap} ({self._auth_error}). "
                    f"{remedy}"
                ) from None
            raise CannotStart(
                f"Cannot reach Kafka at {self.settings.bootstrap} ({self._last_error}). "
                "Check that it is running, and check PLAYFOLD_BOOTSTRAP or --bootstrap."
            ) from None

    async def create_or_exit(self, specs: Iterable[topics.TopicSpec]) -> None:
        """As `create`, for the topics that a service cannot start without."""
        try:
            await self.create(specs)
        except (KafkaDown, Conflict) as problem:
            raise CannotStart(f"{problem.detail} Run `playfold doctor`.") from None

    async def create(self, specs: Iterable[topics.TopicSpec]) -> list[TopicMetadata]:
        """Creates the topics, or adopts those that exist and corrects their settings."""
        tasks = [asyncio.create_task(self._ensure(spec)) for spec in specs]
        # All end before any error is raised. A reply that arrives as Python exits would crash it.
        await asyncio.gather(*tasks, return_exceptions=True)
        return [task.result() for task in tasks]

    async def create_history(self, playbook: str) -> TopicMetadata:
        return await self._ensure(
            topics.TopicSpec(self.names.history(playbook), None, topics.HISTORY)
        )

    async def describe(
        self, names: Collection[str], timeout: float = _SECONDS
    ) -> dict[str, TopicMetadata | None]:
        """Each topic's id and partitions, or None for one that does not exist."""
        if not names:
            return {}
        asked = self._admin.describe_topics(TopicCollection(list(names)), request_timeout=timeout)
        replies = await self._replies(asked)
        described: dict[str, TopicMetadata | None] = {}
        for name, reply in replies.items():
            if not isinstance(reply, KafkaException):
                described[name] = _metadata(reply)
                self._described_at[name] = time.monotonic()
            elif reply.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                described[name] = None
                self._described_at.pop(name, None)
            elif reply.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED or len(names) == 1:
                raise KafkaDown(f"describe {name}", reply)
        return described

    async def describe_one(self, name: str) -> TopicMetadata | None:
        return (await self.describe([name]))[name]

    async def inspect(self, names: Collection[str]) -> dict[str, TopicMetadata | None]:
        """As `describe`, with the first partition's range wherever its leader answers."""
        described = await self.describe(names)
        # One partition with no leader would keep the others' answers waiting.
        tps = [(name, 0) for name, one in described.items() if one and one.has_leader]
        starts, ends = await asyncio.gather(self.starts(tps), self.ends(tps))
        return {
            name: topic and replace(topic, start=starts.get((name, 0)), end=ends.get((name, 0)))
            for name, topic in described.items()
        }

    async def extent(self, name: str) -> tuple[TopicMetadata, int, int]:
        """A topic that must exist, and the range of it that can be read now."""
        tp = name, 0
        topic = (await self.inspect([name]))[name]
        if topic is None:
            raise KafkaDown(f"find the range of {name}", "the topic does not exist")
        stable = await self.stable_ends([tp])
        if topic.start is None or tp not in stable:
            raise KafkaDown(f"find the range of {name}", "its leader did not answer")
        return topic, topic.start, stable[tp]

    async def ranges(self, name: str, partitions: Collection[int]) -> dict[int, range]:
        """The offsets in each of these partitions. One that does not exist is left out."""
        topic = await self.describe_one(name) if partitions else None
        tps = [(name, number) for number in partitions if topic and number < topic.partitions]
        starts, ends = await asyncio.gather(self.starts(tps), self.every_end(tps))
        _require_all(tps, starts, "start")
        return {tp[1]: range(starts[tp], ends[tp]) for tp in tps}

    async def starts(self, tps: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        """The earliest offsets. Like `ends`, it leaves out partitions that gave no answer."""
        return await self._offsets(tps, OffsetSpec.earliest(), _SECONDS)

    async def ends(
        self, tps: Collection[TopicPartition], timeout: float = _SECONDS
    ) -> dict[TopicPartition, int]:
        """The high watermarks. They count records in open transactions too."""
        return await self._offsets(tps, OffsetSpec.latest(), timeout)

    async def stable_ends(self, tps: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        """The last stable offsets: how far a reader of committed records gets."""
        latest, committed = OffsetSpec.latest(), IsolationLevel.READ_COMMITTED
        return await self._list_offsets(tps, latest, _SECONDS, committed)

    async def end(self, tp: TopicPartition, timeout: float = _SECONDS) -> int:
        return (await self.every_end([tp], timeout))[tp]

    async def every_end(
        self, tps: Collection[TopicPartition], timeout: float = _SECONDS
    ) -> dict[TopicPartition, int]:
        """As `ends`, but raises `KafkaDown` if any partition gives no answer."""
        ends = await self.ends(tps, timeout)
        _require_all(tps, ends, "end")
        return ends

    async def delete_records(self, tp: TopicPartition, before: int) -> None:
        """Moves the partition's start up to this offset. It needs `Delete` on the topic."""
        await self.describe([tp[0]])  # As for `_list_offsets`.
        asked = self._admin.delete_records(
            [KafkaPartition(*tp, before)], request_timeout=2 * _SECONDS, operation_timeout=_SECONDS
        )
        await self._reply(asked, f"delete records of {tp[0]}")

    async def delete_topic(self, name: str) -> None:
        """It needs `Delete` on the topic, if that exists."""
        if await self.describe_one(name):
            asked = self._admin.delete_topics([name], request_timeout=2 * _SECONDS)
            await self._reply(asked, f"delete {name}")

    async def has_members(self, group: str, timeout: float) -> bool:
        """Of a consumer group, on which it needs `Describe`. `groups.py` says why it lists them."""
        asked = {group: self._admin.list_consumer_groups(request_timeout=timeout)}
        # Shielded, because the client's thread fails on a future that was cancelled.
        reply = (await asyncio.shield(self._replies(asked)))[group]
        doing = f"describe the group {group}"
        if isinstance(reply, KafkaException):
            raise KafkaDown(doing, reply)
        for listed in reply.valid:
            if listed.group_id == group:
                return listed.state not in (ConsumerGroupState.EMPTY, ConsumerGroupState.DEAD)
        if reply.errors:
            raise KafkaDown(doing, reply.errors[0])
        # A listing leaves out the groups that the client may not describe.
        if not await asyncio.to_thread(may_describe, self.clients, group, timeout):
            raise KafkaDown(doing, "this client is not authorized")
        return False

    async def _offsets(
        self, tps: Collection[TopicPartition], which: OffsetSpec, timeout: float
    ) -> dict[TopicPartition, int]:
        offsets = await self._list_offsets(tps, which, timeout)
        if missing := [tp for tp in tps if tp not in offsets]:
            # librdkafka keeps asking a leader that has moved, until something refreshes its cache.
            with suppress(KafkaDown):
                await self.describe({topic for topic, _ in missing}, timeout)
                offsets |= await self._list_offsets(missing, which, timeout)
        return offsets

    async def _list_offsets(
        self,
        tps: Collection[TopicPartition],
        which: OffsetSpec,
        timeout: float,
        isolation: IsolationLevel = IsolationLevel.READ_UNCOMMITTED,
    ) -> dict[TopicPartition, int]:
        # librdkafka can crash if it has to look up a leader for this call. Describing a topic
        # caches its leaders, and one that does not exist is not asked about.
        known, since = self._described_at, time.monotonic() - _LEADERS_SECONDS
        with suppress(KafkaDown):
            await self.describe(
                {name for name, _ in tps if known.get(name, since) <= since}, timeout
            )
        if not (tps := [tp for tp in tps if tp[0] in known]):
            return {}
        asked = self._admin.list_offsets(
            {KafkaPartition(*tp): which for tp in tps},
            isolation_level=isolation,
            request_timeout=timeout,
        )
        return {
            (tp.topic, tp.partition): reply.offset
            for tp, reply in (await self._replies(asked)).items()
            if not isinstance(reply, KafkaException) and reply.offset >= 0
        }

    async def _ensure(self, spec: topics.TopicSpec) -> TopicMetadata:
        name, new = spec.name, False
        topic = await self.describe_one(name)
        if topic is None:
            replicas = self.settings.replication_factor or min(3, await self._brokers(_SECONDS))
            new = await self.setup.create(name, spec.partitions or 1, replicas, spec.config)
            topic = await self._await_leader(name)
        if spec.partitions is None and topic.partitions != 1:
            raise Conflict(
                "taken",
                f"The topic {name} exists with {topic.partitions} partitions, so its records have "
                "no order. It needs exactly one: delete it, or use another name.",
            )
        await self.setup.correct(name, topic.replicas, spec.config, new=new)
        return topic

    async def _await_leader(self, name: str) -> TopicMetadata:
        for _ in range(100):
            topic = await self.describe_one(name)
            if topic and await self.ends([(name, 0)]):
                return topic
            await asyncio.sleep(0.05)
        raise KafkaDown(f"create {name}", "it has no leader yet")

    async def _brokers(self, timeout: float) -> int:
        asked = {"cluster": self._admin.describe_cluster(request_timeout=timeout)}
        return len((await self._reply(asked, "list its brokers")).nodes)

    async def _reply(self, asked: Mapping[Any, Future[Any]], doing: str) -> Any:
        (reply,) = (await self._replies(asked)).values()
        if isinstance(reply, KafkaException):
            raise KafkaDown(doing, reply)
        return reply

    async def _replies(self, asked: Mapping[Any, Future[Any]]) -> dict[Any, Any]:
        waits = map(asyncio.wrap_future, asked.values())
        replies = await asyncio.gather(*waits, return_exceptions=True)
        self._admin.poll(0)  # Drains the error callbacks, which would otherwise pile up.
        if self._refresh is None or self._refresh.done():
            errors = (reply.args[0] for reply in replies if isinstance(reply, KafkaException))
            if any(error.code() == KafkaError._TIMED_OUT for error in errors):
                self._refresh = asyncio.get_running_loop().run_in_executor(
                    None, self._refresh_metadata
                )
        return dict(zip(asked, replies, strict=True))

    def _refresh_metadata(self) -> None:
        """librdkafka waits for the broker that it last heard was the controller, even a dead one.

        Only a plain request for metadata, which any broker may answer, tells it of another.
        """
        with suppress(KafkaException):
            self._admin.list_topics(self.names.catalog, timeout=_SECONDS)

    def _on_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error.str().split(": ", 1)[-1].split(" (after ")[0]
        if error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL):
            self._auth_error = self._last_error


def _require_all(
    tps: Collection[TopicPartition], offsets: Mapping[TopicPartition, int], which: str
) -> None:
    for tp in tps:
        if tp not in offsets:
            raise KafkaDown(f"find the {which} of {tp[0]}", "its leader did not answer")


def _metadata(topic: TopicDescription) -> TopicMetadata:
    first = min(topic.partitions, key=lambda partition: partition.id)
    return TopicMetadata(
        str(topic.topic_id),
        len(topic.partitions),
        replicas=len(first.replicas),
        has_leader=first.leader is not None,
        writable=first.leader is not None and len(first.isr) >= min(2, len(first.replicas)),
    )
