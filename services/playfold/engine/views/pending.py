"""A view's checkpoint while it is being folded: its head, and the changes not yet committed."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, Self

from msgspec.structs import replace

from playfold.engine.catalog.commands import Origin
from playfold.engine.documents.recall import RecallDocument
from playfold.engine.sandbox.key_state import view_bytes
from playfold.engine.sandbox.key_views import KeyViews, Read, no_keys
from playfold.engine.views.emitting import Emitted
from playfold.engine.views.records import ONLY_KEY, ExpiringHead, Head, KeyedHead
from playfold.platform.signals import Signal

KEY_WEIGHT = 600
"""What a changed key costs in memory and time besides its JSON, counted as that many bytes."""
FULL_WEIGHT = 12 << 20
"""Folding pauses when this much has changed, until a commit takes it."""


class Changes:
    """The latest state of each changed key, empty if it was removed, and the emitted events."""

    def __init__(self) -> None:
        self.views: dict[str, bytes] = {}
        self.emitted: list[Emitted] = []
        self.weight = 0

    def add(self, views: Mapping[str, bytes]) -> int:
        """Records new states, and returns how many of their keys had not changed before."""
        count = len(self.views)
        replaced = sum(map(len, filter(None, map(self.views.get, views))))
        self.views.update(views)
        added = len(self.views) - count
        self.weight += sum(map(len, views.values())) - replaced + added * KEY_WEIGHT
        return added

    def emit(self, emitted: Sequence[Emitted]) -> None:
        self.emitted += emitted
        events = (one.event.value or b"" for one in emitted if one.event)
        self.weight += sum(map(len, events)) + len(emitted) * KEY_WEIGHT

    def forget(self, keys: Sequence[str]) -> None:
        self.weight -= sum(map(len, map(self.views.pop, keys))) + len(keys) * KEY_WEIGHT


class PendingCheckpoint:
    """A write cache over the committed keys, so a key is written once however often it changes.

    An unkeyed view is the one key `ONLY_KEY`. The head and the keys agree at every await.
    """

    def __init__(self, head: Head, committed: Read = no_keys) -> None:
        self.head = head
        self.layers = [Changes()]
        """Oldest first. Folds write to the last, while a commit stores the others."""
        self.sealed_at = 0.0
        self._committed = committed
        self.read_by_fold: dict[str, bytes] = {}
        """The states that the page under way has been given."""
        self._drained = Signal()

    @classmethod
    def first(
        cls, document: RecallDocument | None, origin: Origin, target: int, committed: Read = no_keys
    ) -> Self:
        """The checkpoint before a build's first event. Without a document, the view is `null`."""
        start = origin.history_id, origin.start, target, origin.start
        if document and document.keying:
            kind = ExpiringHead if document.keying.expires_ms else KeyedHead
            return cls(kind("rebuilding", *start, view_bytes=0), committed)
        view = document.initial if document else b"null"
        checkpoint = cls(Head("rebuilding", *start, view_bytes=len(view)), committed)
        checkpoint.layers[-1].add({ONLY_KEY: view})
        return checkpoint

    @property
    def full(self) -> bool:
        return self.layers[-1].weight >= FULL_WEIGHT

    @property
    def weight(self) -> int:
        return sum(layer.weight for layer in self.layers)

    @property
    def sealed_emitted(self) -> list[Emitted]:
        """The emitted events that must commit with the changes that `seal` returned."""
        return [one for layer in self.layers[:-1] for one in layer.emitted]

    def amend(self, **fields: Any) -> None:
        self.head = replace(self.head, **fields)

    def read(self, keys: Sequence[str]) -> list[bytes]:
        """The current state of each key, which is empty if it has none."""
        return self._read(keys, self.layers)

    async def room(self) -> None:
        """Waits until more may be folded. Two sealed layers mean that a commit was postponed."""
        await self._drained.until(lambda: not self.full and len(self.layers) <= 2)

    def begin_page(self) -> KeyViews:
        """The keys for one page's fold to read. Its changes then go to `end_page`."""
        read_by_fold = self.read_by_fold = {}

        def read(keys: Sequence[str]) -> list[bytes]:
            views = self.read(keys)
            read_by_fold.update(zip(keys, views, strict=True))
            return views

        return KeyViews(read)

    def end_page(
        self, head: Head, changes: Mapping[str, bytes], emitted: Sequence[Emitted] = ()
    ) -> None:
        self.layers[-1].emit(emitted)
        old, new = list(map(self.read_by_fold.__getitem__, changes)), list(changes.values())
        self.head, self.read_by_fold = head, {}
        if not changes:
            return
        growth, writes = view_bytes(new) - view_bytes(old), self.layers[-1].add(changes)
        self.amend(state_position=head.position, view_bytes=head.view_bytes + growth)
        if isinstance(head, KeyedHead):
            keys = head.keys + old.count(b"") - new.count(b"")
            self.amend(keys=keys, writes=head.writes + writes)

    def add(self, states: Mapping[str, bytes]) -> None:
        """Adds keys that it does not have. Call it between pages."""
        self.read_by_fold = dict.fromkeys(states, b"")
        self.end_page(self.head, states)

    def remove(self, states: Mapping[str, bytes]) -> None:
        """Removes keys, given with their current states. Call it between pages."""
        self.read_by_fold, top = dict(states), self.layers[-1]
        recent = [key for key in states if key in top.views]
        # A key that came and went between two commits needs no tombstone.
        older = self._read(recent, self.layers[:-1])
        unwritten = [key for key, state in zip(recent, older, strict=True) if not state]
        self.end_page(self.head, dict.fromkeys(states, b""))
        top.forget(unwritten)
        assert isinstance(self.head, KeyedHead)
        self.amend(writes=self.head.writes - len(unwritten))

    def seal(self) -> list[dict[str, bytes]]:
        """Freezes and returns the changes to commit with this head. Folds get a new layer."""
        if self.layers[-1].views or self.layers[-1].emitted:
            self.layers.append(Changes())
        self.sealed_at = time.monotonic()
        self._drained.fire()
        return [layer.views for layer in self.layers[:-1] if layer.views]

    def committed(self) -> None:
        """Call once the state store has what was sealed."""
        del self.layers[:-1]
        self._drained.fire()

    def _read(self, keys: Sequence[str], layers: Sequence[Changes]) -> list[bytes]:
        if not layers:
            return self._committed(keys)
        views = list(map(layers[-1].views.get, keys))
        for layer in layers[-2::-1]:
            views = [
                layer.views.get(k) if v is None else v for k, v in zip(keys, views, strict=True)
            ]
        missing = [k for k, v in zip(keys, views, strict=True) if v is None]
        below = iter(self._committed(missing) if missing else ())
        return [next(below) if view is None else view for view in views]
