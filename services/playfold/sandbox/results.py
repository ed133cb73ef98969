"""What a sandbox gives back."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

from playfold.sandbox.key_views import KeyViews

V = TypeVar("V", bytes, KeyViews)
"""A view: its JSON, or if it is keyed, a way to each key's."""


@dataclass(frozen=True, slots=True)
class Fault:
    """Why a fold or an answer has no result."""

    kind: str
    """`raised`, `work`, `unfit`, `size`, `schema`, `time`, `memory` or `crash`."""
    error: str
    line: int | None = None
    """In the document. It is the function's own line when the fault is in what it returned."""
    key: str | None = None
    """In a keyed view, the key that was being folded."""


@dataclass(frozen=True, slots=True)
class Folded(Generic[V]):
    view: V
    consumed: int
    """How many of the events were dealt with. A stall is on the one after them."""
    folded: int
    """How many of those passed a filter, and had a key if they need one."""
    last: int | None
    """The index of the last one that did."""
    stall: Fault | None
    steps: int = 0
    """What the folds that succeeded took, together."""
    full_checks: int = field(default=0, compare=False)
    """How many results the incremental check did not vouch for. It affects only the speed."""


@dataclass(frozen=True, slots=True)
class Answer:
    output: bytes
    timeless: bool
    """It never read the clock, so the same view and input will always give the same output."""
