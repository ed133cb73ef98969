"""Finding the records that an erasure takes, and the views that took them."""

import asyncio
import json
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

import numpy as np

from playfold.engine.catalog.commands import Continuation, Replacement
from playfold.engine.catalog.model import RECALL, Build, Definition, Playbook
from playfold.engine.events.page import Array, Kind, Page
from playfold.engine.events.selector import Selector
from playfold.engine.events.terms import Terms, is_derived
from playfold.engine.history.history import History
from playfold.engine.sandbox.key_state import view_of
from playfold.engine.views.records import KeyedHead, build_key
from playfold.gateway.context import GatewayContext
from playfold.platform.kafka.reader import RecordsDeleted
from playfold.platform.problems import Unavailable

# One step's records are held in memory, and their offsets must fit in one command.
MAX_STEP_RECORDS = 200_000
_MAX_STEP_BYTES = 64 << 20
_KEYS_PER_TURN = 200


@dataclass(slots=True)
class Found:
    """The matching records of a stretch of a history."""

    end: int
    history_id: str = ""
    pages: list[Page] = field(default_factory=list)
    subjects: set[str] = field(default_factory=set)
    records: int = 0
    unreadable: int = 0
    size: int = 0

    @property
    def events(self) -> int:
        return self.records - self.unreadable

    @property
    def full(self) -> bool:
        return self.records >= MAX_STEP_RECORDS or self.size >= _MAX_STEP_BYTES

    @property
    def offsets(self) -> list[int]:
        return [offset for page in self.pages for offset in page.records["offset"].tolist()]

    def add(self, page: Page, terms: Terms, producers_end: int) -> None:
        indexes, taken = terms.found_in(page), []
        for index, text in zip(indexes.tolist(), page.events(indexes), strict=True):
            record = page.records[index]
            event = None if record["kind"] == Kind.UNREADABLE else json.loads(text, parse_int=str)
            if record["offset"] < producers_end or (event and is_derived(event)):
                taken.append(index)
                self.unreadable += event is None
                self.subjects.update([event["subject"]] if event and "subject" in event else ())
        if taken:
            self.pages.append(_only(page, np.array(taken)))
            self.records += len(taken)
            self.size += self.pages[-1].weight
        self.end = page.end


async def find_records(
    context: GatewayContext, playbook: Playbook, terms: Terms, offsets: range, producers_end: int
) -> Found:
    """Searches these offsets, or until it has enough for one step.

    From `producers_end` on, it takes only the events that Playfold itself made.
    """
    found = Found(offsets.start)
    while True:
        history = await context.history(playbook)
        if (found.history_id or history.id) != history.id:
            raise Unavailable("kafka", "The history's topic was recreated during the search.")
        found.history_id = history.id
        with suppress(RecordsDeleted):  # The topic was trimmed, so the segments now go further.
            async with aclosing(history.pages(found.end, offsets.stop)) as pages:
                async for page in pages:
                    await asyncio.to_thread(found.add, page, terms, producers_end)
                    if found.full:
                        return found
            found.end = offsets.stop
            return found


class ViewSearch:
    def __init__(self, context: GatewayContext, playbook: Playbook, terms: Terms) -> None:
        self._context = context
        self._checkpoints = context.state.checkpoints
        self._playbook = playbook
        self._terms = terms

    async def replacements(
        self, history: History, found: Found, *, search_state: bool
    ) -> list[Replacement]:
        """The views to build again.

        `search_state` also finds those whose state outlives the events that it got a term from.
        """
        replacements = []
        for definition in self._playbook.active(RECALL):
            latest, affected = definition.builds[-1], False
            for build in [one for one in definition.lineage if self._exists(one, definition)]:
                affected = affected or await self._took(build, found)
                if search_state and not _can_be_rebuilt(build, history):
                    affected = affected or await self.keys_holding(build, limit=1) > 0
            if affected:
                whole = _can_be_rebuilt(latest, history)
                continues = None if whole else self._continuation(definition)
                replacements.append(Replacement(definition.name, continues))
        return replacements

    async def keys_holding(self, build: Build, limit: int) -> int:
        """How many of a build's keys hold a term, in their name or their view, up to the limit."""
        wanted, head, count = self._terms.all, self._checkpoints.of(build), 0
        if not isinstance(head, KeyedHead):
            return wanted.in_bytes(self._checkpoints.unkeyed_views.get(build_key(build), b""))
        items = self._context.state.store(self._playbook).items(build_key(build))
        for number, (key, state) in enumerate(items):
            count += wanted.in_text(key) or wanted.in_bytes(view_of(state))
            if count == limit:
                break
            if number % _KEYS_PER_TURN == 0:
                await asyncio.sleep(0)
        return count

    def _exists(self, build: Build, definition: Definition) -> bool:
        return build is definition.builds[-1] or self._checkpoints.of(build) is not None

    async def _took(self, build: Build, found: Found) -> bool:
        """It ignores conditions on data, since even a filter's error may quote an event."""
        document = await self._context.engine.document(build.version.source)
        selector = Selector(document.filters, f"{RECALL}/{build.name}")
        return await asyncio.to_thread(lambda: any(selector.select(p).events for p in found.pages))

    def _continuation(self, definition: Definition) -> Continuation | None:
        """Whose state the replacement starts from: the latest build's, once that has any."""
        latest = definition.builds[-1]
        if self._checkpoints.has_state(latest):
            return Continuation(latest.id, migrates=False)
        return latest.continues


def _can_be_rebuilt(build: Build, history: History) -> bool:
    origin = build.origin
    return not build.continues and origin.history_id == history.id and origin.start >= history.start


def _only(page: Page, indexes: Array) -> Page:
    text = b"\0".join([*page.events(indexes), b""])
    return Page(page.start, page.end, page.records[indexes], page.types, text)
