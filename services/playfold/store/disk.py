"""One process's RocksDB, in a directory that it has claimed.

Nothing is logged ahead or synced. A process that is killed loses its latest writes, but always a
suffix of them, so whatever it finds on starting is a state that it once had.
"""

import fcntl
import logging
import math
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self, cast

import platformdirs
import rocksdict
from xxhash import xxh3_64_hexdigest

from playfold.problems import Unavailable
from playfold.settings import Settings

log = logging.getLogger(__name__)

WRITE_BUFFER_BYTES = 32 << 20
READ_CACHE_BYTES = 96 << 20
ABANDONED_SECONDS = 7 * 86_400
UNOWNED_SECONDS = 600
"""How long a folder keeps the keys of a partition that it has lost, in case that comes back."""

# In a directory's name, so that a release never opens what another has laid out differently.
_LAYOUT = 1
_TIDY_SECONDS = 60

Span = tuple[bytes, bytes]
"""The keys from the first up to the second."""


class DiskLost(Unavailable):
    """The cache failed and was thrown away. What it held must be read from Kafka again."""

    def __init__(self) -> None:
        super().__init__("starting", "This service is reading its keyed views from Kafka again.")


class Disk:
    """Any failure loses it for good, and every later call raises `DiskLost`."""

    def __init__(self, path: Path) -> None:
        """Raises `OSError` if another process has the directory."""
        self.path = path
        self.lost = False
        self._claim = _claim(path)
        self._db: rocksdict.Rdict | None = None
        self._unlogged = rocksdict.WriteOptions()
        self._unlogged.disable_wal = True  # type: ignore[method-assign, assignment]
        try:
            self._db = rocksdict.Rdict(str(path), _options())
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

    def items(self, span: Span) -> Iterator[tuple[bytes, bytes]]:
        """In order, as they were when the first was asked for."""
        options = rocksdict.ReadOptions()
        options.fill_cache(False)  # type: ignore[call-arg]
        with self._using() as db:
            cursor = db.iter(options)
            cursor.seek(span[0])
            while cursor.valid() and (key := cursor.key()) < span[1]:
                yield key, cursor.value()
                cursor.next()
            cursor.status()

    def reclaim(self, span: Span) -> None:
        """Frees the space of erased keys, in the background."""

        def compact() -> None:
            with suppress(DiskLost), self._using() as db:
                db.compact_range(*span)

        threading.Thread(target=compact, name="reclaim", daemon=True).start()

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
                db.close()
        if self._claim >= 0:
            os.close(self._claim)
            self._claim = -1

    @contextmanager
    def _using(self) -> Iterator[rocksdict.Rdict]:
        if self._db is None:
            raise DiskLost
        try:
            yield self._db
        except Exception as error:  # RocksDB's errors have no type of their own.
            self._lose(error)
            raise DiskLost from None

    def _lose(self, error: Exception) -> None:
        if not self.lost:
            log.warning("The cache in %s failed, and is thrown away: %s", self.path, error)
            self.lost = True
            shutil.rmtree(self.path, ignore_errors=True)
            self.close()


class Store:
    """Opens a disk only when asked to, so that a service without keyed views writes nothing."""

    def __init__(self, home: Path | None, service: str) -> None:
        self._home = home
        self._name = f"{service}-{_LAYOUT}-"
        self._began = self._tidy_at = time.monotonic()
        self._owned_at: dict[int, float] = {}
        self._disk: Disk | None = None

    @classmethod
    def of(cls, settings: Settings, service: str) -> Self:
        deployment = xxh3_64_hexdigest(f"{settings.bootstrap} {settings.topic_prefix}".encode())
        try:
            return cls(platformdirs.user_cache_path("playfold") / "keys" / deployment, service)
        except RuntimeError:  # The user has no home folder.
            return cls(None, service)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._disk:
            self._disk.close()

    def existing(self) -> Disk | None:
        """The disk in use, or else the latest that an earlier process left."""
        if self._home and (self._disk is None or self._disk.lost):
            self._disk = None
            _prune(self._home.parent)
            for path in sorted(self._home.glob(f"{self._name}*"), key=_used, reverse=True):
                with suppress(OSError):
                    if not (disk := Disk(path)).lost:
                        self._disk = disk
                        break
        return self._disk

    def disk(self) -> Disk:
        while (disk := self.existing()) is None:
            try:
                if self._home is None:
                    raise FileNotFoundError("there is no home folder")
                self._home.mkdir(parents=True, exist_ok=True)
                # Never a name twice: a process whose directory was deleted still writes there.
                path = Path(tempfile.mkdtemp(prefix=self._name, dir=self._home))
                self._disk = Disk(path)
                return self._disk
            except BlockingIOError:
                continue  # Another process took it for one that was left.
            except OSError as error:
                log.warning("Keyed views need XDG_CACHE_HOME to be writable: %s", error)
                raise DiskLost from None
        return disk

    def size(self) -> int:
        with suppress(DiskLost):
            return self._disk.size() if self._disk else 0
        return 0

    @contextmanager
    def owning(self, partition: int) -> Iterator[None]:
        self._owned_at[partition] = math.inf
        try:
            yield
        finally:
            self._owned_at[partition] = time.monotonic()

    def tidy(self) -> None:
        """Erases the partitions that have long been another folder's. It may be called often."""
        disk, now = self._disk, time.monotonic()
        if disk is None or now < self._tidy_at:
            return
        self._tidy_at, start = now + _TIDY_SECONDS, b""
        with suppress(DiskLost):
            while first := next(disk.items((start, b"\xff")), None):
                partition = int.from_bytes(first[0][:4])
                span = root_of(partition), root_of(partition + 1)
                if self._owned_at.get(partition, self._began) + UNOWNED_SECONDS <= now:
                    disk.write({}, erase=[span])
                    disk.reclaim(span)
                start = span[1]


def root_of(partition: int) -> bytes:
    """What all of a partition's keys begin with."""
    return partition.to_bytes(4)


def _prune(deployments: Path) -> None:
    for path in deployments.glob("*/*"):
        if _used(path) < time.time() - ABANDONED_SECONDS:
            with suppress(OSError):
                claim = _claim(path)
                shutil.rmtree(path, ignore_errors=True)
                os.close(claim)
                path.parent.rmdir()


def _claim(path: Path) -> int:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _used(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0


def _options() -> rocksdict.Options:
    table = rocksdict.BlockBasedOptions()
    table.set_block_cache(rocksdict.Cache(READ_CACHE_BYTES))
    # Indexes and filters grow with the keys, so they share the cache's bound.
    table.set_cache_index_and_filter_blocks(True)
    table.set_pin_l0_filter_and_index_blocks_in_cache(True)
    table.set_bloom_filter(10, False)
    options = rocksdict.Options(raw_mode=True)
    options.create_if_missing(True)
    options.set_block_based_table_factory(table)
    options.set_compression_type(rocksdict.DBCompressionType.lz4())
    options.set_write_buffer_size(WRITE_BUFFER_BYTES)
    options.set_max_write_buffer_number(3)
    options.set_memtable_prefix_bloom_ratio(0.02)
    options.set_memtable_whole_key_filtering(True)
    options.set_keep_log_file_num(2)
    options.set_max_log_file_size(1 << 20)
    return options
