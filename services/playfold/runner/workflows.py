"""Running a workflow: doing what its interpreter asks, and storing the journal on the way."""

import asyncio
import json
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from playfold.agents.runs.records import Ended, Job, Journalled, Parent, digest_of, problem_of
from playfold.agents.runs.run_events import lineage, provenance
from playfold.agents.runs.steps import steps_and_calls, steps_record
from playfold.agents.workflows.effect_replayer import Run
from playfold.agents.workflows.effects import (
    Call,
    Done,
    Emit,
    End,
    Evaluate,
    Outcome,
    Refused,
    TimedOut,
    Wait,
)
from playfold.agents.workflows.execution import Execution
from playfold.agents.workflows.expressions import evaluate
from playfold.agents.workflows.journal import Diverged, Entry
from playfold.engine.documents.schema import require_small
from playfold.engine.events.outgoing import Outgoing, structured
from playfold.platform.clock import now_ms
from playfold.platform.names import new_id
from playfold.platform.problems import Problem, refusal
from playfold.runner.context import JobContext
from playfold.runner.metrics import WAITING
from playfold.runner.open_run import OpenRun, retrying

_RECORD_BYTES = 1 << 20
_UNSTORED_SECONDS = 1.0
"""Steps that only compute are committed together, at least this often."""


async def run_workflow(context: JobContext, run: OpenRun) -> bytes:
    job = run.job
    workflow = await context.documents.workflow(await context.source_of(job))
    journal = _Journal(run)
    try:
        facts = Run(job.run_id, job.input, job.time, job.parent.depth if job.parent else 0)
        execution = Execution(workflow, facts, journal.past(), now_ms())
    except Diverged as error:
        raise Problem(f"The run cannot go on from its journal. {error}.") from None
    try:
        for ended in await run.earlier_endings(journal.call_keys):
            _inherit_partial(run, ended)
        while not isinstance(effect := execution.effect, End):
            context.replica.catalog.playbook(job.playbook).require_active()
            outcome: Outcome = Done()
            if isinstance(effect, Call | Wait) or journal.overdue:
                await journal.store(execution.take_entries())
            match effect:
                case Evaluate():
                    outcome = await retrying(partial(evaluate, context.engine, workflow, effect))
                case Call():
                    outcome = await _call(context, run, effect)
                case Wait():
                    with WAITING.track_inprogress():
                        await asyncio.sleep((effect.until - now_ms()) / 1000)
            execution.settle(outcome, now_ms())
            if isinstance(effect, Emit):
                await journal.store(execution.take_entries(), [_event(job, effect)])
    finally:
        journal.summarise(execution.take_entries())
    if rejection := effect.rejection:
        raise refusal(rejection.reason, rejection.kind, rejection.detail)
    return effect.output or b"null"


async def _call(context: JobContext, run: OpenRun, call: Call) -> Outcome:
    job = run.job

    async def job_for(run_id: str) -> Job:
        require_small(call.input)
        return Job(
            id=new_id(),
            version=await context.current_version(job.playbook, call.type, call.name),
            time=now_ms(),
            caller=job.caller,
            playbook=job.playbook,
            run_id=run_id,
            type=call.type,
            name=call.name,
            input=call.input,
            digest=digest_of(call.type, call.name, json.loads(call.input)),
            parent=Parent(job.run_id, job.root, call.depth),
            depth=job.depth,
            awaited_by=job.workflows,
        )

    try:
        ended = await run.call(call.key, job_for, call.deadline)
        if ended and ended.status != "succeeded":
            raise problem_of(ended)
    except Problem as problem:
        return Refused(problem.reason, problem.kind, problem.detail)
    if ended is None:
        return TimedOut()
    _inherit_partial(run, ended)
    return Done(ended.result)


def _inherit_partial(run: OpenRun, called: Ended) -> None:
    """A run that used a partial answer is marked as partial too."""
    if json.loads(called.details).get("partial"):
        run.details["partial"] = True


def _event(job: Job, emit: Emit) -> Outgoing:
    attributes = {**lineage(job), **emit.attributes, **provenance(job), "caller": job.caller}
    return structured(attributes, emit.data)


class _Journal:
    """Reads and stores a run's journal. In memory it keeps only what the run's record will show."""

    def __init__(self, run: OpenRun) -> None:
        self._run = run
        self._count = 0
        self._stored_at = time.monotonic()
        self._shown: list[Entry] = []

    @property
    def overdue(self) -> bool:
        return time.monotonic() > self._stored_at + _UNSTORED_SECONDS

    @property
    def call_keys(self) -> list[str]:
        return [entry.key for entry in self._shown if entry.kind == "call"]

    def past(self) -> Iterator[Entry]:
        pieces, self._run.journal = self._run.journal, ()
        for piece in pieces:
            if piece.first != self._count:
                raise Diverged(f"Kafka no longer has its entry {self._count}")
            self._note(piece.entries)
            yield from piece.entries

    async def store(self, entries: list[Entry], events: Sequence[Outgoing] = ()) -> None:
        pieces = []
        for piece in _pieces(entries):
            pieces.append(Journalled(self._count, piece))
            self._note(piece)
        await self._run.commit(pieces, events)
        self._stored_at = time.monotonic()

    def summarise(self, last: list[Entry]) -> None:
        """Puts the steps in the run's details. The last entries are stored only that way."""
        self._note(last)
        self._run.details |= steps_record(self._shown, self._run.called)

    def _note(self, entries: Sequence[Entry]) -> None:
        self._count += len(entries)
        self._shown += steps_and_calls(entries)


def _pieces(entries: Iterable[Entry]) -> Iterator[tuple[Entry, ...]]:
    piece, size = [], 0
    for entry in entries:
        piece.append(entry)
        size += 64 + len(f"{entry.name}{entry.path}".encode()) + len(entry.value or b"")
        if size > _RECORD_BYTES:
            yield tuple(piece)
            piece, size = [], 0
    if piece:
        yield tuple(piece)
