"""Signing in and out. The cookie holds the token itself, so any replica can serve the next page."""

import re

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from playfold.gateway.console.addresses import ROOT, address
from playfold.gateway.console.routing import Page
from playfold.gateway.console.visits import COOKIE, Visit
from playfold.problems import Forbidden

SESSION_SECONDS = 12 * 3600
_OWN_PAGE = re.compile(rf"{ROOT}(/[\w%-]+)*(\?[!-~]*)?", re.ASCII)

router = APIRouter(route_class=Page)


@router.get("/sign-in")
async def sign_in_page(request: Request) -> Response:
    visit = Visit(request)
    then = _own(visit.query.get("then", ""))
    if visit.caller:
        return RedirectResponse(then, 303)
    return await visit.page("sign_in.html", then=then, unknown=False)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    visit = Visit(request)
    token, then = visit.form.get("token", "").strip(), _own(visit.form.get("then", ""))
    reply = RedirectResponse(then, 303)
    if visit.tokens is None:
        return reply
    if visit.tokens.caller(token.encode()) is None:
        return await visit.page("sign_in.html", Forbidden.status, then=then, unknown=True)
    # The gateway speaks plain HTTP. Only the browser knows whether there is TLS in front of it.
    secure = request.headers.get("origin", "").startswith("https://")
    reply.set_cookie(COOKIE, token, SESSION_SECONDS, path=ROOT, secure=secure, httponly=True)
    return reply


@router.post("/sign-out")
async def sign_out() -> Response:
    reply = RedirectResponse(address("sign-in"), 303)
    reply.delete_cookie(COOKIE, path=ROOT, httponly=True)
    return reply


def _own(then: str) -> str:
    """A link to the sign-in page must not be able to send its visitor to another site."""
    return then if _OWN_PAGE.fullmatch(then) else ROOT
