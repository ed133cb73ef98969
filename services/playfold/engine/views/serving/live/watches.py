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
"""These are never refused for that limit."""


class _Asked(NamedTuple):
    """What the watchers of one group have in common."""

    name: str
    freshness: Freshness
    apart: Watcher | None = None
    """A watcher that has the group to itself, while its answer is slow."""


class Watches:
    def __init__(self, state: ServedState, answers: Answers) -> None:
        self._state = state
        self._answers = answers
        self._streams = EventStreams()
        self._groups: dict[str, dict[_Asked, WatchGroup]] = {}
        """By playbook."""
        self._homes: dict[Watcher, WatchGroup] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        state.views.listeners.append(self._note_change)

    async def open(
        self, request: Request, id: str, name: str, parameters: Parameters
    ) -> EventStream:
        """Raises what is wrong with the request. A refusal that may pass is the first event."""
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
            asked = _Asked(name, replace(freshness, after=None))
            self._require_room(id, asked)
            self._place(id, asked, watcher)
            stream.on_close.append(lambda: self._homes.pop(watcher).remove(watcher))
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

    def _require_room(self, id: str, asked: _Asked) -> None:
        known = {one.freshness for one in self._groups.get(id, ()) if one.name == asked.name}
        if len(known) >= MAX_GROUPS_OF_VIEW and asked.freshness not in (*known, *_USUAL):
            raise Unavailable(
                "busy",
                f"{asked.name!r} is watched with {MAX_GROUPS_OF_VIEW} combinations of `_previous`, "
                "`_min_version` and `_max_age`, which is the limit. Leave out the last two.",
            )

    def _place(self, id: str, asked: _Asked, watcher: Watcher) -> None:
        def hand_over(moving: Watcher) -> None:
            self._place(id, asked._replace(apart=None if asked.apart else moving), moving)

        groups = self._groups.setdefault(id, {})
        if asked not in groups:
            groups[asked] = WatchGroup(
                self._answers, id, asked.name, asked.freshness, hand_over, apart=bool(asked.apart)
            )
            self._tasks.add(task := asyncio.create_task(self._run(id, asked)))
            task.add_done_callback(self._tasks.discard)
        self._homes[watcher] = groups[asked]
        groups[asked].add(watcher)

    async def _run(self, id: str, asked: _Asked) -> None:
        groups = self._groups[id]
        try:
            await groups[asked].run()
        except Exception:
            log.exception("The live answers of %s/%s failed", id, asked.name)
            # Its callers must not take silence for an answer that has not changed.
            for watcher in groups[asked].watchers:
                watcher.refuse(Problem("The service failed. Its log has the cause."))
                watcher.stream.end()
        finally:
            del groups[asked]
            if not groups:
                del self._groups[id]

    def _note_change(self, build: str, keys: Collection[bytes]) -> None:
        if groups := self._groups.get(build.partition("/")[0]):
            for group in groups.values():
                group.note_change(build, keys)
