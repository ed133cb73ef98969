"""What happens around every page: a form is checked and read, and a refusal becomes a page."""

import logging
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute

from playfold.gateway.console.addresses import address, address_of
from playfold.gateway.console.forms import read_form, require_own_page
from playfold.gateway.console.visits import Refused, Visit
from playfold.platform.http.replies import as_problem
from playfold.platform.problems import Problem, Unauthenticated

log = logging.getLogger(__name__)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no-referrer a browser would also blank the Origin of the console's own posts.
    "Referrer-Policy": "same-origin",
    # A deleted memory must not live on in a browser's cache.
    "Cache-Control": "no-store",
}


class Page(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                if request.method != "GET":
                    require_own_page(request)
                    request.state.form = await read_form(request)
                reply = await handle(request)
            except Refused as refused:
                reply = await _refusal(request, refused)
            except Exception as error:
                problem = as_problem(request, error)
                if problem.status == Problem.status:
                    log.exception("The console's page %s failed", self.name)
                reply = await _refusal(request, Refused(problem.as_json()))
            for name, value in _HEADERS.items():
                reply.headers.setdefault(name, value)
            return reply

        return guarded


async def _refusal(request: Request, refused: Refused) -> Response:
    if refused.status == Unauthenticated.status and request.method == "GET":
        return RedirectResponse(address("sign-in", then=address_of(request)), 303)
    # The page that the form was on cannot be shown, but what was typed there need not be lost.
    visit = Visit(request)
    typed = visit.form.get("text") or visit.form.get("instructions") or visit.form.get("source")
    return await visit.page("refusal.html", refused.status, refusal=refused, typed=typed)
