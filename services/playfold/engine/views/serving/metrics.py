"""The route that Prometheus scrapes for the values of a playbook's views."""

import asyncio

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from playfold.engine.catalog.model import RECALL, Definition
from playfold.engine.sandbox.engine import Engine
from playfold.engine.sandbox.results import Fault
from playfold.engine.views.serving.metrics_page import Outcome, metrics_page
from playfold.engine.views.serving.routes import MaxAge
from playfold.engine.views.serving.snapshots import Freshness, Snapshots
from playfold.engine.views.serving.state import ServedState
from playfold.engine.views.serving.values import read_values
from playfold.platform.http.operations import Operation, caller_of
from playfold.platform.http.replies import PROBLEMS
from playfold.platform.problems import Forbidden, Problem

MAX_SECONDS = 5
"""The limit for each function. They run concurrently, within Prometheus' default 10 s timeout."""


def metrics_routes(state: ServedState, engine: Engine) -> APIRouter:
    router = APIRouter(route_class=Operation, prefix="/v1", tags=["views"], responses=PROBLEMS)
    snapshots = Snapshots(state, engine)

    async def outcome_of(id: str, function: Definition, freshness: Freshness) -> Outcome | None:
        """None if the version that serves has no metrics."""
        if not (await engine.document(state.checkpoints.serving(function).version.source)).metrics:
            return None
        try:
            async with asyncio.timeout(MAX_SECONDS):
                return await read_values(engine, await snapshots.take(id, function.name, freshness))
        except TimeoutError:
            return Fault("time", f"They took more than {MAX_SECONDS} s, which is the limit.")
        except Problem as refusal:
            return Fault(refusal.kind or refusal.reason, refusal.detail)

    @router.get("/playbooks/{playbook}/metrics", response_class=PlainTextResponse)
    async def get_view_metrics(request: Request, playbook: str, max_age: MaxAge = None) -> Response:
        """The values that a playbook's recall functions declare as `metrics`, for Prometheus.

        A view that would refuse an answer gives no values, and a value that fails is left out.
        `playfold_values_errors` counts both, and a comment at the top gives each cause.
        """
        if caller_of(request).run:  # Its replies go into the run's recording, which holds JSON.
            raise Forbidden("A run's token cannot scrape metrics. Ask for an answer instead.")
        found, freshness = await state.playbook(playbook), Freshness(max_age_seconds=max_age)
        found.require_active()
        functions = sorted(found.active(RECALL), key=lambda function: function.name)
        outcomes = await asyncio.gather(*(outcome_of(playbook, f, freshness) for f in functions))
        by_name = {f.name: one for f, one in zip(functions, outcomes, strict=True) if one}
        page = await asyncio.to_thread(metrics_page, playbook, by_name)
        return Response(page, 200, {"Cache-Control": "no-cache"}, CONTENT_TYPE_PLAIN_0_0_4)

    return router
