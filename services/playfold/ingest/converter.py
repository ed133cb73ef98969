"""Converts the records that an ingest reads, and looks up the schemas that they name."""

import asyncio
import logging
from collections.abc import Sequence

from playfold.engine.events.copies import Copier
from playfold.engine.events.event import Record, UnknownSchema
from playfold.engine.events.framing import parse_schema
from playfold.engine.events.wrapping.keys import UnknownKeySchema
from playfold.engine.events.wrapping.wrapper import TopicSchemas
from playfold.ingest.copier import SourceCopier
from playfold.ingest.merge import Entry
from playfold.ingest.metrics import Progress
from playfold.platform.backoff import Backoff

log = logging.getLogger(__name__)

_RECORDS_PER_TURN = 500
"""After converting this many, yield to the event loop, so that other sources can run."""


class Converter:
    def __init__(self, source: SourceCopier, progress: Progress, recreations: int) -> None:
        self._source = source
        self._progress = progress
        self._schemas = TopicSchemas()
        route, schemas = source.route, self._schemas if source.registry else None
        self._copier = Copier(route.topic, route.options, schemas, recreations)
        self._last_unreadable: dict[int, int] = {}
        """The offset of each partition's last unreadable record."""

    async def convert(
        self, partition: int, position: int, records: Sequence[Record]
    ) -> list[Entry]:
        """Converts one partition's records. `position` is the offset that they were read from."""
        # Ask again about ids that the registry lacked, as they may have been registered since.
        self._schemas.forget_missing()
        entries: list[Entry] = []
        while len(entries) < len(records):
            record = records[len(entries)]
            offset = record.offset()
            after_gap = offset > position or self._last_unreadable.get(partition) == offset - 1
            try:
                copy = self._copier.copy(record, partition, after_gap=after_gap)
            except UnknownSchema as unknown:
                await self._learn(unknown)
                continue
            if copy and copy.cause:
                self._last_unreadable[partition] = offset
            position = offset + 1
            entries.append(Entry(record.timestamp()[1], position, copy, copy.size if copy else 0))
            if len(entries) % _RECORDS_PER_TURN == 0:
                await asyncio.sleep(0)
        return entries

    async def _learn(self, unknown: UnknownSchema) -> None:
        """Looks up a schema. If the registry is down, retries instead of failing the record."""
        # Slow to import, and most playbooks have no registry.
        from playfold.platform.kafka.registry import RegistryDown, look_up

        source, backoff = self._source, Backoff(0.5, 5)
        is_key = isinstance(unknown, UnknownKeySchema)
        subject = f"{source.route.topic}-{'key' if is_key else 'value'}"
        is_guess = isinstance(unknown, UnknownKeySchema) and unknown.guessed
        registry, settings = source.registry, source.cluster.settings
        assert registry
        try:
            while True:
                try:
                    found = await look_up(registry, settings, unknown.id, subject, guessed=is_guess)
                    break
                except RegistryDown as error:
                    log.warning("Waiting to look up a schema: %s", error)
                    # Not the error itself, which may quote whatever answers at that address.
                    self._progress.waiting = (
                        f"The Schema Registry does not give schema {unknown.id}. "
                        "The ingest's log says why."
                    )
                    await backoff.wait()
        finally:
            self._progress.waiting = None
        known = self._schemas.keys if is_key else self._schemas.values
        known[unknown.id] = found and await asyncio.to_thread(parse_schema, *found)
