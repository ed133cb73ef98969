"""Running a recall function, which the gateway does itself: no runner is needed.

1. Claim the caller's `run_id` on the jobs topic, where the log picks one of any racing requests.
2. Answer, and append the run's two events to the history.
3. Store its record. A claim that gets none is taken over by whoever asks again.

While the ledger cannot be used, steps 1 and 3 are left out, and views still count a repeat once.
"""

import asyncio
import logging
import time
from typing import Any

from msgspec.structs import replace

from playfold.catalog import Playbook
from playfold.clock import now_ms
from playfold.gateway.tools import Tools
from playfold.kafka import KafkaDown
from playfold.ledger import Row
from playfold.problems import Problem, Unavailable
from playfold.query import Wish
from playfold.runs import MAX_INPUT_BYTES, Claim, Ended, Job, end_event, ending, start_event

log = logging.getLogger(__name__)

CLAIM_MS = 5000
"""How long a claim keeps others waiting for its run's record."""

_LEDGER_SECONDS = 3.0
_STARTING_SECONDS = 10.0
_MUTED_SECONDS = 10.0


class RecallRuns:
    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self._ledger = tools.ledger
        self._started_by = time.monotonic() + _STARTING_SECONDS
        self._muted_until = 0.0

    async def claim(self, job: Job) -> Row | None:
        """The run that already has this job's id, if one does."""
        ledger, now = self._ledger, time.monotonic()
        if now < self._muted_until or not (ledger.ready or now < self._started_by):
            return None
        try:
            async with asyncio.timeout(_LEDGER_SECONDS):
                row = await ledger.enter(
                    Claim(job.id, job.time, job.playbook, job.run_id, job.digest)
                )
        except (Unavailable, TimeoutError) as error:
            self._give_way(error)
            return None
        return None if row.id == job.id else row

    async def outwait(self, row: Row) -> Row:
        seconds = min(CLAIM_MS, row.time + CLAIM_MS - now_ms()) / 1000
        row = await self._ledger.until(row, lambda row: row.stage != "claimed", seconds)
        if row.stage == "claimed" or row.repeatable:
            await self._ledger.sync()
        return self._ledger.index.find(row.playbook, row.run_id) or row

    async def run(self, playbook: Playbook, job: Job, wish: Wish, *, again: bool) -> Ended:
        """With `again`, it has been refused as unavailable, and only other news is recorded."""
        details: dict[str, Any] = {}
        outcome: bytes | Problem
        try:
            answers = self._tools.answers
            answered = await answers.answer(job.playbook, job.name, lambda _: job.input, wish)
            job, outcome = replace(job, version=answered.version), answered.output
            details = {"position": answered.position, "age_ms": answered.age_ms}
        except KafkaDown:
            raise
        except Problem as problem:
            outcome = problem
        except Exception:
            log.exception("The run %s/%s failed", job.playbook, job.run_id)
            outcome = Problem("The service failed. Its log has the cause.")
        kept = job if len(job.input) <= MAX_INPUT_BYTES else replace(job, input=b"null")
        ended = ending(kept, outcome, details, now_ms())
        if not (again and isinstance(outcome, Unavailable)):
            await self._record(playbook, ended, again=again)
        return ended

    async def _record(self, playbook: Playbook, ended: Ended, *, again: bool) -> None:
        events = [end_event(ended)] if again else [start_event(ended.job), end_event(ended)]
        try:
            await self._tools.append(playbook, events)
        except KafkaDown as problem:
            if ended.status == "succeeded":
                raise
            # The caller needs the refusal more than the news that it could not be recorded.
            return log.warning("A refused run was not recorded: %s", problem)
        if self._ledger.runs.partitions and time.monotonic() >= self._muted_until:
            try:
                async with asyncio.timeout(_LEDGER_SECONDS):
                    await self._ledger.record(ended)
            except (Unavailable, TimeoutError) as error:
                self._give_way(error)

    def _give_way(self, error: Exception) -> None:
        self._muted_until = time.monotonic() + _MUTED_SECONDS
        cause = str(error) or "Kafka did not answer in time."
        log.warning("Recall runs get no records for %g s. %s", _MUTED_SECONDS, cause)
