"""How one partition of the views topic is laid out in the local key-value store.

Each key begins with the partition's number. Then `k` and a hash of a build lead to that build's
keys and their index, `r` to a copy of the partition's other records, and `m` to the resume point.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import msgpack
from xxhash import xxh3_64_digest

from playfold.engine.sandbox.key_state import INDEXED
from playfold.engine.sandbox.key_views import Read, no_keys
from playfold.engine.views.indexes import AFTER_KEYS, Index
from playfold.platform.store.directory import StateDirectory, partition_prefix
from playfold.platform.store.key_value import KeyValueStore, ResumePoint, Scan, Span

# No UTF-8 has this byte, and no entry of an index begins with it.
_LAST = b"\xff"


class _ViewsResumePoint(ResumePoint):
    seen: dict[str, int]


class Saved(NamedTuple):
    """A resume point. The records are as of `position`; the keys in the store may be newer."""

    position: int
    records: dict[str, bytes]
    key_records: dict[str, int]
    """How many key records each build had written by then."""


class PartitionCache:
    """Starts empty, unless `load` finds something. Every method may raise `StoreLost`."""

    def __init__(
        self, directory: StateDirectory, partition: int, topic_id: str, index: Index
    ) -> None:
        self.store: KeyValueStore | None = None
        """None until it is needed."""
        self._directory = directory
        self._topic_id = topic_id
        self._index = index
        self._root = partition_prefix(partition)

    def load(self, end: int) -> Saved | None:
        """What was saved, if it is of this topic and the partition still reaches that far."""
        store = self.store = self._directory.existing()
        found = store and store.get([self._root + b"m"])[0]
        point = msgpack.decode(found, type=_ViewsResumePoint) if found else None
        if not (store and point and point.holds(self._topic_id, end)):
            self.clear()
            return None
        # Erases the builds that began after the resume point. They will be read again.
        known = sorted(edge for build in point.seen for edge in _span(self._keys(build)))
        edges = [self._root + b"k", *known, self._root + b"l"]
        store.clear(*zip(edges[::2], edges[1::2], strict=True))
        prefix = self._root + b"r"
        records = {key[len(prefix) :].decode(): value for key, value in store.items(_span(prefix))}
        return Saved(point.position, records, point.seen)

    def save(self, saved: Saved) -> None:
        """Takes only the records that have changed, and an empty value for one that is gone."""
        values = {b"r" + key.encode(): value for key, value in saved.records.items()}
        values[b"m"] = msgpack.encode(
            _ViewsResumePoint(self._topic_id, saved.position, saved.key_records)
        )
        self._opened().write(values, self._root)

    def write(self, build: str, states: Mapping[bytes, bytes]) -> None:
        """Writes the keys' states and their index entries in one batch. An empty state deletes."""
        store, prefix, index = self._opened(), self._keys(build), self._index
        keys = [key for key, state in states.items() if index.may_change(state)]
        changes = dict(states)
        for key, old in zip(keys, store.get([prefix + key for key in keys]), strict=True):
            if states[key] or (old and old[:1] == INDEXED):
                index.update(changes, key, old or b"", states[key])
            elif old is None:
                # A delete would write the key's name to disk, and that name may be erased data.
                del changes[key]
        store.write(changes, prefix)

    def erase(self, build: str) -> None:
        """Deletes a build's keys, and its head too, or a restart would see an empty view."""
        if self.store:
            keys, records = _span(self._keys(build)), self._root + b"r"
            self.store.write({}, erase=[keys, _span(records + f"{build}/".encode())])
            # All records, since old versions of the cursors may quote the build's keys.
            self.store.purge(keys, _span(records))

    def clear(self) -> None:
        """Erases the whole partition."""
        store, self.store = self.store, None
        if store:
            store.clear(_span(self._root))

    def views(self, build: str, keys: Sequence[str]) -> list[bytes]:
        if self.store is None:
            return [b""] * len(keys)
        prefix = self._keys(build)
        return [view or b"" for view in self.store.get([prefix + key.encode() for key in keys])]

    def snapshot(self, build: str) -> Read:
        if self.store is None:
            return no_keys
        prefix, get = self._keys(build), self.store.snapshot()
        return lambda keys: [get(prefix + key.encode()) for key in keys]

    def scan(self, build: str, span: Span) -> Scan:
        return self.store.scan(span, self._keys(build)) if self.store else Scan()

    def count(self, build: str) -> int:
        """Counts a build's keys by reading them all, so call it on a thread."""
        prefix = self._keys(build)
        return sum(1 for _ in self.store.items((prefix, prefix + AFTER_KEYS))) if self.store else 0

    def _keys(self, build: str) -> bytes:
        return self._root + b"k" + xxh3_64_digest(build.encode())

    def _opened(self) -> KeyValueStore:
        if self.store is None:
            self.store = self._directory.open()
            self.store.clear(_span(self._root))
        return self.store


def _span(prefix: bytes) -> Span:
    return prefix, prefix + _LAST
