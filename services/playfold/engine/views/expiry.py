"""Removing a view's expired keys.

Whether a key has expired when an event comes depends only on the times at which events were
appended, and the sandbox decides it. Readers hide an expired key too. So removing one changes no
result, provided that no event is still to come that was appended before its expiry:

- That is certain up to the head's `clock`, the latest such time, which never goes back.
- While a view is idle, it goes by the folder's clock instead, less `GRACE_MS`. If an event is late
  all the same, and is for a key that may have been removed, the view stalls.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from playfold.engine.sandbox.key_state import EXPIRY, NEVER, as_expiry, expiry_of, has_expired
from playfold.engine.views.pending import PendingCheckpoint
from playfold.engine.views.records import ExpiringHead

GRACE_MS = 30_000
"""Allows for a broker whose clock is behind the folder's, or that is slow to replicate."""
BATCH_KEYS = 2000
_REMEMBERED_KEYS = 50_000

Expiring = Callable[[bytes, bytes], Iterator[bytes]]
"""Lists the committed keys by expiry, as `StateStore.expiring` does."""


class Expiry:
    def __init__(
        self, checkpoint: PendingCheckpoint, committed: Expiring = lambda start, end: iter(())
    ) -> None:
        self._checkpoint = checkpoint
        self._committed = committed
        self._until = 0
        self._next_place = b""
        self._earliest_pending = b""
        """No pending key expires before this, even one folded later: the clock only advances."""
        self._early: deque[tuple[int, int]] = deque()
        """The expiry and hash of each key that was removed before the head's clock reached it."""
        head = checkpoint.head
        self._forgotten_until = head.removed_until if isinstance(head, ExpiringHead) else 0
        """The latest expiry of any key that was removed early and is no longer in `_early`."""

    def sweep(self, until: int = 0, limit: int = BATCH_KEYS) -> bool:
        """Removes keys that expire by `until` or by the head's clock. Call it between pages.

        It looks at every pending key and at `limit` committed ones. True if more of those are due.
        """
        checkpoint, head = self._checkpoint, self._checkpoint.head
        if not isinstance(head, ExpiringHead):
            return False
        self._until = max(self._until, until, head.clock)
        by, end = as_expiry(self._until), as_expiry(self._until + 1)
        places = list(islice(self._committed(self._next_place, end), limit + 1))
        more = len(places) > limit
        next_place = places.pop() if more else end
        candidates = {place[len(NEVER) :].decode() for place in places}
        earliest = self._earliest_pending
        if earliest <= by:
            pending = [
                item for layer in checkpoint.layers for item in layer.views.items() if item[1]
            ]
            candidates.update(key for key, state in pending if state[EXPIRY] <= by)
            later = (state[EXPIRY] for _, state in pending if state[EXPIRY] > by)
            earliest = min(later, default=b"")
        keys = list(candidates)
        current = zip(keys, checkpoint.read(keys), strict=True)
        if expired := {key: state for key, state in current if has_expired(state, by)}:
            checkpoint.remove(expired)
            self._note_removed(head, expired)
        self._next_place, self._earliest_pending = next_place, earliest
        return more

    def removed_too_early(self, keys: Iterable[str], appended_at: int) -> bool:
        """Whether one of the keys may have been removed, though it had not expired at that time."""
        head = self._checkpoint.head
        if not isinstance(head, ExpiringHead) or appended_at >= head.removed_until:
            return False
        hashes = set(map(hash, keys))
        remembered = any(appended_at < expiry and key in hashes for expiry, key in self._early)
        return remembered or (appended_at < self._forgotten_until and bool(hashes))

    def _note_removed(self, head: ExpiringHead, states: dict[str, bytes]) -> None:
        removed = [(expiry_of(state) or 0, hash(key)) for key, state in states.items()]
        self._checkpoint.amend(removed_until=max(head.removed_until, max(removed)[0]))
        early = self._early
        early.extend(one for one in removed if one[0] > head.clock)
        while early and (len(early) > _REMEMBERED_KEYS or early[0][0] <= head.clock):
            self._forgotten_until = max(self._forgotten_until, early.popleft()[0])
