"""A sandbox: restarts its process when users' code kills it, and finds the event at fault.

A process that dies can't say on which event, so the page is run again with tracing on. The event
is blamed only after `TRIES` fresh processes have died on it, since the machine may be at fault, or
other views that shared the process.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from playfold.engine.sandbox.compilation import Program
from playfold.engine.sandbox.process import SandboxUnavailable
from playfold.engine.sandbox.results import (
    Answer,
    EventPage,
    Fault,
    FilterCounts,
    Folded,
    LookUp,
    Question,
    V,
)
from playfold.engine.sandbox.worker import PAGE_SECONDS, Died, Trace, Worker

TRIES = 3

_OUTPUT_BYTES = 2 << 20


class Sandbox:
    """Takes one call at a time, and has at most one process."""

    def __init__(self, *, plain: bool, time_limit: float, background: bool = False) -> None:
        self.background = background
        self._plain = plain
        self._plain_keys: set[str] = set()
        self._time_limit = time_limit
        self._worker: Worker | None = None
        self._starting = asyncio.Lock()
        self._closed = False

    async def fold(self, key: str, program: Program, view: V, page: EventPage) -> Folded[V]:
        # The first attempt is not traced, so it can't tell which event kills the process. It
        # doesn't count towards `TRIES`, and has a shorter time limit.
        with suppress(Died):
            worker = await self._usual_worker()
            seconds = PAGE_SECONDS + self._time_limit / 4
            return await worker.fold(key, program, view, page, seconds)
        try:
            return await self._find_fault(key, program, view, page)
        finally:
            self._kill()

    async def answers(
        self,
        key: str,
        program: Program,
        questions: Sequence[Question],
        now_ms: int,
        look_up: LookUp | None,
    ) -> list[Answer | Fault]:
        """Answers the first few of the questions, and at least one. Only the last can fail."""
        if len(questions) > 1:
            with suppress(Died):
                worker, seconds = await self._usual_worker(), PAGE_SECONDS + self._time_limit / 4
                return await worker.answers(key, program, questions, now_ms, look_up, seconds)
        # Ask one at a time, so that if the process dies, the question at fault is known.
        results: list[Answer | Fault] = []
        room = _OUTPUT_BYTES
        for question in questions:
            results.append(await self._answer_alone(key, program, question, now_ms, look_up))
            last = results[-1]
            if isinstance(last, Fault) or (room := room - len(last.output)) <= 0:
                break
        return results

    async def start(self) -> None:
        """Starts its process, if none is running. Each call would also do that."""
        await self._usual_worker()

    def forget(self, key: str) -> None:
        self._plain_keys.discard(key)
        if self._worker is not None:
            self._worker.forget(key)

    async def close(self) -> None:
        """A call that is under way raises `SandboxUnavailable`."""
        self._closed = True
        async with self._starting:
            if self._worker is not None:
                await self._worker.process.close()

    async def _answer_alone(
        self, key: str, program: Program, question: Question, now_ms: int, look_up: LookUp | None
    ) -> Answer | Fault:
        """A caller is waiting, so a crash is retried only once, and a time-out is not retried."""
        call = key, program, [question], now_ms, look_up, self._time_limit
        try:
            return (await (await self._usual_worker()).answers(*call))[0]
        except Died as death:
            if death.fault.kind == "time":
                return death.fault
        try:
            return (await (await self._fresh_worker("lines")).answers(*call))[0]
        except Died as death:
            self._check_open()
            return death.fault
        finally:
            self._kill()

    async def _find_fault(self, key: str, program: Program, view: V, page: EventPage) -> Folded[V]:
        """Folds the page with tracing. If the process dies, retries the event at fault alone."""
        try:
            worker = await self._fresh_worker("events")
            # The last event of a page may start as the page's own time runs out.
            return await worker.fold(key, program, view, page, PAGE_SECONDS + self._time_limit)
        except Died as death:
            at, kind = death.event or 0, death.fault.kind

        before = Folded(view, 0, 0, None, None)
        if at:
            before = await self._find_fault(key, program, view, page.part(0, at))
            if before.consumed < at:
                return before
        alone = await self._try_alone(key, program, before.view, page.part(at, at + 1))
        if kind == "memory" and alone.consumed:
            # The write barrier's bookkeeping overflowed the heap, and would do so again.
            self._plain_keys.add(key)
        last_emissions = tuple(replace(one, index=at) for one in alone.emissions)
        return replace(
            alone,
            consumed=at + alone.consumed,
            folded=before.folded + alone.folded,
            last=at if alone.folded else before.last,
            steps=before.steps + alone.steps,
            full_checks=before.full_checks + alone.full_checks,
            filters=before.filters.followed_by(alone.filters, at),
            emissions=before.emissions + last_emissions,
        )

    async def _try_alone(self, key: str, program: Program, view: V, event: EventPage) -> Folded[V]:
        """Retries one event without the incremental check, whose memory must not cause a stall."""
        for _ in range(TRIES - 1):
            try:
                worker = await self._fresh_worker("lines")
                return await worker.fold(key, program, view, event, self._time_limit)
            except Died as death:
                fault = death.fault
        self._check_open()
        return Folded(view, 0, 0, None, fault, filters=FilterCounts.zero(program.filter_count))

    async def _usual_worker(self) -> Worker:
        if self._worker is not None and self._worker.process.alive:
            return self._worker
        return await self._fresh_worker(None)

    async def _fresh_worker(self, trace: Trace) -> Worker:
        async with self._starting:
            if self._worker is not None:
                await self._worker.process.close()
            self._check_open()
            # Traced runs decide whether a view stalls, so they get normal CPU priority.
            background = self.background and trace is None
            self._worker = await Worker.start(
                is_plain=lambda key: trace == "lines" or self._plain or key in self._plain_keys,
                trace=trace,
                background=background,
            )
            return self._worker

    def _check_open(self) -> None:
        """Closing kills the process, which must not be reported as a fault in the user's code."""
        if self._closed:
            raise SandboxUnavailable("The sandbox has been closed")

    def _kill(self) -> None:
        if self._worker is not None:
            self._worker.process.kill()
