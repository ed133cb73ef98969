"""What the two commands read of a deployment's topics."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from playfold.cli.output import Refusal
from playfold.engine.catalog.model import Playbook
from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.records import HEARTBEAT_KEY, RECORDS, KeyState
from playfold.engine.views.serving.changelog import ViewsReader
from playfold.platform.kafka import Cluster, Message
from playfold.platform.kafka.changelog import ChangelogReader
from playfold.platform.signals import alongside
from playfold.platform.store.directory import StateDirectory

R = TypeVar("R", bound=ChangelogReader)

_PATIENCE_SECONDS = 90
"""Longer than the open transaction of a dead writer can hide what follows it."""


@asynccontextmanager
async def following(reader: R) -> AsyncIterator[R]:
    async with alongside(reader.run()):
        yield reader


async def catch_up(cluster: Cluster, reader: ChangelogReader, partition: int = 0) -> None:
    """As `sync`, but it waits for as long as the reader gets any further."""
    end = await cluster.end((reader.topic, partition))
    while (before := reader.positions.get(partition, 0)) < end:
        await reader.reach(partition, before + 1, _PATIENCE_SECONDS)
        if reader.positions.get(partition, 0) == before:
            stuck = f"{reader.topic} cannot be read past offset {before}. Run `playfold doctor`."
            raise Refusal(reader.stopped.cause if reader.halted_at and reader.stopped else stuck)


class PlaybookViews(ViewsReader):
    """One playbook's checkpoints. It keeps the keys of only some builds, on disk."""

    def __init__(
        self, cluster: Cluster, directory: StateDirectory, playbook: Playbook, kept: Collection[str]
    ) -> None:
        self.checkpoints = Checkpoints()
        super().__init__(cluster, directory, self.checkpoints, owned_partition=playbook.partition)
        self.kept = kept
        self._partition = playbook.partition
        self._prefixes = f"{playbook.id}/".encode(), HEARTBEAT_KEY.encode()
        self._kept_prefixes = tuple(f"{build}/".encode() for build in kept)

    async def catch_up(self) -> None:
        await catch_up(self._cluster, self, self._partition)
        await self.changed.until(lambda: self._partition in self.verified or self.halted_at)

    def _apply_record(self, record: Message) -> None:
        key = record.key() or b""
        if key.startswith(self._kept_prefixes):
            return super()._apply_record(record)
        steps = key.split(b"/", 4)
        is_key = len(steps) == 5 and steps[3] == b"state" and steps[4]
        if key.startswith(self._prefixes) and not is_key:
            value = record.value()
            stored = None if value is None else RECORDS.decode(value)
            if not isinstance(stored, KeyState):
                self.checkpoints.apply(self._partition, key.decode(errors="replace"), stored)


@asynccontextmanager
async def views_of(
    cluster: Cluster, playbook: Playbook, kept: Collection[str] = ()
) -> AsyncIterator[PlaybookViews]:
    with (
        TemporaryDirectory(prefix="playfold-export-", ignore_cleanup_errors=True) as temporary,
        # A level down, since a state directory prunes what lies beside it.
        StateDirectory(Path(temporary, "keys"), "export") as directory,
    ):
        async with following(PlaybookViews(cluster, directory, playbook, kept)) as views:
            await views.catch_up()
            yield views
