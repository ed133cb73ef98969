"""Interprets a workflow's tasks: the flow of control and of data."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import msgspec

from playfold.agents.workflows.effect_replayer import (
    Effectful,
    EffectReplayer,
    Expired,
    Frame,
    Run,
    bounded,
)
from playfold.agents.workflows.effects import End
from playfold.agents.workflows.errors import Raised, standard, storable
from playfold.agents.workflows.journal import Entry, Journal
from playfold.agents.workflows.limits import MAX_DAYS, MAX_MS, MAX_STEPS
from playfold.agents.workflows.model import (
    Action,
    CallTask,
    DoTask,
    Duration,
    EmitTask,
    Flow,
    ForTask,
    RaiseTask,
    SetTask,
    SwitchTask,
    Task,
    Tasks,
    Template,
    TryTask,
    WaitTask,
    Workflow,
)
from playfold.engine.documents.schema import Schema
from playfold.engine.events.times import format_time
from playfold.platform.strict_json import dump_json


class _Ended(Exception):
    """Carries a `then: end` out through the enclosing tasks."""

    def __init__(self, output: bytes) -> None:
        self.output = output


class Interpreter:
    def __init__(self, run: Run, journal: Journal) -> None:
        self._run = run
        self._journal = journal
        self._effects = EffectReplayer(run, journal)
        self._steps = 0

    def perform(self, workflow: Workflow) -> Effectful[End]:
        try:
            return End(output=(yield from self._workflow(workflow)))
        except Raised as error:
            return End(rejection=error.rejection())
        except Expired:
            longest = f"It ran for {MAX_DAYS} days, which is the limit"
            detail = longest if workflow.timeout is None else "It ran past its `timeout`"
            return End(rejection=standard("timeout", "The workflow timed out", detail).rejection())

    def _workflow(self, workflow: Workflow) -> Effectful[bytes]:
        data = _conforming(bounded(self._run.input), workflow.input_schema, "input")
        variables = {"workflow": _workflow_variable(self._run), "input": data, "data": data}
        frame = Frame("0", "", self._run.started_at + MAX_MS, variables)
        frame = yield from self._entered(frame, workflow.timeout, workflow.input)
        try:
            data, _ = yield from self._tasks(workflow.tasks, frame.variables["data"], frame)
        except _Ended as end:
            data = end.output
        data = yield from self._reshaped(workflow.output, data, frame)
        return _conforming(data, workflow.output_schema, "output")

    def _tasks(self, tasks: Tasks, data: bytes, around: Frame) -> Effectful[tuple[bytes, bool]]:
        """The last output, and whether a task left the list by `exit`."""
        position = 0
        while position < len(tasks):
            data, flow = yield from self._step(tasks[position], data, around)
            if flow == "end":
                raise _Ended(data)
            if flow == "exit":
                return data, True
            position = position + 1 if flow == "continue" else flow
        return data, False

    def _step(self, task: Task, data: bytes, around: Frame) -> Effectful[tuple[bytes, Flow]]:
        """Runs a task, and journals how it went."""
        self._steps += 1
        frame = replace(around, key=str(self._steps), step=task.name)
        frame = frame.with_variables({"input": data, "data": data})
        began = self._journal.now

        def finish(status: str, error: object = None) -> None:
            value = None if error is None else msgspec.json.encode(str(error))
            now = self._journal.now
            self._journal.note(
                Entry("step", now, frame.key, task.name, task.path, began, status, value)
            )

        try:
            try:
                self._check_limits(frame)
                if not (yield from self._effects.holds(task.condition, frame)):
                    finish("skipped")
                    return data, "continue"
                result = yield from self._task(task, frame)
            except Expired:
                if self._journal.now >= around.deadline:
                    finish("raised", "It was cut short by a time-out.")
                    raise
                raise standard(
                    "timeout", "The task timed out", "It ran past its `timeout`"
                ) from None
        except Raised as error:
            if error.step is None:
                error.step, error.instance = task.name, error.instance or task.path
            finish("raised", error)
            raise
        except _Ended:
            finish("succeeded")
            raise
        finish("succeeded")
        return result

    def _check_limits(self, frame: Frame) -> None:
        if self._steps > MAX_STEPS:
            detail = f"The limit is {MAX_STEPS:,}."
            raise standard("configuration", "The run took too many steps", detail, final=True)
        self._effects.check_limits(frame)

    def _task(self, task: Task, frame: Frame) -> Effectful[tuple[bytes, Flow]]:
        frame = yield from self._entered(frame, task.timeout, task.input)
        data, flow = frame.variables["data"], task.then
        if isinstance(task.action, SwitchTask):
            flow = yield from self._switch(task.action, flow, frame)
        else:
            data = yield from self._action(task.action, data, frame)
        data = yield from self._reshaped(task.output, data, frame)
        if task.export is not None:
            self._effects.context = yield from self._reshaped(task.export, data, frame)
        return data, flow

    def _entered(
        self, frame: Frame, timeout: Duration | None, input: Template | None
    ) -> Effectful[Frame]:
        """Applies the `timeout` and `input.from` of a task, or of the workflow."""
        if timeout is not None:
            length = yield from self._effects.measure(timeout, frame)
            frame = replace(frame, deadline=min(frame.deadline, self._journal.now + length))
        if input is not None:
            data = yield from self._effects.fill(input, frame)
            frame = frame.with_variables({"input": data, "data": data})
        return frame

    def _reshaped(self, template: Template | None, data: bytes, frame: Frame) -> Effectful[bytes]:
        """Applies an `output.as` or `export.as`, if there is one."""
        if template is None:
            return data
        return (yield from self._effects.fill(template, frame.with_variables({"data": data})))

    def _action(self, action: Action, data: bytes, frame: Frame) -> Effectful[bytes]:
        effects = self._effects
        match action:
            case CallTask():
                return (yield from effects.call(action, frame))
            case EmitTask():
                return (yield from effects.emit(action, frame))
            case SetTask(value):
                return (yield from effects.fill(value, frame))
            case ForTask():
                return (yield from self._for(action, data, frame))
            case TryTask():
                return (yield from self._try(action, data, frame))
            case DoTask(tasks):
                data, _ = yield from self._tasks(tasks, data, frame)
            case WaitTask(duration):
                yield from effects.wait((yield from effects.measure(duration, frame)), frame)
            case RaiseTask(status, texts):
                raise _error(status, (yield from effects.value(texts, frame)))
        return data

    def _switch(self, switch: SwitchTask, otherwise: Flow, frame: Frame) -> Effectful[Flow]:
        for condition, flow in switch.cases:
            if (yield from self._effects.holds(condition, frame)):
                return flow
        return otherwise if switch.default is None else switch.default

    def _for(self, loop: ForTask, data: bytes, frame: Frame) -> Effectful[bytes]:
        for index, item in enumerate(_items((yield from self._effects.value(loop.items, frame)))):
            turn = frame.with_variables({loop.each: item, loop.at: b"%d" % index, "data": data})
            if not (yield from self._effects.holds(loop.condition, turn)):
                break
            data, left = yield from self._tasks(loop.tasks, data, turn)
            if left:
                break
        return data

    def _try(self, attempt: TryTask, data: bytes, frame: Frame) -> Effectful[bytes]:
        retry = attempt.retry
        for number in count(1):
            try:
                return (yield from self._tasks(attempt.tasks, data, frame))[0]
            except Raised as error:
                if error.final or not attempt.wanted.items() <= error.fields().items():
                    raise
                catching = frame.with_variables({attempt.variable: dump_json(error.fields())})
                if not (yield from self._effects.holds(attempt.condition, catching)):
                    raise
            if retry is None or number > retry.count:
                break
            delay = yield from self._effects.measure(retry.delay, catching)
            pause = replace(frame, key=f"{frame.key}.{number}")
            yield from self._effects.wait(retry.pause(delay, number), pause)
        return (yield from self._tasks(attempt.handler, data, catching))[0]


def _workflow_variable(run: Run) -> bytes:
    epoch = {"seconds": run.started_at // 1000, "milliseconds": run.started_at}
    started = {"iso8601": format_time(run.started_at), "epoch": epoch}
    return msgspec.json.encode(
        {"id": run.id, "input": msgspec.Raw(run.input), "startedAt": started}
    )


def _conforming(data: bytes, schema: Schema | None, noun: str) -> bytes:
    if schema and (mismatches := schema.mismatches(data)):
        raise standard("validation", f"The {noun} does not match {noun}.schema", str(mismatches[0]))
    return data


def _items(items: object) -> Iterator[bytes]:
    if not isinstance(items, list):
        raise standard("validation", "There is nothing to loop over", "`for.in` must give a list")
    return map(dump_json, items)


def _error(status: int, fields: dict[str, object]) -> Raised:
    texts = {
        name: storable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for name, value in fields.items()
        if value is not None
    }
    type = texts.get("type", "about:blank")
    return Raised(type, status, texts.get("title"), texts.get("detail"), texts.get("instance"))
