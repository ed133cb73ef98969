"""Follows the cursors topic, and keeps the latest cursor of every route in memory."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import NoReturn

from playfold.ingest.cursor import CURSORS, Cursor
from playfold.platform.formats import UnknownFormat
from playfold.platform.kafka import Cluster, Message, topics
from playfold.platform.kafka.changelog import ChangelogReader, TopicReplaced
from playfold.platform.problems import CannotStart, Unavailable
from playfold.platform.signals import alongside

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.5


class CursorsReader(ChangelogReader):
    outlives_topic = False

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, cluster.names.cursors, self._apply_cursor)
        self.by_route: dict[str, Cursor | None] = {}
        """None stands for a cursor that a newer release wrote, which stops only its own route."""
        self.deleted_at: dict[str, int] = {}
        """When a route's cursor was deleted, for as long as the brokers keep its tombstone."""

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        """Follows the topic until the block ends. After `TopicReplaced`, make a new reader."""
        async with alongside(self.run()):
            # The reader would wait for ever for a topic that was deleted just before it started.
            while not await self.changed.until(lambda: self.ready, 5):
                self.require_same_topic(await self._cluster.describe_one(self.topic))
            yield

    async def latest(self, route: str) -> Cursor | None:
        """The cursor that the route's last writer left. Call it after fencing that writer."""
        await self.reach(0, await self._cluster.end((self.topic, 0)))
        self.require_same_topic(await self._cluster.describe_one(self.topic))
        if route in self.by_route and self.by_route[route] is None:
            raise CannotStart(
                f"A newer release wrote this cursor in {self.topic}. Upgrade this one."
            )
        return self.by_route.get(route)

    def _apply_cursor(self, message: Message) -> None:
        route, value = (message.key() or b"").decode(errors="replace"), message.value()
        if value is None:
            self.by_route.pop(route, None)
            self.deleted_at[route] = message.timestamp()[1]
            return
        try:
            self.by_route[route] = CURSORS.decode(value)
        except UnknownFormat:
            self.by_route[route] = None


class CursorsTopic:
    """Holds a `CursorsReader`, and replaces it and the topic whenever the topic is deleted."""

    def __init__(self, cluster: Cluster) -> None:
        self.reader = CursorsReader(cluster)
        self._cluster = cluster

    async def follow_during(self, work: Callable[[], Awaitable[None]]) -> NoReturn:
        """Runs `work` while `reader` follows the topic. If the topic is lost, restarts both."""
        while True:
            try:
                await self._cluster.create(topics.for_ingest(self._cluster.settings))
                async with self.reader.following():
                    await work()
            except TopicReplaced as replaced:
                log.warning("%s was deleted. Creating it again", replaced.topic)
            except Unavailable as problem:
                log.warning("%s", problem)
            self.reader = CursorsReader(self._cluster)
            await asyncio.sleep(_RETRY_SECONDS)
