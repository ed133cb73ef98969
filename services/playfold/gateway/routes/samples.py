"""A view's recent rate and lag."""

from fastapi import APIRouter

from playfold.gateway.context import GatewayContext
from playfold.gateway.sampler import Sample
from playfold.platform.http.operations import Operation
from playfold.platform.http.paging import Listing


def routes(context: GatewayContext) -> APIRouter:
    router = APIRouter(route_class=Operation, tags=["views"])

    @router.get("/playbooks/{playbook}/views/{name}/samples")
    async def list_samples(playbook: str, name: str) -> Listing[Sample]:
        """The view's rate and lag, every 5 s for the last 5 minutes, oldest first, in one page.

        They start anew with each build, and when this gateway starts.
        """
        _, definition = await context.state.recall(playbook, name)
        return Listing(context.sampler.recent(context.state.checkpoints.serving(definition)), None)

    return router
