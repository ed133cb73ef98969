"""An ingest's access to Kafka: describing its source and its history, and moving its cursor."""

import asyncio
from collections.abc import Sequence

from playfold.engine.sources.route import Route
from playfold.engine.views.cursor_headers import cursor_header
from playfold.ingest.catalog_reader import CatalogReader
from playfold.ingest.cursor import CURSORS, Cursor, Watermarks
from playfold.ingest.cursors_reader import CursorsReader
from playfold.platform.kafka import (
    Cluster,
    GroupOffsets,
    KafkaDown,
    ProducerRecord,
    TopicPartition,
    Transactions,
)
from playfold.platform.kafka.groups import group_named
from playfold.platform.problems import CannotStart
from playfold.platform.topic_metadata import TopicMetadata

RECHECK_SECONDS = 1.0
"""A broker's metadata can be stale, so a fatal finding is checked again after this long."""


class SourceCopier:
    """The Kafka operations of one route. `IngestTask` decides when to call them."""

    def __init__(
        self, cluster: Cluster, route: Route, cursors: CursorsReader, replica: CatalogReader
    ) -> None:
        self.cluster = cluster
        self.route = route
        self.cursors = cursors
        self.replica = replica
        self.playbook = replica.catalog.playbook(route.playbook)
        self.registry = self.playbook.created.schema_registry
        """The URL of the playbook's Schema Registry, if it has one."""
        self.history = cluster.names.history(route.playbook)
        self.name = cluster.names.ingest(route.playbook, route.topic)
        """Both the consumer group and the transactional id."""
        self._group = group_named(cluster.clients, self.name)

    async def last_cursor(self) -> Cursor | None:
        """The cursor that the previous writer committed. Call it after fencing that writer.

        Raises `CannotStart` if this route and the others that have cursors form a cycle.
        """
        cursor = await self.cursors.latest(self.route.key)
        if cycle := self.route.cycle(self.cluster.names, self.cursors.by_route):
            raise CannotStart(cycle)
        return cursor

    async def commit(
        self, transactions: Transactions, cursor: Cursor, copies: Sequence[ProducerRecord] = ()
    ) -> None:
        """Commits the copies, the cursor and the group's offsets in one transaction.

        The last copy also carries the cursor in a header, so that it can be recovered from the
        history if the cursors topic is lost.
        """
        value = CURSORS.encode(cursor)
        if copies:
            headers = [*copies[-1].headers, cursor_header(self.route.key, value)]
            copies = [*copies[:-1], copies[-1]._replace(headers=headers)]
        record = ProducerRecord(self.cursors.topic, value, key=self.route.key)
        await transactions.commit(
            [*copies, record], GroupOffsets(self._group, self.offsets(cursor))
        )

    def offsets(self, cursor: Cursor) -> dict[TopicPartition, int]:
        return {(self.route.topic, partition): at for partition, at in enumerate(cursor.positions)}

    async def watermarks(self) -> Watermarks:
        topic, history = await self.describe()
        sources = [(self.route.topic, partition) for partition in range(topic.partitions)]
        starts = await self.cluster.starts(sources)
        ends = await self.cluster.ends(sources)
        if len(starts) < len(sources) or len(ends) < len(sources):
            raise KafkaDown(f"find the range of {self.route.topic}", "a leader did not answer")
        ranges = [starts[p] for p in sources], [ends[p] for p in sources]
        return Watermarks(topic.id, history.id, *ranges, self._trimmed_by())

    def _trimmed_by(self) -> str | None:
        """If the source topic is the history of a playbook that trims it, that playbook's id."""
        histories, topic = self.cluster.names.history(""), self.route.topic
        other = self.replica.catalog.playbooks.get(topic.removeprefix(histories))
        return other.id if other and other.trims and topic.startswith(histories) else None

    async def describe(self) -> tuple[TopicMetadata, TopicMetadata]:
        """Describes the source topic and the history. Raises `CannotStart` if either is missing."""
        names = [self.route.topic, self.history]
        found = await self.cluster.describe(names)
        if not all(map(found.get, names)):
            await asyncio.sleep(RECHECK_SECONDS)
            found = await self.cluster.describe(names)
        if denied := [name for name in names if name not in found]:
            raise CannotStart(
                f"Kafka does not let this client describe {denied[0]}. "
                f"It needs Read on {self.route.topic}, and Read and Write on {self.history}."
            )
        topic, history = found[self.route.topic], found[self.history]
        if topic is None:
            raise CannotStart(
                f"Kafka has no topic {self.route.topic}. Check --topic and PLAYFOLD_BOOTSTRAP."
            )
        if history is None:
            raise CannotStart(
                f"The history {self.history} was deleted. To go on with an empty one, run "
                f"`playfold rebuild {self.route.playbook} NAME --from-earliest` for its views."
            )
        return topic, history
