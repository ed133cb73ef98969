"""Running a service: its work and its HTTP server, until a signal or a failure."""

import asyncio
import faulthandler
import signal
import socket
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, cast

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from playfold.platform.http.in_process import TRANSPORT
from playfold.platform.http.middleware import MetricsPort
from playfold.platform.signals import alongside

_DRAIN_SECONDS = 10
_STOP_SECONDS = 18
"""A service that has not exited by then prints its threads' stacks, and exits with status 1."""


class _Protocol(HttpToolsProtocol):
    """ASGI has no way to drop a caller that has stopped reading, so streams get the transport."""

    def on_message_begin(self) -> None:
        super().on_message_begin()
        cast(dict[str, Any], self.scope)[TRANSPORT] = self.transport


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        faulthandler.dump_traceback_later(_STOP_SECONDS, exit=True)
        cast(FastAPI, self.config.app).state.stopping.set()
        await super().shutdown(sockets)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        # uvicorn would raise the signal again afterwards, before the service has left its group.
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self.handle_exit, number, None)
        yield


async def serve(
    app: FastAPI,
    listener: socket.socket,
    *work: Coroutine[Any, Any, None],
    metrics: socket.socket | None = None,
) -> None:
    """Sets `app.state.stopping` on a signal, so that long polls and streams can end in time."""
    app.state.stopping = asyncio.Event()
    if metrics:
        app.add_middleware(MetricsPort, port=metrics.getsockname()[1])
    config = uvicorn.Config(
        app,
        http=_Protocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    async with alongside(*work):
        await _Server(config).serve([listener, metrics] if metrics else [listener])
