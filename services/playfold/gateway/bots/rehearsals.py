"""Starts a card's test, and looks up its result. Both are kept in Kafka, not in the gateway.

1. Store the job, as a run that is not listed. Its record will hold the result.
2. Store the amendment that ties it to the card.

So a card never names a job that does not exist. If a gateway dies between the two, the repeated
request comes to the same job.
"""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import msgspec

from playfold.agents.bots import rehearsal
from playfold.agents.bots.model import Card
from playfold.agents.bots.recordings import BotTool
from playfold.agents.bots.rehearsal import (
    EXPIRED,
    REHEARSAL,
    RUNNING,
    UNKNOWN,
    UNREADABLE,
    CardTest,
    Plan,
    failed,
    rewritten_test,
)
from playfold.agents.bots.replay_tools import OwnTools
from playfold.agents.bots.transaction import Author, BotTransaction
from playfold.agents.runs.records import Ended, Job, digest_of, problem_of
from playfold.gateway.agent_tools import MEMORY_TOOLS, OPERATIONS, effect_of, input_schema
from playfold.gateway.bots.store import BotRequest
from playfold.gateway.context import GatewayContext, stamp
from playfold.platform.access import Caller, Role
from playfold.platform.http.in_process import Route
from playfold.platform.problems import Unavailable
from playfold.platform.strict_json import dump_json


class Rehearsals:
    def __init__(self, context: GatewayContext) -> None:
        self._context = context
        self._store = context.bots
        self._run_store = context.run_store

    async def start(self, request: BotRequest, id: str, own: OwnTools) -> None:
        """Starts a test of the card, unless one is already running."""
        playbook, bot, author = request
        (await self._context.state.playbook(playbook)).require_active()
        transaction = await self._store.read(request)
        card = transaction.bot.card(id)
        plan, previous = rehearsal.plan_for(transaction, card, own), card.rehearsal
        job = _job(author, playbook, bot, rehearsal.job_id(card, plan), plan)
        if previous and (await self._find(playbook, {previous}))[previous] is RUNNING:
            return
        await self._run_store.enter(job)
        await self._store.change(request, rehearsal.link_test, id, previous, job.run_id)

    async def summaries(self, playbook: str, ids: Iterable[str | None]) -> dict[str, str]:
        """The tests' summaries, by job id. As in `results`, a failure gives `UNKNOWN`."""
        wanted = set(filter(None, ids))
        try:
            return {id: test.summary for id, test in (await self._find(playbook, wanted)).items()}
        except Unavailable:
            return dict.fromkeys(wanted, UNKNOWN.summary)

    async def results(
        self, transaction: BotTransaction, cards: Sequence[Card]
    ) -> dict[str, CardTest]:
        """The cards' latest tests by card id, redacted. `UNKNOWN` while runs are unavailable."""
        bot, reader = transaction.bot, self._store.reader
        tested = {card.rehearsal: card for card in cards if card.rehearsal}
        if not tested:
            return {}
        try:
            tests = await self._find(bot.playbook, set(tested))
            await reader.sync(bot.playbook)
        except Unavailable:
            return {card.id: UNKNOWN for card in tested.values()}
        redactor = await reader.redactor(await reader.transaction(bot, transaction.author))
        return {
            card.id: await asyncio.to_thread(
                rewritten_test, tests[job], partial(redactor.json, began=card.time)
            )
            for job, card in tested.items()
        }

    async def _find(self, playbook: str, ids: set[str]) -> dict[str, CardTest]:
        """A job is stored before a card names it, so one that is not found has expired."""
        if not ids:
            return {}
        if not all((row := self._run_store.index.find(playbook, id)) and row.ended for id in ids):
            await self._run_store.sync()
        rows = {id: row for id in ids if (row := self._run_store.index.find(playbook, id))}
        found = dict.fromkeys(ids, EXPIRED)
        for id, row in rows.items():
            if not (row.ended or row.stage == "erased"):
                found[id] = UNREADABLE if row.stage == "unreadable" else RUNNING
        ended = [row.address for row in rows.values() if row.ended]
        for record in await self._run_store.read(ended):
            if isinstance(record, Ended):
                found[record.job.run_id] = _result(record)
        return found


def own_tools(routes: Mapping[str, Route]) -> OwnTools:
    """Playfold's own tools, as they are offered to a run's agent."""
    agent = Caller("", frozenset({Role.AGENT}), frozenset())
    names = [name for name in OPERATIONS if name in routes and agent.may(name)]
    return OwnTools(
        always=tuple(_tool(name, routes[name]) for name in names if name in MEMORY_TOOLS),
        if_called=tuple(_tool(name, routes[name]) for name in names if name not in MEMORY_TOOLS),
    )


def _tool(name: str, route: Route) -> BotTool:
    schema = dump_json(input_schema(route, in_a_run=True))
    return BotTool(name, route.description, schema, effect_of(name), None)


def _job(author: Author, playbook: str, bot: str, run_id: str, plan: Plan) -> Job:
    return Job(
        **stamp(author.name, playbook),
        run_id=run_id,
        type=REHEARSAL,
        name=bot,
        version=0,
        input=msgspec.json.encode(plan),
        digest=digest_of(REHEARSAL, bot, run_id),
        listed=False,
    )


def _result(ended: Ended) -> CardTest:
    if ended.status == "succeeded":
        return msgspec.json.decode(ended.result, type=CardTest)
    return failed(problem_of(ended).detail)
