"""The jobs of triggered runs. The same event or due time always gives the same run id."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property

from msgspec import Raw

from playfold.agents.runs.records import Job, Trigger, digest_of
from playfold.agents.triggers.timetable import Due
from playfold.engine.catalog.model import WORKFLOW, Version
from playfold.engine.events.chains import depth_in
from playfold.engine.events.json_text import as_text, members
from playfold.engine.events.times import format_time
from playfold.platform.names import new_id
from playfold.platform.strict_json import dump_json

_REFERENCE_CHARACTERS = 1000
_EVENT_RUN = re.compile(rb'"/runs/[a-z0-9-]+~([0-9]{1,18})-[0-9a-f]{12}"')


@dataclass
class Candidate:
    """An event whose attributes passed a filter."""

    event: bytes
    mask: int
    """A bit for each filter that it passed."""
    offset: int

    @cached_property
    def members(self) -> dict[str, Raw]:
        return members(self.event)

    @property
    def depth(self) -> int:
        return depth_in(self.members)


def event_job(playbook: str, name: str, version: Version, cause: Candidate) -> Job:
    """The job that an event starts. Its `time` is 0 until it is appended, maybe much later."""
    # A history that was recreated or cut short has other events at the same offsets.
    suffix = f"{cause.offset}-{hashlib.sha256(cause.event).hexdigest()[:12]}"
    trigger = Trigger("event", as_text(bytes(cause.members["id"]))[:_REFERENCE_CHARACTERS])
    return _job(playbook, name, version, suffix, b"[%b]" % cause.event, trigger, cause.depth + 1, 0)


def cause_offset(run_event: bytes) -> int | None:
    """The offset of the event that started a run, from one of the run's own events."""
    found = _EVENT_RUN.fullmatch(bytes(members(run_event)["source"]))
    return int(found[1]) if found else None


def timer_job(playbook: str, name: str, version: Version, due: Due, now: int) -> Job:
    time = format_time(due.time)
    input = dump_json({"schedule": {"due": time}})
    return _job(playbook, name, version, time, input, Trigger(due.kind, time), 0, now)


def _job(
    playbook: str,
    name: str,
    version: Version,
    suffix: str,
    input: bytes,
    trigger: Trigger,
    depth: int,
    now: int,
) -> Job:
    run_id = f"{name}~{suffix}"  # No caller may give an id with a tilde.
    return Job(
        *(new_id(), now, version.caller, playbook, run_id, WORKFLOW, name, version.number),
        *(input, digest_of(WORKFLOW, name, run_id)),
        trigger=trigger,
        depth=depth,
    )
