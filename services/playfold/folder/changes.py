"""Synchronising a function's changes topic with the build of its view that answers.

A checkpoint carries its own changes to the topic (`outputs.py`). That is enough until the topic is
new, or has missed some, or another build takes over. Then, one batch per transaction:

1. Point the cursor at the build, so that its checkpoints write to the topic from now on.
2. Sweep: read the topic, and write a tombstone for each key that the build lacks.
3. Copy all of the build's keys.

Each batch is read from the committed view between two checkpoints, so it never undoes a later one.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple, NoReturn

from msgspec.structs import replace

from playfold.engine.catalog.model import Build, Definition, Playbook
from playfold.engine.sandbox.key_state import view_of
from playfold.engine.sandbox.key_views import PAGE_VIEW_BYTES, KeyViews
from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.records import ChangesCursor, KeyedHead, build_key, changes_key
from playfold.engine.views.state_store import StateStore
from playfold.folder.announcements import Commit
from playfold.folder.context import FolderContext
from playfold.platform.backoff import Backoff
from playfold.platform.kafka import Aborted, KafkaDown, ProducerRecord, Reader, topics
from playfold.platform.problems import Conflict, Problem, Unavailable
from playfold.platform.signals import Signal
from playfold.platform.topic_metadata import unwritable

log = logging.getLogger(__name__)

BATCH_KEYS = 5000
_NO_BUILD = ""
"""In place of a build's key, for a topic that is to hold nothing."""

Batch = tuple[ChangesCursor | None, list[ProducerRecord]]
"""Records of the changes topic, and the cursor that commits with them. None deletes the cursor."""


def change_record(topic: str, key: str | bytes, state: bytes) -> ProducerRecord:
    """A key's view as plain JSON, or a tombstone if it has none."""
    return ProducerRecord(topic, view_of(state) or None, (), key)


class Target(NamedTuple):
    """What a function's changes topic should hold, if the source asks for one."""

    source: str | None
    build: Build | None

    @classmethod
    def of(cls, playbook: Playbook, definition: Definition, checkpoints: Checkpoints) -> "Target":
        if playbook.retired or definition.retired:
            return cls(None, None)
        build, _ = checkpoints.last_live(definition) or (None, None)
        source = (build.version if build else definition.current).source
        # Searching the text saves parsing the many documents that have no `changes`.
        return cls(source, build) if "changes" in source else cls(None, None)


class _Overtaken(Exception):
    """A checkpoint has marked the topic as failed since a batch was begun."""


class _Turn(NamedTuple):
    cursor: ChangesCursor | None
    """The cursor that must still be the committed one when the batch is written."""
    read: Callable[[], Batch]
    done: asyncio.Future[None]


class ChangesMirror:
    def __init__(
        self,
        playbook: str,
        name: str,
        target: Target,
        store: StateStore,
        context: FolderContext,
        on_progress: Callable[[], None],
    ) -> None:
        self.target = target
        self.cursor_changed = Signal()
        """The committer fires it after any commit that may have changed the cursor."""
        self.waiting_since = 0.0
        """Since when it has had a batch waiting for `take_turn`, or 0 if it has none."""
        self._name = name
        self._key = changes_key(playbook, name)
        self._topic = context.cluster.names.changes(playbook, name)
        self._store = store
        self._context = context
        self._cluster = context.cluster
        self._on_progress = on_progress
        self._turn: _Turn | None = None
        self._task = asyncio.create_task(self._run(), name=self._key)

    def stop(self) -> asyncio.Task[None]:
        self._task.cancel()
        return self._task

    async def take_turn(self, commit: Commit) -> None:
        """Commits the batch that is waiting. Call it between two checkpoints."""
        turn, self._turn, self.waiting_since = self._turn, None, 0.0
        assert turn
        error: Exception | None = None
        try:
            if self._cursor != turn.cursor:
                raise _Overtaken
            cursor, records = turn.read()
        except (_Overtaken, Unavailable) as cause:
            error = cause
        else:
            try:
                await commit([(self._key, cursor)], records)
            except Aborted as cause:
                error = cause
        if turn.done.cancelled():
            return
        if error:
            turn.done.set_exception(error)
        else:
            turn.done.set_result(None)

    async def _run(self) -> None:
        try:
            await self._keep_aligned()
        except Exception:
            log.exception("Keeping %s current has failed", self._topic)
            await self._report(Problem("The folder's log has the cause."))

    async def _keep_aligned(self) -> NoReturn:
        source, build = self.target
        wanted = source is not None and (await self._context.engine.document(source)).changes
        key = build_key(build) if wanted and build else _NO_BUILD

        def out_of_line() -> bool:
            if (cursor := self._cursor) is None:
                return wanted
            return not (wanted and cursor.state == "current" and cursor.build == key)

        backoff = Backoff(1, 60)
        while True:
            await self.cursor_changed.until(out_of_line)
            try:
                await self._align(key, wanted=wanted)
                backoff = Backoff(1, 60)
            except _Overtaken:
                await backoff.wait()
            except (Unavailable, Conflict) as problem:
                await self._report(problem, wanted=wanted)
                await backoff.wait()

    async def _align(self, build: str, *, wanted: bool) -> None:
        """Makes the topic hold the build's keys and no others.

        If it is no longer `wanted`, it is emptied so that it does not go stale, and its cursor is
        deleted.
        """
        cursor = self._cursor
        if not wanted and await self._cluster.describe_one(self._topic) is None:
            return await self._commit(cursor, lambda: (None, []))
        if not cursor or cursor.state == "failed" or cursor.build != build:
            (topic,) = await self._cluster.create([topics.changes_topic(self._topic)])
            new = ChangesCursor("copying", self._topic, topic.id, build)
            await self._commit(cursor, lambda: (new, []))
        if (cursor := self._followed()).state == "copying" and cursor.next_key is None:
            await self._sweep(cursor)
        while (cursor := self._followed()).state == "copying":
            await self._commit_keys(cursor, partial(self._copy, cursor))
        if not wanted:
            await self._commit(cursor, lambda: (None, []))

    async def _sweep(self, cursor: ChangesCursor) -> None:
        _, start, _ = await self._cluster.extent(self._topic)
        end = await self._cluster.end(tp := (self._topic, 0))
        async with self._context.readers:
            with Reader(self._cluster.clients, small=True) as reader:
                async for batch in reader.between(tp, max(start, cursor.swept), end):
                    held = {one.key(): one.value() is not None for one in batch.messages}
                    keys = [key for key, is_held in held.items() if is_held and key is not None]
                    while keys:
                        cursor = self._followed()
                        read = partial(self._tombstones, cursor, keys, min(end, batch.end))
                        await self._commit_keys(cursor, read)

    def _tombstones(self, cursor: ChangesCursor, keys: list[bytes], end: int) -> Batch:
        """Takes some keys off the list, and gives tombstones for those that the build lacks."""
        if self._is_keyed(cursor.build):
            views = KeyViews(partial(self._store.views, cursor.build))
            kept = list(map(bool, views.first([key.decode(errors="replace") for key in keys])))
        else:
            kept = [bool(cursor.build) and key == self._name.encode() for key in keys]
        gone = [key for key, is_kept in zip(keys, kept, strict=False) if not is_kept]
        del keys[: len(kept)]
        tombstones = [change_record(self._topic, key, b"") for key in gone]
        return cursor if keys else replace(cursor, swept=end), tombstones

    def _copy(self, cursor: ChangesCursor) -> Batch:
        records: list[ProducerRecord] = []
        if self._is_keyed(cursor.build):
            room = PAGE_VIEW_BYTES
            for key, state in self._store.items(cursor.build, cursor.next_key or ""):
                if len(records) == BATCH_KEYS or room <= 0:
                    return replace(cursor, next_key=key), records
                records.append(change_record(self._topic, key, state))
                room -= len(state)
        elif cursor.build:
            view = self._store.checkpoints.unkeyed_views[cursor.build]
            records.append(change_record(self._topic, self._name, view))
        return replace(cursor, state="current", next_key=None), records

    async def _report(self, problem: Problem, *, wanted: bool = True) -> None:
        """Marks the topic as failed.

        If it is not `wanted` and only an operator could mend it, its cursor is deleted instead.
        """
        lasts = isinstance(problem, Conflict) or (isinstance(problem, KafkaDown) and problem.denied)
        failed = ChangesCursor("failed", self._topic, error=problem.detail)
        new = failed if wanted or not lasts else None
        if (cursor := self._cursor) != new:
            log.warning("%s is not being kept current. %s", self._topic, problem.detail)
            with suppress(_Overtaken, Aborted):
                await self._commit(cursor, lambda: (new, []))

    async def _commit_keys(self, cursor: ChangesCursor, read: Callable[[], Batch]) -> None:
        """Checks the topic first: a commit to a missing one blocks views until it times out."""
        if cause := unwritable(await self._cluster.describe_one(self._topic)):
            raise KafkaDown(f"write to {self._topic}", cause)
        await self._commit(cursor, read)

    async def _commit(self, cursor: ChangesCursor | None, read: Callable[[], Batch]) -> None:
        self._turn = turn = _Turn(cursor, read, asyncio.get_running_loop().create_future())
        self.waiting_since = time.monotonic()
        self._on_progress()
        await turn.done

    def _followed(self) -> ChangesCursor:
        if (cursor := self._cursor) is None or cursor.state == "failed":
            raise _Overtaken
        return cursor

    def _is_keyed(self, build: str) -> bool:
        return isinstance(self._store.checkpoints.heads.get(build), KeyedHead)

    @property
    def _cursor(self) -> ChangesCursor | None:
        return self._store.checkpoints.changes.get(self._key)
