"""Asks models from a thread of their own.

Their libraries take seconds to import, and build their types on first use, which must not block
the runner's event loop. They are imported at the first call, so they need not even be installed
until then.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, Any, Self, TypeVar

from playfold.agents.bots.replay_tools import ReplayTools
from playfold.agents.reasoning.document import ReasoningFunction
from playfold.agents.reasoning.models.results import Completion, ReplayOutcome, Tally
from playfold.agents.reasoning.rendering import Prompt
from playfold.platform.problems import Unavailable

if TYPE_CHECKING:
    from playfold.agents.reasoning.models.providers import Providers

T = TypeVar("T")

REPLAY_TIMEOUTS = 5
"""A replay has many turns, and may take as long as this many calls."""
_CLOSE_SECONDS = 3


class Models:
    """Use it in `async with`. Any number of calls may be under way, and each may be cancelled."""

    def __init__(self, timeout: float) -> None:
        """`timeout` is the seconds that one call may take, with all its retries."""
        self._timeout = timeout
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="models", daemon=True)
        self._providers: Providers | None = None

    async def __aenter__(self) -> Self:
        self._thread.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        closing = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._close(), self._loop))
        # A library may still be loading, or may ignore a cancellation. The thread is then left to
        # end with the process, and another runner repeats the call.
        if not (await asyncio.wait([closing], timeout=_CLOSE_SECONDS))[0]:
            closing.cancel()
            return
        closing.result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        await asyncio.to_thread(self._thread.join)
        self._loop.close()

    async def ask(self, function: ReasoningFunction, prompt: Prompt, tally: Tally) -> Completion:
        """Raises `Unavailable` (`model`), or `Conflict` (`unworkable`)."""

        async def work(providers: "Providers") -> Completion:
            from playfold.agents.reasoning.models.completion import complete

            return await complete(providers, function, prompt, tally)

        return await self._call(function.model, work, self._timeout)

    async def replay(
        self,
        model: str,
        instructions: str,
        replay_tools: ReplayTools,
        tally: Tally,
        before_turn: Callable[[], Coroutine[Any, Any, None]],
    ) -> ReplayOutcome:
        """Raises as `ask` does. Another thread uses `replay_tools` until this returns.

        `before_turn` runs on the caller's event loop before each request, and may raise to stop it.
        """
        caller = asyncio.get_running_loop()

        async def on_callers_loop() -> None:
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(before_turn(), caller))

        async def work(providers: "Providers") -> ReplayOutcome:
            from playfold.agents.reasoning.models.replay import replay

            return await replay(
                providers, model, instructions, replay_tools, tally, on_callers_loop
            )

        return await self._call(model, work, REPLAY_TIMEOUTS * self._timeout)

    async def _call(
        self, model: str, work: Callable[["Providers"], Awaitable[T]], seconds: float
    ) -> T:
        assert self._thread.is_alive(), "Models is used outside its `async with`"

        async def bounded() -> T:
            providers = self._load()
            try:
                async with asyncio.timeout(seconds):
                    return await work(providers)
            except TimeoutError:
                raise Unavailable(
                    "model",
                    f"{model} did not answer within {seconds:g} s. "
                    "If it needs longer, raise the runner's PLAYFOLD_MODEL_SECONDS.",
                ) from None

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(bounded(), self._loop))

    def _load(self) -> "Providers":
        if self._providers is None:
            try:
                from playfold.agents.reasoning.models.providers import Providers
            except ImportError:
                raise Unavailable(
                    "model",
                    "The runner has no model libraries. Run `pip install '.[runner]'` in "
                    "Playfold's source, and start the runner again.",
                ) from None
            self._providers = Providers()
        return self._providers

    async def _close(self) -> None:
        calls = asyncio.all_tasks() - {asyncio.current_task()}
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
        if self._providers:
            await self._providers.close()
        await self._loop.shutdown_asyncgens()
