"""Workflows: reading one, and running it over a journal. Nothing here does I/O or reads a clock."""

from playfold.workflows.document import read_workflow
from playfold.workflows.effects import (
    Call,
    Done,
    Emit,
    End,
    Evaluate,
    Faulted,
    Outcome,
    Refused,
    Rejection,
    TimedOut,
    Wait,
)
from playfold.workflows.execution import Execution
from playfold.workflows.journal import Diverged, Entry, Step, steps
from playfold.workflows.model import Code, Workflow
from playfold.workflows.world import Run

__all__ = [
    "Call",
    "Code",
    "Diverged",
    "Done",
    "Emit",
    "End",
    "Entry",
    "Evaluate",
    "Execution",
    "Faulted",
    "Outcome",
    "Refused",
    "Rejection",
    "Run",
    "Step",
    "TimedOut",
    "Wait",
    "Workflow",
    "read_workflow",
    "steps",
]
