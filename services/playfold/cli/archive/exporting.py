"""Writing an archive of a playbook that is in use."""

import asyncio
from contextlib import AsyncExitStack
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from playfold.cli.archive import cut
from playfold.cli.archive.bots import read_bots
from playfold.cli.archive.contents import Contents, Report, inspect
from playfold.cli.archive.cut import Overtaken
from playfold.cli.archive.format import ArchiveReader, ArchiveWriter, KeyedRecord, Part
from playfold.cli.archive.replicas import PlaybookViews, catch_up, following, views_of
from playfold.cli.archive.segments import SegmentCopier
from playfold.cli.archive.state import carried, irreplaceable, state_now
from playfold.cli.output import Refusal
from playfold.engine.catalog.commands import Origin
from playfold.engine.catalog.imports import beginning
from playfold.engine.catalog.model import Playbook
from playfold.engine.catalog.replica import CatalogReplica
from playfold.engine.history.history import History
from playfold.engine.history.segments import Segment
from playfold.engine.history.source import HistorySource
from playfold.engine.views.records import (
    Announced,
    KeyedHead,
    announced_key,
    build_key,
    schema_key,
)
from playfold.ingest.cursor import CURSORS
from playfold.ingest.cursors_reader import CursorsReader
from playfold.platform.clock import now_ms
from playfold.platform.files import replacing
from playfold.platform.kafka import Cluster
from playfold.platform.names import new_id
from playfold.platform.problems import Unavailable

_ATTEMPTS = 12


async def export_playbook(cluster: Cluster, id: str, path: Path, report: Report) -> Contents:
    names = cluster.names
    topics = await cluster.describe([names.catalog, names.cursors])
    if not topics.get(names.catalog):
        raise Refusal(
            f"Kafka at {cluster.settings.bootstrap} shows no topic {names.catalog}. Check "
            "PLAYFOLD_BOOTSTRAP and PLAYFOLD_TOPIC_PREFIX."
        )
    async with AsyncExitStack() as stack:
        catalog = await stack.enter_async_context(following(CatalogReplica(cluster)))
        await catch_up(cluster, catalog)
        playbook, ingest = catalog.catalog.playbook(id), None
        # Asked for alone, a topic that may not be described is an error, not one that is absent.
        if topics.get(names.cursors) or await cluster.describe_one(names.cursors):
            ingest = await stack.enter_async_context(following(CursorsReader(cluster)))
        export = _Export(cluster, catalog, playbook, ingest, report)
        export.require_no_erasure()
        with replacing(path) as file:
            await export.write(file)
            contents = await asyncio.to_thread(inspect, ArchiveReader(file), report)
            await catch_up(cluster, catalog)
            export.require_no_erasure()
    return contents


class _Export:
    def __init__(
        self,
        cluster: Cluster,
        catalog: CatalogReplica,
        playbook: Playbook,
        ingest: CursorsReader | None,
        report: Report,
    ) -> None:
        self._cluster = cluster
        self._catalog = catalog
        self._playbook = playbook
        self._ingest = ingest
        self._report = report
        self._topic = cluster.names.history(playbook.id)
        self._erasures = len(playbook.erasures.by_id)
        self._keyed: set[str] = set()
        """The keyed builds whose state is known to be needed."""

    def require_no_erasure(self) -> None:
        playbook = self._playbook
        if playbook.erasures.under_way or len(playbook.erasures.by_id) > self._erasures:
            raise Refusal(
                f"An erasure has begun in {playbook.id}, and an archive would keep its data. "
                "Export the playbook once the erasure has ended."
            )

    async def write(self, file: BinaryIO) -> None:
        async with AsyncExitStack() as reading:
            views, causes = None, list[Exception]()
            while len(causes) < _ATTEMPTS:
                if views is None or not self._keyed <= set(views.kept):
                    await reading.aclose()
                    opening = views_of(self._cluster, self._playbook, set(self._keyed))
                    views = await reading.enter_async_context(opening)
                file.seek(0)
                file.truncate()
                try:
                    return await self._attempt(ArchiveWriter(file), views)
                except Overtaken as cause:
                    causes.append(cause)
                    self.require_no_erasure()
        raise Refusal(f"{self._playbook.id} was not exported, since {causes[-1]}. Try again.")

    async def _attempt(self, writer: ArchiveWriter, views: PlaybookViews) -> None:
        cluster, playbook, id = self._cluster, self._playbook, self._playbook.id
        await catch_up(cluster, self._catalog)
        revision, history = playbook.revision, await self._history(views)
        # With no await in between, these are all of one moment.
        builds = irreplaceable(playbook, views.checkpoints, history.origin)
        keyed = (one for one in builds if isinstance(views.checkpoints.of(one), KeyedHead))
        self._keyed |= set(map(build_key, keyed))
        if not self._keyed <= set(views.kept):
            raise Overtaken("its views keep changing")
        try:
            state = state_now(playbook, views, builds)
        except Unavailable as problem:
            await asyncio.sleep(0.1)  # It may have read some keys, and not yet their head.
            raise Overtaken(f"a view's keys cannot be read ({problem.detail})") from None
        cursors = cut.cursors_now(id, views, self._ingest)

        end = Origin(history.id, await cut.choose_end(cluster, id, history.end, cursors, views))
        triggers, now = cut.triggers_at(views, end), now_ms()
        await catch_up(cluster, self._catalog)
        if playbook.revision != revision:
            raise Overtaken("its definitions keep changing")
        writer.add(Part.PLAYBOOK, beginning(playbook, new_id(), now, end))
        for command in cut.catalog_at(playbook, cursors):
            writer.add(Part.CATALOG, command)
        amendments, texts = await read_bots(cluster, id)
        for amendment in amendments:
            writer.add(Part.BOT, amendment)
        for text in texts:
            writer.add(Part.TEXT, text)
        for key, cursor in cursors.ingest.items():
            writer.add(Part.CURSOR, KeyedRecord(key.partition("/")[2], CURSORS.encode(cursor)))
        announced = cursors.folder.pop(announced_key(id), Announced(0))
        schemas = views.checkpoints.schemas.get(id, {})
        others = [
            *((schema_key(id, number), schema) for number, schema in schemas.items()),
            *(*cursors.folder.items(), *triggers.items(), (announced_key(id), announced)),
        ]
        for record in chain(state, (carried(key, record) for key, record in others)):
            writer.add(Part.VIEWS, record)
            await asyncio.sleep(0)

        def write(segment: Segment) -> None:
            writer.add(Part.SEGMENT, segment)
            self._report("Exporting", segment.end - history.start, end.start - history.start)

        erasures = playbook.erasures
        await SegmentCopier(history, erasures, lambda: self._history(views), end.start, write).run()
        writer.end()

    async def _history(self, views: PlaybookViews) -> History:
        """As it is now. The checkpoints and the cursors are then no older than its `end`."""
        cluster, playbook, checkpoints = self._cluster, self._playbook, views.checkpoints
        extent = await cluster.extent(self._topic)
        if self._ingest:
            await catch_up(cluster, self._ingest)
        await views.catch_up()
        self.require_no_erasure()
        unlisted = playbook.trims and playbook.id not in checkpoints.retention
        if unlisted and (extent[1] or playbook.imported):
            raise Refusal(
                f"No folder has listed the segments of {playbook.id} yet. Start one, and export "
                "the playbook once its views are live."
            )
        recorded = checkpoints.schemas.get(playbook.id, {})
        source = HistorySource.of(cluster, playbook, recorded, asyncio.Semaphore(2))
        return History(source, playbook, extent, checkpoints.segments.get(playbook.id, {}).values())
