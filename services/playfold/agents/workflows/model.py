"""A parsed workflow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from playfold.agents.workflows.limits import MAX_MS
from playfold.agents.workflows.timers import Timer
from playfold.engine.documents.recall import RecallDocument
from playfold.engine.documents.schema import Schema
from playfold.engine.documents.sections import Section
from playfold.engine.documents.source_events import DataFilter, DataSchema, Expression
from playfold.engine.events.event import Filter

_LIST_INDEXES = 'export function fold(taken, event) { return [...taken, event["@index"]]; }'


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
        """The milliseconds to wait before a retry. Retries are numbered from 1."""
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


@dataclass(frozen=True, slots=True)
class Schedule:
    filters: tuple[Filter, ...]
    """Empty unless events start the workflow."""
    data_filters: tuple[DataFilter, ...]
    data_schemas: tuple[DataSchema | None, ...]
    """These and `data_filters` have one item for each of `filters`."""
    timers: tuple[Timer, ...]

    def as_fold(self, source: str) -> RecallDocument:
        """A recall function with these filters, so that both kinds follow the same rules.

        Its view lists the `@index` of each event that it takes. `source` is the workflow's.
        """
        return RecallDocument(
            source=source,
            description=None,
            filters=self.filters,
            data_filters=self.data_filters,
            data_schemas=self.data_schemas,
            initial=b"[]",
            view_schema=None,
            input_schema=None,
            output_schema=None,
            module=_LIST_INDEXES,
            module_line=1,
        )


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
    schedule: Schedule | None
