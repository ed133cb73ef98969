"""The gateway's operations over HTTP. MCP and the console call these routes too."""

from fastapi import APIRouter

from playfold.gateway.context import GatewayContext
from playfold.gateway.erasures.eraser import Eraser
from playfold.gateway.routes import (
    bot_runs,
    bots,
    cards,
    definitions,
    erasures,
    events,
    memories,
    playbooks,
    runs,
    samples,
    sources,
)
from playfold.platform.http.replies import PROBLEMS


def gateway_routes(context: GatewayContext, eraser: Eraser) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=PROBLEMS)
    of_bots = bots, bot_runs, memories, cards
    for module in (playbooks, events, sources, definitions, samples, runs, *of_bots):
        router.include_router(module.routes(context))
    router.include_router(erasures.routes(context, eraser))
    return router
