"""Authenticates a run's token, records its calls, and marks the run if they show outside text."""

import logging
import re
from contextlib import suppress
from typing import Any

from fastapi import Request, Response

from playfold.agents.bots.recordings import BotCall
from playfold.agents.bots.runs import Run
from playfold.gateway.agent_tools import MEMORY_TOOLS, effect_of
from playfold.gateway.bots.runs import BotRuns, token_sha256
from playfold.gateway.context import GatewayContext
from playfold.platform.access import BotRun, Caller, Role
from playfold.platform.clock import now_ms
from playfold.platform.http.in_process import TOOL_ARGUMENTS
from playfold.platform.http.operations import RUN_TOKEN_PREFIX, Handler, caller_of
from playfold.platform.http.replies import as_problem
from playfold.platform.problems import Problem, Unauthenticated
from playfold.platform.strict_json import BadJson, dump_json, load_json

log = logging.getLogger(__name__)

_DIGEST = re.compile(rb'"digest":"[0-9a-f]{64}"')


class RunTokenTracker:
    def __init__(self, context: GatewayContext) -> None:
        self._store = context.bots
        self._runs = BotRuns(context)

    async def caller(self, token: str) -> Caller:
        """Authenticates a run's token, which is `<prefix><playbook>.<bot>.<secret>`."""
        playbook, _, rest = token.removeprefix(RUN_TOKEN_PREFIX).partition(".")
        await self._store.sync(playbook)
        bot = self._store.bots.find(playbook, rest.partition(".")[0])
        run = bot.runs.open.get(token_sha256(token)) if bot else None
        if not bot or not run or run.opened.expires <= now_ms():
            raise Unauthenticated("The run's token is not known. Its run may have ended.")
        roles, playbooks = frozenset({Role.AGENT}), frozenset({playbook})
        return Caller(f"bots/{bot.name}", roles, playbooks, run=BotRun(playbook, bot.name, run.id))

    async def attend(self, operation: str, request: Request, handle: Handler) -> Response:
        """Handles a request made with a run's token: marks the run, and then records the call."""
        caller = caller_of(request)
        assert caller.run
        run = self._store.bots.bot(caller.run.playbook, caller.run.bot).runs.find(caller.run.id)
        # Marked before the call, since even an error can quote an event or a definition.
        if operation not in MEMORY_TOOLS:
            await self._runs.mark(caller.name, run, operation)
        try:
            reply = await handle(request)
        except Exception as error:
            problem = as_problem(request, error)
            if problem.kind != "kafka":
                await self._record(run, operation, request, dump_json(problem.as_json()))
            raise
        await self._record(run, operation, request, bytes(reply.body) or b"null")
        return reply

    async def _record(self, run: Run, operation: str, request: Request, result: bytes) -> None:
        """Adds the call to the run's recording. A failure is only logged: the call has happened."""
        arguments = dump_json(_arguments(request))
        if operation in MEMORY_TOOLS:  # A short memory can be guessed from its digest.
            arguments, result = (_DIGEST.sub(b'"digest":""', part) for part in (arguments, result))
        call = BotCall(operation, arguments, result, effect_of(operation))
        try:
            await self._runs.record(run.opened, call)
        except Problem as problem:
            log.warning("A call of %s is not in the record of its run. %s", operation, problem)


def _arguments(request: Request) -> Any:
    if (given := request.scope.get(TOOL_ARGUMENTS)) is not None:
        return given
    arguments = {**request.path_params, **request.query_params}
    with suppress(BadJson, TypeError):
        arguments = {**arguments, **load_json(request.scope.get("body", b""))}
    return arguments
