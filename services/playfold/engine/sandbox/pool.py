"""The pool of a service's sandbox processes, which decides where each view's calls run.

Views share processes, since a process costs far more than most folds do. Each view, identified by a
key, has a home process that caches its program and its value. When a call there is slow, the
waiting calls move to another process, which is started if need be. So a slow view ends up with a
process to itself.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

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
from playfold.engine.sandbox.sandbox import Sandbox
from playfold.engine.sandbox.shared_sandbox import SharedSandbox
from playfold.engine.sandbox.worker import HELD_VIEW_BYTES

LIMIT = 32
IDLE_SECONDS = 60.0
PATIENCE_SECONDS = 0.06
SPREAD = min(8, 2 * (os.cpu_count() or 1))
"""Views that are busy at the same moment get processes of their own, up to this many.

That is two for each core, since a process waits for the event loop between calls.
"""
KEYS_PER_PROCESS = 64
"""The most views that share a process, unless the pool is at its limit."""


class Sandboxes:
    """The pool. A call may be cancelled at any moment, and one key's calls may run concurrently.

    A call raises `SandboxUnavailable` if Deno can't be started or the pool is closed. `plain` turns
    the incremental check off, which changes only the speed. `patience` is how many seconds a call
    may run before those that wait for its process go elsewhere.
    """

    def __init__(
        self,
        limit: int = LIMIT,
        plain: bool = False,
        time_limit: float = 10.0,
        *,
        idle_seconds: float = IDLE_SECONDS,
        patience: float = PATIENCE_SECONDS,
        spread: int = SPREAD,
    ) -> None:
        if limit < 1:
            raise ValueError(f"There must be room for at least one sandbox, not {limit}")
        self._limit = limit
        self._plain = plain
        self._time_limit = time_limit
        self._idle_seconds = idle_seconds
        self._patience = patience
        self._spread = spread
        # Concurrent calls per key are limited, so that one slow view cannot take every process.
        self._calls_per_key = max(min(2, limit - 1), limit // 4, 1)
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._processes: list[SharedSandbox] = []
        self._homes: dict[str, SharedSandbox] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = False

    def __len__(self) -> int:
        return len(self._processes)

    async def fold(
        self,
        key: str,
        program: Program,
        view: V,
        events: Sequence[bytes],
        masks: bytes,
        times: Sequence[int] = (),
        emits: bool = False,
        *,
        background: bool = False,
    ) -> Folded[V]:
        """Folds events into a view, and may stop early to let others have their turn.

        `EventPage` describes the arguments from `events` on. Work in the `background` gives way
        to other processes when the cores are busy.
        """
        if len(events) != len(masks):
            raise ValueError(f"There are {len(events)} events and {len(masks)} masks")
        if not events:
            return Folded(view, 0, 0, None, None, filters=FilterCounts.zero(program.filter_count))
        async with self._borrow(key, view, background) as sandbox:
            return await sandbox.fold(key, program, view, EventPage(events, masks, times, emits))

    async def answers(
        self,
        key: str,
        program: Program,
        questions: Sequence[Question],
        now_ms: int,
        look_up: LookUp | None = None,
    ) -> list[Answer | Fault]:
        """Answers the first few of the questions, and at least one. Only the last can fail.

        Either all of them have a view, or none has.
        """
        if program.answers_with_view and questions[0].view:
            return [Answer(one.view or b"", timeless=True) for one in questions]
        async with self._borrow(key, questions[-1].view) as sandbox:
            return await sandbox.answers(key, program, questions, now_ms, look_up)

    async def answer(
        self, key: str, program: Program, view: bytes | None, input: bytes, now_ms: int
    ) -> Answer | Fault:
        """As `answers`, for one question."""
        return (await self.answers(key, program, [Question(input, view)], now_ms))[0]

    def release(self, key: str) -> None:
        """Drops the key's cached program and view. Its process stays, for other keys."""
        if home := self._homes.pop(key, None):
            home.leave(key)

    async def close(self) -> None:
        """Ends every sandbox, busy or not, and waits until they are gone."""
        self._closed = True
        for process in list(self._processes):
            self._end(process)
        if self._tasks:
            await asyncio.wait(self._tasks)

    @asynccontextmanager
    async def _borrow(
        self, key: str, view: object, background: bool = False
    ) -> AsyncIterator[Sandbox]:
        size = len(view) if isinstance(view, bytes) else 0
        async with self._shares.setdefault(key, asyncio.Semaphore(self._calls_per_key)):
            while not await (process := self._place(key, size, background)).acquire():
                pass
            try:
                await process.sandbox.start()  # Starting is not timed as part of the call.
                with process.timing(key):
                    yield process.sandbox
            finally:
                process.release()

    def _place(self, key: str, size: int, background: bool) -> SharedSandbox:
        """Chooses the process for the key's next call, and makes it the key's home."""
        if self._closed:
            raise SandboxUnavailable("The sandboxes have been closed")
        home = chosen = self._homes.get(key)
        if not (chosen and _suits(chosen, key, size, background)):
            chosen = self._choose(key, size, background)
        if chosen.busy and len(chosen.view_bytes) > (chosen is home):
            chosen = self._spare(background) or chosen
        if chosen is not home:
            self.release(key)
            self._homes[key] = chosen
        chosen.view_bytes[key] = size
        return chosen

    def _choose(self, key: str, size: int, background: bool) -> SharedSandbox:
        """Picks a key's new home: a process with room, a new one, or else the least busy."""
        alike = self._alike(background)
        for process in sorted(alike, key=lambda process: len(process.view_bytes)):
            has_room = len(process.view_bytes) < KEYS_PER_PROCESS and not process.slow_keys
            if has_room and _suits(process, key, size, background):
                return process
        # A process cannot change its priority, so a full pool may end an idle one of the other
        # priority to make room. It does so for work that has no process at all, and for foreground
        # work whose processes are all overdue, if the background keeps one.
        others = self._alike(not background)
        blocked = not background and len(others) > 1 and all(p.overdue for p in alike)
        idle = next((process for process in others if not process.busy), None)
        if idle and len(self) == self._limit and (blocked or not alike):
            self._end(idle)
        if len(self) < self._limit:
            return self._add(background)
        home = self._homes.get(key)
        return min(alike or self._processes, key=lambda p: (p.overdue, p is not home, p.calls))

    def _spare(self, background: bool) -> SharedSandbox | None:
        """An idle process that is no key's home, or None. It may start one for a later call."""
        alike = self._alike(background)
        if unused := next((process for process in alike if not process.view_bytes), None):
            return None if unused.busy else unused
        if len(alike) < self._spread and len(self) < self._limit:
            process = self._add(background)
            process.busy = True
            self._in_background(process.warm_up())
        return None

    def _alike(self, background: bool) -> list[SharedSandbox]:
        """The processes that have this priority."""
        return [process for process in self._processes if process.sandbox.background == background]

    def _add(self, background: bool) -> SharedSandbox:
        sandbox = Sandbox(plain=self._plain, time_limit=self._time_limit, background=background)
        self._processes.append(process := SharedSandbox(sandbox, self._patience))
        self._end_if_idle(process)
        return process

    def _end_if_idle(self, process: SharedSandbox) -> None:
        """Ends the process if it has been idle for long enough, or else checks again later."""
        if process not in self._processes:
            return None
        left = self._idle_seconds - process.idle_seconds
        if left <= 0:
            return self._end(process)
        asyncio.get_running_loop().call_later(left, self._end_if_idle, process)

    def _end(self, process: SharedSandbox) -> None:
        self._processes.remove(process)
        for key in list(process.view_bytes):
            self.release(key)
        self._in_background(process.sandbox.close())

    def _in_background(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def _suits(process: SharedSandbox, key: str, size: int, background: bool) -> bool:
    """Whether the process has room for the view, is not overdue, and has the right priority."""
    others = sum(process.view_bytes.values()) - process.view_bytes.get(key, 0)
    has_room = others + size <= HELD_VIEW_BYTES
    return has_room and not process.overdue and process.sandbox.background == background
