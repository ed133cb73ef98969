"""Finds the runs that hold a value, and erases them from the jobs and runs topics.

1. Cancel those that have not ended, and wait for their endings.
2. Append an `Erased` record for each. From then on no service shows the run or carries it out.
3. Append a tombstone for each of their other records, which compaction then removes.

The records in which the value was found get their tombstones last. So if a gateway dies at any
point, the next search finds the run again.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from playfold.agents.bots.recordings import read_recording_key, recording_key
from playfold.agents.bots.runs import EndRun
from playfold.agents.runs.record_keys import RunKey, read_key, run_hash
from playfold.agents.runs.records import RUNS, Erased, Job, ending, partition_of
from playfold.agents.runs.run_events import end_event, start_event
from playfold.agents.runs.search import holds
from playfold.agents.runs.store.rows import UNENDED, Row
from playfold.agents.runs.store.runners import NO_RUNNER
from playfold.engine.events.terms import Texts
from playfold.gateway.context import GatewayContext, stamp
from playfold.gateway.run_records import require_readable
from playfold.platform.clock import now_ms
from playfold.platform.kafka import Message, ProducerRecord, Reader
from playfold.platform.problems import Conflict, NotFound, Unavailable

ENDING_SECONDS = 20.0
"""How long it waits for cancelled runs to end."""

_CALLER = "an erasure"
_SYNC_SECONDS = 30.0
_AT_ONCE = 1000


class StoredKey(NamedTuple):
    topic: str
    partition: int
    key: bytes


@dataclass(frozen=True, slots=True)
class FoundRun:
    """A run, or the recording of a bot's run."""

    hash: bytes
    """Of its id, which may itself hold the value."""
    records: tuple[StoredKey, ...]
    """Those in which the value was found."""


_Test = Callable[[bytes, Message], bool]
"""Takes a record and the hash of its run's id."""


class RunEraser:
    def __init__(self, context: GatewayContext) -> None:
        self._context = context
        self._cluster = context.state.cluster
        self._run_store = context.run_store

    async def find(self, playbook: str, wanted: Texts | None) -> list[FoundRun]:
        """The runs that hold any of the texts, or with None all. Erased ones are left out."""
        jobs = self._cluster.names.jobs

        def test(_: bytes, message: Message) -> bool:
            return wanted is None or holds(
                message.value() or b"", wanted, job=message.topic() == jobs
            )

        await self._run_store.sync(_SYNC_SECONDS)
        found: dict[bytes, list[StoredKey]] = defaultdict(list)
        for stored, hash in (await self._search(playbook, test)).items():
            found[hash].append(stored)
        return [FoundRun(hash, tuple(records)) for hash, records in found.items()]

    async def erase(self, playbook: str, runs: Sequence[FoundRun]) -> None:
        """Raises `Unavailable` if a run has yet to end. It may be called again."""
        if not runs:
            return
        hashes = {run.hash for run in runs}
        await self._run_store.sync(_SYNC_SECONDS)
        await self._end_runs(playbook, hashes)
        await self._end_bot_runs(playbook, hashes)
        await self._append(self._erased_records(playbook, hashes))
        left = await self._search(playbook, lambda hash, _: hash in hashes)
        last = {stored for run in runs for stored in run.records}
        await self._append(_tombstone(stored) for stored in left if stored not in last)
        await self._append(_tombstone(stored) for stored in left if stored in last)
        await self._run_store.sync(_SYNC_SECONDS)

    async def _end_runs(self, playbook: str, hashes: set[bytes]) -> None:
        run_store = self._run_store
        rows = [row for row in run_store.index.all_unfinished() if row.key in hashes]
        for row in rows:
            require_readable(row)
        for start in range(0, len(rows), _AT_ONCE):
            some = rows[start : start + _AT_ONCE]
            new = [row for row in some if row.key not in run_store.index.cancels]
            await asyncio.gather(*(run_store.cancel(row, _CALLER) for row in new))
        # A runner that starts from now on reads the cancels before it takes a job.
        if rows and await run_store.runners.none_is_up():
            if any(row.stage == "started" for row in rows):
                raise Unavailable("busy", f"A run that is to be erased has not ended. {NO_RUNNER}")
            return await self._record_unstarted(playbook, rows)
        deadline = time.monotonic() + ENDING_SECONDS
        for row in rows:
            if not _is_over(await run_store.until(row, _is_over, deadline - time.monotonic())):
                raise Unavailable("busy", "A run that is to be erased has not ended yet.")

    async def _record_unstarted(self, id: str, rows: list[Row]) -> None:
        """A trigger counts each of its runs as open until the history has the run's ending."""
        playbook = self._context.state.replica.catalog.playbooks.get(id)
        if playbook is None or playbook.retired:
            return
        why = Conflict("cancelled", f"The run was cancelled by {_CALLER}.")
        for row in (row for row in rows if row.triggerkind == "event"):
            (job,) = await self._run_store.read([row.address])
            if isinstance(job, Job):
                events = [start_event(job), end_event(ending(job, why, {}, now_ms()))]
                await self._context.append(playbook, events)

    async def _end_bot_runs(self, playbook: str, hashes: set[bytes]) -> None:
        """An agent that has the value in its prompt would go on reporting it."""
        bots = self._context.bots
        await bots.sync(playbook)
        for bot in list(bots.bots.playbooks.get(playbook, {}).values()):
            for run in [run.opened for run in bot.runs.open.values()]:
                if run_hash(playbook, recording_key(playbook, run.bot, run.run)) in hashes:
                    which: dict[str, Any] = {
                        "bot": run.bot,
                        "generation": run.generation,
                        "run": run.run,
                    }
                    with suppress(NotFound):  # It has just ended.
                        await bots.submit(
                            EndRun(**stamp(_CALLER, playbook), **which, end=run.start)
                        )

    def _erased_records(self, playbook: str, hashes: set[bytes]) -> Iterator[ProducerRecord]:
        runs, value = self._run_store.runs, RUNS.encode(Erased(now_ms()))
        for hash in hashes:
            key = RunKey(playbook, hash).erased_key
            yield ProducerRecord(runs.topic, value, (), key, partition_of(key, runs.partitions))

    async def _append(self, records: Iterable[ProducerRecord]) -> None:
        waiting: dict[tuple[str, int], list[ProducerRecord]] = defaultdict(list)
        for record in records:
            batch = waiting[record.topic, record.partition]
            batch.append(record)
            if len(batch) == _AT_ONCE:
                await self._context.writer.append(waiting.pop((record.topic, record.partition)))
        for batch in waiting.values():
            await self._context.writer.append(batch)

    async def _search(self, playbook: str, test: _Test) -> dict[StoredKey, bytes]:
        """The playbook's records that pass the test and have no tombstone, with their runs."""
        found: dict[StoredKey, bytes] = {}
        take = partial(_take, found, playbook, test)
        for index in (self._run_store.jobs, self._run_store.runs):
            held = await self._cluster.ranges(index.topic, range(index.partitions))
            for partition, offsets in held.items():
                source = index.topic, partition
                async with self._context.readers:
                    with Reader(self._cluster.clients) as reader:
                        async for batch in reader.between(source, offsets.start, offsets.stop):
                            await asyncio.to_thread(take, batch.messages)
        return found


def _take(
    found: dict[StoredKey, bytes], playbook: str, test: _Test, messages: list[Message]
) -> None:
    for message in messages:
        key = message.key() or b""
        run = read_key(key) or read_recording_key(key)
        if run is None or run.playbook != playbook or key.decode() == run.erased_key:
            continue
        stored = StoredKey(message.topic() or "", message.partition() or 0, key)
        if message.value() is None:
            found.pop(stored, None)
        elif test(run.hash, message):
            found[stored] = run.hash


def _tombstone(stored: StoredKey) -> ProducerRecord:
    return ProducerRecord(stored.topic, None, (), stored.key, stored.partition)


def _is_over(row: Row) -> bool:
    return row.stage not in UNENDED
