"""Evaluates one recall function's `metrics` in a sandbox, on its view at one position."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from playfold.engine.documents.metrics import ViewMetric
from playfold.engine.sandbox.compilation import Program
from playfold.engine.sandbox.engine import Engine
from playfold.engine.sandbox.key_state import has_expired, rank_of
from playfold.engine.sandbox.key_views import KeyViews
from playfold.engine.sandbox.results import Answer, Fault, Question
from playfold.engine.views.records import ONLY_KEY, build_key
from playfold.engine.views.series import Series, UnfitValue, read_series
from playfold.engine.views.serving.rows import STEPS_PER_TURN, key_span, read_rows
from playfold.engine.views.serving.snapshots import Snapshot
from playfold.platform.clock import now_ms

MAX_SERIES = 1000
MAX_KEYS = 1000
MAX_FAILURES = 100
"""Each failure costs a call to the sandbox, so a metric is given up after this many in a scrape."""

# A failure ends a call, and the rest of its batch is sent again. So batches are small.
_KEYS_PER_BATCH = 32


@dataclass(slots=True)
class Failure:
    """The first of a metric's values that failed, and how many did."""

    fault: Fault
    count: int = 0


@dataclass(slots=True)
class Values:
    metrics: Sequence[ViewMetric]
    age_ms: int
    partial: bool
    truncated: bool
    """Whether a limit left out keys or series."""
    series: list[Series] = field(default_factory=list)
    failures: dict[str, Failure] = field(default_factory=dict)
    """By the metric's name."""

    def add(self, metric: ViewMetric, key: str | None, result: Answer | Fault) -> None:
        if self.has_given_up(metric):
            return
        if isinstance(result, Answer):
            try:
                self.series += read_series(metric.name, result.output, key)
                return
            except UnfitValue as error:
                result = Fault("unfit", str(error))
        # The fault's own line is one of the generated module, and not of the document.
        fault = Fault(result.kind, result.error, metric.value.line, key)
        self.failures.setdefault(metric.name, Failure(fault)).count += 1

    def has_given_up(self, metric: ViewMetric) -> bool:
        return metric.name in self.failures and self.failures[metric.name].count >= MAX_FAILURES


def metrics_sandbox_key(build: str) -> str:
    return f"metrics:{build}"


async def read_values(engine: Engine, view: Snapshot) -> Values:
    """Evaluates the view's metrics. Raises `SandboxUnavailable`.

    No await may come between taking the snapshot and this call: see `Snapshot.scan`.
    """
    document = view.document
    keys, more = await _first_keys(view) if document.keying else ([ONLY_KEY], False)
    values = Values(document.metrics, view.age_ms, view.build.partial, truncated=more)
    # Cancelling a compilation would kill the compiler, which the other functions need too.
    program = await asyncio.shield(engine.compiler.compile_answer(_module_of(document.metrics)))
    sandbox_key, now, done = metrics_sandbox_key(build_key(view.build)), now_ms(), 0
    while done < len(keys) and len(values.series) <= MAX_SERIES:
        states = KeyViews(view.views).first(keys[done : done + _KEYS_PER_BATCH])
        questions = [
            Question(b"%d" % index, state or document.initial, key if document.keying else None)
            for key, state in zip(keys[done:], states, strict=False)
            for index in range(len(document.metrics))
        ]
        await _evaluate(engine, sandbox_key, program, questions, now, values)
        done += len(states)
    values.truncated |= len(values.series) > MAX_SERIES
    del values.series[MAX_SERIES:]
    return values


async def _evaluate(
    engine: Engine,
    sandbox_key: str,
    program: Program,
    questions: list[Question],
    now: int,
    values: Values,
) -> None:
    """Adds each result to `values`, until there are more series than it may have."""

    def metric_of(question: Question) -> ViewMetric:
        return values.metrics[int(question.input)]

    while questions := [one for one in questions if not values.has_given_up(metric_of(one))]:
        results = await engine.sandboxes.answers(sandbox_key, program, questions, now)
        for question, result in zip(questions, results, strict=False):
            values.add(metric_of(question), question.key, result)
            if len(values.series) > MAX_SERIES:
                return
        del questions[: len(results)]


async def _first_keys(view: Snapshot) -> tuple[list[str], bool]:
    """The keys to evaluate, and whether there are more. Those without a rank come last."""
    ranked = bool(view.document.keying and view.document.keying.rank)
    every_key = view.scan(key_span())
    rows = await read_rows(view, key_span(), "-rank" if ranked else "key", MAX_KEYS, None)
    keys, more = [row.key for row in rows.items], rows.next_cursor is not None
    if more or not ranked:
        return keys, more
    for steps, (key, state) in enumerate(every_key.forwards(), 1):
        if rank_of(state) is None and not has_expired(state, view.expired_by):
            if len(keys) == MAX_KEYS:
                return keys, True
            keys.append(key.decode())
        if steps % STEPS_PER_TURN == 0:
            await asyncio.sleep(0)
    return keys, False


def _module_of(metrics: Sequence[ViewMetric]) -> str:
    """A module that answers a metric's index with its value. `undefined` becomes JSON's null."""
    cases = "".join(
        f"case {index}: return (\n{metric.value.text}\n);\n" for index, metric in enumerate(metrics)
    )
    return (
        f"function evaluate($view, index, $key) {{ switch (index) {{\n{cases}}} }}\n"
        "export function answer(view, index, key) {\n"
        "const value = evaluate(view, index, key) ?? null;\n"
        "return !Array.isArray(value) ? value : value.map((one) =>\n"
        "Object.hasOwn(one ?? {}, 'value') ? { labels: one.labels, value: one.value ?? null } : one"
        ");\n}\n"
    )
