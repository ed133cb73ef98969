"""What the index knows of one run, and how a record changes that. No I/O.

The rules give the same row however the records of the jobs and runs topics are interleaved.
"""

import json
from typing import Literal, NamedTuple, get_args

from playfold.agents.runs.records import Claim, Ended, Ending, Job, Started, TriggerKind
from playfold.engine.catalog.model import RECALL
from playfold.platform.problems import Unavailable

KEPT_MS = 30 * 86_400_000
"""How long a run is kept, from its start. The topics keep each record for at least as long."""
ENDINGS: tuple[Ending, ...] = get_args(Ending)
UNENDED = ("queued", "started")

Stage = Literal["claimed", "queued", "started", "unreadable", "erased"] | Ending

_CLOCK_SKEW_MS = 3_600_000


class RecordAddress(NamedTuple):
    topic: str
    partition: int
    offset: int


class Row(NamedTuple):
    """A run's stage, and where its latest record is. It holds no input, output or prompt."""

    key: bytes
    """The hash of the run's id, which secondary indexes and page cursors use in place of the id."""
    playbook: str
    run_id: str
    """Empty if the run is unreadable or erased."""
    time: int
    stage: Stage
    topic: str
    partition: int
    offset: int
    id: str = ""
    digest: bytes = b""
    type: str = ""
    name: str = ""
    version: int = 0
    caller: str = ""
    listed: bool = False
    called_by: str | None = None
    jobs_partition: int | None = None
    """The partition of the jobs topic whose runner still has work to do for this run, if any."""
    ended_at: int | None = None
    repeatable: bool = False
    """A recall run that was refused as unavailable, which invites its caller to ask again."""
    triggerkind: TriggerKind | None = None
    triggerreference: str | None = None
    depth: int = 0

    @property
    def address(self) -> RecordAddress:
        return RecordAddress(self.topic, self.partition, self.offset)

    @property
    def timed(self) -> bool:
        """Whether `cron` or `every` started it."""
        return self.triggerkind not in (None, "event")

    @property
    def ended(self) -> bool:
        return self.stage in ENDINGS


def row_of(key: bytes, record: Job | Claim | Started | Ended, at: RecordAddress) -> Row:
    match record:
        case Claim():
            row = Row(key, record.playbook, record.run_id, record.time, "claimed", *at)
            return row._replace(id=record.id, digest=record.digest)
        case Job():
            return _row(key, record, "queued", at)._replace(jobs_partition=at.partition)
        case Started():
            return _row(key, record.job, "started", at)._replace(jobs_partition=record.partition)
        case Ended():
            row = _row(key, record.job, record.status, at)
            return row._replace(ended_at=record.time, repeatable=_is_repeatable(record))


def replaces(new: Row, old: Row) -> bool:
    """Whether the new row takes the old one's place.

    A run keeps its first request and its first ending, until its id expires and is reused.
    """
    if reuses_id(new, old):
        return True
    if new.stage in ("claimed", "queued") or old.stage == "erased" or reuses_id(old, new):
        return False
    return old.digest == new.digest and (not old.ended or old.repeatable)


def reuses_id(later: Row, earlier: Row) -> bool:
    """Whether these are two runs, the earlier of which has expired but may still be in Kafka."""
    return later.time - earlier.time > KEPT_MS - _CLOCK_SKEW_MS


def _row(key: bytes, job: Job, stage: Stage, at: RecordAddress) -> Row:
    return Row(
        *(key, job.playbook, job.run_id, job.time, stage, *at),
        *(job.id, job.digest, job.type, job.name, job.version, job.caller, job.listed),
        called_by=job.parent.run_id if job.parent else None,
        triggerkind=job.trigger.kind if job.trigger else None,
        triggerreference=job.trigger.reference if job.trigger else None,
        depth=job.depth,
    )


def _is_repeatable(ended: Ended) -> bool:
    refused = ended.job.type == RECALL and ended.status == "rejected" and not ended.job.parent
    return refused and json.loads(ended.result)["reason"] == Unavailable.reason
