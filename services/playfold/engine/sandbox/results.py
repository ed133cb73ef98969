"""What a sandbox is asked, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from playfold.engine.sandbox.key_views import KeyViews

V = TypeVar("V", bytes, KeyViews)
"""A view: its JSON, or for a keyed view the `KeyViews` that reads each key's."""


class EventPage(NamedTuple):
    """The events of one call to a sandbox."""

    events: Sequence[bytes]
    masks: bytes
    """For each event, a bit for each filter whose attributes it passed."""
    times: Sequence[int] = ()
    """For a view whose keys expire: when each event was appended. The times never decrease."""
    emits: bool = False
    """Whether the document's `emit` rules apply to them."""

    def part(self, start: int, stop: int) -> "EventPage":
        some = slice(start, stop)
        return EventPage(self.events[some], self.masks[some], self.times[some], self.emits)


@dataclass(frozen=True, slots=True)
class Fault:
    """Why a fold or an answer has no result."""

    kind: str
    """`raised`, `work`, `unfit`, `size`, `schema`, `time`, `memory` or `crash`."""
    error: str
    line: int | None = None
    """The line in the document. For a fault in a returned value, the line of the function."""
    key: str | None = None
    """In a keyed view, the key that was being folded."""


@dataclass(frozen=True, slots=True)
class FilterFault:
    """What a filter's expression threw on one event, or how the event broke its schema."""

    index: int
    """The event's index in the page."""
    filter: int
    """The filter's index among the document's filters, from 0."""
    error: str
    """At most 1,000 characters, like a stall's. It can quote the event's data."""
    line: int
    """The line in the document."""


@dataclass(frozen=True, slots=True)
class FilterCounts:
    """How the filters' schemas and `data` conditions did on the consumed events of a page.

    A condition that throws is no match, and the next filter is tried. The event on which a page
    stalls is not consumed, so it is not counted. Totals over a history are therefore the same
    however it is cut into pages, and however often a page is tried.
    """

    given: tuple[int, ...] = ()
    """For each of the document's filters, how many events its schema or its condition judged.

    Those passed its attributes and were taken by no earlier filter. It is 0 for a filter with
    neither.
    """
    threw: tuple[int, ...] = ()
    """For each filter, on how many of those events its condition threw or its schema failed."""
    errors: int = 0
    """On how many events at least one filter threw, even if a later filter took the event."""
    last: FilterFault | None = None
    """The error of the last filter that threw, on the last event on which any did."""
    mismatched: int = 0
    """How many events were not taken, and fitted none of the schemas that they were given."""
    last_mismatch: FilterFault | None = None

    @classmethod
    def zero(cls, filters: int) -> "FilterCounts":
        """The counts of no events, for a document with this many filters."""
        return cls((0,) * filters, (0,) * filters)

    def followed_by(self, later: "FilterCounts", start: int) -> "FilterCounts":
        """Adds the counts of the events that come next, the first of which has index `start`."""

        def last(early: FilterFault | None, late: FilterFault | None) -> FilterFault | None:
            return replace(late, index=start + late.index) if late else early

        return FilterCounts(
            tuple(map(sum, zip_longest(self.given, later.given, fillvalue=0))),
            tuple(map(sum, zip_longest(self.threw, later.threw, fillvalue=0))),
            self.errors + later.errors,
            last(self.last, later.last),
            self.mismatched + later.mismatched,
            last(self.last_mismatch, later.last_mismatch),
        )


@dataclass(frozen=True, slots=True)
class Emission:
    """A rule whose `when` held after a fold."""

    index: int
    """The folded event's index in the page."""
    rule: int
    key: str | None
    data: str | None
    """JSON, or None if the rule has no `data`."""


@dataclass(frozen=True, slots=True)
class Folded(Generic[V]):
    view: V
    consumed: int
    """How many of the events were dealt with. A stall is on the one after them."""
    folded: int
    """How many of those passed a filter, and had a key if they need one."""
    last: int | None
    """The index of the last event that was folded."""
    stall: Fault | None
    steps: int = 0
    """The total of the steps that the successful folds took."""
    full_checks: int = field(default=0, compare=False)
    """How many results needed the full check after the incremental one. Affects only speed."""
    filters: FilterCounts = FilterCounts()
    """What the filters were given, and what they threw, among the consumed events."""
    emissions: tuple[Emission, ...] = ()


class Question(NamedTuple):
    """One call of a recall function's `answer`, `input.key` or `migrate`."""

    input: bytes
    """JSON that has been checked against its schema."""
    view: bytes | None = None
    """None runs `input.key` instead of `answer`. The output is then a key or null, as JSON."""
    key: str | None = None
    """In a keyed view, the key whose view that is."""
    migrates: bool = False
    """Runs `migrate`: the input is an earlier version's state, and the output is the new state."""


LookUp: TypeAlias = Callable[[str, str], bytes]
"""Gives a key's view in another function, by the function's name. What it raises ends the call."""


@dataclass(frozen=True, slots=True)
class Answer:
    output: bytes
    timeless: bool
    """The code never read the clock, so the same view and input always give the same output."""
    lookups: tuple[tuple[str, str], ...] = ()
    """The names and keys of the other views that the output also depends on."""
