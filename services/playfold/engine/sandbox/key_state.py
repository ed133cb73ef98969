"""A key's state, as sandboxes, pending checkpoints and caches all hold it.

It is the JSON of the key's view, or empty if the key has none. If the document has `view.rank` or
`view.expires`, the state is indexed: `#`, the rank and the expiry time come before the JSON. Both
are fixed-width hexadecimal, so an index can sort by them as they are. `runtime/key_state.ts` writes
them.
"""

import struct
from collections.abc import Sequence

INDEXED = b"#"
RANK = slice(1, 17)
"""The bits of a double, changed so that the highest rank sorts first."""
EXPIRY = slice(17, 29)
"""Milliseconds since the epoch."""
NO_RANK, NEVER = b"f" * 16, b"f" * 12

_SIGN = 1 << 63


def view_of(state: bytes) -> bytes:
    return state[EXPIRY.stop :] if state[:1] == INDEXED else state


def rank_of(state: bytes) -> float | None:
    if state[:1] != INDEXED or state[RANK] == NO_RANK:
        return None
    bits = int(state[RANK], 16)
    rank: float = struct.unpack(">d", (bits if bits & _SIGN else bits ^ _SIGN - 1).to_bytes(8))[0]
    return rank


def expiry_of(state: bytes) -> int | None:
    return int(state[EXPIRY], 16) if state[:1] == INDEXED and state[EXPIRY] != NEVER else None


def as_expiry(time: int) -> bytes:
    """A time in the form that compares with a state's `EXPIRY`."""
    return b"%012x" % time


def with_expiry(state: bytes, time: int) -> bytes:
    """The state with this expiry time, and no rank."""
    return INDEXED + NO_RANK + as_expiry(time) + view_of(state)


def has_expired(state: bytes, by: bytes) -> bool:
    return state[:1] == INDEXED and state[EXPIRY] <= by


def view_bytes(states: Sequence[bytes]) -> int:
    """The size of the JSON in some states of one view."""
    indexed = next(filter(None, states), b"")[:1] == INDEXED
    return sum(map(len, states)) - indexed * EXPIRY.stop * (len(states) - states.count(b""))
