"""Checking and folding with no server, through the same code that the services run."""

import json
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from playfold.agents.definitions import check_document, refuse_if_flawed, require_sound
from playfold.cli.event_options import ReadOptions
from playfold.cli.files import read_document, read_events
from playfold.cli.output import Refusal, progress
from playfold.engine.catalog.commands import Origin
from playfold.engine.documents.flaws import Flaw
from playfold.engine.documents.recall import RecallDocument, parse_recall
from playfold.engine.events.duplicates import DuplicateIndex
from playfold.engine.events.page import Page
from playfold.engine.events.page_reader import read_page
from playfold.engine.sandbox.checker import Checker
from playfold.engine.sandbox.engine import Engine
from playfold.engine.views.folding import PAGE_BYTES, PAGE_EVENTS
from playfold.engine.views.stalls import describe_stall
from playfold.engine.views.standing import Stalled
from playfold.engine.views.trial import Trial, TrialCheckpoint, trial
from playfold.platform.clock import now_ms
from playfold.platform.problems import Conflict, Problem
from playfold.platform.strict_json import dump_json


@dataclass(frozen=True, slots=True)
class _FileRecord:
    """An event of a file, as it would be if the file were all of a history."""

    index: int
    text: bytes
    time: int

    def offset(self) -> int:
        return self.index

    def headers(self) -> None:
        return None

    def value(self) -> bytes:
        return self.text

    def timestamp(self) -> tuple[int, int]:
        return 0, self.time


async def check(sources: list[str], types: list[str]) -> list[list[dict[str, Any]]]:
    async with Checker() as checker:
        checked = [await check_document(checker, *one) for one in zip(sources, types, strict=True)]
    return [[asdict(error) for error in one.errors] for one in checked]


async def try_file(
    file: Path,
    events: Path,
    options: ReadOptions,
    skip: int | None,
    *,
    source: str,
    input: Any,
    until: int | None,
    name: str,
) -> Any:
    """The functions that the document looks up are folded too, from the files beside it."""
    try:
        async with Checker() as checker:
            await require_sound(checker, source)
            document = parse_recall(source, stored=True)
            looked_up = await _looked_up(checker, file, document)
        async with Engine.of(1) as engine, AsyncExitStack() as stack:

            async def begin(name: str, document: RecallDocument, input: bytes | None) -> Trial:
                start = TrialCheckpoint.first(document, Origin("", 0), 0)
                attempt = trial(engine, document, start, input, name=name)
                return await stack.enter_async_context(attempt)

            own = await begin(name, document, None if input is None else dump_json(input))
            others = {other: await begin(other, looked_up[other], None) for other in looked_up}
            with progress() as bars, TemporaryDirectory(prefix="playfold-trial-") as scratch:
                index = DuplicateIndex(Path(scratch))
                for page in _pages(islice(read_events(events, bars, options, skip), until)):
                    index.mark(page.records)
                    await index.spill(index.count)
                    for attempt in (own, *others.values()):
                        if not attempt.folding.checkpoint.head.stall:
                            await attempt.folding.take(page)
                    if own.folding.checkpoint.head.stall:
                        break
            return json.loads(msgspec.json.encode(await own.result(partial(_look_up, others))))
    except Problem as problem:
        raise Refusal(problem.detail, problem.as_json()) from None


async def _looked_up(
    checker: Checker, file: Path, document: RecallDocument
) -> dict[str, RecallDocument]:
    documents, flaws = {}, []
    for lookup in document.lookups:
        path = file.with_name(f"{lookup.name}.md")
        if not path.is_file():
            wrong = f"With --events, a function to look up is read from {path}, which is missing."
        elif await checker.check(source := read_document(path)):
            wrong = f"{path} has problems, which `playfold check` shows."
        elif (other := parse_recall(source, stored=True)).keying is None:
            wrong = f"{path} has no keys to look up."
        else:
            documents[lookup.name] = other
            continue
        flaws.append(Flaw(lookup.line, lookup.column, wrong))
    refuse_if_flawed(flaws)
    return documents


def _look_up(trials: Mapping[str, Trial], name: str, key: str) -> bytes:
    if stalled := Stalled.of(trials[name].folding.checkpoint.head):
        raise Conflict(
            "stalled", f"The answer looks up {name}, which {describe_stall(asdict(stalled))}"
        )
    return trials[name].view(key)


def _pages(texts: Iterator[bytes]) -> Iterator[Page]:
    position, time = 0, now_ms()
    while True:
        records, size = [], 0
        for index, text in enumerate(islice(texts, PAGE_EVENTS), position):
            records.append(_FileRecord(index, text, time))
            if (size := size + len(text)) > PAGE_BYTES:
                break
        if not records:
            return
        yield read_page(records, position, position + len(records))
        position += len(records)
