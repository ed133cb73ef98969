"""The secondary indexes of a build's keys, which a local cache keeps beside the keys themselves.

Serving processes index the keys by rank, and folders by expiry. An entry is written in one batch
with its key, and is never stored in Kafka. It starts with a byte that no UTF-8 has, so all entries
follow all keys.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from typing import Protocol

from playfold.engine.sandbox.key_state import EXPIRY, INDEXED, NEVER, NO_RANK, RANK
from playfold.platform.store.key_value import Items, Scan, Span

AFTER_KEYS = b"\xf8"
"""Appended to a prefix, it follows every key that has the prefix."""

_ENTRY = b"\xfe"
_GROUP_END = b"\xfd"
_GROUP_DEPTH = 2
_RANK_DIGITS = len(NO_RANK)
_REVERSED = bytes.maketrans(b"0123456789abcdef", b"fedcba9876543210")


class Index(Protocol):
    def may_change(self, state: bytes) -> bool:
        """Whether writing this state may change the index. If not, the old state is not read."""

    def update(self, entries: dict[bytes, bytes], key: bytes, old: bytes, new: bytes) -> None:
        """Adds the writes for a key whose states are indexed or empty. An empty value deletes."""


class ExpiryIndex:
    """An entry is the expiry time, then the key."""

    def may_change(self, state: bytes) -> bool:
        return not state or (state[:1] == INDEXED and state[EXPIRY] != NEVER)

    def update(self, entries: dict[bytes, bytes], key: bytes, old: bytes, new: bytes) -> None:
        if old and old[EXPIRY] != NEVER:
            entries[_ENTRY + old[EXPIRY] + key] = b""
        if new:
            entries[_ENTRY + new[EXPIRY] + key] = b"1"

    @staticmethod
    def span(start: bytes, end: bytes) -> Span:
        return _ENTRY + start, _ENTRY + end

    @staticmethod
    def places(scan: Scan) -> Iterator[bytes]:
        return (entry[len(_ENTRY) :] for entry, _ in scan.forwards())


class RankIndex:
    """An entry is a group, the rank, then the key. Its value is the key's expiry.

    Every key is in the empty group, and in one for each of its first slashes. So the top ten of the
    keys that begin `2027-01-31/` are ten consecutive entries, however many other days there are.
    """

    def may_change(self, state: bytes) -> bool:
        return state[:1] in (b"", INDEXED)

    def update(self, entries: dict[bytes, bytes], key: bytes, old: bytes, new: bytes) -> None:
        prefixes = _entry_prefixes(key[: key.rfind(b"/") + 1])
        for rank, value in ((old[RANK], b""), (new[RANK], new[EXPIRY])):
            if rank and rank != NO_RANK:
                for prefix in prefixes:
                    entries[prefix + rank + key] = value


class RankOrder:
    """The order of the keys in a span, by rank. Keys of equal rank are in their own order.

    A key's place is bytes that sort in this order: digits for its rank, then the key.
    """

    def __init__(self, keys: Span, *, highest_first: bool) -> None:
        group = max(group for group in _groups(keys[0]) if keys[1] <= group + AFTER_KEYS)
        self._prefix = _ENTRY + group + _GROUP_END
        self._highest_first = highest_first
        self.entries: Span = self._prefix, self._prefix + AFTER_KEYS
        """The index span of the smallest group that has all of the keys. It may have others too."""

    def place(self, key: bytes, state: bytes) -> bytes | None:
        return None if state[RANK] == NO_RANK else self._digits(state[RANK]) + key

    @staticmethod
    def key_at(place: bytes) -> bytes:
        return place[_RANK_DIGITS:]

    def walk(self, entries: Scan, start: bytes) -> Items:
        """The place and the expiry of each entry, from the place `start` on."""
        prefix, rank = self._prefix, self._digits(start[:_RANK_DIGITS].ljust(_RANK_DIGITS, b"0"))
        ahead = entries.forwards(prefix + rank + self.key_at(start))
        if self._highest_first:
            yield from ((entry[len(prefix) :], expiry) for entry, expiry in ahead)
            return
        # The index has the highest first. So it is read backwards by rank, and forwards in each.
        while True:
            same = prefix + rank
            for entry, expiry in takewhile(lambda item: item[0].startswith(same), ahead):  # noqa: B023
                yield self._digits(rank) + entry[len(same) :], expiry
            if (higher := next(entries.backwards(same), None)) is None:
                return
            rank = higher[0][len(prefix) : len(same)]
            ahead = entries.forwards(prefix + rank)

    def _digits(self, rank: bytes) -> bytes:
        """Turns a state's rank into the start of a place, and back."""
        return rank if self._highest_first else rank.translate(_REVERSED)


def _groups(key: bytes) -> list[bytes]:
    groups, end = [b""], 0
    while len(groups) <= _GROUP_DEPTH and (end := key.find(b"/", end) + 1):
        groups.append(key[:end])
    return groups


@lru_cache(1024)
def _entry_prefixes(up_to_last_slash: bytes) -> tuple[bytes, ...]:
    return tuple(_ENTRY + group + _GROUP_END for group in _groups(up_to_last_slash))
