"""Restoring a playbook from an archive that has been checked. Each step can be repeated.

1. Create the history topic, and hold the playbook's id in the catalog.
2. Store the segments, and stage what the folder is to adopt. Meanwhile, pad the topic.
3. Commit the bots, the ingest cursors and the catalog's commands in one transaction. Only then does
   any service see the playbook.
"""

from collections.abc import Iterator

from playfold.cli.archive.contents import Contents, Report
from playfold.cli.archive.format import ArchiveReader, BadArchive, Part
from playfold.cli.archive.padding import pad, written_to
from playfold.cli.archive.relocation import Relocation
from playfold.cli.archive.replicas import catch_up, following, views_of
from playfold.cli.output import Refusal
from playfold.engine.catalog.commands import COMMANDS, AddSource, EndImport
from playfold.engine.catalog.model import RECALL, Playbook
from playfold.engine.catalog.replica import CatalogReplica
from playfold.engine.sources.route import Route
from playfold.engine.views.records import Head
from playfold.platform.clock import now_ms
from playfold.platform.kafka import Cluster, ProducerRecord, Transactions, Writer, topics
from playfold.platform.names import new_id
from playfold.platform.signals import task_group

_TRANSACTION_BYTES = 8 << 20
_LOOK_SECONDS = 2.0
_NO_FOLDER_LOOKS = 2


async def import_playbook(
    cluster: Cluster, reader: ArchiveReader, contents: Contents, id: str, report: Report
) -> tuple[Playbook, bool]:
    """Gives the playbook, and whether this run was the one to complete it."""
    for source in contents.playbook.sources.values():
        Route(id, source.topic, source.options).check(cluster.names)
    await _create_missing(cluster, contents)
    async with following(CatalogReplica(cluster)) as replica:
        run = _Import(cluster, replica, contents, id)
        if await run.is_complete():
            return replica.catalog.playbook(id), False
        relocation = await run.begin()
        writer = f"{cluster.names.prefix}import.{id}"
        async with Transactions(cluster.clients, writer) as transactions:
            # Only now that every earlier run is fenced can the catalog tell whether one succeeded.
            if await run.is_complete():
                return replica.catalog.playbook(id), False
            async with task_group() as group:
                topic, end = cluster.names.history(id), contents.begin.end.start
                padding = group.create_task(
                    pad(cluster, topic, relocation.history_id, end, f"{writer}.padding", report)
                )
                last = await run.store(reader, relocation, transactions, report)
                await padding
            if not await run.is_complete():
                await transactions.commit(last)
        if not await run.is_complete():
            raise Refusal(f"Another import into {id} began meanwhile.")
        return replica.catalog.playbook(id), True


async def _create_missing(cluster: Cluster, contents: Contents) -> None:
    """The settings of the topics that exist are the services' to correct."""
    settings = cluster.settings
    needed = topics.for_views(settings)
    needed += topics.for_bots(settings) if contents.parts & {Part.BOT, Part.TEXT} else []
    needed += topics.for_ingest(settings) if Part.CURSOR in contents.parts else []
    found = await cluster.describe([spec.name for spec in needed])
    await cluster.create(spec for spec in needed if found.get(spec.name, spec) is None)


class _Import:
    def __init__(
        self, cluster: Cluster, replica: CatalogReplica, contents: Contents, id: str
    ) -> None:
        self._cluster = cluster
        self._replica = replica
        self._catalog = replica.catalog
        self._exported = contents.begin
        self._id = id

    async def is_complete(self) -> bool:
        """Refuses if the id is that of any other playbook."""
        await catch_up(self._cluster, self._replica)
        if (playbook := self._catalog.playbooks.get(self._id)) is None:
            return False
        if playbook.deletion:
            raise Refusal(f"{self._id!r} was deleted, and its id stays taken. Give one with --as.")
        if playbook.imported is None or playbook.imported.archive != self._exported.archive:
            raise Refusal(
                f"The playbook {self._id!r} already exists. Give another id with --as, or another "
                "cluster or prefix."
            )
        return True

    async def begin(self) -> Relocation:
        cluster, id, topic = self._cluster, self._id, self._cluster.names.history(self._id)
        found, begun = await cluster.describe_one(topic), self._catalog.imports.begun(id)
        if (
            found
            and begun
            and (begun.end.history_id, begun.archive) == (found.id, self._exported.archive)
        ):
            return Relocation(self._exported, id, found.id)
        held = found and begun and begun.end.history_id == found.id
        if found and not held and await cluster.end((topic, 0)):
            raise written_to(topic)
        relocation = Relocation(self._exported, id, (await cluster.create_history(id)).id)
        partition = self._catalog.least_used_partition(await self._partitions(cluster.names.views))
        with Writer(cluster.clients) as writer:
            await self._replica.submit(relocation.begin(partition), writer)
        return relocation

    async def store(
        self,
        reader: ArchiveReader,
        relocation: Relocation,
        transactions: Transactions,
        report: Report,
    ) -> list[ProducerRecord]:
        """Writes the segments topic's records, and gives those of the last transaction."""
        names, end = self._cluster.names, self._exported.end.start
        partition = self._catalog.imports.unfinished[self._id].partition
        partition %= await self._partitions(names.segments)
        last, sources = list[ProducerRecord](), list[ProducerRecord]()

        def batches() -> Iterator[list[ProducerRecord]]:
            batch, size, staged = list[ProducerRecord](), 0, 0
            for frame in reader.frames(open_segments=False):
                if frame.part is Part.PLAYBOOK:
                    continue
                record = relocation.record(frame, names, partition, staged)
                if record.topic != names.segments:
                    (sources if isinstance(frame.record, AddSource) else last).append(record)
                    continue
                batch.append(record)
                size, staged = size + len(record.value or b""), staged + (frame.part is Part.VIEWS)
                if frame.part is Part.SEGMENT:
                    report("Importing", frame.record.end, end)
                if size > _TRANSACTION_BYTES:
                    yield batch
                    batch, size = [], 0
            yield batch

        for batch in filter(None, batches()):
            await transactions.commit(batch)
        if reader.checksum != self._exported.archive:
            raise BadArchive("was changed while it was imported")
        ending = EndImport(new_id(), now_ms(), "import", self._id)
        # The catalog's records go last, since services wait while it has a transaction open.
        last.sort(key=lambda record: record.topic == names.catalog)
        return [*last, ProducerRecord(names.catalog, COMMANDS.encode(ending)), *sources]

    async def _partitions(self, name: str) -> int:
        return (await self._cluster.extent(name))[0].partitions


async def await_views(
    cluster: Cluster, playbook: Playbook, report: Report
) -> dict[str, str] | None:
    """Each view's state, once it is live at the archive's end or stalled. None with no folder."""
    assert playbook.imported
    end, absent = playbook.imported.end.start, 0

    def heads() -> dict[str, Head | None]:
        checkpoints, functions = views.checkpoints, playbook.active(RECALL)
        return {one.name: checkpoints.of(checkpoints.serving(one)) for one in functions}

    def left() -> list[int]:
        """The position of each view that is still on its way."""
        return [
            head.position if head else 0
            for head in heads().values()
            if not (head and (head.stall or (head.state == "live" and head.position >= end)))
        ]

    def is_done() -> bool:
        count = len(playbook.active(RECALL))
        report("Rebuilding", end * count - sum(end - min(at, end) for at in left()), end * count)
        return playbook.id in views.checkpoints.retention and not left()

    async with views_of(cluster, playbook) as views:
        while not is_done():
            # A group has no members for a moment when its only folder restarts.
            running = await cluster.has_members(cluster.names.folder_group, 10)
            if (absent := 0 if running else absent + 1) == _NO_FOLDER_LOOKS:
                return None
            await views.changed.until(is_done, _LOOK_SECONDS)
        return {name: head.state for name, head in heads().items() if head}
