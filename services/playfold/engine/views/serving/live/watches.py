"""Opening a stream of live answers, and passing the state stores' changes on to its group."""

import asyncio
import logging
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from fastapi import Request

from playfold.engine.catalog.model import Definition, Playbook
from playfold.engine.views.serving.answers import Answers
from playfold.engine.views.serving.live.group import WatchGroup
from playfold.engine.views.serving.live.watcher import Watcher
from playfold.engine.views.serving.parameters import Parameters, resumed_position
from playfold.engine.views.serving.snapshots import Freshness
from playfold.engine.views.serving.state import ServedState
from playfold.platform.http.event_streams import EventStream, EventStreams
from playfold.platform.problems import Conflict, ContentTooLarge, Problem, Unavailable

log = logging.getLogger(__name__)

MAX_QUERY_BYTES = 8 << 10
"""Less than for one answer, since it stays in memory for as long as the stream is open."""
MAX_GROUPS_OF_VIEW = 32
"""Each group works at every checkpoint, however few watchers it has."""
_USUAL = Freshness(), Freshness(previous=True)
"""Watchers that ask for these are exempt from `MAX_GROUPS_OF_VIEW`."""


class _GroupKey(NamedTuple):
    """What the watchers of one group have in common."""

    name: str
    freshness: Freshness
    isolated: Watcher | None = None
    """A watcher that has the group to itself, while its answer is slow."""


class Watches:
    def __init__(self, state: ServedState, answers: Answers) -> None:
        self._state = state
        self._answers = answers
        self._streams = EventStreams()
        self._groups: dict[str, dict[_GroupKey, WatchGroup]] = {}
        """By playbook."""
        self._group_of: dict[Watcher, WatchGroup] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        state.views.listeners.append(self._note_change)

    async def open(
        self, request: Request, id: str, name: str, parameters: Parameters
    ) -> EventStream:
        """Opens a stream, or raises for a bad request. A 409 or 503 is sent as an event."""
        if len(request.scope["query_string"]) > MAX_QUERY_BYTES:
            raise ContentTooLarge(f"A stream's query string may have {MAX_QUERY_BYTES:,} bytes.")
        freshness = parameters.freshness()
        resumed = resumed_position(request.headers.get("last-event-id"))
        stream = self._streams.open(request, "get_answer")
        try:
            playbook, definition = await self._state.recall(id, name)
            if resumed and await self._is_of_lost_history(playbook, definition, resumed):
                resumed = 0
            after = freshness.after or 0
            if after == "now":
                after = await self._state.cluster.end(self._state.history(playbook))
            history_id = playbook.origin.history_id
            watcher = Watcher(stream, parameters.input_for, history_id, max(after, resumed))
            key = _GroupKey(name, replace(freshness, after=None))
            self._require_room(id, key)
            self._place(id, key, watcher)
            stream.on_close.append(lambda: self._group_of.pop(watcher).remove(watcher))
            problem = await watcher.first
            if problem and not isinstance(problem, Conflict | Unavailable):
                raise problem
        except BaseException:
            stream.close()
            raise
        return stream

    async def _is_of_lost_history(
        self, playbook: Playbook, definition: Definition, position: int
    ) -> bool:
        """Whether the position is past the history's end, as after its topic was recreated."""
        checkpoints = self._state.checkpoints
        head = checkpoints.of(checkpoints.serving(definition))
        if head and head.position >= position:
            return False
        return await self._state.has_read_all(playbook, position - 1)

    def _require_room(self, id: str, key: _GroupKey) -> None:
        known = {one.freshness for one in self._groups.get(id, ()) if one.name == key.name}
        if len(known) >= MAX_GROUPS_OF_VIEW and key.freshness not in (*known, *_USUAL):
            raise Unavailable(
                "busy",
                f"{key.name!r} is watched with {MAX_GROUPS_OF_VIEW} combinations of `_previous`, "
                "`_min_version` and `_max_age`, which is the limit. Leave out the last two.",
            )

    def _place(self, id: str, key: _GroupKey, watcher: Watcher) -> None:
        def hand_over(moving: Watcher) -> None:
            self._place(id, key._replace(isolated=None if key.isolated else moving), moving)

        groups = self._groups.setdefault(id, {})
        if key not in groups:
            groups[key] = WatchGroup(
                self._answers, id, key.name, key.freshness, hand_over, isolated=bool(key.isolated)
            )
            self._tasks.add(task := asyncio.create_task(self._run(id, key)))
            task.add_done_callback(self._tasks.discard)
        self._group_of[watcher] = groups[key]
        groups[key].add(watcher)

    async def _run(self, id: str, key: _GroupKey) -> None:
        groups = self._groups[id]
        try:
            await groups[key].run()
        except Exception:
            log.exception("The live answers of %s/%s failed", id, key.name)
            # Its callers must not take silence for an answer that has not changed.
            for watcher in groups[key].watchers:
                watcher.refuse(Problem("The service failed. Its log has the cause."))
                watcher.stream.end()
        finally:
            del groups[key]
            if not groups:
                del self._groups[id]

    def _note_change(self, build: str, keys: Collection[bytes]) -> None:
        if groups := self._groups.get(build.partition("/")[0]):
            for group in groups.values():
                group.note_change(build, keys)
