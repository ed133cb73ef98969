"""Committing checkpoints: one Kafka transaction for the views of a partition that have changed.

1. Seal each view's pending changes, with its head as it is at that moment. Folding goes on.
2. Ask for the id of each history, and leave out any view whose history was recreated meanwhile.
3. Write the changed keys, then the heads, then any heartbeat, in one transaction. It also has the
   events that the views emitted, and the records of their changes topics.
4. Apply the same records to the local state store.

A changes topic that is being synchronised gets a transaction of its own for each batch.
"""

import logging
import time
from collections.abc import Sequence

from playfold.engine.catalog.model import Build
from playfold.engine.views.checkpoints import KeyWrites, Write
from playfold.engine.views.cursor_headers import cursor_header
from playfold.engine.views.history_checks import history_stall
from playfold.engine.views.pending import FULL_WEIGHT
from playfold.engine.views.records import (
    HEARTBEAT_KEY,
    RECORDS,
    Announced,
    EmitCursor,
    Head,
    Heartbeat,
    KeyedHead,
    encode_key,
    state_key,
)
from playfold.engine.views.serving.changelog import ViewsReader
from playfold.engine.views.state_store import StateStore
from playfold.folder.changes import ChangesMirror
from playfold.folder.metrics import COMMIT_SECONDS, KEY_WRITES, STALLS
from playfold.folder.outputs import Outputs, Plan, Sealed
from playfold.folder.playbook import ChangedView, PlaybookFolder
from playfold.platform.kafka import Aborted, Cluster, KafkaDown, ProducerRecord, Transactions
from playfold.platform.kafka.supervisor import FailureStreak
from playfold.platform.store.key_value import StoreLost

log = logging.getLogger(__name__)

# An unkeyed view, or one with so little to write, never waits behind views with much.
_LIGHT_WEIGHT = 64 << 10
# The least time between two restores. If the cache keeps failing, unkeyed views commit meanwhile.
_WITHOUT_CACHE_SECONDS = 5.0

TOMBSTONES_PER_COMMIT = 5000


class Committer:
    def __init__(
        self,
        cluster: Cluster,
        changelog: ViewsReader,
        partition: int,
        transactions: Transactions,
        failures: FailureStreak,
    ) -> None:
        """`changelog` has restored the partition, and no longer runs."""
        self._cluster = cluster
        self._changelog = changelog
        self._partition = partition
        self._transactions = transactions
        self._failures = failures
        self._store = changelog.stores[partition]
        self._sweeper = OrphanSweeper(self._store)
        self._outputs = Outputs(self._store.checkpoints)
        self._restored_at = time.monotonic()

    async def commit(
        self, folders: list[PlaybookFolder], heartbeat: Heartbeat | None, cursors: list[Write]
    ) -> bool:
        """Commits the views that have changed, and these cursors of triggers.

        Returns whether another commit is needed at once.
        """
        changed = [view for f in folders for view in f.changed(everything=heartbeat is not None)]
        sealed = [Sealed(v, v.pending.head, v.pending.seal()) for v in _fitting(changed)]
        left_over = len(sealed) < len(changed)
        writes = [write for folder in folders for write in folder.housekeeping()]
        try:
            plan = await self._plan(sealed) if heartbeat or sealed else Plan()
        except KafkaDown as problem:
            # Nothing was written, so the sealed changes can wait for the next commit.
            log.warning("A commit of partition %d is put off: %s", self._partition, problem)
            self._failures.failed(problem.detail)
            return False
        sealed, keys = plan.sealed, self._sweeper.next()
        writes += plan.cursors + cursors
        for view, head, changes in sealed:
            changed_keys, records = self._store.checkpoints.writes(view.key, head, changes)
            keys += changed_keys
            writes += records
        if heartbeat:
            included = {one.view.key for one in sealed}
            for folder in folders:
                postponed = [
                    v.build for v in changed if v.folder is folder and v.key not in included
                ]
                writes += folder.mark_behind(postponed, included)
            writes.append((HEARTBEAT_KEY, heartbeat))
        if (writes or keys) and not await self._write_with_outputs(writes, keys, plan):
            return True
        for view, head, _ in sealed:
            view.pending.committed()
            if view.committed is None or view.committed.state != head.state:
                _log_new_state(view.build, head)
                view.folder.reconcile()
        for mirror in _mirrors(folders) if plan.given_up else ():
            mirror.cursor_changed.fire()
        return left_over or bool(self._store.orphaned())

    async def commit_mirror(self, folders: list[PlaybookFolder]) -> bool:
        """Commits a batch for the changes topic that has waited longest. Says if others wait."""
        if waiting := [mirror for mirror in _mirrors(folders) if mirror.waiting_since]:
            await min(waiting, key=lambda mirror: mirror.waiting_since).take_turn(self.write)
            for mirror in _mirrors(folders):
                mirror.cursor_changed.fire()
        return len(waiting) > 1

    async def _write_with_outputs(
        self, writes: list[Write], keys: list[KeyWrites], plan: Plan
    ) -> bool:
        """Commits. False if it was aborted and an output topic may be the cause, so retry."""
        began = time.monotonic()
        try:
            await self.write(writes, plan.records, keys)
        except Aborted as problem:
            if not plan.topics:
                raise
            self._outputs.aborted(plan, problem.detail, time.monotonic() - began)
            self._sweeper = OrphanSweeper(self._store)
            return False
        self._outputs.committed(plan)
        return True

    async def write(
        self, writes: list[Write], others: list[ProducerRecord], keys: Sequence[KeyWrites] = ()
    ) -> None:
        """One transaction: `others` to their own topics, and the rest to this partition."""
        store, topic, partition = self._store, self._changelog.topic, self._partition
        if store.needs_restore and time.monotonic() > self._restored_at + _WITHOUT_CACHE_SECONDS:
            raise StoreLost
        records = self._with_cursors(others, writes)
        for build, views in keys:
            prefix = state_key(build)
            records += [
                ProducerRecord(
                    topic, encode_key(view) if view else None, (), prefix + key, partition
                )
                for key, view in views.items()
            ]
        for key, record in writes:
            value = None if record is None else RECORDS.encode(record)
            records.append(ProducerRecord(topic, value, (), key, partition))
        ends = await self._cluster.ends([(topic, partition)] if store.should_save else [])
        with COMMIT_SECONDS.time():
            await self._transactions.commit(records)
        # Only the commit proves that this task was still the one writer when it asked for the end.
        if ends:
            store.save(ends[topic, partition])
        for build, views in keys:
            store.put(build, views)
            KEY_WRITES.inc(len(views))
        for key, record in writes:
            store.apply(key, record)

    def _with_cursors(
        self, others: list[ProducerRecord], writes: list[Write]
    ) -> list[ProducerRecord]:
        """Adds the cursors as headers of each history's last record, where an export reads them."""
        records = list(others)
        last = {record.topic: index for index, record in enumerate(records)}
        for key, cursor in writes if records else ():
            index = last.get(self._cluster.names.history(key.partition("/")[0]))
            if index is not None and isinstance(cursor, EmitCursor | Announced):
                headers = [*records[index].headers, cursor_header(key, RECORDS.encode(cursor))]
                records[index] = records[index]._replace(headers=headers)
        return records

    async def _plan(self, sealed: list[Sealed]) -> Plan:
        """Leaves out the checkpoints of builds whose history has been recreated.

        A consumer goes on silently in a recreated topic, so each id is asked for after reading.
        """
        views, histories = self._changelog.topic, (one.view.folder.topic for one in sealed)
        topics = await self._cluster.describe({views, *histories, *self._outputs.changes_topics()})
        self._changelog.require_same_topic(topics.get(views))
        verified = (
            one
            for one in sealed
            if (one.head.stall and one.head.stall.kind == "history")
            or not history_stall(
                one.view.build, one.head.position, topics.get(one.view.folder.topic)
            )
        )
        return self._outputs.plan(verified, topics)


def _mirrors(folders: list[PlaybookFolder]) -> list[ChangesMirror]:
    return [mirror for folder in folders for mirror in folder.mirrors.values()]


def _fitting(changed: list[ChangedView]) -> list[ChangedView]:
    """The views whose changes fit in one transaction, those that have waited longest first."""
    fitting, room = [], FULL_WEIGHT
    for view in sorted(changed, key=lambda view: view.pending.sealed_at):
        weight = view.pending.weight
        is_one_record = not (isinstance(view.pending.head, KeyedHead) or view.build.emits_from)
        if room > 0 or weight < _LIGHT_WEIGHT or is_one_record:
            room -= weight
            fitting.append(view)
    return fitting


def _log_new_state(build: Build, head: Head) -> None:
    what = f"{build.playbook}/{build.name}, version {build.version.number},"
    if head.stall:
        STALLS.labels(head.stall.kind).inc()
        log.warning("%s stalled at position %d: %s", what, head.position, head.stall.kind)
    else:
        log.info("%s is %s at position %d", what, head.state, head.position)


class OrphanSweeper:
    """Deletes the keys of dropped builds in batches. The next owner continues with those left."""

    def __init__(self, store: StateStore) -> None:
        self._store = store
        self._reached: dict[str, str] = {}

    def next(self) -> list[KeyWrites]:
        """The next commit's tombstones. If they fail to commit, begin with a new sweeper."""
        for build in self._store.orphaned():
            keys, read = [], 0
            for key, view in self._store.items(build, start=self._reached.pop(build, "")):
                keys.append(key)
                if len(keys) == TOMBSTONES_PER_COMMIT or (read := read + len(view)) > FULL_WEIGHT:
                    break
            if keys:
                self._reached[build] = keys[-1]
                return [(build, dict.fromkeys(keys, b""))]
            self._store.drop(build)
        return []
