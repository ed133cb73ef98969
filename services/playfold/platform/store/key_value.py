"""An ordered key-value store on RocksDB, in a directory that one process has locked.

There is no write-ahead log. A killed process loses its latest writes but never an earlier one, so
the next process finds a state that the store really had, and reads the rest from Kafka.
"""

import fcntl
import logging
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import dropwhile
from pathlib import Path
from typing import cast

import rocksdict
from msgspec import Struct

from playfold.platform.problems import Unavailable
from playfold.platform.store.purger import Purger, unlogged_writes
from playfold.platform.store.purger import Span as Span

log = logging.getLogger(__name__)

WRITE_BUFFER_BYTES = 32 << 20
READ_CACHE_BYTES = 96 << 20

Items = Iterator[tuple[bytes, bytes]]

_SLOW_STEP_SECONDS = 0.001
"""A step of a scan that takes longer than this is slow."""
_SLOW_SECONDS = 1.0
"""Once slow steps add up to this, the span that is being scanned is compacted."""
_COMPACT_SECONDS = 60.0
"""The least time between two such compactions."""


class StoreLost(Unavailable):
    """The cache failed and was thrown away. What it held must be read from Kafka again."""

    def __init__(self) -> None:
        super().__init__("starting", "This service is filling its local cache from Kafka again.")


class Scan:
    """The keys of a span, as they were at one moment. A new walk ends the one before."""

    def __init__(
        self, walk: Callable[[bytes, bool], Items] = lambda *_: iter(()), span: Span = (b"", b"")
    ) -> None:
        self._walk = walk
        self._span = span

    def forwards(self, start: bytes = b"") -> Items:
        return self._walk(max(start, self._span[0]), True)

    def backwards(self, before: bytes | None = None) -> Items:
        end = self._span[1] if before is None else min(before, self._span[1])
        return dropwhile(lambda item: item[0] == end, self._walk(end, False))


class KeyValueStore:
    """After any failure its files are deleted, and every call raises `StoreLost`."""

    def __init__(self, path: Path) -> None:
        """Raises `OSError` if another process has the directory."""
        self.path = path
        self.lost = False
        self._lock = lock_directory(path)
        self._db: rocksdict.Rdict | None = None
        self._slow_seconds = self._compact_from = 0.0
        self._unlogged = unlogged_writes()
        self._purger = Purger(path, self._using)
        try:
            new = not is_store(path)
            self._db = rocksdict.Rdict(str(path), _options())
            self._purger.resume(new=new)
        except Exception as error:
            self._lose(error)

    def get(self, keys: list[bytes]) -> list[bytes | None]:
        with self._using() as db:
            return cast(list[bytes | None], db.get(keys))  # type: ignore[arg-type]

    def write(
        self, values: Mapping[bytes, bytes], prefix: bytes = b"", erase: Iterable[Span] = ()
    ) -> None:
        """All or nothing. An empty value deletes its key."""
        batch = rocksdict.WriteBatch(raw_mode=True)
        for span in erase:
            batch.delete_range(*span)
        # In order, they go into RocksDB's skip list three times as fast.
        for key in sorted(values):
            if value := values[key]:
                batch.put(prefix + key, value)
            else:
                batch.delete(prefix + key)
        with self._using() as db:
            db.write(batch, self._unlogged)

    def snapshot(self) -> Callable[[bytes], bytes]:
        """Reads a key as it is now, whatever is written later. A missing one gives `b""`."""
        with self._using() as db:
            snapshot = db.snapshot()

        def get(key: bytes) -> bytes:
            try:
                return cast(bytes, snapshot[key])
            except Exception as error:
                if error.args == ("key not found",):
                    return b""
                self._lose(error)
                raise StoreLost from None

        return get

    def scan(self, span: Span, prefix: bytes = b"", *, cached: bool = True) -> "Scan":
        """The keys in the span as they are now. `prefix` leads each of them, and is left off.

        Unless it is `cached`, it keeps nothing in the read cache, not even the files' indexes.
        """
        if span[0] >= span[1]:
            return Scan()
        whole, options = (prefix + span[0], prefix + span[1]), rocksdict.ReadOptions()
        options.fill_cache(cached)  # type: ignore[call-arg]
        # Without it, the last step would pass over every deleted key that follows the span. The
        # lower bound is left to `_walk`, since rocksdict's setter for it sets the upper one.
        options.set_iterate_upper_bound(whole[1])
        with self._using() as db:
            return Scan(partial(self._walk, db.iter(options), whole, prefix), span)

    def items(self, span: Span) -> Items:
        return self.scan(span, cached=False).forwards()

    def purge(self, *spans: Span) -> None:
        """Removes from the files whatever was deleted or replaced there, in the background."""
        self._purger.add(spans)

    def clear(self, *spans: Span) -> None:
        """Erases and purges those of the spans that have any key."""
        if used := [span for span in spans if next(self.items(span), None)]:
            self.write({}, erase=used)
            self.purge(*used)

    def size(self) -> int:
        with self._using() as db:
            return db.property_int_value("rocksdb.total-sst-files-size") or 0

    def close(self) -> None:
        if db := self._db:
            self._db, self.lost = None, True
            with suppress(Exception):
                db.flush()
            with suppress(Exception):
                db.cancel_all_background(True)
                with self._purger.busy:
                    db.close()
        if self._lock >= 0:
            os.close(self._lock)
            self._lock = -1

    def _walk(
        self, cursor: rocksdict.RdictIter, span: Span, prefix: bytes, start: bytes, forwards: bool
    ) -> Items:
        seek, step = (cursor.seek, cursor.next) if forwards else (cursor.seek_for_prev, cursor.prev)
        with self._using():
            began = time.monotonic()
            seek(prefix + start)
            while True:
                if (took := time.monotonic() - began) > _SLOW_STEP_SECONDS:
                    self._note_slow_step(span, took)
                if not cursor.valid() or (key := cursor.key()) < span[0]:
                    break
                yield key[len(prefix) :], cursor.value()
                began = time.monotonic()
                step()
            cursor.status()

    def _note_slow_step(self, span: Span, seconds: float) -> None:
        """A step is slow when it passes over many deleted keys, which only compaction drops."""
        self._slow_seconds += seconds
        if self._slow_seconds > _SLOW_SECONDS and time.monotonic() > self._compact_from:
            self._slow_seconds, self._compact_from = 0.0, time.monotonic() + _COMPACT_SECONDS
            threading.Thread(target=self._compact, args=[span], name="compact", daemon=True).start()

    def _compact(self, span: Span) -> None:
        with suppress(StoreLost), self._using() as db:
            db.compact_range(*span)

    @contextmanager
    def _using(self) -> Iterator[rocksdict.Rdict]:
        if self._db is None:
            raise StoreLost
        try:
            yield self._db
        except Exception as error:  # RocksDB's errors have no type of their own.
            self._lose(error)
            raise StoreLost from None

    def _lose(self, error: Exception) -> None:
        if not self.lost:
            log.warning("The cache in %s failed, and is thrown away: %s", self.path, error)
            self.lost = True
            shutil.rmtree(self.path, ignore_errors=True)
            self.close()


def is_store(path: Path) -> bool:
    return (path / "CURRENT").exists()


def lock_directory(path: Path) -> int:
    """Gives a descriptor that holds the lock until closed. Raises `OSError` if it is taken."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _options() -> rocksdict.Options:
    table = rocksdict.BlockBasedOptions()
    table.set_block_cache(rocksdict.Cache(READ_CACHE_BYTES))
    # Indexes and filters grow with the keys, so they share the cache's bound.
    table.set_cache_index_and_filter_blocks(True)
    table.set_pin_l0_filter_and_index_blocks_in_cache(True)
    table.set_bloom_filter(10, False)
    # Whole, the filter of a file of small entries outgrows a shard of the cache, and every read
    # loads it again.
    table.set_index_type(rocksdict.BlockBasedIndexType.two_level_index_search())
    table.set_partition_filters(True)
    options = rocksdict.Options(raw_mode=True)
    options.create_if_missing(True)
    options.set_block_based_table_factory(table)
    options.set_compression_type(rocksdict.DBCompressionType.lz4())
    options.set_write_buffer_size(WRITE_BUFFER_BYTES)
    options.set_max_write_buffer_number(3)
    options.set_memtable_prefix_bloom_ratio(0.02)
    options.set_memtable_whole_key_filtering(True)
    # A file that is mostly deletions is compacted at once, so that expired keys free their space.
    options.add_compact_on_deletion_collector_factory(0, 0, 0.5)
    # Each change of the files starts a new manifest, so that none keeps the keys of deleted files.
    options.set_max_manifest_file_size(1)
    options.set_keep_log_file_num(2)
    options.set_max_log_file_size(1 << 20)
    return options


class ResumePoint(Struct):
    """Write it after, or in one batch with, the changes that it covers."""

    topic_id: str
    position: int

    def holds(self, topic_id: str, end: int) -> bool:
        """False if the topic was recreated, or if the brokers have lost records since."""
        return self.topic_id == topic_id and self.position <= end
