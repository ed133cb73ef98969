"""Replies that stay open, as server-sent events: their limit, their keep-alives and their end.

Starlette's and FastAPI's own streams queue every event, and cannot end while a caller has stopped
reading. These keep only the latest event.
"""

import asyncio
import json
import re
import resource
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from fastapi import Request, Response
from fastapi.sse import format_sse_event
from starlette.types import Receive, Scope, Send

from playfold.platform.http.in_process import TRANSPORT
from playfold.platform.http.operations import bearer_of, caller_of
from playfold.platform.metrics import WATCHERS
from playfold.platform.problems import Forbidden, Problem, Unavailable
from playfold.platform.tokens import LocalToken, Tokens

EVENT_STREAM = "text/event-stream"

MAX_STREAMS = 10_000
KEEP_ALIVE_SECONDS = 15

_CHECK_SECONDS = 1
_ENDING_SECONDS = 2
"""How long a caller has to take the end of its stream, before its connection is dropped."""
_UNSENT_BYTES = 16 << 10
_KEEP_ALIVE = format_sse_event(comment="keep-alive")
_QUALITY = re.compile(r";\s*q=([01](?:\.[0-9]{0,3})?)")
_HEADERS = {
    "Content-Type": EVENT_STREAM,
    "Cache-Control": "no-store",
    "Vary": "Accept",
    "Connection": "close",
    "X-Accel-Buffering": "no",  # Or nginx would hold events back.
}


def wants_event_stream(request: Request) -> bool:
    """Whether `Accept` prefers a stream to JSON: by their qualities, or else by their order."""
    accept = request.headers.get("accept", "").lower()
    if EVENT_STREAM not in accept:
        return False
    qualities: dict[str, float] = {}
    for entry in accept.split(","):
        if (type := entry.partition(";")[0].strip()) in (EVENT_STREAM, "application/json"):
            qualities[type] = float(given[1]) if (given := _QUALITY.search(entry)) else 1
    best = max(qualities, key=qualities.__getitem__, default=None)
    return best == EVENT_STREAM and qualities[best] > 0


def refusal_event(problem: Problem) -> bytes:
    return format_sse_event(event="refusal", data_str=json.dumps(problem.as_json()))


class EventStream(Response):
    """Sends what it is offered. While the caller is slow, each offer replaces the one before."""

    def __init__(self) -> None:
        self.status_code, self.background = 200, None
        self.init_headers(_HEADERS)
        self.on_close: list[Callable[[], None]] = []
        self._next = b""
        self._ended = False
        self._due = asyncio.Event()
        self._transport: asyncio.Transport | None = None

    def offer(self, events: bytes) -> None:
        if not self._ended:
            self._next = events
            self._due.set()

    def end(self, problem: Problem | None = None) -> None:
        """The problem takes the place of whatever is still to be sent."""
        if self._ended:
            return
        if problem:
            self.offer(refusal_event(problem))
        self._ended = True
        self._due.set()
        if self._transport:
            asyncio.get_running_loop().call_later(_ENDING_SECONDS, self._transport.abort)

    def close(self) -> None:
        """Sending does this at its end. Call it for a stream that will never be sent."""
        self._ended = True
        while self.on_close:
            self.on_close.pop()()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        listening = asyncio.create_task(self._end_on_disconnect(receive))
        try:
            self._transport = scope.get(TRANSPORT)
            if self._transport and not self._transport.is_closing():
                _allow_no_backlog(self._transport)
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            while self._next or not self._ended:
                body = await self._take()
                await send({"type": "http.response.body", "body": body, "more_body": True})
                del body  # An idle stream would hold it until the next.
            await send({"type": "http.response.body"})
        finally:
            listening.cancel()
            self.close()

    async def _take(self) -> bytes:
        try:
            async with asyncio.timeout(KEEP_ALIVE_SECONDS):
                await self._due.wait()
        except TimeoutError:
            return _KEEP_ALIVE
        self._due.clear()
        events, self._next = self._next, b""
        return events

    async def _end_on_disconnect(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self._transport = None
        self.end()


def _allow_no_backlog(transport: asyncio.Transport) -> None:
    """Makes `send` wait for a slow caller, where megabytes of old events would be buffered."""
    transport.set_write_buffer_limits(0)
    with suppress(OSError, AttributeError):  # Not every kernel or build of Python has the option.
        connection = transport.get_extra_info("socket")
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)


class _Permission(NamedTuple):
    """What a stream's caller must go on being allowed."""

    token: str | None
    operation: str
    playbook: str | None


class EventStreams:
    """A service's open streams. Each ends when its token is revoked, or the service stops."""

    def __init__(self) -> None:
        self._streams: dict[_Permission, set[EventStream]] = {}
        self._count = 0
        self._supervisor: asyncio.Task[None] | None = None
        WATCHERS.set_function(lambda: self._count)

    def open(self, request: Request, operation: str) -> EventStream:
        """Counts towards the limit until it is closed."""
        if caller_of(request).run:
            raise Forbidden(
                "A run's token cannot open a stream, because every reply to a run is recorded "
                f"with it. Ask without `Accept: {EVENT_STREAM}`."
            )
        if self._count >= (limit := _limit()):
            raise Unavailable("busy", f"This service has {limit:,} watchers, which is its limit.")
        stream = EventStream()
        permission = _Permission(bearer_of(request), operation, request.path_params.get("playbook"))
        self._streams.setdefault(permission, set()).add(stream)
        self._count += 1
        stream.on_close.append(lambda: self._remove(permission, stream))
        if self._supervisor is None or self._supervisor.done():
            state = request.app.state
            self._supervisor = asyncio.create_task(self._supervise(state.tokens, state.stopping))
        return stream

    def _remove(self, permission: _Permission, stream: EventStream) -> None:
        self._count -= 1
        self._streams[permission].remove(stream)
        if not self._streams[permission]:
            del self._streams[permission]

    async def _supervise(self, tokens: Tokens | LocalToken, stopping: asyncio.Event) -> None:
        """Checks each token once, however many streams it has."""
        while self._streams and not stopping.is_set():
            for (token, operation, playbook), streams in self._streams.items():
                try:
                    tokens.caller(token).authorize(operation, playbook)
                except Problem as problem:
                    for stream in streams:
                        stream.end(problem)
            with suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), _CHECK_SECONDS)
        for streams in self._streams.values():
            for stream in streams:
                stream.end()


def _limit() -> int:
    """Half of the files that it may open are kept for Kafka, its cache and other requests."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return MAX_STREAMS if files == resource.RLIM_INFINITY else min(MAX_STREAMS, files // 2)
