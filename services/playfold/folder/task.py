"""Folding the playbooks of one partition of the views topic."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import partial
from typing import NoReturn

from playfold.engine.catalog.model import Playbook
from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.records import Heartbeat
from playfold.engine.views.serving.changelog import ViewsReader
from playfold.engine.views.standing import Standing
from playfold.folder.commit import Committer
from playfold.folder.context import FolderContext
from playfold.folder.playbook import PlaybookFolder
from playfold.folder.segment_writer import SegmentWriter
from playfold.folder.triggers import Triggers
from playfold.platform.clock import now_ms
from playfold.platform.formats import UnknownFormat
from playfold.platform.kafka import KafkaDown, Membership, TopicPartition, Transactions
from playfold.platform.kafka.changelog import TopicReplaced
from playfold.platform.kafka.supervisor import FailureStreak
from playfold.platform.kafka.tasks import PartitionTask
from playfold.platform.signals import alongside, stop, task_group
from playfold.platform.topic_metadata import TopicMetadata

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 1.0
"""How often the histories are inspected. A heartbeat follows each inspection."""
COMMIT_PACE_SECONDS = 0.04
"""The least time from the start of one commit to the start of the next."""


class FolderTask(PartitionTask):
    _reading: asyncio.Task[None]
    _sealers: asyncio.TaskGroup

    def __init__(
        self, context: FolderContext, on_newer_format: Callable[[], None], partition: int
    ) -> None:
        cluster = context.cluster
        self.transactional_id = f"{cluster.names.folder_group}.{partition}"
        self.changelog_partition = cluster.names.views, partition
        self.playbooks: dict[str, PlaybookFolder] = {}
        self._context = context
        self._cluster = cluster
        self._on_newer_format = on_newer_format
        self._partition = partition
        self.checkpoints = Checkpoints()
        self._changelog = ViewsReader(
            cluster, context.directory, self.checkpoints, owned_partition=partition
        )
        self._segment_writer = SegmentWriter(cluster, partition, self.prove_membership)
        self._commit_needed = asyncio.Event()
        self._triggers = Triggers(context, self.checkpoints.triggers, self._commit_needed.set)
        self._committing = asyncio.Lock()
        self._next_heartbeat: Heartbeat | None = None

    async def run(self, membership: Membership, failures: FailureStreak) -> None:
        """Takes the partition over only once it has a playbook, so an empty one is free."""
        await self._context.replica.changed.until(self._assigned_playbooks)
        try:
            with self._context.directory.owning(self._partition):
                async with task_group() as group:
                    # Most of the partition can be read while its last owner is being fenced.
                    self._reading = group.create_task(self._changelog.run())
                    await super().run(membership, failures)
        except TopicReplaced as error:
            raise KafkaDown(f"find {error.topic}", "it was deleted or recreated") from None
        except UnknownFormat:
            self._on_newer_format()

    async def group_offsets(self) -> Mapping[TopicPartition, int]:
        return {self.changelog_partition: await self._cluster.end(self.changelog_partition)}

    async def restore(self) -> None:
        changelog, end = self._changelog, await self._cluster.end(self.changelog_partition)
        await changelog.changed.until(
            lambda: changelog.halted_at or changelog.verified.get(self._partition, -1) >= end
        )
        await stop(self._reading)
        if changelog.halted_at:
            raise UnknownFormat
        await self._context.replica.sync()

    async def process(self, transactions: Transactions) -> None:
        asked_at, names = now_ms(), self._cluster.names
        histories = await self._cluster.inspect(
            [names.history(playbook.id) for playbook in self._assigned_playbooks()]
        )
        log.info("Folding the playbooks of partition %d", self._partition)
        async with self._segment_writer, task_group() as self._sealers:
            try:
                self._reconcile()
                self._note_ends(asked_at, self._read_positions(), histories)
                watching = self._follow_catalog(), self._watch_histories(), self._triggers.watch()
                async with alongside(*watching):
                    await self._commit_for_ever(transactions)
            finally:
                await stop(
                    *self._triggers.stop(),
                    *(task for folder in self.playbooks.values() for task in folder.stop()),
                )

    def history_offsets(self) -> dict[TopicPartition, int]:
        """For each history, the committed position of its slowest view."""
        read = {folder.topic: folder.positions().values() for folder in self.playbooks.values()}
        return {(topic, 0): min(positions) for topic, positions in read.items() if positions}

    def standings(self) -> list[tuple[str, list[Standing]]]:
        """Each playbook's standings as they are committed, for the metrics."""
        now = now_ms()
        age_ms = max(0, now - self.checkpoints.heartbeats.get(self._partition, now))
        folders = (folder for folder in self.playbooks.values() if not folder.playbook.retired)
        return [(folder.playbook.id, folder.standings(age_ms, now)) for folder in folders]

    def _assigned_playbooks(self) -> list[Playbook]:
        playbooks = self._context.replica.catalog.playbooks.values()
        return [playbook for playbook in playbooks if playbook.partition == self._partition]

    def _reconcile(self) -> None:
        store = self._changelog.stores[self._partition]
        for playbook in self._assigned_playbooks():
            if playbook.id not in self.playbooks:
                folder = self.playbooks[playbook.id] = PlaybookFolder(
                    playbook, store, self._context, self._segment_writer, self._commit_needed.set
                )
                folder.start(self._sealers, self._reconcile)
            self.playbooks[playbook.id].reconcile()
        self._triggers.reconcile(self.playbooks.values())

    async def _follow_catalog(self) -> NoReturn:
        replica = self._context.replica
        while True:
            seen = replica.positions.get(0)
            self._reconcile()
            await replica.changed.until(lambda: replica.positions.get(0) != seen)  # noqa: B023

    async def _commit_for_ever(self, transactions: Transactions) -> NoReturn:
        """Commits in rounds. The views go first, and again after any other turn that was slow."""
        committer = Committer(
            self._cluster, self._changelog, self._partition, transactions, self.failures
        )
        while True:
            await self._commit_needed.wait()
            self._commit_needed.clear()
            began = views_due_at = time.monotonic()
            for take_turn in self._other_turns(committer):
                if time.monotonic() >= views_due_at:
                    views_due_at = await self._commit_views(committer)
                await take_turn()
            await asyncio.sleep(began + COMMIT_PACE_SECONDS - time.monotonic())

    def _other_turns(self, committer: Committer) -> Iterator[Callable[[], Awaitable[None]]]:
        """Each makes a transaction of its own, if it has anything to write."""
        yield partial(self._commit_mirror, committer)
        for folder in list(self.playbooks.values()):
            yield partial(self._announce_or_adopt, folder, committer)
        yield partial(self._triggers.commit_jobs, committer.write)

    async def _commit_mirror(self, committer: Committer) -> None:
        if await committer.commit_mirror(list(self.playbooks.values())):
            self._commit_needed.set()

    async def _announce_or_adopt(self, folder: PlaybookFolder, committer: Committer) -> None:
        if folder.adoption.done:
            announced = self.checkpoints.announced
            await self._context.announcer.announce(folder.playbook, announced, committer.write)
        else:
            await folder.adoption.commit(committer.write)

    async def _commit_views(self, committer: Committer) -> float:
        """Returns the time from which no other transaction may go ahead of the views."""
        async with self._committing:
            heartbeat, self._next_heartbeat = self._next_heartbeat, None
            cursors = self._triggers.progress() if heartbeat else []
            if await committer.commit(list(self.playbooks.values()), heartbeat, cursors):
                self._commit_needed.set()
        self._context.directory.tidy()
        for folder in self.playbooks.values():
            folder.sealer.changed.fire()
        return time.monotonic() + COMMIT_PACE_SECONDS

    async def _watch_histories(self) -> NoReturn:
        """Stalls a view when two checks in a row fail, as one broker's metadata can be stale."""
        failing: set[str] = set()
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            asked_at = now_ms()
            read = self._read_positions()
            positions = {folder: folder.positions() for folder in read}
            try:
                histories = await self._cluster.inspect([folder.topic for folder in positions])
            except KafkaDown as problem:
                log.warning("%s", problem)
                histories = {}
            self._note_ends(asked_at, read, histories)
            failed_before, failing = failing, set()
            for folder in positions:
                if folder.topic in histories:
                    stalls = folder.check_history(histories[folder.topic], positions[folder])
                    failing |= stalls.keys()
                    for key in failed_before & stalls.keys():
                        # A stall goes back to the last commit, so one that is under way ends first.
                        async with self._committing:
                            folder.halt(key, stalls[key])

    def _read_positions(self) -> dict[PlaybookFolder, int]:
        """How far each history that has views, segments or triggers has been read."""
        followed = self._triggers.folders()
        watched = (
            f
            for f in self.playbooks.values()
            if f.ready
            and not f.playbook.deleted
            and (f.views or f.sealer.entries or f.playbook.trims or f in followed)
        )
        return {folder: folder.feed.position for folder in watched}

    def _note_ends(
        self,
        asked_at: int,
        read: Mapping[PlaybookFolder, int],
        histories: Mapping[str, TopicMetadata | None],
    ) -> None:
        """Passes the histories' offsets to views, feeds and triggers, and asks for a heartbeat.

        Views that are behind get `behind_since`. The heartbeat says that the rest were current.
        """
        for folder, position in read.items():
            folder.note_end(asked_at, histories.get(folder.topic))
            if folder.topic in histories:
                folder.feed.observe(histories[folder.topic], position)
        described = (folder for folder in read if folder.topic in histories)
        self._triggers.observe(
            {f.topic: f.retention.as_views_see(histories[f.topic]) for f in described}
        )
        self._next_heartbeat = Heartbeat(asked_at)
        self._commit_needed.set()
