"""Checking and folding with no server, through the same code that the services run."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import msgspec

from playfold.agents.definitions import check_document, refuse_if_flawed, require_sound
from playfold.cli.documents import Document, function_file
from playfold.engine.catalog.commands import Origin
from playfold.engine.documents.flaws import Flaw
from playfold.engine.documents.recall import RecallDocument, parse_recall
from playfold.engine.events.duplicates import DuplicateIndex
from playfold.engine.events.json_text import as_text, members
from playfold.engine.events.page import Page
from playfold.engine.events.page_reader import read_page
from playfold.engine.events.times import parse_time
from playfold.engine.sandbox.checker import Checker
from playfold.engine.sandbox.engine import Engine
from playfold.engine.views.folding import PAGE_BYTES, PAGE_EVENTS
from playfold.engine.views.stalls import describe_stall
from playfold.engine.views.standing import Stalled
from playfold.engine.views.trial import Trial, TrialCheckpoint, TrialOptions, trial
from playfold.platform.clock import now_ms
from playfold.platform.problems import Conflict


@dataclass(frozen=True, slots=True)
class _FileRecord:
    """An event of a file, with the methods of a Kafka record. Its offset is its index."""

    index: int
    text: bytes
    time: int

    def offset(self) -> int:
        return self.index

    def headers(self) -> None:
        return None

    def key(self) -> None:
        return None

    def value(self) -> bytes:
        return self.text

    def timestamp(self) -> tuple[int, int]:
        return 0, self.time


class Function(NamedTuple):
    """A recall function that has passed the checker, and the functions that it looks up."""

    name: str
    document: RecallDocument
    looked_up: dict[str, RecallDocument]


async def check(documents: Sequence[Document]) -> list[dict[str, Any]]:
    """Every error, with its file and line."""
    errors = []
    async with Checker() as checker:
        for document in documents:
            checked = await check_document(checker, document.source, document.type)
            errors += document.located(map(asdict, checked.errors))
    return errors


async def try_events(document: Document, events: Iterator[bytes], options: TrialOptions) -> Any:
    """What the gateway's trial would give, as JSON."""
    async with Checker() as checker:
        function = await load(checker, document)
    async with Engine.of(1) as engine, folded(engine, function, events, options) as (_, tried):
        return tried


async def load(checker: Checker, document: Document) -> Function:
    """The functions that it looks up are read from the files beside it. Raises a `Problem`."""
    await require_sound(checker, document.source)
    own, looked_up, flaws = parse_recall(document.source, stored=True), {}, []
    for lookup in own.lookups:
        path = function_file(document.file.parent, lookup.name)
        if not path.is_file():
            wrong = f"With no server, a function to look up is read from {path}, which is missing."
        elif await checker.check(source := Document.read(path).source):
            wrong = f"{path} has problems, which `playfold check` shows."
        elif (other := parse_recall(source, stored=True)).keying is None:
            wrong = f"{path} has no keys to look up."
        else:
            looked_up[lookup.name] = other
            continue
        flaws.append(Flaw(lookup.line, lookup.column, wrong))
    refuse_if_flawed(flaws)
    return Function(document.name, own, looked_up)


@asynccontextmanager
async def folded(
    engine: Engine, function: Function, events: Iterator[bytes], options: TrialOptions
) -> AsyncIterator[tuple[Trial, Any]]:
    """The trial at its end, and its result as JSON. The functions that it looks up are folded too.

    With `options.now`, each event counts as appended at its own time, and otherwise as just now.
    """
    async with AsyncExitStack() as stack:

        async def begin(name: str, document: RecallDocument, options: TrialOptions) -> Trial:
            start = TrialCheckpoint.first(document, Origin("", 0), 0)
            return await stack.enter_async_context(
                trial(engine, document, start, options, name=name)
            )

        own, same_time = (
            await begin(function.name, function.document, options),
            TrialOptions(now=options.now),
        )
        others = {
            name: await begin(name, one, same_time) for name, one in function.looked_up.items()
        }
        index = DuplicateIndex(
            Path(stack.enter_context(TemporaryDirectory(prefix="playfold-trial-")))
        )
        for page in _pages(events, options.now):
            index.mark(page.records)
            await index.spill(index.count)
            for attempt in (own, *others.values()):
                if not attempt.folding.checkpoint.head.stall:
                    await attempt.folding.take(page)
            if own.folding.checkpoint.head.stall:
                break
        for attempt in (own, *others.values()) if options.now is not None else ():
            attempt.catch_up_with_the_time()
        yield own, json.loads(msgspec.json.encode(await own.result(partial(_look_up, others))))


def _look_up(trials: Mapping[str, Trial], name: str, key: str) -> bytes:
    if stalled := Stalled.of(trials[name].folding.checkpoint.head):
        detail = f"The answer looks up {name}, which {describe_stall(asdict(stalled))}"
        raise Conflict("stalled", detail)
    return trials[name].view(key)


def _pages(texts: Iterator[bytes], now: int | None) -> Iterator[Page]:
    position, time = 0, now_ms() if now is None else now
    while True:
        records, size = [], 0
        for index, text in enumerate(islice(texts, PAGE_EVENTS), position):
            records.append(_FileRecord(index, text, time))
            if (size := size + len(text)) > PAGE_BYTES:
                break
        if not records:
            return
        page = read_page(records, position, position + len(records))
        if now is not None:
            page.records["time"] = [_own_time(event, now) for event in page.text.split(b"\0")[:-1]]
        yield page
        position += len(records)


def _own_time(event: bytes, otherwise: int) -> int:
    return parse_time(as_text(bytes(members(event)["time"]))) if event else otherwise
