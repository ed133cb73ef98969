"""The committed state of the views in one partition of the views topic.

It applies that partition's records, and is the only writer of their entries in `Checkpoints`. Heads
and unkeyed views stay in memory. A keyed view's keys go to the local cache when their head arrives,
and are served only while they are known to be consistent with it:

- A head counts the key records that its build has ever written. A reader that has seen as many has
  missed none.
- A reader that has seen fewer has read a compacted stretch, and may lack a value that a later
  record replaces. At the end of the partition it has read all of those.
- It can then still hold a key whose tombstone was compacted away unread. So it counts its keys, and
  if the head has another number, the partition is restored from its beginning. Any other record
  that is not met again on the way has lost its tombstone too, and is dropped.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from msgspec import DecodeError

from playfold.engine.sandbox.key_views import Read
from playfold.engine.views.checkpoints import Checkpoints, tombstones
from playfold.engine.views.indexes import AFTER_KEYS, ExpiryIndex, RankIndex
from playfold.engine.views.partition_cache import PartitionCache, Saved
from playfold.engine.views.records import RECORDS, Head, KeyedHead, KeyState, Stored, decode_key
from playfold.platform.formats import ForeignRecord, UnknownFormat
from playfold.platform.problems import Unavailable
from playfold.platform.store.directory import StateDirectory
from playfold.platform.store.key_value import Scan, Span, StoreLost

log = logging.getLogger(__name__)

SAVE_SECONDS = 2.0
# Keys wait in memory for their head. This is more than a transaction holds, so only a stretch whose
# heads were compacted away is written early.
_PENDING_BYTES = 48 << 20
_CATCHING_UP_BYTES = 2 << 20
_RECORD_OVERHEAD = 150

OnChange = Callable[[str, Collection[bytes]], None]
"""Takes a build and those of its keys that were written, or no keys when its head has changed."""


@dataclass(slots=True)
class _KeyedBuild:
    name: str
    records_read: int = 0
    pending: dict[bytes, bytes] = field(default_factory=dict)
    head: KeyedHead | None = None
    consistent: bool = False
    damaged: bool = False
    """Kafka itself lacks some of its keys."""


class StateStore:
    """While `needs_restore`, it refuses reads of keyed views, and keeps all else current."""

    def __init__(
        self,
        directory: StateDirectory,
        checkpoints: Checkpoints,
        partition: int,
        topic_id: str,
        *,
        of_folder: bool = False,
        on_change: OnChange = lambda build, keys: None,
    ) -> None:
        """`of_folder` keeps the keys of orphans (builds without a head), for the folder to delete.

        It also has the keys indexed by expiry. Other processes index them by rank.
        """
        self.checkpoints = checkpoints
        self._partition = partition
        self._keep_orphaned = of_folder
        self._on_change = on_change
        index = ExpiryIndex() if of_folder else RankIndex()
        self._cache = PartitionCache(directory, partition, topic_id, index)
        self._records: dict[str, Stored] = {}
        self._dropped: set[str] = set()
        self._builds: dict[str, _KeyedBuild] = {}
        self.applied = 0
        """The position up to which the checkpoints have the partition's records."""
        self.resets = 0
        """How many times `reset` has run. `on_change` is not called for the keys that it drops."""
        self.reset()

    def reset(self) -> None:
        """Forgets the keys. The partition is then to be read from its beginning."""
        with suppress(StoreLost):
            self._cache.clear()
        self.resets += 1
        # An orphan may be what filled the disk, and tombstones need only the names of its keys.
        orphaned = (name for name, build in self._builds.items() if build.head is None)
        self._names_only = set(orphaned if self._keep_orphaned else ())
        self._builds = {}
        self._last_prefix: tuple[bytes, _KeyedBuild | None] | None = None
        self._pending_bytes = 0
        self._unsaved = set(self._records)
        self._unconfirmed = set(self._records)
        """The keys of records from before the reset that have not been read again since."""
        self._save_at = 0.0
        self._needs_restore = self._verified = self._resumed = False

    def resume(self, end: int) -> int | None:
        """Loads what an earlier process saved, and gives the position to read from, if any."""
        try:
            if (saved := self._cache.load(end)) is None:
                return None
            records = [(key, RECORDS.decode(value)) for key, value in saved.records.items()]
            for key, record in records:
                Checkpoints().apply(self._partition, key, record)  # Is its key a known one?
        except (StoreLost, DecodeError, ForeignRecord, UnknownFormat):
            self.reset()
            return None
        self._builds = {name: _KeyedBuild(name, n) for name, n in saved.key_records.items()}
        for key, record in sorted(records, key=lambda pair: isinstance(pair[1], Head)):
            self.apply(key, record)
        self._unsaved.clear()
        self._resumed, self.applied = True, saved.position
        return saved.position

    @property
    def needs_restore(self) -> bool:
        return self._needs_restore or bool(self._cache.store and self._cache.store.lost)

    @property
    def on_disk(self) -> bool:
        return self._cache.store is not None and not self.needs_restore

    def read(self, offset: int, key: bytes, value: bytes | None) -> None:
        """Applies a record. If it raises `UnknownFormat` or `ForeignRecord`, nothing changed."""
        if not (self._last_prefix and key.startswith(self._last_prefix[0])):
            record = None if value is None else RECORDS.decode(value)
            self._last_prefix = self._key_prefix(key, record)
            if self._last_prefix is None:
                self.apply(key.decode(errors="replace"), record, replayed=offset < self.applied)
                self.applied = max(self.applied, offset + 1)
                return
        if build := self._last_prefix[1]:
            view = b"" if value is None else decode_key(value)
            build.pending[key[len(self._last_prefix[0]) :]] = view
            build.records_read += 1
            self._pending_bytes += len(view) + _RECORD_OVERHEAD
            if self._pending_bytes > (_PENDING_BYTES if self._verified else _CATCHING_UP_BYTES):
                self._flush(*self._builds.values())

    def put(self, name: str, views: Mapping[str, bytes]) -> None:
        """Applies keys that this process has just committed."""
        if build := self._build(name):
            build.pending = dict(zip(map(str.encode, views), views.values(), strict=True))
            build.records_read += len(views)
            self._flush(build)

    def apply(self, key: str, record: Stored | None, *, replayed: bool = False) -> None:
        """Applies any record but a keyed view's key. A `replayed` one is in `checkpoints`."""
        self._unconfirmed.discard(key)
        old = self._records.get(key)
        if not replayed:
            self.checkpoints.apply(self._partition, key, record)
            self._unsaved.add(key)
            if record is None:
                self._records.pop(key, None)
            else:
                self._records[key] = record
        name = key.removesuffix("/head")
        if isinstance(record, KeyedHead) and (build := self._build(name)):
            self._flush(build)
            build.head, build.consistent = record, build.records_read == record.writes
        elif record is None and name != key and name in self._builds:
            self._builds[name].head = None
            if not self._keep_orphaned:
                self.drop(name)
        elif record is None and isinstance(old, Head) and not replayed:
            with self._restoring_on_loss():
                self._cache.erase(name)
        if name != key:
            self._on_change(name, ())

    async def verify(self) -> None:
        """Drops records whose tombstones were missed, and checks the key counts that are in doubt.

        Call it at the partition's end, and read nothing meanwhile.
        """
        if not self.needs_restore:  # A reader that has lost its cache may have skipped records.
            for key in list(self._unconfirmed):
                self.apply(key, None)
        for build in list(self._builds.values()):
            if build.head is None and not self._keep_orphaned:
                self.drop(build.name)
            elif build.head is None:
                self._flush(build)
            elif not (build.consistent or build.damaged or self.needs_restore):
                with self._restoring_on_loss():
                    count = await asyncio.to_thread(self._cache.count, build.name)
                    self._compare_counts(build, build.head, count)
        self._verified = True

    @property
    def should_save(self) -> bool:
        return self.on_disk and time.monotonic() >= self._save_at

    def save(self, position: int) -> None:
        """Saves a resume point. It must lie between transactions, with all before it applied."""
        kept = self._records
        records = {key: RECORDS.encode(kept[key]) if key in kept else b"" for key in self._unsaved}
        records_read = {name: build.records_read for name, build in self._builds.items()}
        with self._restoring_on_loss():
            self._cache.save(Saved(position, records, records_read))
        self._unsaved.clear()
        self._save_at = time.monotonic() + SAVE_SECONDS

    def views(self, name: str, keys: Sequence[str]) -> list[bytes]:
        """The state of each key as of the build's latest head, which is empty if it has none."""
        if (unkeyed := self.checkpoints.unkeyed_views.get(name)) is not None:
            return [unkeyed] * len(keys)
        self._require_consistent(name)
        return self._cache.views(name, keys)

    def snapshot(self, name: str) -> Read:
        """Like `views`, but returns a reader that later commits do not affect."""
        if (unkeyed := self.checkpoints.unkeyed_views.get(name)) is not None:
            return lambda keys: [unkeyed] * len(keys)
        self._require_consistent(name)
        return self._cache.snapshot(name)

    def scan(self, name: str, span: Span) -> Scan:
        """A span of a build's keys or of their index, as of the head that is the latest now."""
        self._require_consistent(name)
        return self._cache.scan(name, span)

    def items(self, name: str, start: str = "") -> Iterator[tuple[str, bytes]]:
        """The keys from `start` on, in the order of their UTF-8."""
        found = self.scan(name, (start.encode(), AFTER_KEYS)).forwards()
        return ((key.decode(errors="replace"), state) for key, state in found)

    def expiring(self, name: str, start: bytes, end: bytes) -> Iterator[bytes]:
        """A folder's expiry index from `start` up to `end`. An entry is an expiry, then a key."""
        return ExpiryIndex.places(self.scan(name, ExpiryIndex.span(start, end)))

    def is_damaged(self, name: str) -> bool:
        """Whether Kafka itself lacks some of a build's keys."""
        return name in self._builds and self._builds[name].damaged

    def orphaned(self) -> list[str]:
        """The builds that have keys and no head."""
        if self.needs_restore:
            return []
        return [name for name, build in self._builds.items() if not build.head]

    def drop(self, name: str) -> None:
        """Erases a build's keys, and ignores any more of them."""
        self._dropped.add(name)
        self._last_prefix = None
        if self._builds.pop(name, None):
            with self._restoring_on_loss():
                self._cache.erase(name)

    def forget(self, name: str) -> None:
        """Removes a build as if its tombstones had been read."""
        for key, _ in tombstones(name):
            self.apply(key, None)

    def _require_consistent(self, name: str) -> None:
        build = self._builds.get(name)
        if build and build.head and build.damaged:
            raise Unavailable("kafka", "The views topic has lost keys of this view. Rebuild it.")
        inconsistent = name in self.checkpoints.heads and not (build and build.consistent)
        if inconsistent or self.needs_restore or not self._verified:
            raise Unavailable("starting", "This service is still reading the view's keys.")

    def _compare_counts(self, build: _KeyedBuild, head: KeyedHead, count: int) -> None:
        found = f"{build.name} should have {head.keys:,} keys, and {count:,} were read."
        if count == head.keys:
            build.records_read, build.consistent = head.writes, True
        elif count < head.keys and not self._resumed:
            log.error("%s The views topic has lost records: rebuild that view.", found)
            build.damaged = True
        else:
            log.warning("%s Its partition will be read again.", found)
            self._needs_restore = True

    def _key_prefix(
        self, key: bytes, record: Stored | None
    ) -> tuple[bytes, _KeyedBuild | None] | None:
        """If the record is a key's: the prefix of its Kafka key, and its build unless dropped."""
        steps = key.split(b"/", 4)
        if len(steps) < 5 or steps[3] != b"state":
            return None
        name = b"/".join(steps[:3]).decode(errors="replace")
        # A keyed view's empty key has the same Kafka key as an unkeyed view's state.
        if not (steps[4] or name in self._builds or isinstance(record, KeyState)):
            return None
        return key.removesuffix(steps[4]), self._build(name)

    def _build(self, name: str) -> _KeyedBuild | None:
        return None if name in self._dropped else self._builds.setdefault(name, _KeyedBuild(name))

    def _flush(self, *builds: _KeyedBuild) -> None:
        for build in builds:
            if build.pending:
                pending, build.pending, build.consistent = build.pending, {}, False
                if build.name in self._names_only:
                    pending = {key: view and b"0" for key, view in pending.items()}
                if not self.needs_restore:
                    with self._restoring_on_loss():
                        self._cache.write(build.name, pending)
                self._on_change(build.name, pending.keys())
        self._pending_bytes = 0

    @contextmanager
    def _restoring_on_loss(self) -> Iterator[None]:
        try:
            yield
        except StoreLost:
            self._needs_restore = True
