"""What a bot's host reports: its runs, their calls, and the edits that a person made."""

import asyncio
from dataclasses import dataclass

from fastapi import APIRouter, Request
from pydantic import Field

from playfold.agents.bots import edits
from playfold.gateway.bots.requests import BOT, bot_request
from playfold.gateway.bots.runs import BotRuns, Ending, NewBotRun, Opened, ReportedCall, RunState
from playfold.gateway.context import GatewayContext
from playfold.platform.http.bodies import Body
from playfold.platform.http.operations import Operation, caller_of
from playfold.platform.names import new_id
from playfold.platform.problems import Problem

MAX_MAIL = 100_000


class NewEdit(Body):
    draft: str = Field(max_length=MAX_MAIL, description="What the bot wrote")
    sent: str = Field(max_length=MAX_MAIL, description="What the person approved")
    id: str | None = Field(
        None, pattern=r"^[A-Za-z0-9._:-]{1,128}$", description="A repeat with it counts once"
    )


@dataclass(frozen=True, slots=True)
class Learned:
    cards: list[str]
    """The ids of the suggestions that this edit led to."""


def routes(context: GatewayContext) -> APIRouter:
    router, runs = APIRouter(route_class=Operation, prefix=BOT, tags=["bots"]), BotRuns(context)

    @router.post("/runs", status_code=201)
    async def open_run(playbook: str, bot: str, body: NewBotRun, request: Request) -> Opened:
        """Gives the token that this run's agent presents, and no other."""
        return await runs.open(caller_of(request).name, playbook, bot, body)

    @router.post("/runs/{id}/calls", openapi_extra=ReportedCall.documented())
    async def report_call(playbook: str, bot: str, id: str, request: Request) -> RunState:
        """Show the agent the result only once this has succeeded."""
        caller, run = caller_of(request).name, await runs.find(playbook, bot, id)
        try:
            call = await ReportedCall.read(request)
        except Problem:
            # The agent made some call, and its report is invalid. Assume that it read outside text.
            await runs.mark(caller, run, None)
            raise
        return await runs.report(caller, run, call)

    @router.post("/runs/{id}/end")
    async def end_run(playbook: str, bot: str, id: str, body: Ending, request: Request) -> RunState:
        run = await runs.find(playbook, bot, id)
        return await runs.end(caller_of(request).name, run, body)

    @router.post("/edits")
    async def report_edit(playbook: str, bot: str, body: NewEdit, request: Request) -> Learned:
        """A draft that the person changed before approving it. Three that agree make a card."""
        id = body.id or new_id()
        edit = await asyncio.to_thread(edits.compare, body.draft, body.sent)
        return Learned(await context.bots.change(bot_request(request), edits.record, id, edit))

    return router
