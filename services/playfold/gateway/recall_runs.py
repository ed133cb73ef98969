"""Running a recall function, which the gateway does itself: no runner is needed.

1. Compute the answer, which has no side effects.
2. Claim the caller's `run_id` on the jobs topic. Of racing requests, the first in the topic wins.
3. Append the run's events to the history.
4. Store its record. If none arrives within `CLAIM_MS`, a repeated request may take the claim over.
"""

import logging
from typing import Any

from msgspec.structs import replace

from playfold.agents.runs.records import Claim, Ended, Job, Reclaim, ending, problem_of
from playfold.agents.runs.run_events import end_event, start_event
from playfold.agents.runs.store.rows import Row
from playfold.engine.catalog.model import Playbook
from playfold.engine.documents.schema import MAX_INPUT_BYTES
from playfold.engine.views.serving.snapshots import Freshness
from playfold.gateway.context import GatewayContext
from playfold.gateway.run_records import require_same
from playfold.platform.clock import now_ms
from playfold.platform.kafka import KafkaDown
from playfold.platform.problems import Problem, Unavailable

log = logging.getLogger(__name__)

CLAIM_MS = 5000
"""How long a claim keeps others waiting for its run's record."""


class RecallRuns:
    def __init__(self, context: GatewayContext) -> None:
        self._context = context
        self._run_store = context.run_store

    async def run(
        self, playbook: Playbook, job: Job, freshness: Freshness, *, named: bool
    ) -> Ended | Row:
        """Runs the job. If its `run_id` has already ended, returns that run's row instead.

        `named` says that the caller chose the `run_id`. Otherwise it is new, and needs no claim.
        """
        while True:
            row, attempt = await self._earlier(job) if named else (None, 0)
            if row and row.ended and not row.repeatable:
                return row
            ended, again = await self._answer(job, freshness), bool(row and row.repeatable)
            if again and ended.status == "rejected" and isinstance(problem_of(ended), Unavailable):
                return ended  # The history already has this run as unavailable.
            if not named or await self._claim(job, attempt):
                await self._record(playbook, ended, again=again, named=named)
                return ended

    async def _earlier(self, job: Job) -> tuple[Row | None, int]:
        """Waits out any live claim. Returns the run with this id, and the next attempt's number."""
        run_store, synced = self._run_store, False
        while row := run_store.index.find(job.playbook, job.run_id):
            require_same(row, job)
            last = run_store.index.last_attempt(row)
            if row.ended and not row.repeatable:
                return row, 0
            left_ms = 0 if row.ended and row.id == last.id else last.time + CLAIM_MS - now_ms()
            if left_ms > 0:
                await run_store.until(row, row.__ne__, min(left_ms, CLAIM_MS) / 1000)
            elif synced:
                return row, last.number + 1
            else:
                await run_store.sync()
                synced = True
        return None, 0

    async def _answer(self, job: Job, freshness: Freshness) -> Ended:
        details: dict[str, Any] = {}
        outcome: bytes | Problem
        try:
            answers = self._context.answers
            answered = await answers.answer(job.playbook, job.name, lambda _: job.input, freshness)
            job, outcome = replace(job, version=answered.version), answered.output
            details = answered.details()
        except KafkaDown:
            raise
        except Problem as problem:
            outcome = problem
        except Exception:
            log.exception("The run %s/%s failed", job.playbook, job.run_id)
            outcome = Problem("The service failed. Its log has the cause.")
        kept = job if len(job.input) <= MAX_INPUT_BYTES else replace(job, input=b"null")
        return ending(kept, outcome, details, now_ms())

    async def _claim(self, job: Job, attempt: int) -> bool:
        """Claims the `run_id` for this attempt. False if another request has won it."""
        fields = (job.id, now_ms(), job.playbook, job.run_id, job.digest)
        row = await self._run_store.enter(Reclaim(*fields, attempt) if attempt else Claim(*fields))
        return (self._run_store.index.last_attempt(row) if attempt else row).id == job.id

    async def _record(self, playbook: Playbook, ended: Ended, *, again: bool, named: bool) -> None:
        events = [end_event(ended)] if again else [start_event(ended.job), end_event(ended)]
        try:
            await self._context.append(playbook, events)
            await self._run_store.record(ended)
        except KafkaDown as problem:
            if named or ended.status == "succeeded":
                raise
            # The caller needs the refusal more than the news that it could not be recorded.
            log.warning("A refused run was not recorded: %s", problem)
