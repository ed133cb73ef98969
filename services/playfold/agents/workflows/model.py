"""A parsed workflow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from playfold.agents.workflows.limits import MAX_MS
from playfold.engine.documents.schema import Schema
from playfold.engine.documents.sections import Section
from playfold.engine.documents.source_events import Expression


@dataclass(frozen=True, slots=True)
class Code:
    """One of a workflow's expressions."""

    index: int
    expression: Expression
    variables: tuple[str, ...]
    """The variables that the text mentions, without their `$`. Only these go to the sandbox."""


Template: TypeAlias = tuple[bytes | Code, ...]
"""JSON text in pieces, some of them still to be evaluated."""
Duration: TypeAlias = int | Template
Backoff: TypeAlias = Literal["constant", "linear", "exponential"]
Tasks: TypeAlias = tuple["Task", ...]

Flow: TypeAlias = int | Literal["continue", "exit", "end"]
"""Where to go after a task. A number is a position in the same list."""


@dataclass(frozen=True, slots=True)
class CallTask:
    target: Template
    """Gives `type` and `name`."""
    input: Template


@dataclass(frozen=True, slots=True)
class DoTask:
    tasks: Tasks


@dataclass(frozen=True, slots=True)
class SetTask:
    value: Template


@dataclass(frozen=True, slots=True)
class SwitchTask:
    cases: tuple[tuple[Template, Flow], ...]
    default: Flow | None


@dataclass(frozen=True, slots=True)
class ForTask:
    items: Template
    each: str
    at: str
    condition: Template | None
    tasks: Tasks


@dataclass(frozen=True, slots=True)
class Retry:
    delay: Duration
    backoff: Backoff
    count: int

    def pause(self, delay: int, retry: int) -> int:
        """The wait before a retry, given the delay in milliseconds. The first is number 1."""
        match self.backoff:
            case "constant":
                return delay
            case "linear":
                return delay * retry
            case "exponential":
                return delay << min(retry - 1, MAX_MS.bit_length())


@dataclass(frozen=True, slots=True)
class TryTask:
    tasks: Tasks
    wanted: Mapping[str, str | int]
    """What the fields of an error must equal for it to be caught."""
    variable: str
    condition: Template | None
    retry: Retry | None
    handler: Tasks


@dataclass(frozen=True, slots=True)
class RaiseTask:
    status: int
    texts: Template
    """Gives `type`, and any of `title`, `detail` and `instance`."""


@dataclass(frozen=True, slots=True)
class WaitTask:
    duration: Duration


@dataclass(frozen=True, slots=True)
class EmitTask:
    attributes: Template
    data: Template | None


Action: TypeAlias = (
    CallTask | DoTask | SetTask | SwitchTask | ForTask | TryTask | RaiseTask | WaitTask | EmitTask
)


@dataclass(frozen=True, slots=True)
class Task:
    name: str
    path: str
    """A JSON pointer into the document."""
    action: Action
    condition: Template | None = None
    input: Template | None = None
    output: Template | None = None
    export: Template | None = None
    timeout: Duration | None = None
    then: Flow = "continue"


@dataclass(frozen=True, slots=True, eq=False)
class Workflow:
    source: str
    section: Section
    """The YAML's text, for finding the line and column of a problem in an expression."""
    description: str | None
    input_schema: Schema | None
    output_schema: Schema | None
    input: Template | None
    output: Template | None
    timeout: Duration | None
    tasks: Tasks
    codes: tuple[Code, ...]
