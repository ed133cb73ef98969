"""A service's state directory: finding the store that an earlier process left, or making one."""

import logging
import math
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import platformdirs
from xxhash import xxh3_64_hexdigest

from playfold.platform.settings import Settings
from playfold.platform.store.key_value import KeyValueStore, StoreLost, is_store, lock_directory

log = logging.getLogger(__name__)

ABANDONED_SECONDS = 7 * 86_400
UNOWNED_SECONDS = 600
"""How long the keys of a revoked partition are kept, in case it is assigned again."""

# In a directory's name, so that a release never opens what another has laid out differently.
_LAYOUT = 1
_TIDY_SECONDS = 60


class StateDirectory:
    """Opens its store only on first use, so a service with nothing to cache writes no files."""

    def __init__(self, home: Path | None, service: str) -> None:
        self._home = home
        self._name = f"{service}-{_LAYOUT}-"
        self._began = self._tidy_at = time.time()
        self._owned_at: dict[int, float] = {}
        self._inherited_at = math.inf
        """When an earlier process last wrote to the store."""
        self._erased_at = 0.0
        self._store: KeyValueStore | None = None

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
        if self._store:
            self._store.close()

    def existing(self) -> KeyValueStore | None:
        """The store in use, or else the newest that an earlier process left and no other holds."""
        if self._home and (self._store is None or self._store.lost):
            self._store = None
            _remove_unused(self._home.parent.glob("*/*"), time.time() - ABANDONED_SECONDS)
            for path in sorted(self._home.glob(f"{self._name}*"), key=_used, reverse=True):
                with suppress(OSError):
                    used = _used(path)
                    if not (store := KeyValueStore(path)).lost:
                        self._store, self._inherited_at = store, used
                        break
        return self._store

    def open(self) -> KeyValueStore:
        """The existing store, or else a new one. Raises `StoreLost` if none can be made."""
        while (store := self.existing()) is None:
            try:
                if self._home is None:
                    raise FileNotFoundError("there is no home folder")
                self._home.mkdir(parents=True, exist_ok=True)
                # A fresh name, since a process whose directory was deleted may still write to it.
                path = Path(tempfile.mkdtemp(prefix=self._name, dir=self._home))
                self._store = KeyValueStore(path)
                return self._store
            except BlockingIOError:
                continue  # Another process found it unlocked, and took it.
            except OSError as error:
                log.warning("The local cache needs XDG_CACHE_HOME to be writable: %s", error)
                raise StoreLost from None
        return store

    def files(self, kind: str, owner: str, version: str) -> Path | None:
        """A place beside the store, shared by all processes. Other versions of it are deleted.

        The caller creates it. None if the user has no home folder.
        """
        if self._home is None:
            return None
        prefix = f"{kind}-{_LAYOUT}-{xxh3_64_hexdigest(owner.encode())}-"
        path = self._home / f"{prefix}{xxh3_64_hexdigest(version.encode())}"
        for other in set(self._home.glob(f"{prefix}*")) - {path}:
            shutil.rmtree(other, ignore_errors=True)
        with suppress(OSError):
            os.utime(path)  # So that it is not taken for an abandoned one.
        return path

    def size(self) -> int:
        with suppress(StoreLost):
            return self._store.size() if self._store else 0
        return 0

    @contextmanager
    def owning(self, partition: int) -> Iterator[None]:
        """Keeps `tidy` from erasing this partition."""
        self._owned_at[partition] = math.inf
        try:
            yield
        finally:
            self._owned_at[partition] = time.time()

    def remove_unused(self, before_ms: int) -> None:
        """Removes the deployment's stores that no process holds, or has written since that time."""
        if self._home:
            _remove_unused(filter(is_store, self._home.glob("*")), before_ms / 1000)

    def tidy(self, erased_ms: int = 0) -> None:
        """Erases the partitions that this process has not owned for a while. Cheap to call.

        Those that it has not owned since `erased_ms` go at once, as they may hold erased data.
        """
        store, now, erased_at = self._store, time.time(), erased_ms / 1000
        if store is None or (now < self._tidy_at and erased_at <= self._erased_at):
            return
        self._tidy_at, start = now + _TIDY_SECONDS, b""
        self._erased_at = max(self._erased_at, erased_at)
        with suppress(StoreLost):
            while first := next(store.items((start, b"\xff")), None):
                partition = int.from_bytes(first[0][:4])
                span = partition_prefix(partition), partition_prefix(partition + 1)
                unowned = self._owned_at.get(partition, self._began) + UNOWNED_SECONDS <= now
                if unowned or self._owned_at.get(partition, self._inherited_at) < self._erased_at:
                    store.clear(span)
                start = span[1]


def partition_prefix(partition: int) -> bytes:
    """What all of a partition's keys begin with."""
    return partition.to_bytes(4)


def _remove_unused(paths: Iterable[Path], before: float) -> None:
    for path in paths:
        if _used(path) < before:
            with suppress(OSError):
                claim = lock_directory(path)
                shutil.rmtree(path, ignore_errors=True)
                os.close(claim)
                path.parent.rmdir()


def _used(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0
