"""A trial's trace: the lines that the code logged, and what each event changed."""

import json
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from playfold.engine.documents.recall import RecallDocument
from playfold.engine.sandbox.key_state import as_expiry, has_expired, view_of
from playfold.engine.views.records import EventLabel
from playfold.platform.json_pointer import to_pointer
from playfold.platform.strict_json import dump_json

MAX_LOG_LINES = 200
MAX_STEPS = 1000
MAX_CHANGES = 20
_SHOWN_CHARACTERS = 200
_ABSENT = object()


@dataclass(frozen=True, slots=True)
class LogLine:
    event: EventLabel | None
    """None if the answer logged it."""
    text: str


@dataclass(frozen=True, slots=True)
class Change:
    pointer: str
    before: str | None
    after: str | None
    """Both are JSON, cut short if long. None if the view has nothing there."""


@dataclass(frozen=True, slots=True)
class Step:
    """One fold."""

    event: EventLabel
    key: str | None
    changes: list[Change]
    more_changes: bool


@dataclass(frozen=True, slots=True)
class Trace:
    """The latest log lines and steps, oldest first."""

    logs: list[LogLine]
    logs_left_out: int
    steps: list[Step]
    steps_left_out: int


class Tracer:
    """Collects a `Trace`. The events must be folded one at a time."""

    def __init__(self, document: RecallDocument, *, steps: bool, key: str | None = None) -> None:
        """With a key, it keeps only the steps of that key, and the lines of their events."""
        self._document = document
        self._wants_steps = steps
        self._key = key
        self._logs: deque[LogLine] = deque(maxlen=MAX_LOG_LINES)
        self._steps: deque[Step] = deque(maxlen=MAX_STEPS)
        self._log_count = self._step_count = 0
        self._new_lines: list[str] = []

    def log(self, text: str) -> None:
        self._new_lines.append(text)

    def after_event(
        self,
        event: EventLabel,
        clock: int,
        before: Mapping[str, bytes],
        after: Mapping[str, bytes] | None,
    ) -> None:
        """`before` has the states of the event's keys, and `after` those that changed.

        `after` is None if the event was not folded.
        """
        keys = [key for key in before if self._key in (None, key)]
        if self._key is not None and not keys:
            self._new_lines.clear()
        self._place_lines(event)
        if after is None or not self._wants_steps:
            return
        for key in keys:
            old = b"" if has_expired(before[key], as_expiry(clock)) else before[key]
            views = (
                view_of(state) or self._document.initial for state in (old, after.get(key, old))
            )
            changes = list(islice(_changes([], *map(json.loads, views)), MAX_CHANGES + 1))
            named = key if self._document.keying else None
            self._steps.append(
                Step(event, named, changes[:MAX_CHANGES], len(changes) > MAX_CHANGES)
            )
            self._step_count += 1

    def result(self) -> Trace:
        self._place_lines(None)
        logs, steps = list(self._logs), list(self._steps)
        return Trace(logs, self._log_count - len(logs), steps, self._step_count - len(steps))

    def _place_lines(self, event: EventLabel | None) -> None:
        self._logs.extend(LogLine(event, text) for text in self._new_lines)
        self._log_count += len(self._new_lines)
        self._new_lines.clear()


def _changes(path: list[str], old: Any, new: Any) -> Iterator[Change]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _changes([*path, name], old.get(name, _ABSENT), new.get(name, _ABSENT))
    elif isinstance(old, list) and isinstance(new, list):
        for at in range(max(len(old), len(new))):
            pair = (items[at] if at < len(items) else _ABSENT for items in (old, new))
            yield from _changes([*path, str(at)], *pair)
    elif old != new or type(old) is not type(new):
        yield Change(
            _cut(to_pointer(path).encode(errors="backslashreplace")), _shown(old), _shown(new)
        )


def _shown(value: Any) -> str | None:
    return None if value is _ABSENT else _cut(dump_json(value))


def _cut(utf8: bytes) -> str:
    text = utf8.decode()
    return text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - 1] + "…"
