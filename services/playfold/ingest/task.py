"""Copies a topic to a playbook's history, as the only process that does.

1. Read the cursor. If there is none, find it from the copies in the history.
2. Make sure that going on from the cursor skips and repeats nothing.
3. Read, convert and merge records, outside any transaction.
4. Make sure that neither topic was recreated meanwhile.
5. Commit the copies with the cursor that covers them.

An open transaction hides the history's later records from its folder, so only step 5 opens one.
"""

import asyncio
import logging
import time
from collections.abc import Mapping
from typing import NoReturn, cast

from msgspec.structs import replace

from playfold.engine.events.event import Record
from playfold.ingest.batch import Batch
from playfold.ingest.converter import Converter
from playfold.ingest.copier import RECHECK_SECONDS, SourceCopier
from playfold.ingest.cursor import Cursor, Watermarks, loss, recreations, widened
from playfold.ingest.merge import Merge, fetch_bytes
from playfold.ingest.metrics import Progress
from playfold.ingest.recovery import recover
from playfold.platform.kafka import KafkaDown, ProducerRecord, Reader, TopicPartition, Transactions
from playfold.platform.kafka.tasks import PartitionTask
from playfold.platform.problems import CannotStart
from playfold.platform.signals import Signal, alongside

log = logging.getLogger(__name__)

COMMIT_PACE_SECONDS = 0.04
"""The least time from the start of one commit to the start of the next."""
WATCH_SECONDS = 2.0
_IDLE_SECONDS = 60
"""A commit this often keeps the group's offsets from expiring."""
_WARN_SECONDS = 10
_MAX_UNREADABLE_START = 20
"""A topic with this many unreadable records, and no readable one, is taken to be misconfigured."""


class IngestTask(PartitionTask):
    def __init__(self, copier: SourceCopier, progress: Progress) -> None:
        self.transactional_id = copier.name
        self._copier = copier
        self._route = copier.route
        self._progress = progress
        self._cursor: Cursor
        """The last cursor that was committed."""
        self._watermarks: Watermarks
        """The latest watermarks that were fetched."""
        self._merge = Merge()
        self._batch = Batch()
        self._awaits_first_value = False
        """Whether no value of the topic has been read yet, so that its options may be wrong."""
        self._changed = Signal()
        self._warn_at = 0.0

    async def group_offsets(self) -> Mapping[TopicPartition, int]:
        source, cursor = (self._route.topic, 0), self._copier.cursors.by_route.get(self._route.key)
        return {source: cursor.positions[0] if cursor else await self.membership.committed(source)}

    async def restore(self) -> None:
        route, options = self._route, self._route.options
        cursor = await self._copier.last_cursor()
        watermarks = await self._copier.watermarks()
        if cursor is None:
            reported = self._progress.copied or 0
            cursor, objection, _ = await recover(self._copier, watermarks, reported)
            if objection:
                raise CannotStart(objection)
        self._progress.copied = cursor.copied
        if loss(route, cursor, watermarks):
            await asyncio.sleep(RECHECK_SECONDS)
            watermarks = await self._copier.watermarks()
            if lost := loss(route, cursor, watermarks):
                raise CannotStart(lost)
        if cursor.copied and cursor.wrapping_flags and not options.makes_events:
            raise CannotStart(
                f"{route.topic} has been copied with {cursor.wrapping_flags}. Give that again, or "
                "its plain values would be unreadable. CloudEvents pass through either way."
            )
        self._cursor = replace(
            widened(cursor, watermarks),
            type=options.type,
            type_from=options.type_from,
            format=options.format,
        )
        self._update_lag(watermarks)
        self._awaits_first_value = (
            cursor.copied == cursor.deletions and not options.allow_unreadable
        )

    async def process(self, transactions: Transactions) -> None:
        await self._copier.commit(transactions, self._cursor)
        # Two routes that form a circle may have started together. One now sees the other's cursor.
        await self._copier.last_cursor()
        copied = self._cursor.copied
        since = f"after {copied:,} records" if copied else "from its beginning"
        log.info("Copying %s to %s, %s", self._route.topic, self._route.playbook, since)
        partition_bytes = fetch_bytes(len(self._cursor.positions))
        with Reader(self._copier.cluster.clients, partition_bytes=partition_bytes) as reader:
            self._follow(reader, self._cursor)
            self._progress.active = True
            try:
                async with alongside(self._read(reader), self._watch(reader)):
                    await self._commit_for_ever(transactions)
            finally:
                self._progress.active = False

    def _follow(self, reader: Reader, cursor: Cursor) -> None:
        for partition in range(len(self._merge.partitions), len(cursor.positions)):
            reader.follow((self._route.topic, partition), cursor.positions[partition])
            self._merge.add_partition(cursor.positions[partition])

    async def _read(self, reader: Reader) -> NoReturn:
        """Fills the next batch while the last is being committed."""
        topic, merge = self._route.topic, self._merge
        converter = Converter(self._copier, self._progress, recreations(self._cursor))
        while True:
            await self._changed.until(lambda: not self._batch.full)
            self._fill_batch()
            if self._batch.full:
                continue
            for partition, position in merge.resume():
                reader.follow((topic, partition), position)
            for (_, partition), read in (await reader.read()).items():
                count = merge.admit(partition, list(map(len, read.messages)))
                records, end, at_end = read.messages[:count], read.end, read.at_end
                if count < len(read.messages):
                    reader.leave((topic, partition))
                    end, at_end = cast(Record, records[-1]).offset() + 1, False
                position = merge.partitions[partition].read_to
                entries = await converter.convert(partition, position, cast(list[Record], records))
                merge.add(partition, entries, end, at_end=at_end)

    def _fill_batch(self) -> None:
        batch = self._batch
        for partition, entry in self._merge.take():
            batch.add(partition, entry)
            if batch.full:
                break
        self._awaits_first_value = self._awaits_first_value and not batch.has_read_a_value
        if self._is_holding_back and (batch.full or self._merge.caught_up):
            refusal = batch.refusal(self._route)
            if batch.full or batch.unreadable >= _MAX_UNREADABLE_START:
                raise refusal
            if self._progress.stopped != str(refusal):
                log.warning("%s It goes on if a later record can be read.", refusal)
            self._progress.stopped = str(refusal)
        self._changed.fire()

    @property
    def _is_holding_back(self) -> bool:
        """Whether commits are on hold, because no value has been readable yet and one was not.

        The options are then probably wrong, and a copy in a history can't be taken back.
        """
        return self._awaits_first_value and self._batch.unreadable > 0

    async def _watch(self, reader: Reader) -> NoReturn:
        """Checks for lost records and new partitions, neither of which the consumer reports."""
        while True:
            cursor = self._cursor
            try:
                watermarks = await self._copier.watermarks()
            except KafkaDown as problem:
                log.warning("%s", problem)
            else:
                # The cursor may have moved past the watermarks while they were being fetched.
                if all(loss(self._route, either, watermarks) for either in (cursor, self._cursor)):
                    raise KafkaDown(f"go on reading {self._route.topic}", "a topic has changed")
                self._follow(reader, widened(cursor, watermarks))
                self._update_lag(watermarks)
            await asyncio.sleep(WATCH_SECONDS)

    def _update_lag(self, watermarks: Watermarks) -> None:
        self._watermarks = watermarks
        self._progress.lag = watermarks.lag(widened(self._cursor, watermarks))

    async def _commit_for_ever(self, transactions: Transactions) -> NoReturn:
        while True:
            await self._changed.until(
                lambda: self._batch.positions and not self._is_holding_back, _IDLE_SECONDS
            )
            if self._is_holding_back:
                continue
            began, batch, self._batch = time.monotonic(), self._batch, Batch()
            self._changed.fire()
            await self._commit(transactions, batch)
            await asyncio.sleep(began + COMMIT_PACE_SECONDS - time.monotonic())

    async def _commit(self, transactions: Transactions, batch: Batch) -> None:
        # A consumer goes on silently in a recreated topic. The id, asked for after the records
        # were read, shows which topic they came from.
        topic, history = await self._copier.describe()
        if (topic.id, history.id) != (self._cursor.topic_id, self._cursor.history_id):
            raise KafkaDown(f"go on reading {self._route.topic}", "a topic was recreated")
        cursor, progress, to = batch.after(self._cursor), self._progress, self._copier.history
        records = [ProducerRecord(to, copy.value, copy.headers, copy.key) for copy in batch.copies]
        with progress.commit_seconds.time():
            await self._copier.commit(transactions, cursor, records)
        self._cursor, progress.copied = cursor, cursor.copied
        self._update_lag(self._watermarks)
        if records or (self._merge.caught_up and not self._is_holding_back):
            progress.stopped = None
        progress.records.inc(len(records))
        progress.unreadable.inc(batch.unreadable)
        if batch.unreadable and time.monotonic() >= self._warn_at:
            self._warn_at = time.monotonic() + _WARN_SECONDS
            # The causes quote the records, which have no place in a log.
            log.warning(
                "Records of %s are not events. `playfold events %s --unreadable` says why.",
                *(self._route.topic, self._route.playbook),
            )
