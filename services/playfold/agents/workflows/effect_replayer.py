"""Performs the interpreter's effects: replays one from the journal, or else yields its request."""

import json
from collections.abc import Generator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

from playfold.agents.workflows import call_rules
from playfold.agents.workflows.effects import (
    Call,
    Done,
    Emit,
    Evaluate,
    Faulted,
    Outcome,
    Refused,
    Request,
    Wait,
)
from playfold.agents.workflows.errors import call_error, standard
from playfold.agents.workflows.journal import Journal, entry_of, outcome_of
from playfold.agents.workflows.limits import MAX_CALL_DEPTH, MAX_DATA_BYTES, MAX_DAYS, MAX_RUN_BYTES
from playfold.agents.workflows.model import CallTask, Code, Duration, EmitTask, Template
from playfold.engine.documents.durations import milliseconds
from playfold.engine.events.times import format_time
from playfold.platform.strict_json import MAX_DATA_DEPTH, deeper_than

T = TypeVar("T")

Effectful: TypeAlias = Generator[Request, tuple[Outcome, int], T]
"""A generator that yields each request, and is sent its outcome and the time."""


@dataclass(frozen=True, slots=True)
class Run:
    """What a run is given. It must be the same whenever the run is resumed."""

    id: str
    input: bytes
    started_at: int
    depth: int = 0
    """How many workflow runs are above this one in the chain of calls."""


@dataclass(frozen=True, slots=True)
class Frame:
    """The task that is running, with its deadline and its variables."""

    key: str
    step: str
    deadline: int
    """The earliest deadline of this task and the tasks that enclose it."""
    variables: Mapping[str, bytes]

    def with_variables(self, variables: Mapping[str, bytes]) -> "Frame":
        return replace(self, variables={**self.variables, **variables})


class Expired(Exception):
    """A deadline has passed. It is not a `Raised`, so no `catch` inside the task can catch it."""


class EffectReplayer:
    def __init__(self, run: Run, journal: Journal) -> None:
        self.context = b"{}"
        self._run = run
        self._journal = journal
        self._copied = 0
        """Bytes of literals copied from the document, which the journal's size does not count."""

    def check_limits(self, frame: Frame) -> None:
        if self._journal.size + self._copied > MAX_RUN_BYTES:
            detail = f"All its values together are at most {MAX_RUN_BYTES >> 20} MiB."
            raise standard("configuration", "The run made too much data", detail, final=True)
        if self._journal.now >= frame.deadline:
            raise Expired

    def fill(self, template: Template, frame: Frame) -> Effectful[bytes]:
        """Evaluates a template's expressions, and returns the whole as JSON."""
        pieces = []
        for piece in template:
            if isinstance(piece, bytes):
                self._copied += len(piece)
                pieces.append(piece)
            else:
                pieces.append((yield from self._eval(piece, frame)))
        return bounded(b"".join(pieces))

    def value(self, template: Template, frame: Frame) -> Effectful[Any]:
        return json.loads((yield from self.fill(template, frame)))

    def holds(self, condition: Template | None, frame: Frame) -> Effectful[bool]:
        if condition is None:
            return True
        return (yield from self.fill(condition, frame)) not in (b"false", b"null")

    def measure(self, duration: Duration, frame: Frame) -> Effectful[int]:
        """The duration in milliseconds."""
        if isinstance(duration, int):
            return duration
        value = yield from self.value(duration, frame)
        try:
            return milliseconds(value, MAX_DAYS)
        except ValueError as error:
            raise standard("validation", "The duration is not valid", str(error)) from None

    def wait(self, length: int, frame: Frame) -> Effectful[None]:
        until = self._journal.now + length
        if length:
            request = Wait(frame.key, frame.step, min(until, frame.deadline))
            yield from self._perform("wait", request, frame)
        if until > frame.deadline:
            raise Expired

    def call(self, task: CallTask, frame: Frame) -> Effectful[bytes]:
        if self._run.depth >= MAX_CALL_DEPTH:
            detail = f"The limit is {MAX_CALL_DEPTH} calls, one inside another."
            raise standard("configuration", "Calls nest too deep", detail)
        target = yield from self.value(task.target, frame)
        input = yield from self.fill(task.input, frame)
        try:
            for key, value in target.items():
                call_rules.check_target(key, value)
        except ValueError as error:
            raise standard("validation", "The call is not valid", str(error)) from None
        type, name = target["type"], target["name"]
        call = Call(frame.key, frame.step, type, name, input, self._run.depth + 1, frame.deadline)
        match (yield from self._perform("call", call, frame)):
            case Done(output):
                return output
            case Refused() as refused:
                raise call_error(f"{type}/{name}", refused)
        raise Expired

    def emit(self, task: EmitTask, frame: Frame) -> Effectful[bytes]:
        given = yield from self.value(task.attributes, frame)
        data = None if task.data is None else (yield from self.fill(task.data, frame))
        attributes: dict[str, str | int] = {
            "id": f"{self._run.id}/{frame.key}",
            "source": f"/runs/{self._run.id}",
            "time": format_time(self._journal.now),
            **{name: value for name, value in given.items() if value is not None},
        }
        try:
            for name, value in given.items():
                call_rules.check_attribute(name, value)
            event = bounded(call_rules.whole_event(attributes, data))
        except ValueError as error:
            raise standard("validation", "The event is not valid", str(error)) from None
        yield from self._perform("emit", Emit(frame.key, frame.step, attributes, data), frame)
        return event

    def _eval(self, code: Code, frame: Frame) -> Effectful[bytes]:
        variables = {**frame.variables, "context": self.context}
        values = tuple(variables[name] for name in code.variables)
        request = Evaluate(code, values, self._journal.now)
        match (yield from self._perform("evaluate", request, frame)):
            case Done(output):
                return output
            case Faulted(detail) | Refused(detail=detail):
                title = f"The expression on line {code.expression.line} failed"
                raise standard("expression", title, detail)
        raise Expired

    def _perform(self, kind: str, request: Request, frame: Frame) -> Effectful[Outcome]:
        self.check_limits(frame)
        entry = self._journal.replay(kind, frame.key, frame.step)
        if entry is None:
            outcome, now = yield request
            entry = self._journal.add(entry_of(kind, frame.key, frame.step, outcome, now))
        # Read back from the entry, so that a live run sees exactly what a replay will.
        return outcome_of(entry)


def bounded(data: bytes) -> bytes:
    if len(data) > MAX_DATA_BYTES:
        detail = f"It is {len(data):,} bytes of JSON; the limit is {MAX_DATA_BYTES:,}."
        raise standard("validation", "A value is too large", detail)
    if deeper_than(MAX_DATA_DEPTH, data):
        detail = f"The limit is {MAX_DATA_DEPTH} levels."
        raise standard("validation", "A value nests too deep", detail)
    return data
