"""Following the views topic into a mirror of each partition."""

import time
from collections import Counter

from playfold.kafka import BEGINNING, Cluster, Message, Reader
from playfold.replica import Follower
from playfold.store import Mirror, Store
from playfold.views.checkpoints import Checkpoints
from playfold.views.trust import History

_MAX_PAUSE_SECONDS = 60


class ViewsFollower(Follower):
    """Resumes from its cache. A partition whose keys are lost is read again, ever more rarely."""

    def __init__(self, cluster: Cluster, store: Store, checkpoints: Checkpoints) -> None:
        super().__init__(cluster, cluster.names.views, self._apply_record)
        self.mirrors: dict[int, Mirror] = {}
        self._store = store
        self._checkpoints = checkpoints
        self._ends: dict[int, int] = {}
        self._failures: Counter[int] = Counter()
        self._retry_at: dict[int, float] = {}

    async def _await_topic(self) -> History:
        topic = await super()._await_topic()
        if self._store.existing():
            ends = await self._cluster.ends([(self._topic, p) for p in range(topic.partitions)])
            self._ends = {partition: end for (_, partition), end in ends.items()}
        return topic

    def _follow(self, reader: Reader, topic: History) -> None:
        super()._follow(reader, topic)
        for partition in range(len(self.mirrors), self.partitions):
            mirror = Mirror(self._store, self._checkpoints, partition, topic.id)
            self.mirrors[partition] = mirror
            if partition in self._ends and (position := mirror.resume(self._ends[partition])):
                reader.follow((self._topic, partition), position)

    async def _read(self, reader: Reader) -> None:
        while self.halted_at is None:
            batches = await reader.read()
            for (_, partition), batch in batches.items():
                if not all(map(self._take, batch.messages)):
                    break
                self.positions[partition] = batch.end
                if batch.at_end:
                    await self._settle(partition, batch.end)
            self._recover(reader)
            if batches:
                self.ready = self.ready or not self._unread
                self.changed.fire()

    async def _settle(self, partition: int, position: int) -> None:
        mirror = self.mirrors[partition]
        await mirror.settle()
        if mirror.should_save:
            mirror.save(position)
        if not mirror.blind:
            del self._failures[partition]
        # A service whose disk never works still serves the views that need none.
        if not mirror.blind or self._failures[partition]:
            self._unread.discard(partition)

    def _recover(self, reader: Reader) -> None:
        now = time.monotonic()
        for partition, mirror in self.mirrors.items():
            if not mirror.blind:
                continue
            if partition not in self._retry_at:
                pause = min(2 ** self._failures[partition] - 1, _MAX_PAUSE_SECONDS)
                self._retry_at[partition] = now + pause
                if pause and mirror.applied > self.positions.get(partition, 0):
                    reader.follow((self._topic, partition), mirror.applied)
            if now >= self._retry_at[partition]:
                del self._retry_at[partition]
                self._failures[partition] += 1
                mirror.start_over()
                reader.follow((self._topic, partition), BEGINNING)

    def _apply_record(self, record: Message) -> None:
        mirror = self.mirrors[record.partition() or 0]
        mirror.read(record.offset() or 0, record.key() or b"", record.value())
