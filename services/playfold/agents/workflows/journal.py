"""A workflow run's journal: the outcome of each effect, and each step that finished.

A run is deterministic given these entries, so they are its only state.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import msgspec

from playfold.agents.workflows.effects import Done, Faulted, Outcome, Refused, TimedOut
from playfold.agents.workflows.errors import storable
from playfold.agents.workflows.limits import MAX_DATA_BYTES

_ENTRY_BYTES = 256
"""The size counted for an entry besides its value, which also bounds the number of entries."""


@dataclass(frozen=True, slots=True)
class Entry:
    kind: str
    """`start`, `step`, or the effect that it settles: `evaluate`, `call`, `emit` or `wait`."""
    at: int
    key: str = ""
    name: str = ""
    path: str = ""
    """For a step, its task's JSON pointer in the document."""
    since: int | None = None
    """When a step began."""
    status: str = "done"
    """An outcome's `done`, `faulted`, `refused` or `timed_out`; a step's own status."""
    value: bytes | None = field(default=None, repr=False)
    """JSON."""


@dataclass(frozen=True, slots=True)
class Step:
    name: str
    path: str
    status: str
    """`succeeded`, `skipped` or `raised`."""
    started_at: int
    ended_at: int
    error: str | None


class Diverged(Exception):
    """The journal was not written by this run of this workflow, or has lost an entry."""


def steps(journal: Iterable[Entry]) -> list[Step]:
    """The tasks that have finished, in the order in which they began."""
    return [
        Step(
            entry.name,
            entry.path,
            entry.status,
            entry.at if entry.since is None else entry.since,
            entry.at,
            msgspec.json.decode(entry.value) if entry.value else None,
        )
        for entry in sorted((e for e in journal if e.kind == "step"), key=lambda e: int(e.key))
    ]


class Journal:
    """Replays the stored entries once, in order, and then collects new ones."""

    def __init__(self, past: Iterable[Entry]) -> None:
        self.now = 0
        """The time of the latest entry, which is the only clock that a run has."""
        self.size = 0
        self.new: list[Entry] = []
        self._past = iter(past)

    def replay(self, kind: str, key: str, name: str) -> Entry | None:
        """The next stored entry, or None after the last. Raises `Diverged` if it is another."""
        entry = next(self._past, None)
        if entry is None:
            return None
        if (entry.kind, entry.key, entry.name) != (kind, key, name):
            raise Diverged(
                f"The journal has the {entry.kind} {entry.key!r} of {entry.name!r} "
                f"where the workflow has the {kind} {key!r} of {name!r}"
            )
        return self._count(entry)

    def add(self, entry: Entry) -> Entry:
        # The runner that took over may have a slower clock.
        self.new.append(entry if entry.at >= self.now else replace(entry, at=self.now))
        return self._count(self.new[-1])

    def note(self, entry: Entry) -> None:
        """Adds an entry that needs no effect, or replays it if it is stored already."""
        if not self.replay(entry.kind, entry.key, entry.name):
            self.add(entry)

    def _count(self, entry: Entry) -> Entry:
        self.now = entry.at
        self.size += _ENTRY_BYTES + len(entry.path) + len(entry.value or b"")
        return entry


def entry_of(kind: str, key: str, name: str, outcome: Outcome, at: int) -> Entry:
    status, value = _packed(outcome)
    return Entry(kind, at, key, name, status=status, value=value)


def outcome_of(entry: Entry) -> Outcome:
    value = entry.value or b"null"
    match entry.status:
        case "done":
            return Done(value)
        case "faulted":
            return Faulted(msgspec.json.decode(value))
        case "refused":
            return msgspec.json.decode(value, type=Refused)
        case "timed_out":
            return TimedOut()
    raise Diverged(f"The journal has an outcome of the unknown status {entry.status!r}")


def _packed(outcome: Outcome) -> tuple[str, bytes | None]:
    match outcome:
        case Done(output) if len(output) > MAX_DATA_BYTES:
            detail = f"Its output is {len(output):,} bytes; the limit is {MAX_DATA_BYTES:,}."
            return _packed(Refused("content_too_large", None, detail))
        case Done(output):
            return "done", output
        case Faulted(error):
            return "faulted", msgspec.json.encode(storable(error))
        case Refused(detail=detail):
            return "refused", msgspec.json.encode(replace(outcome, detail=storable(detail)))
        case TimedOut():
            return "timed_out", None
