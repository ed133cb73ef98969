"""The web console. It holds no rule: each page calls the gateway's operations as its visitor."""

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import RedirectResponse

from playfold.gateway.console import assets
from playfold.gateway.console.addresses import ROOT, address_of
from playfold.gateway.console.pages import bots, editing, memories, playbooks, runs, sessions, views
from playfold.gateway.console.routing import Page
from playfold.platform.http.in_process import InProcessClient
from playfold.platform.problems import NotFound, quoted

__all__ = ["console_routes"]


def console_routes(app: FastAPI) -> APIRouter:
    app.state.console_client = InProcessClient(app)
    router = APIRouter(route_class=Page, include_in_schema=False)

    @router.get("/")
    @router.get(ROOT + "/playbooks")
    async def redirect_to_console() -> Response:
        return RedirectResponse(ROOT)

    for module in (assets, sessions, playbooks, views, editing, runs, bots, memories):
        router.include_router(module.router, prefix=ROOT)

    @router.api_route(ROOT + "/{rest:path}", methods=["GET", "POST"])
    async def no_such_page(request: Request) -> Response:
        path, mark, query = address_of(request).partition("?")
        if path.endswith("/"):
            return RedirectResponse(path.rstrip("/") + mark + query)
        raise NotFound(f"There is no page {quoted(request.url.path)}.")

    return router
