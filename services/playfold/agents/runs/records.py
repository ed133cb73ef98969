"""What the jobs and runs topics hold. `record_keys.py` has the records' keys."""

import hashlib
import json
import uuid
from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from playfold.agents.workflows.journal import Entry
from playfold.engine.catalog.model import WORKFLOW
from playfold.platform.formats import Formats
from playfold.platform.problems import Cause, Conflict, Problem, refusal
from playfold.platform.strict_json import dump_json

RUN_ID = r"[A-Za-z0-9][A-Za-z0-9._:-]{0,127}"
"""The ids that a caller may give. That of a triggered run also has a tilde."""

Ending = Literal["succeeded", "rejected", "failed"]
TriggerKind = Literal["event", "cron", "every"]

MAX_JOB_BYTES = 2 << 20
"""The limit on any job's input. A caller's input to a definition has a lower one."""
_MAX_ENDED_BYTES = 4_000_000
"""The limit on a run's input, result and details together, which share one Kafka record."""


class Parent(Struct, frozen=True):
    run_id: str
    root: str
    """The run that a caller started, at the top of these calls."""
    depth: int
    """How deeply the called run is nested: 1 if its parent is the root."""


class Trigger(Struct, frozen=True):
    kind: TriggerKind
    reference: str
    """The event's id, or the due time."""


class Job(Struct, frozen=True):
    id: str
    """Unique to the request, so that racing requests for one `run_id` can tell which won."""
    time: int
    caller: str
    playbook: str
    run_id: str
    type: str
    name: str
    version: int
    input: bytes
    digest: bytes
    """Tells a repeated request from a different one with the same `run_id`. See `digest_of`."""
    listed: bool = True
    """False for internal work, which writes no events to a history and is shown by no route."""
    parent: Parent | None = None
    trigger: Trigger | None = None
    """Set if the workflow's own schedule started the run."""
    depth: int = 0
    """How many reactions to events led to the run, or to the one that called it."""
    awaited_by: tuple[str, ...] = ()
    """The names of the workflows whose calls led to it, the root's first."""

    @property
    def root(self) -> str:
        """The id of the run at the top of its chain of calls: its own, if nothing called it."""
        return self.parent.root if self.parent else self.run_id

    @property
    def workflows(self) -> tuple[str, ...]:
        """The names of the workflows on whose behalf it runs, its own included."""
        return (*self.awaited_by, self.name) if self.type == WORKFLOW else self.awaited_by


class Cancel(Struct, frozen=True):
    """Asks whichever runner has a run to end it."""

    job_id: str
    time: int
    caller: str


class Claim(Struct, frozen=True):
    """Reserves a `run_id` for a recall run, which the gateway carries out itself."""

    id: str
    time: int
    playbook: str
    run_id: str
    digest: bytes


class Reclaim(Claim, frozen=True):
    """Claims another attempt at a recall run that was abandoned, or refused as unavailable."""

    attempt: int
    """Counts from 1. If several records have the same number, the first in the topic wins."""


class Started(Struct, frozen=True):
    job: Job
    partition: int
    """The partition of the jobs topic whose runner continues this run after a failover."""


class Journalled(Struct, frozen=True):
    first: int
    """How many entries came before these."""
    entries: tuple[Entry, ...]


class Ended(Struct, frozen=True):
    job: Job
    time: int
    status: Ending
    result: bytes
    """JSON: the output of a run that succeeded, else its problem."""
    details: bytes
    """A JSON object, whose members depend on the job's type."""


class Erased(Struct, frozen=True):
    """The run is never shown or carried out again. Unlike a tombstone, it outlasts compaction."""

    time: int


JOBS: Formats[Job | Claim | Cancel] = Formats("jobs", [Job, Claim, Reclaim, Cancel])
RUNS: Formats[Started | Journalled | Ended | Erased] = Formats(
    "runs", [Started, Journalled, Ended, Erased]
)


def called_id(job: Job, key: str) -> str:
    """The id of the run that a workflow calls under that key.

    No caller can take it first, since none knows the job's own id.
    """
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{job.id}/{key}"))


def partition_of(key: str, partitions: int) -> int:
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:8]) % partitions


def digest_of(type: str, name: str, input: Any) -> bytes:
    """Equal for two requests that ask for the same, whatever the order of their members."""
    return hashlib.sha256(json.dumps([type, name, input], sort_keys=True).encode()).digest()[:16]


def ending(job: Job, outcome: bytes | Problem, details: Mapping[str, Any], now: int) -> Ended:
    """Builds a run's last record, from its output or its problem.

    Details that do not fit are replaced by their size. Too large an output rejects the run.
    """
    status: Ending = "succeeded"
    if isinstance(outcome, Problem):
        status = "failed" if outcome.reason == Problem.reason else "rejected"
        why = outcome.as_json()
        result = dump_json({k: why[k] for k in ("reason", "kind", "detail", "errors") if k in why})
    else:
        result = outcome
    if len(job.input) > MAX_JOB_BYTES:
        job = replace(job, input=b"null")
    room = _MAX_ENDED_BYTES - len(job.input) - len(result)
    if room < 0:
        detail = f"The result is {len(result):,} bytes, which is more than a run's record holds."
        return ending(job, Conflict("unworkable", detail), details, now)
    if len(noted := dump_json(details)) > room:
        noted = dump_json({"details_bytes": len(noted)})
    return Ended(job, now, status, result, noted)


def problem_of(ended: Ended) -> Problem:
    """The problem with which a run was rejected, or failed."""
    why = json.loads(ended.result)
    causes = [Cause(**cause) for cause in why.get("errors", ())]
    problem = refusal(why["reason"], why.get("kind"), why["detail"], causes)
    problem.run_id = ended.job.run_id
    return problem
