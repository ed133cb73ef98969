"""Drives one run of a workflow, an effect at a time."""

from collections.abc import Iterable

from playfold.agents.workflows.effect_replayer import Run
from playfold.agents.workflows.effects import (
    Call,
    Done,
    Effect,
    Emit,
    End,
    Evaluate,
    Faulted,
    Outcome,
    Refused,
    TimedOut,
    Wait,
)
from playfold.agents.workflows.interpreter import Interpreter
from playfold.agents.workflows.journal import Entry, Journal
from playfold.agents.workflows.model import Workflow


class Execution:
    """Replays the journal, and then pauses at the first effect that the journal lacks.

    The caller must store new entries before it starts a call or a wait, and in one transaction with
    an emitted event. A replay then makes the same request, with the same key and deadline.
    """

    effect: Effect

    def __init__(self, workflow: Workflow, run: Run, journal: Iterable[Entry], now: int) -> None:
        """`now` is when a new run's clock starts. Raises `Diverged`."""
        self._journal = Journal(journal)
        self._journal.note(Entry("start", now))
        self._coroutine = Interpreter(run, self._journal).perform(workflow)
        self._advance(None)

    def settle(self, outcome: Outcome, now: int) -> None:
        """Takes the outcome of `effect`, and runs on to the next one."""
        match self.effect, outcome:
            # A timer may fire a little early, but the run's clock must reach the due time.
            case (Wait(until=due), Done()) | (Call(deadline=due), TimedOut()):
                self._advance((outcome, max(now, due)))
            case (Evaluate(), Done() | Faulted()) | (Call(), Done() | Refused()) | (Emit(), Done()):
                self._advance((outcome, now))
            case _:
                names = type(outcome).__name__, type(self.effect).__name__
                raise ValueError("{} does not settle {}".format(*names))

    def take_entries(self) -> list[Entry]:
        """Returns the journal entries that were added since the last call."""
        entries, self._journal.new = self._journal.new, []
        return entries

    def _advance(self, settled: tuple[Outcome, int] | None) -> None:
        try:
            self.effect = (
                next(self._coroutine) if settled is None else self._coroutine.send(settled)
            )
        except StopIteration as stop:
            end: End = stop.value
            # Nothing follows the end, so this raises if the journal has entries left.
            self._journal.replay("end", "", "")
            self.effect = end
