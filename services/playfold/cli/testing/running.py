"""Running the cases of some documents, and saying why one failed."""

import difflib
import json
import time
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from itertools import chain, islice, repeat, starmap
from pathlib import Path
from typing import Any

import msgspec

from playfold.cli import offline
from playfold.cli.documents import Document
from playfold.cli.output import Refusal
from playfold.cli.testing.cases import Case, read_cases
from playfold.cli.traces import log_lines
from playfold.cli.views import describe_filter_failures, stall_sentence
from playfold.engine.documents.flaws import Flawed, shorten
from playfold.engine.documents.nodes import MAX_SAFE_INTEGER
from playfold.engine.sandbox.checker import Checker
from playfold.engine.sandbox.engine import Engine
from playfold.engine.views.trial import TrialOptions
from playfold.platform.problems import Problem

_DIFF_LINES = 60
_LINE_CHARACTERS = 300


@dataclass(frozen=True, slots=True)
class Outcome:
    file: str
    line: int
    name: str
    failure: str | None
    output: list[str]
    """What the code logged, and any events that its filters failed on."""
    seconds: float


async def run_files(files: Iterable[tuple[Path, Path]]) -> AsyncIterator[Outcome]:
    """Takes each document with its file of cases. One that cannot be read is a failed case."""
    async with Checker() as checker, Engine.of(1) as engine:
        for path, file in files:
            try:
                cases, document, function = await _load(checker, path, file)
            except Refusal as refusal:
                yield Outcome(str(file), 1, "(reading it)", str(refusal), [], 0)
                continue
            for case in cases:
                began = time.monotonic()
                failure, output = await _run(engine, document, function, case)
                yield Outcome(
                    str(file), case.line, case.name, failure, output, time.monotonic() - began
                )


async def _load(
    checker: Checker, path: Path, file: Path
) -> tuple[list[Case], Document, offline.Function]:
    document = Document.read(path)
    if document.type != "recall":
        raise Refusal(f"{path} is no recall function, and only those have cases.")
    try:
        return read_cases(file), document, await offline.load(checker, document)
    except Flawed as refusal:
        raise Refusal("\n".join(f"{file}:{flaw}" for flaw in refusal.flaws)) from None
    except Problem as problem:
        raise Refusal(_worded(problem, document)) from None


async def _run(
    engine: Engine, document: Document, function: offline.Function, case: Case
) -> tuple[str | None, list[str]]:
    keyed, input = function.document.keying, case.input
    if input is None and not keyed and case.expect:
        input = b"{}"
    options = TrialOptions(input, case.now, emissions=len(case.emits or ()) + _DIFF_LINES)
    folding = offline.folded(engine, function, iter(case.events), options)
    try:
        async with folding as (trial, tried):
            all_views = json.loads(msgspec.json.encode(trial.views())) if keyed else None
    except Problem as problem:
        return _worded(problem, document), []
    output = list(log_lines(tried["trace"])) if tried["trace"] else []
    output += (f"{document.name} {failure}" for failure in describe_filter_failures(tried))
    if stalled := tried["stalled"]:
        actual = {**stalled, "event": stalled["event"]["id"]}
        if case.stalls is not None and case.stalls.items() <= actual.items():
            return None, output
        wanted = f"\nThe case expects {json.dumps(case.stalls)}." if case.stalls else ""
        return stall_sentence(document.file, stalled, document) + wanted, output
    if case.stalls is not None:
        return "The case expects a stall, and there was none.", output
    pairs = [(one, all_views if input is None else tried["output"]) for one in case.expect]
    if case.emits is not None:
        pairs.append(({"emits": case.emits}, {"emits": _compared(tried["emissions"], case.emits)}))
    return "\n".join(filter(None, starmap(_difference, pairs))) or None, output


def _compared(emitted: list[dict[str, Any]], expected: list[dict[str, Any]]) -> list[Any]:
    """The emitted events, each reduced to the members that its expected event has."""
    names = chain(expected, repeat(("type", "subject", "data")))
    return [
        {name: event[name] for name in wanted if name in event}
        for event, wanted in zip(emitted, names, strict=False)
    ]


def _worded(problem: Problem, document: Document) -> str:
    return str(document.by_line(Refusal(problem.detail, problem.as_json())))


def _difference(expected: Any, actual: Any) -> str | None:
    """A unified diff, or None if the values are equal. The order of members is ignored."""
    wanted, given = (_canonical(value).split("\n") for value in (expected, actual))
    if wanted == given:
        return None
    diff = difflib.unified_diff(wanted, given, "expected", "actual", lineterm="")
    lines = [shorten(line, _LINE_CHARACTERS) for line in islice(diff, _DIFF_LINES + 1)]
    return "\n".join([*lines[:_DIFF_LINES], "…"] if len(lines) > _DIFF_LINES else lines)


def _canonical(value: Any) -> str:
    """Numbers are compared as the doubles that a fold has, however they are written."""

    def number(digits: str) -> int | float:
        return int(digits) if abs(float(digits)) <= MAX_SAFE_INTEGER else float(digits)

    plain = json.loads(json.dumps(value), parse_int=number)
    return json.dumps(plain, indent=2, sort_keys=True, ensure_ascii=False)
