"""Carrying out erasures. Each step is a command in the catalog, so any gateway can take the next.

1. Record the erasure, and then store its terms in the erasures topic.
2. Search the history and the runs, record what was found, and erase the runs. The folder trims the
   topic, rewrites the segments and replaces the views.
3. Search again for the runs and events that Playfold made of the old views meanwhile.
4. Record the end, remove the terms, and see to the brokers' files.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NoReturn

from msgspec.structs import replace

from playfold.engine.catalog.commands import (
    BeginErasure,
    DeletePlaybook,
    EndErasure,
    EraseEvents,
    Origin,
    Remnant,
)
from playfold.engine.catalog.erasures import Erasure, pack_offsets
from playfold.engine.catalog.model import Playbook
from playfold.engine.history.erasure_terms import ERASURE_TERMS, ErasureTerms, read_terms
from playfold.engine.history.history import History
from playfold.gateway.context import GatewayContext, stamp
from playfold.gateway.erasures.broker_files import BrokerFiles
from playfold.gateway.erasures.deletion import delete_playbook
from playfold.gateway.erasures.progress import waiting_for
from playfold.gateway.erasures.remnants import find_remnants
from playfold.gateway.erasures.runs import RunEraser
from playfold.gateway.erasures.search import Found, ViewSearch, find_records
from playfold.platform.backoff import Backoff
from playfold.platform.clock import now_ms
from playfold.platform.kafka import ProducerRecord, Writer, topics
from playfold.platform.problems import Conflict, Problem, Unavailable
from playfold.platform.signals import task_group

log = logging.getLogger(__name__)

MAX_UNDER_WAY = 64
_MAX_STEPS = 3
"""After the request's position. Callers may go on asking about a subject, which makes runs."""
_MAX_FOUND_SUBJECTS = 1 << 20
"""In bytes, so that the terms fit in one record."""
_TAKEOVER_SECONDS = 10.0
"""The head start of the gateway that was asked, at each step. Two that race only waste work."""
_REPLICA_SECONDS = 1.0
"""For the other replicas to catch up with what this one has read."""
_TERMS_MS = 60_000
_NO_TERMS = Remnant("Anything else", "The terms were never stored, or were deleted. Ask again.")
_SUPERSEDED = Remnant("Anything else", "It goes with the playbook, which is being deleted.")
_STILL_ASKED = Remnant("Later runs' events", "Runs that hold a term keep coming. Stop them first.")


class Eraser:
    _writer: Writer

    def __init__(self, context: GatewayContext) -> None:
        self.errors: dict[str, str] = {}
        """By erasure, why this gateway's last attempt at it failed."""
        self._context = context
        self._state = context.state
        self._cluster = context.state.cluster
        self._runs = RunEraser(context)
        self._own: set[str] = set()
        self._counted_runs: dict[str, set[bytes]] = defaultdict(set)

    async def begin(self, caller: str, playbook: Playbook, terms: ErasureTerms) -> Erasure:
        """The terms come second, so that none are stored which no erasure would remove."""
        await self._cluster.create(topics.for_erasures(self._cluster.settings))
        end, stamped = await self._context.history_end(playbook), stamp(caller, playbook.id)
        self._own.add(stamped["id"])
        await self._context.submit(BeginErasure(**stamped, history_end=end, limit=MAX_UNDER_WAY))
        await self._store(stamped["id"], terms)
        return playbook.erasures.get(stamped["id"])

    async def begin_deletion(self, caller: str, playbook: Playbook) -> None:
        command = DeletePlaybook(**stamp(caller, playbook.id))
        self._own.add(command.id)
        await self._context.submit(command)

    async def run(self) -> NoReturn:
        replica, started = self._state.replica, set[str]()
        # Not the gateway's writer, which a refusal here would make start anew for every publisher.
        with Writer(self._cluster.clients) as self._writer:
            for reader in (replica, self._state.views):
                await reader.changed.until(lambda: reader.ready)  # noqa: B023
            async with task_group() as group:
                while True:
                    seen = replica.positions.get(0)
                    for playbook in replica.catalog.playbooks.values():
                        for id in playbook.erasures.by_id.keys() - started:
                            started.add(id)
                            group.create_task(self._carry_out(playbook, playbook.erasures.get(id)))
                    await replica.changed.until(lambda: replica.positions.get(0) != seen)  # noqa: B023

    async def _carry_out(self, playbook: Playbook, erasure: Erasure) -> None:
        await self._repeat(erasure, lambda: erasure.ended, partial(self._step, playbook, erasure))
        self._counted_runs.pop(erasure.id, None)
        await self._repeat(erasure, lambda: erasure.closed, partial(self._scrub, playbook, erasure))

    async def _repeat(
        self, erasure: Erasure, done: Callable[[], object], attempt: Callable[[], Awaitable[None]]
    ) -> None:
        backoff = Backoff(0.5, 30)
        while not done():
            try:
                await attempt()
                self.errors.pop(erasure.id, None)
                backoff = Backoff(0.5, 30)
            except Problem as problem:
                if not (isinstance(problem, Conflict) and problem.kind == "stale"):
                    log.warning("The erasure %s will be tried again. %s", erasure.id, problem)
                    self.errors[erasure.id] = problem.detail
                await backoff.wait()
            except Exception:
                log.exception("The erasure %s will be tried again", erasure.id)
                await backoff.wait()

    async def _step(self, playbook: Playbook, erasure: Erasure) -> None:
        """Takes the next step, or ends the erasure if there is none."""
        steps = await self._turn(playbook, erasure)
        if erasure.ended or steps != len(erasure.steps):
            return
        if erasure.history_end is None:
            await delete_playbook(self._context, playbook, erasure.began.caller)
            await self._end(playbook, erasure)
        elif playbook.deletion:
            await self._end(playbook, erasure, _SUPERSEDED)
        elif stored := await self._terms(erasure):
            await self._search(playbook, erasure, erasure.history_end, stored)
        elif now_ms() > erasure.began.time + _TERMS_MS:
            await self._end(playbook, erasure, _NO_TERMS)
        else:
            await asyncio.sleep(0.1)

    async def _terms(self, erasure: Erasure) -> ErasureTerms | None:
        if (terms := await read_terms(self._cluster, erasure.id)) is None:
            # Someone may have deleted the topic, to which the erasure's end is still to be written.
            await self._cluster.create(topics.for_erasures(self._cluster.settings))
        return terms

    async def _search(
        self, playbook: Playbook, erasure: Erasure, asked_at: Origin, stored: ErasureTerms
    ) -> None:
        context, steps = self._context, len(erasure.steps)
        runs = await self._runs.find(playbook.id, stored.terms.all)
        history = await context.history(playbook)
        start, producers_end = _stretch(erasure, asked_at, history)
        if history.end < producers_end:
            raise Unavailable("kafka", "A producer's transaction in the history is still open.")
        offsets = range(start, history.end)
        found = await find_records(context, playbook, stored.terms, offsets, producers_end)
        last = sum(step.searched_to.start >= producers_end for step in erasure.steps) >= _MAX_STEPS
        counted = self._counted_runs[erasure.id]
        new_runs = {run.hash for run in runs} - counted
        recorded = not last and await self._record(
            playbook, erasure, steps, stored, found, len(new_runs)
        )
        counted |= new_runs
        # A run that this cancels tells the history of its ending, which the next search finds.
        await self._runs.erase(playbook.id, runs)
        if last or not (recorded or runs):
            remnants = await find_remnants(context, playbook, erasure, stored, history)
            await self._end(playbook, erasure, *remnants, *[_STILL_ASKED] * bool(found.records))

    async def _turn(self, playbook: Playbook, erasure: Erasure) -> int:
        """Waits until the next step is due, and gives how many steps there were then."""
        changed, checkpoints = self._state.replica.changed, self._state.checkpoints
        await changed.until(lambda: erasure.ended or playbook.erasures.under_way[0] is erasure)
        await self._state.views.changed.until(
            lambda: erasure.ended or not waiting_for(playbook, erasure, checkpoints)
        )
        steps = len(erasure.steps)
        if erasure.id not in self._own:
            if not await changed.until(
                lambda: erasure.ended or steps != len(erasure.steps), _TAKEOVER_SECONDS
            ):
                self._own.add(erasure.id)
        elif steps:
            await asyncio.sleep(_REPLICA_SECONDS)
        return steps

    async def _record(
        self,
        playbook: Playbook,
        erasure: Erasure,
        steps: int,
        stored: ErasureTerms,
        found: Found,
        runs: int,
    ) -> bool:
        """Says whether there was anything to erase. `steps` is how many preceded the search."""
        await self._state.views.sync(playbook.partition)
        history = await self._context.history(playbook)  # Events may have been dropped meanwhile.
        search, revision = ViewSearch(self._context, playbook, stored.terms), playbook.revision
        if erasure.ended or steps != len(erasure.steps):
            raise Conflict("stale", "Another gateway has taken this step.")
        views = await search.replacements(history, found, search_state=not steps)
        if not (found.records or views or runs):
            return False
        if any(view.continues for view in views):
            subjects = _first_bytes(sorted({*stored.found_subjects, *found.subjects}))
            await self._store(erasure.id, replace(stored, found_subjects=subjects))
        await self._context.submit(
            EraseEvents(
                **stamp(erasure.began.caller, playbook.id),
                erasure=erasure.id,
                expected_revision=revision,
                searched_to=Origin(found.history_id, found.end),
                offsets=pack_offsets(found.offsets),
                views=tuple(views),
                events=found.events,
                unreadable=found.unreadable,
                runs=runs,
            )
        )
        return True

    async def _end(self, playbook: Playbook, erasure: Erasure, *remnants: Remnant) -> None:
        deadlines = await BrokerFiles(self._context, self._writer, playbook).hurry(erasure)
        stamped = stamp(erasure.began.caller, playbook.id)
        # By its time, a later step is known to be the history's last trim.
        stamped["time"] = max([stamped["time"], *(step.time for step in erasure.steps)])
        clean_by = deadlines.clean and stamped["time"] + deadlines.clean
        await self._context.submit(
            EndErasure(**stamped, erasure=erasure.id, remnants=remnants, clean_by=clean_by)
        )

    async def _scrub(self, playbook: Playbook, erasure: Erasure) -> None:
        """The task of a playbook's oldest open erasure sees to the brokers' files for them all."""

        def open_ones() -> list[Erasure]:
            return [one for one in playbook.erasures.by_id.values() if one.ended and not one.closed]

        await self._remove_terms([erasure])
        await self._state.replica.changed.until(lambda: erasure.closed or open_ones()[0] is erasure)
        if not erasure.closed:
            # Again, as a gateway that lagged may have stored some after their erasure ended.
            await self._remove_terms(open_ones()[1:])
            await BrokerFiles(self._context, self._writer, playbook).tend(open_ones() or [erasure])

    async def _remove_terms(self, erasures: list[Erasure]) -> None:
        topic, ids = self._cluster.names.erasures, [e.id for e in erasures if e.history_end]
        if ids:
            await self._writer.append([ProducerRecord(topic, None, (), id) for id in ids])

    async def _store(self, erasure: str, terms: ErasureTerms) -> None:
        value = ERASURE_TERMS.encode(terms)
        await self._writer.append(
            [ProducerRecord(self._cluster.names.erasures, value, (), erasure)]
        )


def _stretch(erasure: Erasure, asked_at: Origin, history: History) -> tuple[int, int]:
    """Where the next search starts, and where producers' events are no longer taken."""
    searched = (one.searched_to for one in erasure.steps)
    start = max([history.start, *(to.start for to in searched if to.history_id == history.id)])
    return start, asked_at.start if asked_at.history_id == history.id else history.end


def _first_bytes(texts: Sequence[str]) -> tuple[str, ...]:
    room = _MAX_FOUND_SUBJECTS
    return tuple(text for text in texts if (room := room - len(text.encode()) - 2) >= 0)
