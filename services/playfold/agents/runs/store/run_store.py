"""Keeps the index of runs current from the jobs and runs topics, and appends records to them."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn
from weakref import WeakValueDictionary

from playfold.agents.runs.record_keys import RunKey, read_key, run_hash, shared_key
from playfold.agents.runs.records import (
    JOBS,
    MAX_JOB_BYTES,
    RUNS,
    Cancel,
    Claim,
    Ended,
    Erased,
    Job,
    Journalled,
    partition_of,
)
from playfold.agents.runs.store.compaction import Compaction
from playfold.agents.runs.store.index import Extent, Index, Record
from playfold.agents.runs.store.record_cache import RecordCache
from playfold.agents.runs.store.rows import KEPT_MS, RecordAddress, Row
from playfold.agents.runs.store.runners import RunnerPresence
from playfold.platform.backoff import Backoff
from playfold.platform.clock import now_ms
from playfold.platform.formats import UnknownFormat, require_marker
from playfold.platform.kafka import (
    BEGINNING,
    Cluster,
    KafkaDown,
    Message,
    ProducerRecord,
    TopicPartition,
    Writer,
)
from playfold.platform.kafka.changelog import SYNC_SECONDS, ChangelogReader, TopicReplaced
from playfold.platform.problems import ContentTooLarge, Unavailable
from playfold.platform.signals import Signal, alongside
from playfold.platform.store.directory import StateDirectory
from playfold.platform.store.key_value import KeyValueStore, StoreLost

log = logging.getLogger(__name__)

MAX_UNENDED = 10_000
"""The most runs that one playbook may have queued or started, so that none can fill a runner."""
_EXPIRY_SECONDS = 60.0
_CACHE_ATTEMPTS = 2
"""After this many stores have failed in the cache directory, a temporary directory is used."""


class NotReadBack(Unavailable):
    """The record is stored, but whether it won its `run_id` is not yet known."""

    def __init__(self) -> None:
        super().__init__("kafka", "The run is stored but not yet read back.")


class _IndexReader(ChangelogReader):
    # Reading 30 days of runs must not hold up the answers that a gateway is already serving.
    per_turn = 20

    def __init__(
        self, cluster: Cluster, topic: str, apply: Callable[[Index, Message], None], index: Index
    ) -> None:
        super().__init__(cluster, topic, partial(apply, index))
        self._index = index

    async def start_offsets(self, partitions: list[int]) -> Iterable[int]:
        if self.topic_id != self._index.topic_ids[self.topic]:
            raise TopicReplaced(self.topic, "recreated")
        return [self._index.resume_from.get((self.topic, p), BEGINNING) for p in partitions]

    async def caught_up(self, partition: int, position: int) -> bool:
        self._index.commit((self.topic, partition), position, {})
        return True

    def polled(self) -> None:
        if self._index.store.lost:
            raise StoreLost


class RunStore:
    """Its service creates both topics first. If either is recreated, the index is filled again."""

    _writer: Writer

    def __init__(
        self, cluster: Cluster, on_cancel: Callable[[bytes], None] = lambda _: None
    ) -> None:
        """`on_cancel` is given the row key of each run that is cancelled or erased."""
        self.index = Index()
        """If its store fails, it raises `StoreLost` until a new index has caught up."""
        self.runners = RunnerPresence(cluster)
        self.compaction = Compaction(cluster)
        self.on_erased: list[Callable[[], None]] = []
        """Called when a run is erased, to empty the caches that may hold some of it."""
        self._cluster = cluster
        self._names = cluster.names
        self._on_cancel = on_cancel
        self._became_ready = Signal()
        self._watched: WeakValueDictionary[bytes, Signal] = WeakValueDictionary()
        self._reset()

    def _reset(self) -> None:
        self.ready = False
        self._filling = Index()
        self._records = RecordCache(self._cluster)
        self.jobs = _IndexReader(self._cluster, self._names.jobs, self._apply, self._filling)
        self.runs = _IndexReader(self._cluster, self._names.runs, self._apply, self._filling)

    async def run(self) -> NoReturn:
        """As `follow`, for a service that also appends records."""
        # Its own writer: a refused write restarts the producer, which would disturb publishers.
        with Writer(self._cluster.clients) as self._writer:
            await self.follow()

    async def follow(self, *work: Callable[[], Coroutine[Any, Any, None]]) -> NoReturn:
        """Keeps the index current. The work runs while it is ready, and restarts if it is lost."""
        backoff, stores_lost = Backoff(0.1, 5), 0
        while True:
            try:
                with self._open_store(temporary=stores_lost >= _CACHE_ATTEMPTS) as store:
                    self._filling.open(store, await self._extents())
                    await self.compaction.look_up()
                    await self._follow(work)
            except TopicReplaced as replaced:
                log.warning("%s was recreated, and is read anew", replaced.topic)
            except (Unavailable, OSError) as error:
                log.warning("The index of runs is not ready: %s", error)
                stores_lost += isinstance(error, StoreLost)
            self._reset()
            await backoff.wait()

    async def require_ready(self) -> None:
        """A gateway is ready before its index is, so its first callers wait a little."""
        if not await self._became_ready.until(lambda: self.ready, SYNC_SECONDS):
            raise Unavailable(
                "starting",
                f"This service is still reading {self._names.jobs} and {self._names.runs}. "
                "If that lasts, `playfold doctor` shows whether it is allowed to.",
            )

    async def sync(self, seconds: float = SYNC_SECONDS) -> None:
        """Waits until every record that was acknowledged before this call is applied."""
        await self.require_ready()
        readers = {(r.topic, n): r for r in (self.jobs, self.runs) for n in range(r.partitions)}
        ends = await self._cluster.every_end(readers.keys(), SYNC_SECONDS)
        for (topic, partition), reader in readers.items():
            if not await reader.reach(partition, ends[topic, partition], seconds):
                raise Unavailable(
                    "kafka",
                    "The latest records of runs cannot be read yet. This lasts some seconds after "
                    "a runner has died.",
                )

    def new_key(self, topic: str, playbook: str, run_id: str) -> str:
        """The key for a run's next record."""
        if self.compaction.needs_own_keys(topic):
            return RunKey(playbook, run_hash(playbook, run_id)).own_key()
        return shared_key(playbook, run_id)

    async def enter(self, record: Job | Claim) -> Row:
        """Appends the record, and returns the row of its `run_id`. It won if their `id`s match."""
        await self.require_ready()
        if isinstance(record, Job):
            self._require_room(record)
        run, topic = (record.playbook, record.run_id), self._names.jobs
        partition = partition_of(shared_key(*run), self.jobs.partitions)
        key, value = self.new_key(topic, *run), JOBS.encode(record)
        end = await self._writer.append([ProducerRecord(topic, value, (), key, partition)])
        with suppress(Unavailable):
            end = end or await self._cluster.end((topic, partition))
            await self.jobs.reach(partition, end, 3 * SYNC_SECONDS)
        with suppress(StoreLost):
            if row := self.index.find(record.playbook, record.run_id):
                return row
        raise NotReadBack

    async def cancel(self, row: Row, caller: str) -> None:
        """Stores a request to end the run. Every runner reads it, and the run's owner acts."""
        topic = self._names.jobs
        key = self.new_key(topic, row.playbook, row.run_id)
        value = JOBS.encode(Cancel(row.id, now_ms(), caller))
        partition = row.jobs_partition or 0
        await self._writer.append([ProducerRecord(topic, value, (), key, partition)])

    async def record(self, ended: Ended) -> None:
        """Appends the ending of a run that the gateway carried out itself."""
        run, topic = (ended.job.playbook, ended.job.run_id), self._names.runs
        if not self.runs.partitions:
            await self.require_ready()
        key = self.new_key(topic, *run)
        partition = partition_of(shared_key(*run), self.runs.partitions)
        await self._writer.append([ProducerRecord(topic, RUNS.encode(ended), (), key, partition)])

    async def until(self, row: Row, condition: Callable[[Row], bool], seconds: float) -> Row:
        """The run's row once it meets the condition, or as it is when the time is up."""

        def latest() -> Row:
            with suppress(StoreLost):
                return self.index.row(row.key) or row
            return row

        signal = self._watched.setdefault(row.key, Signal())
        await signal.until(lambda: condition(latest()), seconds)
        return latest()

    async def read(self, addresses: Sequence[RecordAddress]) -> list[Record | None]:
        """Gives None for a record that Kafka no longer has."""
        values = await self._records.fetch(addresses)
        return [self._decode(at, values[at]) if at in values else None for at in addresses]

    @contextmanager
    def _open_store(self, *, temporary: bool) -> Iterator[KeyValueStore]:
        if temporary:
            with (
                TemporaryDirectory(prefix="playfold-runs-") as path,
                closing(KeyValueStore(Path(path))) as store,
            ):
                yield store
        else:
            with StateDirectory.of(self._cluster.settings, "runs") as directory:
                yield directory.open()

    async def _extents(self) -> dict[TopicPartition, Extent]:
        extents = {}
        for name in (self._names.jobs, self._names.runs):
            topic = await self._cluster.describe_one(name)
            ranges = await self._cluster.ranges(name, range(topic.partitions if topic else 0))
            if topic is None or len(ranges) < topic.partitions:
                raise KafkaDown(f"find the range of {name}", "the topic does not exist")
            for n, held in ranges.items():
                extents[name, n] = Extent(topic.id, held.start, held.stop)
        return extents

    async def _follow(self, work: Iterable[Callable[[], Coroutine[Any, Any, None]]]) -> None:
        # Runs are read first, or every old job would wait in memory until its ending was read.
        async with alongside(self.runs.run(), self._expire()):
            await self.runs.changed.until(lambda: self.runs.ready)
            async with alongside(self.jobs.run()):
                await self.jobs.changed.until(lambda: self.jobs.ready)
                self.index, self.ready = self._filling, True
                for signal in (self._became_ready, *self._watched.values()):
                    signal.fire()
                async with alongside(*(start() for start in work)):
                    await asyncio.Future()

    async def _expire(self) -> NoReturn:
        while True:
            for _ in self._filling.expire(now_ms()):
                await asyncio.sleep(0.001)
            await asyncio.sleep(_EXPIRY_SECONDS)

    def _require_room(self, job: Job) -> None:
        if len(job.input) > MAX_JOB_BYTES:
            raise ContentTooLarge(f"A job's input is at most {MAX_JOB_BYTES:,} bytes.")
        if self.index.count_unended(job.playbook) >= MAX_UNENDED:
            raise Unavailable(
                "busy",
                f"The playbook {job.playbook!r} has {MAX_UNENDED:,} runs that have not ended, "
                "which is the limit. Wait for some to end, and check that a runner is running.",
            )

    def _apply(self, index: Index, message: Message) -> None:
        if (value := message.value()) is not None:
            require_marker(value)
        if (run := read_key(message.key())) is None:
            return
        at = RecordAddress(message.topic() or "", message.partition() or 0, message.offset() or 0)
        self.compaction.check(message)
        time = message.timestamp()[1]
        try:
            record = Erased(time) if value is None else self._decode(at, value)
        except UnknownFormat as error:
            # Runs do not depend on each other, so only this one needs to wait for an upgrade.
            name = (message.key() or b"").decode()
            log.error("The run %s is set aside until an upgrade, as %s.", name, error)
            index.set_aside(run, time, at, job=at.topic == self._names.jobs)
        else:
            # A job that has outlived the records of its run must not look like new work.
            if isinstance(record, Job | Claim | Cancel) and record.time < now_ms() - KEPT_MS:
                return
            index.apply(run, record, at)
            if isinstance(record, Erased):
                self._records.recent.clear()
                for clear_cache in self.on_erased:
                    clear_cache()
            if isinstance(record, Cancel | Erased):
                self._on_cancel(run.hash)
            elif value and not (
                isinstance(record, Claim | Journalled) or index.is_erased(run.hash)
            ):
                self._records.recent[at] = value
        if signal := self._watched.get(run.hash):
            signal.fire()

    def _decode(self, at: RecordAddress, value: bytes) -> Record:
        return JOBS.decode(value) if at.topic == self._names.jobs else RUNS.decode(value)
