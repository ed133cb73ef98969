"""One caller's stream of answers: what it has been sent, and the events that it is sent next."""

import asyncio
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import msgspec
from fastapi.sse import format_sse_event
from xxhash import xxh3_128_intdigest

from playfold.engine.documents.recall import RecallDocument
from playfold.engine.views.serving.answers import Output
from playfold.engine.views.serving.snapshots import WAIT_SECONDS
from playfold.platform.http.event_streams import EventStream, refusal_event
from playfold.platform.problems import Problem, Unavailable


def refusal_identity(problem: Problem) -> Hashable:
    """Equal for refusals that count as the same. A 503's ever-changing detail is ignored."""
    return problem.kind if isinstance(problem, Unavailable) else (problem.status, problem.detail)


class Watcher:
    def __init__(
        self,
        stream: EventStream,
        input_for: Callable[[RecallDocument], bytes],
        history_id: str,
        position: int,
    ) -> None:
        """No answer is sent from before `position` in the history with this id."""
        self.stream = stream
        self.position = position
        self.first: asyncio.Future[Problem | None] = asyncio.get_running_loop().create_future()
        """Done once there is something to send. It gives the problem, if that is a refusal."""
        self._input_for = input_for
        self._input: tuple[int, bytes] | None = None
        self._history_id = history_id
        self._offered: Hashable = None
        self._overdue: asyncio.TimerHandle | None = None

    def input(self, version: int, document: RecallDocument) -> bytes:
        """The input for this version, whose schema types the parameters. Raises a `Problem`."""
        if self._input is None or self._input[0] != version:
            self._input = version, self._input_for(document)
        return self._input[1]

    def accepts(self, history_id: str, position: int) -> bool:
        """Whether the view has reached this watcher's position.

        If it has not within `WAIT_SECONDS`, the watcher is sent a refusal.
        """
        if history_id != self._history_id:  # The topic was recreated, so its offsets began again.
            self._history_id, self.position = history_id, 0
        if position < self.position and self._overdue is None:
            detail = f"The view did not reach position {self.position} within {WAIT_SECONDS:g} s."
            later = asyncio.get_running_loop().call_later
            self._overdue = later(WAIT_SECONDS, self.refuse, Unavailable("behind", detail))
        return position >= self.position

    def answer(self, output: Output, provenance: Mapping[str, Any]) -> None:
        text, unknown_key = output.answer.output, output.unknown_key
        news = xxh3_128_intdigest(text), unknown_key, provenance["version"], provenance["partial"]
        if self._is_news(news, None):
            self.position = provenance["position"]
            unknown = {} if unknown_key is None else {"unknown_key": unknown_key}
            about = msgspec.json.encode({**provenance, **unknown}).decode()
            self.stream.offer(
                format_sse_event(event="provenance", data_str=about)
                + format_sse_event(data_str=text.decode(), id=str(self.position))
            )

    def refuse(self, problem: Problem) -> None:
        if self._is_news(refusal_identity(problem), problem):
            self.stream.offer(refusal_event(problem))

    def stop_waiting(self) -> None:
        if self._overdue:
            self._overdue.cancel()
            self._overdue = None

    def _is_news(self, news: Hashable, problem: Problem | None) -> bool:
        self.stop_waiting()
        if not self.first.done():
            self.first.set_result(problem)
        known, self._offered = self._offered, news
        return news != known
