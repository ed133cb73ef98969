"""Reading the views topic into a state store for each partition."""

from collections.abc import Collection, Iterable

from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.state_store import OnChange, StateStore
from playfold.platform.backoff import Backoff
from playfold.platform.kafka import BEGINNING, Cluster, Message
from playfold.platform.kafka.changelog import ChangelogReader
from playfold.platform.store.directory import StateDirectory


class ViewsReader(ChangelogReader):
    """Resumes from its cache. A partition whose keys are lost is read again, with back-off."""

    def __init__(
        self,
        cluster: Cluster,
        directory: StateDirectory,
        checkpoints: Checkpoints,
        *,
        owned_partition: int | None = None,
    ) -> None:
        """A folder reads only the partition that it owns."""
        topic = cluster.names.views
        super().__init__(cluster, topic, self._apply_record, only_partition=owned_partition)
        self.stores: dict[int, StateStore] = {}
        self.verified: dict[int, int] = {}
        """By partition, the latest end that was reached and checked."""
        self.listeners: list[OnChange] = []
        """Called while records are applied, so they must not block or read the stores."""
        self._directory = directory
        self._checkpoints = checkpoints
        self._rereads: dict[int, Backoff] = {}
        self._waiting: set[int] = set()

    async def start_offsets(self, partitions: list[int]) -> Iterable[int]:
        cached = partitions if self._directory.existing() else []
        ends = await self._cluster.ends([(self.topic, partition) for partition in cached])
        offsets = []
        for partition in partitions:
            store = self.stores[partition] = StateStore(
                self._directory,
                self._checkpoints,
                partition,
                self.topic_id,
                of_folder=self._only_partition is not None,
                on_change=self._tell_listeners,
            )
            end = ends.get((self.topic, partition))
            offsets.append((end is not None and store.resume(end)) or BEGINNING)
        return offsets

    async def caught_up(self, partition: int, position: int) -> bool:
        store = self.stores[partition]
        await store.verify()
        if store.should_save:
            store.save(position)
        if not store.needs_restore:
            self._rereads.pop(partition, None)
        # If a second reading fails too, the service goes on with the views that need no disk.
        elif partition not in self._rereads:
            self._read_again(partition)
            return False
        self.verified[partition] = position
        return True

    def polled(self) -> None:
        """Reads a partition again if its store needs that, with back-off.

        A folder leaves it to `caught_up`, as only the partition's end shows which builds are
        orphans.
        """
        for partition, store in self.stores.items():
            if not store.needs_restore or partition == self._only_partition:
                continue
            backoff = self._rereads.get(partition)
            if backoff and partition not in self._waiting:
                self._waiting.add(partition)
                backoff.failed()
                # Until the next attempt, it skips ahead and keeps the heads current.
                if store.applied > self.positions.get(partition, 0):
                    self.seek(partition, store.applied)
            if backoff is None or backoff.due:
                self._read_again(partition)

    def _read_again(self, partition: int) -> None:
        self._rereads.setdefault(partition, Backoff(1, 60))
        self._waiting.discard(partition)
        self.verified.pop(partition, None)
        self.stores[partition].reset()
        self.seek(partition, BEGINNING)

    def _tell_listeners(self, build: str, keys: Collection[bytes]) -> None:
        for listener in self.listeners:
            listener(build, keys)

    def _apply_record(self, record: Message) -> None:
        store = self.stores[record.partition() or 0]
        store.read(record.offset() or 0, record.key() or b"", record.value())
