"""One workflow's event trigger: it follows the playbook's feed, and makes a job of each match.

Its cursor and its jobs change together, and `Triggers` commits them in one transaction. A second
reader stays at the end of the history and counts the runs that end, since during a burst their
events lie far ahead of the cursor.
"""

import asyncio
import logging
import time
from bisect import bisect_left
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from itertools import accumulate, takewhile

from msgspec.structs import replace

from playfold.agents.runs.records import Job
from playfold.agents.runs.store.rows import ENDINGS, KEPT_MS
from playfold.agents.triggers.jobs import Candidate, cause_offset
from playfold.agents.triggers.limits import RUNS_PER_SECOND
from playfold.agents.triggers.matching import Matcher, sandbox_key
from playfold.agents.triggers.positions import in_force, repositioned
from playfold.engine.catalog.model import WORKFLOW, Definition, Version
from playfold.engine.events.event import Filter
from playfold.engine.events.page import Kind
from playfold.engine.events.selector import Selector
from playfold.engine.views.trigger_cursor import TriggerCursor
from playfold.folder.context import FolderContext
from playfold.folder.playbook import PlaybookFolder
from playfold.platform.clock import now_ms
from playfold.platform.problems import Unavailable
from playfold.platform.signals import Signal, alongside
from playfold.platform.topic_metadata import TopicMetadata

log = logging.getLogger(__name__)

_BATCH_EVENTS = 100
_BATCH_BYTES = 1 << 20
_RETRY_SECONDS = 1.0
_PAGE_SECONDS = 0.1
"""Each page costs a request to Kafka, so under a trickle of events it takes fewer, larger ones."""


class EventTrigger:
    def __init__(
        self,
        folder: PlaybookFolder,
        definition: Definition,
        cursor: TriggerCursor,
        context: FolderContext,
        on_jobs: Callable[[], None],
    ) -> None:
        self.folder = folder
        self.cursor = cursor
        self.began_at = cursor
        """The cursor that it started with, which is reported until one is committed."""
        self.jobs: list[Job] = []
        """The uncommitted jobs: those of the events between the committed cursor and `cursor`."""
        self.max_running = 0
        self._history_fault: str | None = None
        self._failure: str | None = None
        self._definition = definition
        self._context = context
        self._on_jobs = on_jobs
        self._room = Signal()
        self._matcher: Matcher | None = None
        self._read_before = 0
        self._failed_check = False
        self._erasure_steps = len(folder.playbook.erasures.steps)
        self._task = asyncio.create_task(self._run())

    @property
    def error(self) -> str | None:
        """Why it cannot read or judge events, if it cannot."""
        return self._history_fault or self._failure

    def stop(self) -> asyncio.Task[None]:
        self._task.cancel()
        self._context.engine.sandboxes.release(
            sandbox_key(self.folder.playbook.id, self._definition.name)
        )
        return self._task

    def committed(self, jobs: int) -> None:
        del self.jobs[:jobs]
        self._room.fire()

    def observe(self, history: TopicMetadata | None) -> None:
        """Moves the cursor if its position is no longer in the history. Call it after each check.

        One broker's metadata can be stale, so it acts only on two checks in a row.
        """
        versions, cursor = self._versions(), self.cursor
        moved = history and repositioned(cursor, self._read_before, history, versions)
        self._read_before = max(cursor.position, cursor.endings_position)
        error = _fault_of(history)
        failed_before, self._failed_check = self._failed_check, bool(moved or error)
        self._history_fault = error if failed_before else None
        if moved and failed_before:
            log.warning("The trigger of %s has lost its place, and moves on", self._label)
            self.cursor, self._read_before, self._failed_check = moved, 0, False
            self._restart()
        self._forget_erased()
        self._forget_lost_runs()
        self._room.fire()

    def _restart(self) -> None:
        self._task.cancel()
        self._task = asyncio.create_task(self._run())

    def _forget_erased(self) -> None:
        """After an erasure, drops the waiting candidates and any filter error that may quote it."""
        erasures, cursor = self.folder.playbook.erasures, self.cursor
        if self._erasure_steps != len(erasures.steps):
            self._erasure_steps = len(erasures.steps)
            self._restart()
        for name in ("last_filter_error", "last_mismatch"):
            failure = getattr(cursor, name)
            if failure and failure.offset in erasures.offsets(cursor.history_id):
                self.cursor = replace(self.cursor, **{name: None})

    def _forget_lost_runs(self) -> None:
        """Stops counting runs whose jobs are gone, as they never end and would hold their slots."""
        cursor, topic = self.cursor, self._context.jobs_topic.metadata
        topic_id = topic.id if topic else cursor.jobs_topic_id
        replaced = cursor.jobs_topic_id not in ("", topic_id)
        lost = replaced or cursor.last_started_at < now_ms() - KEPT_MS
        running = len(self.jobs) if lost else cursor.running
        self.cursor = replace(cursor, running=running, jobs_topic_id=topic_id)

    @property
    def _label(self) -> str:
        return f"{self.folder.playbook.id}/{self._definition.name}"

    def _versions(self) -> list[Version]:
        """The versions that it serves, even if the catalog has moved on and it is about to stop."""
        later = self._definition.versions[self.cursor.first_version - 1 :]
        return list(takewhile(lambda version: version.history_end, later))

    async def _run(self) -> None:
        if not self.cursor.last_started_at:
            await self._retrying(self._pass_started)
        async with alongside(self._retrying(self._count_endings)):
            while True:
                await self._retrying(self._take_page)

    async def _retrying(self, step: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                return await step()
            except Unavailable as problem:
                log.warning("The trigger of %s waits: %s", self._label, problem)
                self._failure = problem.detail
            except Exception:
                self._failure = "The trigger failed. The folder's log has the cause."
                log.exception("The trigger of %s failed, and tries again", self._label)
            await asyncio.sleep(_RETRY_SECONDS)

    def _own_run_events(self, *stages: str) -> Selector:
        ours = {"subject": f"{WORKFLOW}/{self._definition.name}", "triggerkind": "event"}
        return Selector([Filter(f"run_{stage}", ours) for stage in stages], "")

    async def _pass_started(self) -> None:
        """Moves past the events whose runs the history shows, which matters if a cursor was lost.

        Otherwise a views topic that is recreated would start every old event's run again.
        """
        feed, selector = self.folder.feed, self._own_run_events("started")
        position = self.cursor.position
        if position >= (end := await self._context.cluster.end(feed.source.partition)):
            return
        async with aclosing(feed.pages(self.cursor.history_id, position)) as pages:
            async for page in pages:
                found = selector.select(page)
                for event, offset in zip(found.events, found.offsets.tolist(), strict=True):
                    if (cause := cause_offset(event)) is not None and position <= cause < offset:
                        position = cause + 1
                if page.end >= end:
                    break
        self.cursor = replace(self.cursor, position=position, endings_position=end)

    async def _count_endings(self) -> None:
        selector = self._own_run_events(*ENDINGS)
        pages = self.folder.feed.pages(self.cursor.history_id, self.cursor.endings_position)
        async with aclosing(pages):
            async for page in pages:
                ended = len(selector.select(page).events) if self.cursor.running else 0
                # An erased record may have been an ending, and missing one would leak a slot.
                ended += int((page.records["kind"] == Kind.ERASED).sum())
                running = max(0, self.cursor.running - ended)
                self.cursor = replace(self.cursor, running=running, endings_position=page.end)
                self._room.fire()

    async def _take_page(self) -> None:
        matcher, candidates, end = await self._next_candidates()
        while candidates:
            await self._room.until(lambda: not self.jobs and self._free > 0)
            began = time.monotonic()
            judged, jobs, outcome = await matcher.judge(self._batch(candidates), self.cursor)
            await self._advance(outcome, jobs)
            del candidates[:judged]
            await asyncio.sleep(began + len(jobs) / RUNS_PER_SECOND - time.monotonic())
        self.cursor = replace(self.cursor, position=end)

    async def _next_candidates(self) -> tuple[Matcher, list[Candidate], int]:
        """Reads up to a page with candidates, or the next version's start, and gives its end.

        It then lets go of the feed, which may hold a Kafka consumer that rebuilds need.
        """
        pages = self.folder.feed.pages(self.cursor.history_id, self.cursor.position)
        async with aclosing(pages):
            while True:
                page = await anext(pages)
                # A version that was saved before these events must be known before they are judged.
                await self._context.replica.sync()
                version, until = in_force(self.cursor, self._versions())
                matcher = await self._matcher_of(version)
                own = page if until is None else page.until(until)
                if (candidates := matcher.candidates(own)) or own is not page:
                    return matcher, candidates, own.end
                self.cursor, self._failure = replace(self.cursor, position=page.end), None
                if page.end >= self.folder.feed.position:
                    await asyncio.sleep(_PAGE_SECONDS)

    async def _matcher_of(self, version: Version) -> Matcher:
        if self._matcher is None or self._matcher.version is not version:
            schedule = (await self._context.workflows(version.source)).schedule
            assert schedule
            playbook, name = self.folder.playbook.id, self._definition.name
            self._matcher = Matcher(self._context.engine, playbook, name, version, schedule)
        self.cursor = replace(self.cursor, version=version.number)
        return self._matcher

    @property
    def _free(self) -> int:
        return self.max_running - self.cursor.running

    def _batch(self, candidates: list[Candidate]) -> list[Candidate]:
        batch = candidates[: min(_BATCH_EVENTS, self._free)]
        sizes = list(accumulate(len(one.event) for one in batch))
        return batch[: bisect_left(sizes, _BATCH_BYTES) + 1]

    async def _advance(self, outcome: TriggerCursor, jobs: list[Job]) -> None:
        """Takes the outcome's position and counts, with the jobs that must commit beside them."""
        if jobs:
            # A consumer goes on silently in a recreated topic, so ask for its id after reading.
            history = await self._context.cluster.describe_one(self.folder.topic)
            if history is None or history.id != outcome.history_id:
                raise Unavailable("kafka", f"{self.folder.topic} was deleted or recreated.")
        self.cursor = replace(
            outcome,
            running=self.cursor.running + len(jobs),
            endings_position=self.cursor.endings_position,
            jobs_topic_id=self.cursor.jobs_topic_id,
            last_started_at=now_ms() if jobs else outcome.last_started_at,
        )
        self._failure = None
        if jobs:
            self.jobs += jobs
            self._on_jobs()


def _fault_of(history: TopicMetadata | None) -> str | None:
    if history is None:
        return "The history topic was deleted. The trigger goes on when there is a new one."
    if history.partitions != 1:
        return f"The history topic has {history.partitions} partitions. Only the first is read."
    return None
