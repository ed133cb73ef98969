"""Drives the fold engine from plain, synchronous tests."""

import asyncio
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import uvloop

from playfold.engine.documents.recall import parse_recall
from playfold.engine.sandbox.compilation import Compiler
from playfold.engine.sandbox.pool import Sandboxes
from playfold.engine.sandbox.results import Fault

START = datetime(2026, 1, 1, tzinfo=UTC)
BODY_LINE = 9
"""The line on which the body given to `recall` starts."""

# A backreference keeps V8 from its linear engine, and the meter sees no steps in a match.
ENDLESS_MATCH = r"/^(a*)*\1b/.test('a'.repeat(200))"


def recall(body, initial=None, *, schema=None, filters=None, output=None, more=""):
    """A document whose fold runs `body` on the view `v` and the data `d`, then returns `v`."""
    view = {"initial": {} if initial is None else initial}
    if schema is not None:
        view["schema"] = schema
    return "\n".join(
        [
            "---",
            "language: typescript",
            f"source: {json.dumps({'events': filters or [{'type': 't'}]})}",
            f"view: {json.dumps(view)}",
            "" if output is None else f"output: {json.dumps({'schema': output})}",
            "---",
            "export function fold(v: any, event: any): any {",
            "const d = event.data;",
            body,
            "return v; }",
            more,
        ]
    )


def events_of(data):
    """One event for each value, a second apart."""
    return [
        json.dumps(
            {"id": f"e{i}", "type": "t", "source": "/s", "time": _time(i), "data": value}
        ).encode()
        for i, value in enumerate(data)
    ]


def _time(seconds):
    return (START + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%S.000Z")


@dataclass
class Ending:
    """Where a history leaves a view. With a stall, `consumed` is the index of its event."""

    view: bytes
    stall: Fault | None = None
    consumed: int = 0
    folded: int = 0
    steps: int = 0
    full_checks: int = field(default=0, compare=False)

    @property
    def value(self):
        return json.loads(self.view)

    @property
    def kind(self):
        return self.stall and self.stall.kind


class Engine:
    def __init__(self):
        self._runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)
        self.run = self._runner.run
        self.compiler = Compiler()
        self.fast = Sandboxes()
        self.plain = Sandboxes(plain=True)

    def close(self):
        for closable in (self.fast, self.plain, self.compiler):
            self.run(closable.close())
        self._runner.close()

    def compile(self, source):
        # Taken as stored, so that an initial view need not match its schema.
        document = parse_recall(source, stored=True)
        return self.run(self.compiler.compile(document)), document.initial

    def replay(self, sandboxes, source, events, page=5_000, masks=None):
        program, initial = self.compile(source)
        masks = masks or b"\1" * len(events)
        end = Ending(initial)
        while end.consumed < len(events) and end.stall is None:
            taken = slice(end.consumed, end.consumed + page)
            result = self.run(
                sandboxes.fold("view", program, end.view, events[taken], masks[taken])
            )
            end.view, end.stall = result.view, result.stall
            end.consumed += result.consumed
            end.folded += result.folded
            end.steps += result.steps
            end.full_checks += result.full_checks
        return end

    def fold(self, source, data=(None,), *, pages=(5_000, 1), masks=None):
        """What the fast scheme gives, which must be what the plain one does at each page size."""
        events = events_of(data)
        expected = self.replay(self.plain, source, events, masks=masks)
        for page in pages:
            ending = self.replay(self.fast, source, events, page, masks)
            assert ending == expected, f"in pages of {page}:\n{source}"
        return ending

    def answer(self, source, view, input=None, now_ms=0):
        """What both schemes answer, each of them twice."""
        program, _ = self.compile(source)
        asked = json.dumps({} if input is None else input).encode()
        first, *others = (
            self.run(sandboxes.answer("view", program, view, asked, now_ms))
            for sandboxes in (self.fast, self.fast, self.plain, self.plain)
        )
        assert others == [first] * 3
        return first
