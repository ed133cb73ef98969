"""Folding a document without saving it."""

import heapq
import uuid
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from msgspec import Raw

from playfold.engine.catalog.commands import FormerId
from playfold.engine.documents.recall import RecallDocument
from playfold.engine.sandbox.answering import Answering
from playfold.engine.sandbox.engine import Engine
from playfold.engine.sandbox.key_state import RANK, as_expiry, has_expired, rank_of, view_of
from playfold.engine.sandbox.key_views import Read, no_keys
from playfold.engine.sandbox.results import LookUp, Question
from playfold.engine.views.emitting import Emitted, Emitter
from playfold.engine.views.folding import Folding
from playfold.engine.views.pending import PendingCheckpoint
from playfold.engine.views.records import ONLY_KEY, ExpiringHead, FilterError, Head, KeyedHead
from playfold.engine.views.standing import Stalled, failing_filters
from playfold.engine.views.tracing import Trace, Tracer
from playfold.platform.clock import now_ms
from playfold.platform.problems import Conflict, InvalidInput

MAX_KEYS_MIB = 192
SAMPLE_KEYS = 20
SAMPLE_EVENTS = 20
SAMPLE_BYTES = 64 << 10


@dataclass(frozen=True, slots=True)
class Tried:
    output: Any
    """Null if the view stalled, or if no input was given and the function needs one."""
    view: Any
    folded: int
    stalled: Stalled | None
    position: int
    duplicates: int
    reused_ids: int
    unreadable: int
    filter_errors: int
    last_filter_error: FilterError | None
    mismatched: int
    last_mismatch: FilterError | None
    failing_filters: tuple[int, ...]
    """Those that failed on every event they were given, by index in `source.events`."""
    partial: bool
    """Whether it folded only what is left of a trimmed or recreated history."""
    trace: Trace | None
    """Null unless it was asked for, or the document uses `console`."""
    emitted: int
    """How many events the `emit` rules gave. In a trial they apply to every event."""
    emissions: list[Any]
    """The first few of them. None is appended to the history."""


@dataclass(frozen=True, slots=True)
class Ranked:
    key: str
    rank: float


@dataclass(frozen=True, slots=True)
class TriedByKey(Tried):
    key: str | None
    """The key that `view` is of: the one that stalled, or else the one that the input names."""
    keys: int
    sample: dict[str, Any]
    """The views of a few keys that the trial changed: the highest in rank, or else the first."""
    ranking: list[Ranked]
    """The keys of the sample that have a rank, highest first."""


@dataclass(frozen=True, slots=True)
class TrialOptions:
    input: bytes | None = None
    now: int | None = None
    """The time at which the answer runs and keys expire, in place of the present."""
    trace: bool = False
    key: str | None = None
    """The one key to trace."""
    emissions: int = SAMPLE_EVENTS
    """How many of the emitted events to keep."""


class TrialCheckpoint(PendingCheckpoint):
    """A checkpoint that is never committed. The trial fails if its changes exceed the limit."""

    def __init__(self, head: Head, committed: Read = no_keys) -> None:
        super().__init__(head, committed)
        self.emitted = 0
        self.emissions: list[Raw] = []
        self.emissions_to_keep = 0

    def end_page(
        self, head: Head, changes: Mapping[str, bytes], emitted: Sequence[Emitted] = ()
    ) -> None:
        super().end_page(head, changes)
        events = [Raw(one.event.value or b"") for one in emitted if one.event]
        self.emitted += len(events)
        self.emissions += events[: self.emissions_to_keep - len(self.emissions)]

    async def room(self) -> None:
        if self.layers[-1].weight > MAX_KEYS_MIB << 20:
            raise Conflict(
                "limit",
                f"The trial has changed {len(self.layers[-1].views):,} keys, which fill its "
                f"{MAX_KEYS_MIB} MiB. Give `until` to fold less.",
            )

    def sample(self, *, by_rank: bool) -> dict[str, bytes]:
        """The states of a few of the changed keys."""
        items: Iterable[tuple[str, bytes]] = (
            one for one in self.layers[-1].views.items() if one[1]
        )
        if by_rank:
            items = heapq.nsmallest(SAMPLE_KEYS, items, key=lambda one: (one[1][RANK], one[0]))
        sample, room = {}, SAMPLE_BYTES
        for key, state in items:
            sample[key] = state
            if len(sample) == SAMPLE_KEYS or (room := room - len(state)) <= 0:
                break
        return sample


class Trial:
    def __init__(
        self, folding: Folding, checkpoint: TrialCheckpoint, engine: Engine, options: TrialOptions
    ) -> None:
        self.folding = folding
        self._checkpoint = checkpoint
        self._engine = engine
        self._input = options.input
        self._now = options.now

    def view(self, key: str) -> bytes:
        """A key's view as it stands, which is the initial one if it has none."""
        head, (state,) = self._checkpoint.head, self._checkpoint.read([key])
        expired = isinstance(head, ExpiringHead) and has_expired(state, as_expiry(head.clock))
        return view_of(state) if state and not expired else self.folding.document.initial

    def views(self) -> dict[str, Raw]:
        """The view of every key that the trial has changed and not removed."""
        states = self._checkpoint.layers[-1].views
        return {key: Raw(view_of(state)) for key, state in states.items() if state}

    def catch_up_with_the_time(self) -> None:
        """Expires keys by the present time, and not by the last event's. Fold nothing after it."""
        if isinstance(head := self._checkpoint.head, ExpiringHead) and not head.stall:
            self._checkpoint.amend(clock=max(head.clock, self._time()))
            self.folding.expiry.sweep()

    async def result(self, look_up: LookUp, *, partial: bool = False) -> Tried:
        document, head, input = self.folding.document, self._checkpoint.head, self._input
        log = self.folding.tracer.log if self.folding.tracer else None
        answering = Answering(
            self._engine, self.folding.key, document, self._time(), look_up, log=log
        )
        if not (document.keying and isinstance(head, KeyedHead)):
            schema = document.input_schema
            if input is None and not (schema and schema.mismatches(b"{}")):
                input = b"{}"
            outcome = await self._outcome(answering, self.view(ONLY_KEY), input)
            return Tried(**outcome, partial=partial)
        key = head.stalled_key
        if key is None and input is not None:
            ((key, _),) = await answering.keys([input])
        view = b"null" if key is None else self.view(key)
        sample = self._checkpoint.sample(by_rank=document.keying.rank is not None)
        ranks = ((key, rank_of(state)) for key, state in sample.items())
        return TriedByKey(
            **await self._outcome(answering, view, input, key),
            partial=partial,
            key=key,
            keys=head.keys,
            sample={key: Raw(view_of(state)) for key, state in sample.items()},
            ranking=[Ranked(key, rank) for key, rank in ranks if rank is not None],
        )

    def _time(self) -> int:
        return now_ms() if self._now is None else self._now

    async def _outcome(
        self, answering: Answering, view: bytes, input: bytes | None, key: str | None = None
    ) -> dict[str, Any]:
        head, output = self._checkpoint.head, None
        if input is not None and not head.stall:
            output = (await answering.answers([Question(input, view, key)]))[0].output
        return {
            "output": None if output is None else Raw(output),
            "view": Raw(view),
            "folded": head.folded,
            "stalled": Stalled.of(head),
            "position": head.position,
            "duplicates": head.duplicates,
            "reused_ids": head.reused_ids,
            "unreadable": head.unreadable,
            "filter_errors": head.filter_errors,
            "last_filter_error": head.last_filter_error,
            "mismatched": head.mismatched,
            "last_mismatch": head.last_mismatch,
            "failing_filters": failing_filters(head),
            "trace": self.folding.tracer.result() if self.folding.tracer else None,
            "emitted": self._checkpoint.emitted,
            "emissions": self._checkpoint.emissions,
        }


@asynccontextmanager
async def trial(
    engine: Engine,
    document: RecallDocument,
    start: TrialCheckpoint,
    options: TrialOptions,
    *,
    name: str,
    playbook: str = "local",
    former_ids: Sequence[FormerId] = (),
    skip: frozenset[int] = frozenset(),
) -> AsyncIterator[Trial]:
    """Checks the options first, so that a wrong input is refused before anything is folded."""
    key, input, tracer = f"trial/{uuid.uuid4()}", options.input, None
    if options.key is not None and not (options.trace and document.keying):
        raise InvalidInput.at("/key", "A key chooses what to trace, in a view that has keys.")
    if options.trace or (await engine.compiler.compile(document)).may_log:
        tracer = Tracer(document, steps=options.trace, key=options.key)
    try:
        if input is not None:
            answering = Answering(engine, key, document, now_ms())
            await answering.check([input])
            if document.keying:
                await answering.keys([input])
        emitter = Emitter(playbook, name, former_ids=former_ids)
        start.emissions_to_keep = options.emissions
        folding = Folding(engine, key, document, start, emitter=emitter, skip=skip, tracer=tracer)
        yield Trial(folding, start, engine, options)
    finally:
        engine.sandboxes.release(key)
