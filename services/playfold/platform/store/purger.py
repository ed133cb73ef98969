"""Removes every trace of deleted keys from a RocksDB directory, on a thread of its own.

1. Compact their spans down to the last level, which rewrites the table files that held them.
2. Flush once more. That starts a manifest which no longer names those files' first and last keys.
3. Empty RocksDB's own log, which quotes keys too.

A marker file says that nothing waits to be purged. A store that is opened without one is purged
whole, since its last process may have been killed half-way.
"""

import os
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import rocksdict

from playfold.platform.problems import Unavailable

Span = tuple[bytes, bytes]
"""The keys from the first up to the second."""

PAUSE_SECONDS = 0.5
"""The least time before each round, in which more spans may come."""

_MARKER = "PURGED"
_UNUSED_KEY = b"\xff" * 64


def unlogged_writes() -> rocksdict.WriteOptions:
    options = rocksdict.WriteOptions()
    options.disable_wal = True  # type: ignore[method-assign, assignment]
    return options


class Purger:
    def __init__(
        self, path: Path, using: Callable[[], AbstractContextManager[rocksdict.Rdict]]
    ) -> None:
        """`using` lends the database, and raises `Unavailable` once that is closed or lost."""
        self.busy = threading.RLock()
        """Held while it uses the database, which cannot be closed until then."""
        self._path = path
        self._using = using
        self._lock = threading.Lock()
        self._waiting: set[Span] = set()
        self._running = False
        self._deleted_by = 0
        """RocksDB's sequence number after the latest of the deletions."""

    def resume(self, *, new: bool) -> None:
        if new:
            self._mark()
        elif not (self._path / _MARKER).exists():
            self.add([(b"", _UNUSED_KEY)])

    def add(self, spans: Iterable[Span]) -> None:
        with self._using() as db, self._lock:
            self._waiting.update(spans)
            self._deleted_by = db.latest_sequence_number()
            if not self._running:
                self._running = True
                with suppress(OSError):
                    (self._path / _MARKER).unlink()
                threading.Thread(target=self._run, name="purger", daemon=True).start()

    def _run(self) -> None:
        pause = PAUSE_SECONDS
        with suppress(Unavailable):
            while True:
                time.sleep(pause)
                with self._lock:
                    spans, self._waiting, deleted_by = self._waiting, set(), self._deleted_by
                while self._has_snapshot_before(deleted_by):
                    time.sleep(PAUSE_SECONDS)
                began = time.monotonic()
                self._purge(spans)
                with self._lock:
                    if not self._waiting:
                        self._running = False
                        return self._mark()
                pause = max(PAUSE_SECONDS, time.monotonic() - began)

    def _has_snapshot_before(self, sequence: int) -> bool:
        """Compaction keeps whatever a reader's snapshot can still see."""
        with self.busy, self._using() as db:
            return 0 < (db.property_int_value("rocksdb.oldest-snapshot-sequence") or 0) < sequence

    def _purge(self, spans: set[Span]) -> None:
        options = rocksdict.CompactOptions()
        options.set_bottommost_level_compaction(
            rocksdict.BottommostLevelCompaction.force_optimized()
        )
        with self.busy, self._using() as db:
            for span in sorted(spans):
                db.compact_range(*span, options)
            db.delete(_UNUSED_KEY, unlogged_writes())
            db.flush()
        for old in self._path.glob("LOG.old*"):
            old.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            os.truncate(self._path / "LOG", 0)

    def _mark(self) -> None:
        with suppress(OSError):
            (self._path / _MARKER).touch()
