"""Opens, marks, records and ends a bot's runs, as its host reports them."""

import asyncio
import hashlib
import secrets
import zlib
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from playfold.agents.bots.recordings import (
    RECORDED,
    BotCall,
    BotRunEnded,
    BotRunOpened,
    BotTool,
    Effect,
    Recorded,
    recording_key,
    rewritten,
)
from playfold.agents.bots.runs import EndRun, MarkRun, OpenRun, Run, Trigger
from playfold.agents.bots.transaction import Author
from playfold.agents.runs.record_keys import with_unique_end
from playfold.engine.documents.schema import require_small
from playfold.gateway.agent_tools import MEMORY_TOOLS, TOOL_NAMES
from playfold.gateway.context import GatewayContext, stamp
from playfold.platform.clock import now_ms
from playfold.platform.http.bodies import Body
from playfold.platform.http.operations import RUN_TOKEN_PREFIX
from playfold.platform.kafka import KafkaDown, ProducerRecord
from playfold.platform.names import new_id
from playfold.platform.problems import Conflict, ContentTooLarge
from playfold.platform.strict_json import dump_json

MAX_OPEN_RUNS = 10_000
MAX_RECORDED_BYTES = 3 << 20
RUN_DAYS = 7


class DeclaredTool(Body):
    name: str = Field(pattern=r"^[A-Za-z0-9_.-]{1,128}$")
    description: str = Field("", max_length=10_000)
    input_schema: dict[str, Any] = {"type": "object"}  # noqa: RUF012 (pydantic copies it)
    effect: Effect
    compare: list[Annotated[str, Field(max_length=200)]] | None = Field(
        None, max_length=100, description="The arguments that a rehearsal compares; by default all"
    )


class NewBotRun(Body):
    trigger: Trigger
    input: Any = Field(None, description="What the agent is given; at most 256 KiB")
    outside: bool = Field(False, description="Whether the run starts with outside text in view")
    tools: list[DeclaredTool] = Field([], max_length=200, description="For rehearsals")


class ReportedCall(Body):
    tool: str = Field(min_length=1, max_length=200)
    arguments: Any = {}  # noqa: RUF012 (pydantic copies it)
    result: Any = None
    effect: Effect
    outside: bool = Field(True, description="Whether the result may hold outside text")


class Ending(Body):
    output: Any = None


@dataclass(frozen=True, slots=True)
class Opened:
    run_id: str
    token: str
    """For this run's agent. It is shown once, and works until the run ends."""
    outside: bool


@dataclass(frozen=True, slots=True)
class RunState:
    run_id: str
    outside: bool


def token_sha256(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class BotRuns:
    def __init__(self, context: GatewayContext) -> None:
        self._context = context
        self._store = context.bots
        self._cluster = context.state.cluster
        self._partitions = 0

    async def open(self, caller: str, playbook: str, name: str, new: NewBotRun) -> Opened:
        (await self._context.state.playbook(playbook)).require_active()
        bot, input = await self._store.bot(playbook, name), dump_json(new.input)
        require_small(input)
        bot.runs.expire(now_ms())
        if len(bot.runs.open) >= MAX_OPEN_RUNS:
            detail = f"The bot has {MAX_OPEN_RUNS:,} open runs, which is the limit."
            raise Conflict("limit", f"{detail} Its host must end them.")
        id, token = new_id(), f"{RUN_TOKEN_PREFIX}{playbook}.{name}.{secrets.token_urlsafe(32)}"
        partition = await self._partition_of(id)
        start = await self._cluster.end((self._cluster.names.runs, partition))
        opened = OpenRun(
            **stamp(caller, playbook),
            bot=name,
            generation=bot.generation,
            run=id,
            trigger=new.trigger,
            outside=new.outside,
            token_sha256=token_sha256(token),
            expires=now_ms() + RUN_DAYS * 86_400_000,
            partition=partition,
            start=start,
        )
        await self.record(opened, BotRunOpened(input, tuple(map(_stored_tool, new.tools))))
        await self._store.submit(opened)
        return Opened(id, token, bot.runs.find(id).outside)

    async def find(self, playbook: str, name: str, id: str) -> Run:
        return (await self._store.bot(playbook, name)).runs.find(id)

    async def report(self, caller: str, run: Run, call: ReportedCall) -> RunState:
        """Marks the run if the call may have brought outside text, and records the call.

        A call of one of Playfold's own tools is not recorded, since `RunTokenTracker` does that.
        It may still mark the run, because the host may have made it with a token of its own.
        """
        if call.outside and call.tool not in ("get_guide", *MEMORY_TOOLS):
            await self.mark(caller, run, call.tool)
        if call.tool not in TOOL_NAMES:
            arguments, result = dump_json(call.arguments), dump_json(call.result)
            await self.record(run.opened, BotCall(call.tool, arguments, result, call.effect))
        return RunState(run.id, run.outside)

    async def mark(self, caller: str, run: Run, tool: str | None) -> None:
        """Marks the run as having read outside text. On return, every gateway will see the mark."""
        if not run.outside:
            await self._store.submit(MarkRun(**_run_fields(caller, run), tool=tool))

    async def end(self, caller: str, run: Run, ending: Ending) -> RunState:
        opened = run.opened
        end = await self.record(opened, BotRunEnded(dump_json(ending.output)))
        end = end or await self._cluster.end((self._cluster.names.runs, opened.partition))
        await self._store.submit(EndRun(**_run_fields(caller, run), end=end))
        return RunState(run.id, run.outside)

    async def record(self, run: OpenRun, what: Recorded) -> int | None:
        """Appends to the run's recording, with references in place of the memories' texts."""
        bot = self._store.bots.bot(run.playbook, run.bot)
        transaction = await self._store.reader.transaction(bot, Author(run.caller, is_agent=False))
        what = await asyncio.to_thread(rewritten, what, transaction.references(run.run).insert)
        key, value = recording_key(run.playbook, run.bot, run.run), RECORDED.encode(what)
        if len(value) > MAX_RECORDED_BYTES:
            raise ContentTooLarge(f"A run's record holds {MAX_RECORDED_BYTES:,} bytes at a time.")
        topic = self._cluster.names.runs
        if self._context.run_store.compaction.needs_own_keys(topic):
            key = with_unique_end(key)
        record = ProducerRecord(topic, value, (), key, run.partition)
        return await self._context.writer.append([record])

    async def _partition_of(self, run: str) -> int:
        if not self._partitions:
            name = self._cluster.names.runs
            if not (topic := await self._cluster.describe_one(name)):
                raise KafkaDown(f"find {name}", "it does not exist")
            self._partitions = topic.partitions
        return zlib.crc32(run.encode()) % self._partitions


def _run_fields(caller: str, run: Run) -> dict[str, Any]:
    opened = run.opened
    which = {"bot": opened.bot, "generation": opened.generation, "run": run.id}
    return {**stamp(caller, opened.playbook), **which}


def _stored_tool(tool: DeclaredTool) -> BotTool:
    schema = dump_json(tool.input_schema)
    return BotTool(tool.name, tool.description, schema, tool.effect, tool.compare)
