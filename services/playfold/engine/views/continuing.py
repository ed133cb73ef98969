"""Starting a build from the state and position of an earlier one, in place of the first event.

The state is that of one committed checkpoint, though the earlier build may go on folding. Keys are
copied a batch at a time, over many commits. Until the last is copied the new head stays at its
origin, by which `Checkpoints.has_state` knows that the copy is not whole.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

from playfold.engine.catalog.model import Build
from playfold.engine.documents.recall import RecallDocument
from playfold.engine.documents.source_events import Expression
from playfold.engine.sandbox.engine import Engine
from playfold.engine.sandbox.key_state import expiry_of, view_of, with_expiry
from playfold.engine.sandbox.results import Fault, Question
from playfold.engine.views.pending import PendingCheckpoint
from playfold.engine.views.records import ONLY_KEY, ExpiringHead, Head, KeyedHead, Stall, build_key
from playfold.engine.views.state_store import StateStore
from playfold.platform.problems import Unavailable

BATCH_KEYS = 2000
BATCH_BYTES = 1 << 20

_COUNTS = (
    *("folded", "duplicates", "reused_ids", "unreadable", "skipped"),
    *("filter_errors", "mismatched"),
)

States = Iterator[tuple[str, bytes]]


class CannotContinue(Exception):
    """The new build stalls. The earlier one is as it was, and can be continued again."""

    def __init__(self, stall: Stall, key: str | None = None) -> None:
        super().__init__(stall.error)
        self.stall = stall
        self.key = key


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A build's committed checkpoint. Later commits do not change it."""

    document: RecallDocument
    head: Head
    states: States

    @classmethod
    def of(cls, build: Build, document: RecallDocument, store: StateStore) -> Self | None:
        """None if the build has no whole checkpoint."""
        key = build_key(build)
        if not store.checkpoints.has_state(build) or store.is_damaged(key):
            return None
        head = store.checkpoints.heads[key]
        if isinstance(head, KeyedHead):
            return cls(document, head, _exactly(head.keys, store.items(key)))
        if document.keying:
            return None  # It stalled before it began, and has only a placeholder.
        return cls(document, head, iter([(ONLY_KEY, store.views(key, [ONLY_KEY])[0])]))


class StateCopy:
    """Copies a snapshot into the pending checkpoint of the build that continues it."""

    def __init__(
        self,
        engine: Engine,
        build: Build,
        document: RecallDocument,
        snapshot: Snapshot,
        leaves_out: Callable[[str, bytes], bool] | None = None,
    ) -> None:
        """`leaves_out` takes a key and its view's JSON, before any `migrate`."""
        assert build.continues
        self._engine = engine
        self._build = build
        self._migrates = build.continues.migrates
        self._document = document
        self._snapshot = snapshot
        self._leaves_out = leaves_out
        old = snapshot.head
        # Keys that had no expiry count as last folded when the build was asked for.
        self._clock = old.clock if isinstance(old, ExpiringHead) else build.time
        self._removed_until = old.removed_until if isinstance(old, ExpiringHead) else 0

    async def into(self, checkpoint: PendingCheckpoint, on_step: Callable[[], None]) -> None:
        """Raises `CannotContinue`. A keyed checkpoint must have no keys yet."""
        if not isinstance(checkpoint.head, KeyedHead):
            view = await self._converted(dict(self._snapshot.states))
            checkpoint.amend(**self._carried(checkpoint.head))
            if view != {ONLY_KEY: checkpoint.begin_page().read([ONLY_KEY])[0]}:
                checkpoint.end_page(checkpoint.head, view)
            return
        for batch in _batches(self._snapshot.states):
            waiting = self._kept(batch)
            while waiting:
                states = await self._converted(waiting)
                waiting = {key: state for key, state in waiting.items() if key not in states}
                await checkpoint.room()
                checkpoint.add({key: state for key, state in states.items() if state})
                on_step()
            await asyncio.sleep(0)
        position = self._snapshot.head.position
        checkpoint.amend(**self._carried(checkpoint.head), state_position=position)

    def _kept(self, states: dict[str, bytes]) -> dict[str, bytes]:
        """Drops the keys that are left out or have expired, and gives the rest their new expiry."""
        if leaves_out := self._leaves_out:
            states = {k: state for k, state in states.items() if not leaves_out(k, view_of(state))}
        if not self._migrates:
            return states
        assert self._document.keying
        lifetime = self._document.keying.expires_ms
        # If the new version has no expiry, a key that was due for removal must not live on.
        expired_by = self._clock if lifetime else max(self._clock, self._removed_until)
        kept = {}
        for key, state in states.items():
            if (expiry := expiry_of(state)) is not None and expiry <= expired_by:
                continue
            if lifetime:
                # `Expiry` relies on no key outliving one that is folded later.
                latest = self._clock + lifetime
                state = with_expiry(state, min(expiry or latest, latest))
            kept[key] = state
        return kept

    async def _converted(self, states: dict[str, bytes]) -> dict[str, bytes]:
        """Runs `migrate` on at least the first of these states. An empty result drops its key."""
        if not self._migrates:
            return states
        engine, build, keyed = self._engine, self._build, self._document.keying is not None
        program = await engine.compiler.compile(self._document)
        questions = [
            Question(state, key=key if keyed else None, migrates=True)
            for key, state in states.items()
        ]
        results = await engine.sandboxes.answers(build_key(build), program, questions, build.time)
        converted = {}
        for key, result in zip(states, results, strict=False):
            if isinstance(result, Fault):
                error = f"The earlier version's state cannot be continued. {result.error}"
                stall = Stall(result.kind, error, line=result.line)
                raise CannotContinue(stall, key if keyed else None)
            converted[key] = result.output
        return converted

    def _carried(self, new: Head) -> dict[str, Any]:
        """The fields that the new head takes over."""
        old = self._snapshot.head
        fields = {name: getattr(old, name) for name in ("position", *_COUNTS)}
        if isinstance(new, ExpiringHead):
            fields |= {"clock": self._clock, "removed_until": self._removed_until}
        # These may quote erased data, and the last two give lines of the earlier source.
        if not self._build.erasure:
            fields["last_event"] = old.last_event
        if not (self._build.erasure or self._migrates):
            fields["last_filter_error"] = old.last_filter_error
            fields["last_mismatch"] = old.last_mismatch
        before, after = _filters(self._snapshot.document), _filters(self._document)
        places = [before.index(one) if one in before else None for one in after]
        if not self._migrates:
            places = list(range(len(after)))
        for name in ("filter_given", "filter_threw"):
            if counts := getattr(old, name):
                fields[name] = tuple(0 if at is None else counts[at] for at in places)
        return fields


async def remove_keys(
    checkpoint: PendingCheckpoint, committed: States, on_step: Callable[[], None]
) -> None:
    """Undoes a copy that was interrupted. Its snapshot is gone, so it cannot be completed."""
    pending = [item for layer in checkpoint.layers for item in layer.views.items()]
    for batch in _batches(chain(pending, committed)):
        await checkpoint.room()
        current = zip(batch, checkpoint.read(list(batch)), strict=True)
        checkpoint.remove({key: state for key, state in current if state})
        on_step()
        await asyncio.sleep(0)


def _batches(states: Iterable[tuple[str, bytes]]) -> Iterator[dict[str, bytes]]:
    batch, size = {}, 0
    for key, state in states:
        batch[key] = state
        if (size := size + len(state)) >= BATCH_BYTES or len(batch) == BATCH_KEYS:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def _exactly(count: int, states: States) -> States:
    """Raises unless there are `count` states. They may be the only copy, so none may be missed."""
    for state in states:
        count -= 1
        yield state
    if count:
        raise Unavailable("starting", "The local cache lacks keys of the view that is continued.")


def _filters(document: RecallDocument) -> list[object]:
    """A value for each filter, which is equal in two versions if the filter is the same."""
    parts = zip(document.filters, document.data_filters, document.data_schemas, strict=True)
    return [
        (one, data.text if isinstance(data, Expression) else data, schema and schema.schema.raw)
        for one, data, schema in parts
    ]
