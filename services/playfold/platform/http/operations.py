"""What happens around every operation: who is calling, whether they may, and how long it took."""

import inspect
import time
from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import wraps
from typing import Annotated, Any, Protocol, cast

from fastapi import Depends, Request, Response
from fastapi.routing import APIRoute

from playfold.platform.access import TAKE_URL_TOKEN, URL_TOKEN, Caller, Role
from playfold.platform.http.bodies import Body
from playfold.platform.http.in_process import TOOL_ARGUMENTS
from playfold.platform.http.replies import as_problem, json_reply
from playfold.platform.metrics import REQUEST_SECONDS
from playfold.platform.problems import BadRequest, Forbidden, Problem, Unauthenticated
from playfold.platform.tokens import LocalToken, Tokens

RUN_TOKEN_PREFIX = "pf_run."

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class RunTokens(Protocol):
    """Only a gateway takes a run's token, since only it can store what the run has read."""

    async def caller(self, token: str) -> Caller: ...

    async def attend(self, operation: str, request: Request, handle: Handler) -> Response: ...


class Operation(APIRoute):
    """A route whose name `access.ALLOWED` lacks fails for everyone, so none is left open.

    A handler's `Body` parameter is read by `Body.read`, and msgspec encodes what it returns.
    """

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        @wraps(endpoint)
        async def encoded(**arguments: Any) -> Response:
            result, status = await endpoint(**arguments), self.status_code or 200
            return result if isinstance(result, Response) else json_reply(result, status)

        for name, model in inspect.get_annotations(endpoint).items():
            if isinstance(model, type) and issubclass(model, Body):
                options["openapi_extra"] = model.documented() | (options["openapi_extra"] or {})
                endpoint.__annotations__[name] = Annotated[model, Depends(model.read)]
        super().__init__(path, encoded, **options)

    def get_route_handler(self) -> Handler:
        handle, name = super().get_route_handler(), self.name

        async def guarded(request: Request) -> Response:
            began, status = time.perf_counter(), Problem.status
            try:
                in_url = name in TAKE_URL_TOKEN and URL_TOKEN in request.query_params
                caller = _caller_in_url(request) if in_url else await authenticate(request)
                request.scope["caller"] = caller
                caller.authorize(name, request.path_params.get("playbook"))
                if caller.run:
                    run_tokens: RunTokens = request.app.state.run_tokens
                    reply = await run_tokens.attend(name, request, handle)
                else:
                    reply = await handle(request)
                if in_url:  # As RFC 6750 asks, so that no shared cache keeps the URL.
                    reply.headers["Cache-Control"] = "private"
                status = reply.status_code
                return reply
            except Exception as error:
                status = as_problem(request, error).status
                raise
            finally:
                REQUEST_SECONDS.labels(name, status).observe(time.perf_counter() - began)

        return guarded


def caller_of(request: Request) -> Caller:
    return cast(Caller, request.scope["caller"])


def bearer_of(request: Request) -> str | None:
    """None without an Authorization header, and empty with one of another scheme."""
    header = request.headers.get("authorization")
    if header is None:
        return None
    scheme, _, token = header.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _caller_in_url(request: Request) -> Caller:
    """Senders and proxies show and log URLs, so a token in one must be good only for publishing."""
    token, *more = request.query_params.getlist(URL_TOKEN)
    if more or bearer_of(request):
        raise BadRequest(f"Send one token, either as `Authorization: Bearer …` or as {URL_TOKEN}.")
    tokens: Tokens | LocalToken = request.app.state.tokens
    caller = tokens.caller(token)
    if caller.roles != {Role.PRODUCER}:
        raise Forbidden(
            "A token in a URL must have the role producer and no other. Make one with "
            "`playfold token new`, and replace this one, which may now be in a log."
        )
    return caller


async def authenticate(request: Request) -> Caller:
    token = bearer_of(request)
    if token and token.startswith(RUN_TOKEN_PREFIX):
        run_tokens: RunTokens | None = request.app.state.run_tokens
        if run_tokens is None:
            raise Unauthenticated("A run's token works only at a gateway.")
        caller = await run_tokens.caller(token)
    else:
        tokens: Tokens | LocalToken = request.app.state.tokens
        caller = tokens.caller(token)
    return caller if request.scope.get(TOOL_ARGUMENTS) is None else replace(caller, by_tool=True)
