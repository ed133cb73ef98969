"""Tests proposed instructions: reads the chosen runs' recordings, and replays each on a model."""

import asyncio
from contextlib import suppress
from functools import partial

import msgspec

from playfold.agents.bots.recordings import (
    RECORDED,
    BotCall,
    BotRunEnded,
    BotRunOpened,
    Recorded,
    read_recording_key,
    rewritten,
)
from playfold.agents.bots.redaction import RECORD_MS, Redactor
from playfold.agents.bots.rehearsal import Plan, Recording, Replay, concluded, judged, prompt_for
from playfold.agents.bots.replay_tools import ReplayTools
from playfold.agents.bots.transaction import Author, BotTransaction
from playfold.agents.reasoning.models.results import Tally
from playfold.agents.runs.records import Job
from playfold.platform.clock import now_ms
from playfold.platform.formats import ForeignRecord, UnknownFormat
from playfold.platform.kafka import Cluster, Reader
from playfold.platform.problems import Conflict, Unavailable
from playfold.runner.context import JobContext
from playfold.runner.model_slots import count_tokens
from playfold.runner.open_run import OpenRun, retrying

MAX_RECORDING_BYTES = 32 << 20

_ATTEMPTS = 3
_BOTS_SECONDS = 60


class _MemoryErased(Exception):
    """A memory was erased during a replay. Its messages may quote the text, so it starts over."""


async def run_rehearsal(context: JobContext, run: OpenRun) -> bytes:
    """A replay changes nothing, so the next runner may safely begin again."""
    plan = msgspec.json.decode(run.job.input, type=Plan)
    slots, replays = context.model_slots, {}
    for recording in plan.runs:
        # The slots also bound how many records are in memory.
        async with slots.playbook_slot(run.job.playbook), slots.shared_slot(plan.model):
            if not await run.was_erased(recording.key):
                replays[recording] = await _replay(context, run.job, plan, recording)
    # Asked again, since a replay quotes its recording, which may have been erased meanwhile.
    kept = {one: it for one, it in replays.items() if it and not await run.was_erased(one.key)}
    lost = [recording.run_id for recording in plan.runs if recording not in kept]
    return msgspec.json.encode(concluded(list(kept.values()), lost))


async def _replay(context: JobContext, job: Job, plan: Plan, recording: Recording) -> Replay | None:
    if now_ms() - (recording.began or job.time) > RECORD_MS:
        return None
    records = await retrying(lambda: _read(context.cluster, recording))
    if not records or not isinstance(records[0], BotRunOpened):
        return None
    if not any(isinstance(record, BotRunEnded) for record in records):  # It is being erased.
        return None
    for _ in range(_ATTEMPTS):
        with suppress(_MemoryErased):
            return await _attempt(context, job, plan, recording, records)
    raise Conflict("stale", "The bot's memories kept being deleted or replaced during the test.")


async def _attempt(
    context: JobContext, job: Job, plan: Plan, recording: Recording, records: list[Recorded]
) -> Replay:
    transaction, began = await _current_bot(context, job), recording.began or 0
    instructions = prompt_for(transaction, plan.proposal) if plan.proposal else None
    texts, erased = set(transaction.memory_texts()), set(transaction.erased)
    references = transaction.references(recording.run_id)
    redactor = await context.bots.redactor(transaction)
    instructions = instructions or redactor.text(plan.instructions, began)
    tools = await asyncio.to_thread(_replay_tools, plan, records, redactor, began)

    async def require_nothing_erased() -> None:
        now = await _current_bot(context, job)
        if texts - now.memory_texts().keys() or now.erased.keys() - erased:
            raise _MemoryErased

    tally = Tally()
    try:
        played = await context.models.replay(
            plan.model, instructions, tools, tally, require_nothing_erased
        )
    finally:
        count_tokens(plan.model, tally.usage)
    return await asyncio.to_thread(
        judged, recording, tools, played.output, played.unfinished, references
    )


def _replay_tools(
    plan: Plan, records: list[Recorded], redactor: Redactor, began: int
) -> ReplayTools:
    redact = partial(redactor.json, began=began)
    opened, *rest = (rewritten(record, redact) for record in records)
    assert isinstance(opened, BotRunOpened)
    calls = [record for record in rest if isinstance(record, BotCall)]
    # A host that was told 503 may have reported the end twice.
    *_, ended = (record for record in rest if isinstance(record, BotRunEnded))
    return ReplayTools(opened, calls, ended, plan.tools, redact)


async def _current_bot(context: JobContext, job: Job) -> BotTransaction:
    """The bot as it is now, with every change that a gateway has acknowledged."""
    bots = context.bots

    async def read() -> BotTransaction:
        await bots.sync(job.playbook)
        return await bots.transaction(
            bots.bots.bot(job.playbook, job.name), Author(job.caller, False)
        )

    try:
        async with asyncio.timeout(_BOTS_SECONDS):
            return await retrying(read)
    except TimeoutError:
        detail = "The runner cannot read the bot. `playfold doctor` shows whether it is allowed to."
        raise Unavailable("kafka", detail) from None


async def _read(cluster: Cluster, recording: Recording) -> list[Recorded]:
    """A recorded run's records that Kafka still has, or none if they are too large."""
    source = cluster.names.runs, recording.partition
    run = read_recording_key(recording.key.encode())
    starts, end = await cluster.starts([source]), await cluster.end(source)
    position = max(recording.start, starts.get(source, 0))
    if recording.end > end:  # The topic was recreated.
        return []
    records, size = [], 0
    with Reader(cluster.clients) as reader:
        async for batch in reader.between(source, position, recording.end):
            for message in batch.messages:
                if read_recording_key(message.key()) == run:
                    with suppress(ForeignRecord):  # The `RunStore` has counted it.
                        records.append(_decode(message.value() or b""))
                        size += len(message)
            if size > MAX_RECORDING_BYTES:
                return []
    return records


def _decode(value: bytes) -> Recorded:
    try:
        return RECORDED.decode(value)
    except UnknownFormat as error:
        detail = f"The runner cannot read a run's record, since {error}. Upgrade it."
        raise Conflict("unworkable", detail) from None
