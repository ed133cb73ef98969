"""Access to a keyed view's values, for a sandbox that folds a page of events."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

PAGE_VIEW_BYTES = 3 << 20
"""A page is given no further views once it has this many bytes of them."""

# Sizes are known only once read, and this many of the largest views are 32 MiB.
_READ_AT_ONCE = 64

Read: TypeAlias = Callable[[Sequence[str]], list[bytes]]
"""Reads the states of some keys, as `key_state.py` describes them."""


def no_keys(keys: Sequence[str]) -> list[bytes]:
    return [b""] * len(keys)


@dataclass(frozen=True, slots=True)
class KeyViews:
    read: Read
    changes: Mapping[str, bytes] = field(default_factory=dict)
    """Views that folds have changed and `read` does not have yet, by key."""

    def first(self, keys: Sequence[str]) -> list[bytes]:
        """The states of the first keys, until they reach `PAGE_VIEW_BYTES`. At least one."""
        views: list[bytes] = []
        room = PAGE_VIEW_BYTES
        for start in range(0, len(keys), _READ_AT_ONCE):
            some = keys[start : start + _READ_AT_ONCE]
            found = self.read(some)
            if self.changes:
                found = list(map(self.changes.get, some, found))
            views += found
            if (room := room - sum(map(len, found))) <= 0:
                while room + len(views[-1]) <= 0:
                    room += len(views.pop())
                break
        return views

    def after(self, changes: Mapping[str, bytes]) -> "KeyViews":
        """These views with further changes laid over them."""
        return KeyViews(self.read, {**self.changes, **changes} if self.changes else changes)
