"""One request to the console: who makes it, and the operations that it calls in their name."""

import asyncio
from typing import Annotated, Any

import httpx
from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse

from playfold.gateway.console.addresses import address_of
from playfold.gateway.console.refusals import TITLES, lacking_role, worded
from playfold.gateway.console.rendering import render
from playfold.platform.access import ANONYMOUS, Caller
from playfold.platform.http.event_streams import EVENT_STREAM
from playfold.platform.http.in_process import InProcessClient
from playfold.platform.problems import Forbidden, Unauthenticated
from playfold.platform.tokens import LocalToken, Tokens

COOKIE = "playfold_console"
PAGE = 50
ALL = 1000
"""The longest page of a list."""


class Refused(Exception):
    """An operation's refusal, worded for a page. It is falsy, so a template can test a result."""

    def __init__(self, problem: dict[str, Any], *, of_input: bool = False) -> None:
        super().__init__(problem["detail"])
        self.status: int = problem["status"]
        self.title: str = TITLES.get(self.status, problem["title"])
        self.detail = worded(problem, of_input=of_input)
        self.kind: str | None = problem.get("kind")
        self.by_line = [error for error in problem.get("errors", ()) if "line" in error]

    def __bool__(self) -> bool:
        return False


class Visit:
    def __init__(self, request: Request) -> None:
        self._client: InProcessClient = request.app.state.console_client
        self._tokens: Tokens | LocalToken = request.app.state.tokens
        self.is_local = isinstance(self._tokens, LocalToken)
        """Whether the gateway has no tokens file, so that only bots need signing in."""
        self.address = address_of(request)
        self.query = request.query_params
        self.form: dict[str, str] = getattr(request.state, "form", {})
        self.is_refresh = "playfold-refresh" in request.headers
        """Whether the page's script sent this request, and so will use only the live parts."""
        # A cookie that is not known, such as one from a gateway on another port, counts as none.
        cookie = request.cookies.get(COOKIE, "")
        known = self.holder_of(cookie)
        self._token = cookie if known else None
        self.signed_in = known is not None
        self.caller = known or (ANONYMOUS if self.is_local else None)

    def holder_of(self, token: str) -> Caller | None:
        try:
            caller = self._tokens.caller(token)
        except Unauthenticated:
            return None
        return None if caller.anonymous else caller

    def may(self, operation: str) -> bool:
        """Whether to offer the operation on the page. Its route does the real check."""
        return self.caller is not None and self.caller.may(operation)

    async def call(self, operation: str, /, **arguments: object) -> httpx.Response:
        given = {name: value for name, value in arguments.items() if value is not None}
        reply = await self._client.call(operation, given, self._token)
        if not reply.is_error:
            return reply
        problem = reply.json()
        turned_away = reply.status_code in (Unauthenticated.status, Forbidden.status)
        if turned_away and self.caller and not self.may(operation):
            problem["detail"] = lacking_role(self.caller, operation)
        raise Refused(problem, of_input=operation == "get_answer")

    def stream(self, operation: str, /, **arguments: object) -> Response:
        """The operation's own reply, as server-sent events for the page's script."""
        return self._client.forward(operation, arguments, self._token, EVENT_STREAM)

    async def get(self, operation: str, /, **arguments: object) -> Any:
        return (await self.call(operation, **arguments)).json()

    async def attempt(self, operation: str, /, **arguments: object) -> Any:
        """As `get`, but returns a refusal instead of raising it, for the page to show."""
        try:
            return await self.get(operation, **arguments)
        except Refused as refused:
            return refused

    async def part(self, operation: str, /, **arguments: object) -> Any:
        """As `attempt`, but returns None if the visitor may not call the operation."""
        return await self.attempt(operation, **arguments) if self.may(operation) else None

    def status_of(self, result: object) -> int:
        """The HTTP status of a page that shows `result`. A refresh always gets 200."""
        return result.status if isinstance(result, Refused) and not self.is_refresh else 200

    async def page(self, template: str, status: int = 200, /, **context: object) -> Response:
        # A page of large events is slow to colour, and the gateway has answers to give meanwhile.
        html = await asyncio.to_thread(render, template, visit=self, **context)
        return HTMLResponse(html, status)


async def _signed_in(request: Request) -> Visit:
    visit = Visit(request)
    if visit.caller is None:
        raise Unauthenticated("You are not signed in, so nothing was changed.")
    return visit


Visitor = Annotated[Visit, Depends(_signed_in)]
