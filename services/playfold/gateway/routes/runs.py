"""Starting and cancelling runs, and reading their records."""

from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query, Request

from playfold.gateway.context import GatewayContext
from playfold.gateway.definitions import MAX_WAIT_SECONDS
from playfold.gateway.routes.definitions import Type
from playfold.gateway.run_records import Run, RunSummary, Status, cursor_of, position_of, summary
from playfold.gateway.runs import NewRun, Runs
from playfold.platform.http.operations import Operation, caller_of
from playfold.platform.http.paging import Cursor, Limit, Listing

_CANCEL_SECONDS = 10

Wait = Annotated[
    float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for the run to end")
]


def routes(context: GatewayContext) -> APIRouter:
    router = APIRouter(prefix="/playbooks/{playbook}", route_class=Operation, tags=["runs"])
    runs = Runs(context)

    @router.post("/definitions/{type}/{name}/run")
    async def run_definition(
        playbook: str, type: Type, name: str, body: NewRun, request: Request
    ) -> Run:
        """Runs a function or a workflow, and records the run in the history, refused or not.

        A run that has not ended in 30 s is returned as `started`, and `get_run` has the rest.
        """
        caller, stopping = caller_of(request).name, request.app.state.stopping
        return await runs.run(caller, playbook, type, name, body, stopping)

    @router.get("/runs/{run_id}")
    async def get_run(
        playbook: str,
        run_id: Annotated[str, Path(max_length=128)],
        request: Request,
        wait: Wait = 0,
    ) -> Run:
        """A run of the last 30 days: its input, its output or rejection, its prompt or steps."""
        return await runs.get(playbook, run_id, wait, request.app.state.stopping)

    @router.post("/runs/{run_id}/cancel")
    async def cancel_run(
        playbook: str,
        run_id: Annotated[str, Path(max_length=128)],
        request: Request,
        wait: Wait = _CANCEL_SECONDS,
    ) -> Run:
        """Ends a run, and those that it awaits, as `rejected` with the kind `cancelled`.

        A run that has ended stays as it is. One that is returned as `started` ends once a runner
        reaches it. What its steps have already done is not undone.
        """
        caller, stopping = caller_of(request).name, request.app.state.stopping
        return await runs.cancel(caller, playbook, run_id, wait, stopping)

    @router.get("/runs")
    async def list_runs(
        playbook: str,
        type: Literal["recall", "reasoning", "workflow"] | None = None,
        name: Annotated[str | None, Query(max_length=48)] = None,
        status: Status | None = None,
        limit: Limit = 100,
        cursor: Cursor = None,
    ) -> Listing[RunSummary]:
        """The runs of the last 30 days, newest first, without their inputs and outputs."""
        before = position_of(cursor) if cursor else None
        await context.state.playbook(playbook)
        await context.run_store.sync()
        index = context.run_store.index
        rows = index.newest(playbook, limit + 1, type=type, name=name, status=status, before=before)
        more = cursor_of(rows[limit - 1]) if len(rows) > limit else None
        return Listing([summary(row) for row in rows[:limit]], more)

    return router
