"""Runs workflows with the real sandbox, a clock that jumps, and calls answered by a function."""

import asyncio
import json
import textwrap
from dataclasses import dataclass, field

from playfold.agents.workflows.document import read_workflow
from playfold.agents.workflows.effect_replayer import Run
from playfold.agents.workflows.effects import Call, Done, Emit, End, Evaluate, TimedOut, Wait
from playfold.agents.workflows.execution import Execution
from playfold.agents.workflows.expressions import check_workflow, evaluate
from playfold.agents.workflows.journal import steps
from playfold.engine.sandbox.checker import Checker
from playfold.engine.sandbox.engine import Engine

START = 1_780_000_000_000
HEADING = "document: { dsl: '1.0.3', namespace: tests, name: sample, version: '1.0.0' }\n"


def document(body):
    """The body's first line is the document's second."""
    return HEADING + textwrap.dedent(body).lstrip("\n")


def done(value):
    return Done(json.dumps(value).encode())


def echo(call):
    return Done(call.input)


@dataclass
class Trace:
    end: End = None
    journal: list = field(default_factory=list)
    effects: list = field(default_factory=list)

    @property
    def output(self):
        assert self.end.rejection is None
        return json.loads(self.end.output)

    @property
    def rejection(self):
        return self.end.rejection.reason, self.end.rejection.detail

    @property
    def names(self):
        return [step.name for step in steps(self.journal) if step.status != "skipped"]

    @property
    def waits(self):
        """When each wait was over, in seconds from the start."""
        return [(wait.until - START) / 1000 for wait in self.of(Wait)]

    def of(self, kind):
        return [effect for effect in self.effects if isinstance(effect, kind)]


class Driver:
    def __init__(self):
        self._loop = asyncio.Runner()
        self.wait_for = self._loop.run
        self.engine = Engine.of(sandboxes=4)
        self.checker = Checker()

    def close(self):
        self.wait_for(self.checker.close())
        self.wait_for(self.engine.__aexit__())
        self._loop.close()

    def check(self, source):
        return [str(flaw) for flaw in self.wait_for(check_workflow(self.checker, source))]

    def run(self, workflow, input=None, calls=echo, *, journal=(), depth=0):
        """A call for which `calls` gives None never ends."""
        if isinstance(workflow, str):
            workflow = read_workflow(workflow)
        run = Run("r-1", json.dumps({} if input is None else input).encode(), START, depth)
        execution = Execution(workflow, run, journal, START)
        return self.wait_for(self._drive(workflow, execution, calls, Trace(journal=[*journal])))

    async def _drive(self, workflow, execution, calls, trace):
        while not isinstance(effect := execution.effect, End):
            trace.effects.append(effect)
            match effect:
                case Evaluate():
                    outcome = await evaluate(self.engine, workflow, effect)
                case Call():
                    outcome = calls(effect) or TimedOut()
                case Emit() | Wait():
                    outcome = Done()
            execution.settle(outcome, START)
        trace.end = effect
        trace.journal += execution.take_entries()
        return trace
