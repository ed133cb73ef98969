"""Adopting what an import has staged for the views topic, before the playbook's views start.

1. Write the staged records in their order. A keyed view's keys come with a head each time, which
   counts them, so the next owner goes on after the last that were committed.
2. The count of announcements comes last, and so shows that all are written.
3. Delete the staged records, and the segments of any import into this id that was given up.

The folder then lists the segments, and its first `RetentionStatus` shows that all this is done.
"""

import logging
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress

from playfold.engine.catalog.model import Playbook
from playfold.engine.history.recovery import stored_records
from playfold.engine.history.segments import SEGMENTS
from playfold.engine.views.carried import CARRIED, STAGED, CarriedRecord, staged_name
from playfold.engine.views.checkpoints import Checkpoints, KeyWrites, Write
from playfold.engine.views.records import RECORDS, KeyedHead, decode_key
from playfold.folder.segment_writer import SegmentWriter
from playfold.platform.backoff import Backoff
from playfold.platform.formats import ForeignRecord
from playfold.platform.kafka import Cluster, ProducerRecord
from playfold.platform.problems import Problem
from playfold.platform.signals import Signal

log = logging.getLogger(__name__)

_COMMIT_BYTES = 1 << 20
_TOMBSTONES = 5000


class Adoption:
    def __init__(
        self,
        playbook: Playbook,
        checkpoints: Checkpoints,
        cluster: Cluster,
        writer: SegmentWriter,
        on_change: Callable[[], None],
    ) -> None:
        started = playbook.id in checkpoints.retention or checkpoints.segments.get(playbook.id)
        self.done = bool(started) or not (playbook.imported or playbook.abandoned)
        self._playbook = playbook
        self._checkpoints = checkpoints
        self._cluster = cluster
        self._writer = writer
        self._on_change = on_change
        self._due: tuple[list[Write], list[KeyWrites]] | None = None
        self._committed = Signal()

    async def run(self) -> None:
        backoff = Backoff(1, 30)
        while not self.done:
            try:
                unwanted = sorted(await self._adopt())
                for at in range(0, len(unwanted), _TOMBSTONES):
                    await self._writer.write(dict.fromkeys(unwanted[at : at + _TOMBSTONES]))
                self.done = True
            except Problem as problem:
                log.warning("The import of %s is not adopted yet. %s", self._playbook.id, problem)
                await backoff.wait()

    async def commit(
        self, write: Callable[[list[Write], list[ProducerRecord], list[KeyWrites]], Awaitable[None]]
    ) -> None:
        """Writes any batch that is waiting. The task's commit loop calls it, as the only writer."""
        if self._due:
            await write(self._due[0], [], self._due[1])
            self._due = None
            self._committed.fire()

    async def _adopt(self) -> set[str]:
        """Writes the staged records, and returns the segments topic's keys that can now go."""
        playbook, imported = self._playbook, self._playbook.imported
        history_id = imported.end.history_id if imported else ""
        unwanted, writes, size, number = set[str](), list[Write](), 0, 0
        stored = stored_records(self._cluster, [await self._writer.partition()], playbook.id)
        async with aclosing(stored):
            async for name, message in stored:
                key, value = f"{playbook.id}/{name}", message.value()
                if value and (name.startswith(STAGED) or self._is_abandoned(value)):
                    unwanted.add(key)
                else:
                    unwanted.discard(key)
                # An import that was run again has staged the same records again.
                if value and name == staged_name(history_id, number):
                    number += 1
                    write, keys = self._unadopted(CARRIED.decode(value))
                    writes, size = writes + write, size + len(value)
                    if keys or size > _COMMIT_BYTES:
                        await self._write(writes, keys)
                        writes, size = [], 0
        await self._write(writes, [])
        return unwanted

    def _unadopted(self, carried: CarriedRecord) -> tuple[list[Write], list[KeyWrites]]:
        """The writes for a staged record, or none if an earlier attempt has committed it."""
        if self._playbook.id in self._checkpoints.announced:
            return [], []
        key, record = f"{self._playbook.id}/{carried.key}", RECORDS.decode(carried.value)
        if not isinstance(record, KeyedHead):
            return [(key, record)], []
        build = key.removesuffix("/head")
        head = self._checkpoints.heads.get(build)
        if isinstance(head, KeyedHead) and head.writes >= record.writes:
            return [], []
        states = dict(zip(carried.keys, map(decode_key, carried.states), strict=True))
        return [(key, record)], [(build, states)]

    def _is_abandoned(self, segment: bytes) -> bool:
        with suppress(ForeignRecord):
            abandoned = self._playbook.abandoned
            return bool(abandoned) and SEGMENTS.decode(segment).history_id in abandoned
        return False

    async def _write(self, writes: list[Write], keys: list[KeyWrites]) -> None:
        if writes:
            self._due = writes, keys
            self._on_change()
            await self._committed.until(lambda: self._due is None)
