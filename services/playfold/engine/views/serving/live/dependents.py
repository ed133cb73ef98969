"""Which watchers' answers depend on which keys of one build, and which of those keys changed."""

import heapq
from collections.abc import Collection, Hashable
from typing import Generic, TypeVar

W = TypeVar("W", bound=Hashable)

MAX_CHANGED_KEYS = 50_000
"""If more keys than this change between two rounds, every key counts as changed."""


class Dependents(Generic[W]):
    def __init__(self) -> None:
        self._by_key: dict[bytes, set[W]] = {}
        self._by_watcher: dict[W, Collection[bytes]] = {}
        self._changed: set[bytes] | None = set()
        self._expiries: dict[bytes, bytes] = {}
        self._by_expiry: list[tuple[bytes, bytes]] = []
        """A heap of expiry times and keys. An entry counts only if `_expiries` agrees with it."""

    def depend(self, watcher: W, keys: Collection[bytes]) -> None:
        """Replaces the keys that the watcher depended on before."""
        before = self._by_watcher.pop(watcher, ())
        if keys:
            self._by_watcher[watcher] = keys
        for key in keys:
            self._by_key.setdefault(key, set()).add(watcher)
        for key in before:
            if key not in keys:
                self._by_key[key].remove(watcher)
                if not self._by_key[key]:
                    del self._by_key[key]
                    self._expiries.pop(key, None)

    def note_written(self, keys: Collection[bytes]) -> None:
        """Records written keys, even unwatched ones, since a running answer may be reading them."""
        if self._changed is not None:
            self._changed.update(keys)
            if len(self._changed) > MAX_CHANGED_KEYS:
                self._changed = None

    def note_expiry(self, key: bytes, expiry: bytes | None) -> None:
        """Records when a watched key expires, in the form of `key_state.as_expiry`."""
        if expiry is None:
            self._expiries.pop(key, None)
        elif self._expiries.get(key) != expiry:
            self._expiries[key] = expiry
            heapq.heappush(self._by_expiry, (expiry, key))
            if len(self._by_expiry) > 2 * len(self._expiries):
                self._by_expiry = [(time, key) for key, time in self._expiries.items()]
                heapq.heapify(self._by_expiry)

    def take_written(self) -> set[W]:
        """The watchers of the keys that were written since the last call."""
        changed, self._changed = self._changed, set()
        if changed is None:
            return set(self._by_watcher)
        return {watcher for key in changed for watcher in self._by_key.get(key, ())}

    def take_expired(self, by: bytes) -> set[W]:
        """The watchers of the keys that have expired by then, and had not at the last call."""
        watchers: set[W] = set()
        while self._by_expiry and self._by_expiry[0][0] <= by:
            expiry, key = heapq.heappop(self._by_expiry)
            if self._expiries.get(key) == expiry:
                del self._expiries[key]
                watchers |= self._by_key[key]
        return watchers
