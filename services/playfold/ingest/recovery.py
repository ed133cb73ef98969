"""Finding an ingest's cursor from the copies in the history, when the cursors topic has none.

1. Search the history backwards for the last cursor header. Each transaction's last copy has one.
2. Compare what follows it with the topic's records, to find copies that were written without one.

Both steps hold a bounded number of records. A first start finds nothing, having read the history
twice, and then commits a cursor, so that no later start reads it.

Where the history has been trimmed past every header, the group's offsets give the place. Without
those, it is a first start, unless something shows that the topic may have been copied before. Then
an operator decides. The duplicate window is no substitute for that: it ends, and it would not keep
the text of an erased record from being stored again.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from typing import NamedTuple, cast

from msgspec.structs import replace

from playfold.engine.events.copies import Copier
from playfold.engine.events.event import Record
from playfold.engine.events.reader import headers_of
from playfold.engine.events.wrapping.options import SourceOptions
from playfold.engine.events.wrapping.wrapper import TopicSchemas
from playfold.engine.sources.route import Route
from playfold.ingest.copier import SourceCopier
from playfold.ingest.cursor import Cursor, Watermarks, cursor_in, how_to_accept, recreated, widened
from playfold.ingest.matching import Matcher
from playfold.platform.formats import UnknownFormat
from playfold.platform.kafka import KafkaDown, Reader
from playfold.platform.kafka.groups import committed_offsets
from playfold.platform.kafka.probes import Probes
from playfold.platform.kafka.reader import SILENT_SECONDS
from playfold.platform.problems import CannotStart, counted

log = logging.getLogger(__name__)

_FIRST_WINDOW = 1000
_MAX_RECORDS_HELD = 200_000
"""The most source records in memory, over all partitions. Only their digests are kept."""
_LOG_SECONDS = 5


class Recovered(NamedTuple):
    cursor: Cursor
    objection: str | None = None
    """If set, why an operator must agree before copying resumes from this cursor."""
    is_assumed: bool = False
    """True if a first start is assumed, though the trimmed part of the history was not searched."""


async def recover(copier: SourceCopier, watermarks: Watermarks, reported: int = 0) -> Recovered:
    """Works out a route's cursor from the history, by the steps above.

    Call it only after fencing, so that no more copies can be committed meanwhile. `reported` is the
    count of copied records in the source's last report.
    """
    cluster, route = copier.cluster, copier.route
    _, start, _ = await cluster.extent(copier.history)
    # The high watermark: another producer's open transaction may hide committed copies for a time.
    end = await cluster.end((copier.history, 0))
    if end > start:
        await _require_read(copier)
        log.info(
            "%s has no cursor for %s. Looking for copies of it in the %s offsets of %s",
            *(cluster.names.cursors, route.topic, f"{end - start:,}", copier.history),
        )
    with Reader(cluster.clients) as reader:
        history = _HistoryScan(copier, reader)
        found, is_assumed = await history.last_cursor(start, end), False
        start = await history.start()  # It may have been trimmed during the search.
        if found:
            # The copies are in this history, even if it was restored under another id.
            after, cursor = found[0], replace(found[1], history_id=watermarks.history_id)
            if cursor.topic_id != watermarks.topic_id:
                return Recovered(cursor)
        elif not start:
            after, cursor = start, watermarks.beginning()
        elif from_group := await _from_group(copier, watermarks):
            after, cursor = start, replace(from_group, copied=reported)
        elif doubt := await _doubt(copier, reported):
            return Recovered(watermarks.beginning(), _objection(copier, doubt))
        else:
            log.warning(
                "%s is trimmed, and nothing shows that %s was copied to it. This is a first start",
                *(copier.history, route.topic),
            )
            after, cursor, is_assumed = start, watermarks.beginning(), True
        cursor = widened(cursor, watermarks)
        starts = [max(at, first) for at, first, _ in watermarks.around(cursor)]
        converter = Copier(
            route.topic, SourceOptions(), TopicSchemas() if copier.registry else None
        )
        matcher = Matcher(route.topic, converter, starts, watermarks.ends)
        await history.compare(after, end, matcher, watermarks)
    matched = _matched(route, cursor, matcher, is_beginning=not found and (is_assumed or not start))
    return matched._replace(is_assumed=is_assumed)


async def _doubt(copier: SourceCopier, reported: int) -> str | None:
    """Why the trimmed part of the history may have held copies of the topic, or None."""
    await copier.replica.sync()  # Whatever let the history be trimmed was committed before that.
    route, playbook = copier.route, copier.playbook
    if not playbook.trims:
        return "nothing shows whether the topic was copied before"
    if reported:
        return f"its source had copied {counted(reported, 'record')}"
    if copier.replica.was_removed(route):
        return "it was a source before"
    source, imported = playbook.source_of(route.topic), playbook.imported
    if source and imported and source.time <= imported.exported_at:
        return "it was a source when the playbook was exported"
    if copier.cursors.deleted_at.get(route.key, -1) >= playbook.created.time:
        return "it had a cursor, which was deleted"
    # `playfold ingest` leaves no report, so nothing shows that it is new.
    if not source and any(step.events or step.unreadable for step in playbook.erasures.steps):
        return "some were erased, which a second copy would bring back"
    return None


def _objection(copier: SourceCopier, doubt: str) -> str:
    route, erased = copier.route, ", even erased ones" if copier.playbook.erasures.steps else ""
    return (
        f"{route.topic} has no cursor, the history of {route.playbook} no longer has its first "
        f"records, and {doubt}. To go on from offsets that you know, give them to the group "
        f"{copier.name}. To store again all the records that the topic holds{erased}, "
        f"{how_to_accept(route)}"
    )


def _matched(route: Route, cursor: Cursor, matcher: Matcher, *, is_beginning: bool) -> Recovered:
    """Advances the cursor past the copies that the matcher found."""
    # A copy may show that a partition stopped short of where the topic begins now. That is a loss.
    positions = tuple(
        max(matcher.positions.get(partition, at), 0 if is_beginning else at)
        for partition, at in enumerate(cursor.positions)
    )
    copied, type = cursor.copied + matcher.copied, matcher.type or cursor.type
    cursor = replace(cursor, positions=positions, copied=copied, type=type)
    if not matcher.unmatched:
        return Recovered(cursor)
    return Recovered(
        recreated(cursor),
        f"{route.topic} has no cursor, and the copies of its partition {min(matcher.unmatched)} in "
        f"{route.playbook} do not match its records, as when a topic was recreated. To add what "
        f"follows the last matching copies, {how_to_accept(route)}",
    )


async def _from_group(copier: SourceCopier, watermarks: Watermarks) -> Cursor | None:
    """The cursor that the group's offsets give, for a history that has lost its first records.

    Copies that were deleted cannot be found. These offsets, which commit with the copies, are then
    the only record of them.
    """
    cursor = watermarks.beginning()
    offsets = await committed_offsets(
        copier.cluster.clients, copier.name, list(copier.offsets(cursor))
    )
    if not any(offsets):
        return None if any(watermarks.ends) else cursor
    log.warning("%s has lost its start. Using the offsets of the group", copier.history)
    return replace(cursor, positions=tuple(offsets))


async def _require_read(copier: SourceCopier) -> None:
    """Checks the ACL first, since a consumer that is denied would only wait."""
    probes, history = Probes(copier.cluster.clients), copier.history
    allowed = (await asyncio.to_thread(probes.topics, [history]))[history].allowed
    if allowed is not None and "READ" not in allowed:
        raise CannotStart(
            f"{copier.route.topic} has no cursor, so this client needs Read on {history}, to "
            "look for copies of it there. `playfold doctor --service ingest` prints the grant."
        )


class _HistoryScan:
    def __init__(self, copier: SourceCopier, reader: Reader) -> None:
        self._copier = copier
        self._reader = reader
        self._log_at = time.monotonic() + _LOG_SECONDS

    async def start(self) -> int:
        return (await self._copier.cluster.extent(self._copier.history))[1]

    async def last_cursor(self, start: int, end: int) -> tuple[int, Cursor] | None:
        """The position after the last record with a cursor header, and that cursor."""
        found, high, window = None, end, _FIRST_WINDOW
        while high > start and not found:
            low = max(start, high - window)
            async for records in self._records(low, high):
                for record in records:
                    if cursor := self._cursor_in(record):
                        found = record.offset() + 1, cursor
                self._report("a cursor", end - high + records[-1].offset() - low, end - start)
            high, window = low, 2 * window
        return found

    async def compare(self, start: int, end: int, matcher: Matcher, watermarks: Watermarks) -> None:
        with Reader(self._copier.cluster.clients) as source:
            async for records in self._records(start, end):
                for record in records:
                    if matcher.wanted:
                        await self._feed(source, matcher, watermarks)
                    matcher.take(record)
                self._report("copies", records[-1].offset() - start, end - start)

    async def _feed(self, source: Reader, matcher: Matcher, watermarks: Watermarks) -> None:
        topic, share = self._copier.route.topic, max(1, _MAX_RECORDS_HELD // len(watermarks.ends))
        for partition, position in matcher.wanted.items():
            source.follow((topic, partition), position)
        heard_at = time.monotonic()
        while matcher.wanted:
            for (_, partition), batch in (await source.read()).items():
                heard_at, records = time.monotonic(), cast(list[Record], batch.messages[:share])
                if len(records) < len(batch.messages):
                    matcher.feed(partition, records, records[-1].offset() + 1)
                else:  # What an open transaction still hides was never copied.
                    read_to = watermarks.ends[partition] if batch.at_end else batch.end
                    matcher.feed(partition, records, read_to)
                if partition not in matcher.wanted:
                    source.leave((topic, partition))
            if time.monotonic() - heard_at > SILENT_SECONDS:
                raise KafkaDown(f"read {topic}", "no answer in time")

    async def _records(self, start: int, end: int) -> AsyncIterator[list[Record]]:
        """The history's records from `start` up to `end`, in batches that are not empty."""
        if start:  # A history that is being trimmed may have moved on since it was described.
            start = max(start, await self.start())
        async for batch in self._reader.between((self._copier.history, 0), start, end):
            if batch.messages:
                yield cast(list[Record], batch.messages)

    def _cursor_in(self, record: Record) -> Cursor | None:
        try:
            return cursor_in(self._copier.route, headers_of(record))
        except UnknownFormat:
            raise CannotStart(
                f"A newer release wrote the cursor at offset {record.offset()} of "
                f"{self._copier.history}. Upgrade this one."
            ) from None

    def _report(self, sought: str, done: int, total: int) -> None:
        if time.monotonic() >= self._log_at:
            self._log_at = time.monotonic() + _LOG_SECONDS
            log.info(
                "Looking for %s in %s: read %s of %s offsets",
                *(sought, self._copier.history, f"{min(done, total):,}", f"{total:,}"),
            )
