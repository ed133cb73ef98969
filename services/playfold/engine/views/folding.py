"""Folding a page: which of its events a view takes, and how the others are counted."""

import dataclasses
from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import accumulate, groupby, zip_longest

import numpy as np
from msgspec.structs import replace

from playfold.engine.catalog.model import RECALL
from playfold.engine.documents.recall import RecallDocument
from playfold.engine.events.json_text import as_text, members
from playfold.engine.events.page import Array, Page
from playfold.engine.events.selector import Selection, Selector
from playfold.engine.sandbox.compilation import Program
from playfold.engine.sandbox.engine import Engine
from playfold.engine.sandbox.key_views import KeyViews
from playfold.engine.sandbox.results import (
    Emission,
    EventPage,
    FilterCounts,
    FilterFault,
    Folded,
    V,
)
from playfold.engine.views.emitting import Emitted, Emitter
from playfold.engine.views.expiry import BATCH_KEYS, GRACE_MS, Expiry
from playfold.engine.views.pending import PendingCheckpoint
from playfold.engine.views.records import (
    ONLY_KEY,
    EventLabel,
    ExpiringHead,
    FilterError,
    Head,
    KeyedHead,
    Stall,
)
from playfold.engine.views.tracing import Tracer

PAGE_EVENTS = 16_000
PAGE_BYTES = 4 << 20
# A sandbox holds all of a keyed page's events as values at once.
KEYED_PAGE_BYTES = 1 << 20
_LABEL_CHARACTERS = 1000
_LATE = (
    f"Events came over {GRACE_MS // 1000} s after the time at which Kafka appended them, and a key "
    "of theirs may have been removed as expired meanwhile. Check the clocks of the brokers and the "
    "folders, and run `playfold rebuild`."
)


class Folding:
    """Folds pages of a history into one view's pending checkpoint."""

    def __init__(
        self,
        engine: Engine,
        key: str,
        document: RecallDocument,
        checkpoint: PendingCheckpoint,
        *,
        emitter: Emitter | None = None,
        skip: Collection[int] = (),
        low_priority: bool = False,
        expiry: Expiry | None = None,
        tracer: Tracer | None = None,
    ) -> None:
        """`key` names its sandbox. `low_priority` lowers its CPU priority until it is at target."""
        self.checkpoint = checkpoint
        self.expiry = expiry or Expiry(checkpoint)
        self._emitter = emitter = emitter or Emitter()
        own_subject = f"{RECALL}/{emitter.name}"
        self.selector = Selector(document.filters, own_subject, skip, own_sources=emitter.sources)
        self.tracer = tracer
        self.key = key
        self.document = document
        self._engine = engine
        self._page_events = PAGE_EVENTS
        self._page_bytes = KEYED_PAGE_BYTES if document.keying else PAGE_BYTES
        self._low_priority = low_priority
        self._program: Program | None = None

    async def take(self, page: Page) -> None:
        await self.fold(self.selector.select(page.since(self.checkpoint.head.position)))

    async def fold(self, selection: Selection, on_step: Callable[[], None] = lambda: None) -> None:
        """Folds to the selection's end, or to the event that stalls the view.

        A slow fold gets there in steps, and `on_step` is called after each but the last.
        """
        events, masks, offsets, _, counted, end, _, _ = selection
        if not events:
            self.checkpoint.head = _advanced(self.checkpoint.head, end, counted)
            return
        ends = list(accumulate(map(len, events), initial=0))
        page = EventPage(events, masks, _clock_times(self.checkpoint.head, selection.times))
        done = 0

        def label(index: int) -> EventLabel:
            return _label(events[done + index], int(offsets[done + index]))

        while done < len(events) and not self.checkpoint.head.stall:
            if done:
                on_step()
            stop = bisect_right(ends, ends[done] + self._page_bytes)
            stop = min(max(stop - 1, done + 1), done + (1 if self.tracer else self._page_events))
            emits_from = self._first_to_emit(offsets)
            stop, emits = (min(stop, emits_from), False) if done < emits_from else (stop, True)
            result, changes = await self._fold(page.part(done, stop)._replace(emits=emits))
            if page.times and self.expiry.removed_too_early(
                self.checkpoint.read_by_fold, page.times[done]
            ):
                self.checkpoint.amend(state="stalled", stall=Stall("clock", _LATE, label(0)))
                return
            self._resize_pages(stop - done, result.consumed)
            head = _with_outcome(self.checkpoint.head, result, label)
            if self.tracer:
                before, clock = self.checkpoint.read_by_fold, page.times[done] if page.times else 0
                self.tracer.after_event(label(0), clock, before, changes if result.folded else None)
            emitted = self._emitted(result.emissions, selection, done)
            done += result.consumed
            if isinstance(head, ExpiringHead):
                head = replace(head, clock=page.times[done if result.stall else done - 1])
            head = _advanced(head, int(offsets[done]) if done < len(events) else end, counted)
            self.checkpoint.end_page(head, changes, emitted)
            self.expiry.sweep(limit=BATCH_KEYS + len(changes))  # Faster than keys are added.

    def _first_to_emit(self, offsets: Array) -> int:
        """The index of the first of these events to which `emit` rules apply, or their count."""
        if not self.document.emit:
            return len(offsets)
        return int(offsets.searchsorted(self._emitter.start()))

    def _emitted(
        self, emissions: Sequence[Emission], selection: Selection, first: int
    ) -> list[Emitted]:
        """`first` is the index in the selection of the first event that the sandbox was sent."""
        rules, history_id, emitted = self.document.emit, self.checkpoint.head.history_id, []
        for at, of_event in groupby(emissions, lambda emission: first + emission.index):
            cause, offset = selection.events[at], int(selection.offsets[at])
            emitted += self._emitter.emit(rules, of_event, cause, history_id, offset)
        return emitted

    def _resize_pages(self, sent: int, consumed: int) -> None:
        """Fits pages to what the sandbox folds in a call, as it parses all that it is sent."""
        if consumed < sent:
            self._page_events = consumed + 1
        elif sent == self._page_events:
            self._page_events = min(PAGE_EVENTS, sent * 5 // 4 + 1)

    async def _fold(
        self, page: EventPage
    ) -> tuple[Folded[bytes] | Folded[KeyViews], Mapping[str, bytes]]:
        """The sandbox's result for the events, and the new state of each key that changed."""
        await self.checkpoint.room()
        views = self.checkpoint.begin_page()
        if not self.document.keying:
            (view,) = views.read([ONLY_KEY])
            whole = await self._in_sandbox(view, page)
            return whole, {} if whole.view == view else {ONLY_KEY: whole.view}
        result = await self._in_sandbox(views, page)
        return result, result.view.changes

    async def _in_sandbox(self, view: V, page: EventPage) -> Folded[V]:
        if self._program is None:
            program = await self._engine.compiler.compile(self.document)
            self._program = dataclasses.replace(
                program, log=self.tracer.log if self.tracer else None
            )
        head = self.checkpoint.head
        background = self._low_priority and head.position < head.target
        return await self._engine.sandboxes.fold(
            self.key, self._program, view, *page, background=background
        )


def _clock_times(head: Head, appended: Array) -> list[int]:
    """The view's clock at each event, if its keys expire. Append times can go back; it cannot."""
    if not isinstance(head, ExpiringHead):
        return []
    times: list[int] = np.maximum.accumulate(appended.clip(head.clock)).tolist()
    return times


def _advanced(head: Head, position: int, counted: Mapping[str, Array]) -> Head:
    """The head at a later position, with the counted offsets that it has passed added."""
    counts = {}
    for name, offsets in counted.items():
        before, after = offsets.searchsorted((head.position, position)).tolist()
        counts[name] = getattr(head, name) + after - before
    return replace(head, position=position, **counts)


def _with_outcome(
    head: Head, result: Folded[bytes] | Folded[KeyViews], label: Callable[[int], EventLabel]
) -> Head:
    """The head with what the sandbox folded, filtered out and stalled on."""
    head = _count_filters(head, result.filters, label)
    if result.last is not None:
        head = replace(head, folded=head.folded + result.folded, last_event=label(result.last))
    if fault := result.stall:
        stall = Stall(fault.kind, fault.error, label(result.consumed), fault.line)
        head = replace(head, state="stalled", stall=stall)
    if isinstance(head, KeyedHead):
        head = replace(head, stalled_key=fault and fault.key)
    return head


def _count_filters(head: Head, counts: FilterCounts, label: Callable[[int], EventLabel]) -> Head:
    if not any(counts.given):
        return head

    def located(fault: FilterFault | None) -> FilterError | None:
        return FilterError(label(fault.index), fault.error, fault.line) if fault else None

    return replace(
        head,
        filter_errors=head.filter_errors + counts.errors,
        filter_given=tuple(map(sum, zip_longest(head.filter_given, counts.given, fillvalue=0))),
        filter_threw=tuple(map(sum, zip_longest(head.filter_threw, counts.threw, fillvalue=0))),
        last_filter_error=located(counts.last) or head.last_filter_error,
        mismatched=head.mismatched + counts.mismatched,
        last_mismatch=located(counts.last_mismatch) or head.last_mismatch,
    )


def _label(event: bytes, offset: int) -> EventLabel:
    found = members(event)
    id, type, time = (as_text(bytes(found[name])) for name in ("id", "type", "time"))
    return EventLabel(id[:_LABEL_CHARACTERS], type[:_LABEL_CHARACTERS], time, offset)
