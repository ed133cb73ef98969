"""The `/mcp` route."""

import asyncio
import importlib

from fastapi import FastAPI, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from playfold.platform.http.operations import authenticate


class Mcp:
    """Serves `/mcp`. The SDK takes half a second to import, so that waits for the first request."""

    def __init__(self, app: FastAPI) -> None:
        self._app = app
        self._wanted = asyncio.Event()
        self._transport: asyncio.Future[ASGIApp] = asyncio.get_running_loop().create_future()
        app.add_route("/mcp", self, include_in_schema=False)  # type: ignore[arg-type]

    async def run(self) -> None:
        await self._wanted.wait()
        await asyncio.to_thread(importlib.import_module, "playfold.gateway.mcp_server")
        from playfold.gateway.mcp_server import mcp_transport

        transport = mcp_transport(self._app)
        async with transport.run():
            self._transport.set_result(transport.handle_request)
            await asyncio.Future()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["caller"] = await authenticate(Request(scope))
        self._wanted.set()
        await (await asyncio.shield(self._transport))(scope, receive, send)
