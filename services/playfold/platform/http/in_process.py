"""Calling a service's own HTTP routes in process, so that MCP and the console repeat no rule."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote, urlencode

import httpx
from fastapi import FastAPI, Response
from starlette.types import Message, Receive, Scope, Send

from playfold.platform.http.replies import problem_reply
from playfold.platform.problems import Cause, InvalidInput, quoted

TOOL_ARGUMENTS = "playfold.tool_arguments"
"""In the scope of a request that an agent's tool made: the arguments as the agent gave them."""

TRANSPORT = "playfold.transport"
"""In the scope of a request that came over a connection: its asyncio transport."""

HTTP_ONLY = {"x-http-only": True}
"""Marks an OpenAPI parameter, or a body's `anyOf` branch, that tools and the console lack."""

_MAX_TARGET = 65_000
_OF_CONNECTION = ("type", "asgi", "http_version", "method", "scheme", "server", "client", TRANSPORT)
"""The members of a scope that do not depend on the route."""


@dataclass(frozen=True, slots=True)
class Route:
    """An operation, as the OpenAPI document describes it."""

    method: str
    path: str
    description: str
    parameters: dict[str, dict[str, Any]]
    body: dict[str, Any] | None
    """The schema of its JSON body."""


class InProcessClient:
    def __init__(self, app: FastAPI) -> None:
        self._app = app

    @cached_property
    def routes(self) -> dict[str, Route]:
        return {
            described["operationId"]: _route(method, path, described)
            for path, methods in self._app.openapi()["paths"].items()
            for method, described in methods.items()
        }

    async def call(
        self,
        operation: str,
        arguments: Mapping[str, Any],
        token: str | None,
        *,
        as_tool: Mapping[str, Any] | None = None,
    ) -> httpx.Response:
        """The arguments are the route's path, query and body fields, flat. A refusal is a reply.

        The body of a route that takes more than an object is the argument `event`.
        """
        route = self.routes[operation]
        try:
            target, body = _target(route, arguments), _body(route, arguments)
        except InvalidInput as problem:
            reply = problem_reply(problem)
            return httpx.Response(
                reply.status_code, headers=reply.headers, content=bytes(reply.body)
            )

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            await self._app({**scope, TOOL_ARGUMENTS: as_tool}, receive, send)

        headers = {b"Content-Type": b"application/json"}
        if token is not None:
            headers[b"Authorization"] = b"Bearer " + token.encode(errors="replace")
        request = httpx.Request(
            route.method, f"http://localhost{target}", headers=headers, content=body
        )
        response = await httpx.ASGITransport(app, False).handle_async_request(request)
        await response.aread()
        return response

    def forward(
        self, operation: str, arguments: Mapping[str, Any], token: str | None, accept: str
    ) -> Response:
        """A reply that hands its connection to an operation without a body, which may stream."""
        headers = [(b"accept", accept.encode())]
        if token is not None:
            headers.append((b"authorization", b"Bearer " + token.encode(errors="replace")))
        return _Forward(self._app, _target(self.routes[operation], arguments), headers)


class _Forward(Response):
    """Its own headers are added to those that the operation replies with."""

    def __init__(self, app: FastAPI, target: str, headers: list[tuple[bytes, bytes]]) -> None:
        self.status_code, self.background, self.raw_headers = 200, None, []
        self._app = app
        path, _, query = target.partition("?")
        self._request = {
            "path": unquote(path),
            "raw_path": path.encode(),
            "query_string": query.encode(),
            "headers": headers,
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = list(dict(self.raw_headers + message["headers"]).items())
            await send(message)

        connection = {name: scope[name] for name in _OF_CONNECTION if name in scope}
        await self._app(connection | self._request, receive, send_with_headers)


def _route(method: str, path: str, described: dict[str, Any]) -> Route:
    body = described.get("requestBody", {}).get("content", {}).get("application/json")
    schema = body and body["schema"]
    if schema and "anyOf" in schema:
        schema = schema | {"anyOf": _offered(schema["anyOf"])}
    parameters = {one["name"]: one for one in _offered(described.get("parameters", []))}
    description = described.get("description", "")
    return Route(method.upper(), path, description, parameters, schema)


def _offered(parts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [part for part in parts if HTTP_ONLY.keys().isdisjoint(part)]


def _target(route: Route, arguments: Mapping[str, Any]) -> str:
    steps, query = {}, {}
    for name, parameter in route.parameters.items():
        value = arguments.get(name)
        if parameter["in"] == "path":
            if value is None:
                raise _wrong(name, "it is required")
            # No argument may lead out of its own step, and so to another operation.
            if not isinstance(value, str) or "/" in value or not value.strip("."):
                raise _wrong(name, "give it as a name, with no slash")
            steps[name] = quote(value, errors="replace")
        elif parameter["in"] == "query" and value is not None:
            query[name] = value if isinstance(value, str) else json.dumps(value)
    target = f"{route.path.format_map(steps)}?{urlencode(query, errors='replace')}"
    if len(target) > _MAX_TARGET:
        raise InvalidInput(f"The arguments need a URL of more than {_MAX_TARGET:,} characters.")
    return target


def _body(route: Route, arguments: Mapping[str, Any]) -> bytes | None:
    rest = {name: value for name, value in arguments.items() if name not in route.parameters}
    if route.body and route.body.get("type") == "object":
        return json.dumps(rest).encode()
    if route.body and "event" not in rest:
        raise _wrong("event", "it is required")
    event = json.dumps(rest.pop("event")).encode() if route.body else None
    for name in rest:
        raise _wrong(name, "this operation does not take it")
    return event


def _wrong(name: str, rule: str) -> InvalidInput:
    return InvalidInput(f"The argument {quoted(name)}: {rule}.", [Cause(rule, f"/{name[:80]}")])
