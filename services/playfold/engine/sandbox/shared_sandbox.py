"""A sandbox that several views use, one call at a time, and the calls that wait for it."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from playfold.engine.sandbox.process import SandboxUnavailable
from playfold.engine.sandbox.sandbox import Sandbox

# A call is overdue after this many timer ticks, and not after a fixed time. A busy event loop makes
# every call seem slow, and it delays the ticks just as much.
_TICKS = 4


class SharedSandbox:
    def __init__(self, sandbox: Sandbox, patience: float) -> None:
        """A call that lasts longer than `patience` seconds is overdue."""
        self.sandbox = sandbox
        self.view_bytes: dict[str, int] = {}
        """The size of the view of each key whose home is this process."""
        self.slow_keys: set[str] = set()
        """The keys whose last call was overdue."""
        self.busy = False
        self.overdue = False
        self._waiting: deque[asyncio.Future[bool]] = deque()
        self._released_at = 0.0
        self._tick_seconds = patience / _TICKS
        self._timer: asyncio.TimerHandle | None = None

    @property
    def calls(self) -> int:
        return self.busy + len(self._waiting)

    @property
    def idle_seconds(self) -> float:
        """0 while it is in use, and before its first use."""
        return 0 if self.busy or not self._released_at else time.monotonic() - self._released_at

    async def warm_up(self) -> None:
        """Starts its process. The caller has set `busy`, and this releases it."""
        try:
            with suppress(SandboxUnavailable):  # The next call meets the same fault.
                await self.sandbox.start()
        finally:
            self.release()

    async def acquire(self) -> bool:
        """Waits for the sandbox. Returns False, without it, if the running call is overdue."""
        if not self.busy:
            self.busy = True
            return True
        turn: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and turn.result():
                self.release()
            raise

    def release(self) -> None:
        while self._waiting:
            if not (turn := self._waiting.popleft()).done():
                return turn.set_result(True)
        self.busy, self._released_at = False, time.monotonic()

    @contextmanager
    def timing(self, key: str) -> Iterator[None]:
        """Times a call. While it is overdue, waiting calls are woken to try another process."""
        self._tick(_TICKS)
        try:
            yield
        finally:
            assert self._timer
            self._timer.cancel()
            if self.overdue and key in self.view_bytes:
                self.slow_keys.add(key)
            else:
                self.slow_keys.discard(key)
            self.overdue = False

    def leave(self, key: str) -> None:
        """Drops a key that no longer has its home here."""
        del self.view_bytes[key]
        self.slow_keys.discard(key)
        self.sandbox.forget(key)

    def _tick(self, left: int) -> None:
        if not left:
            self.overdue = True
            while self._waiting:
                if not (turn := self._waiting.popleft()).done():
                    turn.set_result(False)
        later = asyncio.get_running_loop().call_later
        self._timer = later(self._tick_seconds, self._tick, (left or _TICKS) - 1)
