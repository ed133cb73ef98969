"""A run's events. Their ids derive from the run's id, so a view drops a repeat as a duplicate."""

import json

from playfold.agents.runs.records import Ended, Job
from playfold.engine.events.event import MAX_EVENT_BYTES
from playfold.engine.events.outgoing import Outgoing, structured
from playfold.engine.events.times import format_time
from playfold.platform.strict_json import MAX_DATA_DEPTH, deeper_than, dump_json

CALL_CHAIN = "callchain"
"""The attribute that names the workflows behind an event, so that it starts none of them."""

_ENVELOPE_BYTES = 4096


def start_event(job: Job) -> Outgoing:
    return _event(job, "run_started", job.time, None)


def end_event(ended: Ended) -> Outgoing:
    """A refusal's detail may quote the input, which no fold sees, so it is left out."""
    if ended.status == "succeeded":
        data = _output(ended.result, ended.job)
    else:
        why = json.loads(ended.result)
        public = ("reason", "kind") if ended.status == "rejected" else ("reason",)
        data = dump_json({name: why.get(name) for name in public})
    return _event(ended.job, f"run_{ended.status}", ended.time, data)


def lineage(job: Job) -> dict[str, str]:
    """The attributes of whatever a run causes: the events that it emits, the runs that it calls."""
    return _caused_by(job.run_id, job.root)


def provenance(job: Job) -> dict[str, str | int]:
    """The attributes that keep triggers from going in circles. No `emit` may override them."""
    attributes: dict[str, str | int] = {CALL_CHAIN: ",".join(job.workflows), "depth": job.depth}
    return {name: value for name, value in attributes.items() if value}


def _caused_by(run_id: str, root: str) -> dict[str, str]:
    return {"causationid": f"{run_id}/run_started", "correlationid": root}


def _event(job: Job, type: str, time: int, data: bytes | None) -> Outgoing:
    attributes: dict[str, str | int] = {
        "id": f"{job.run_id}/{type}",
        "source": f"/runs/{job.run_id}",
        "type": type,
        "subject": f"{job.type}/{job.name}",
        "time": format_time(time),
        "caller": job.caller,
        "definitionversion": job.version,
    }
    if parent := job.parent:
        attributes |= {"calledby": parent.run_id, "calldepth": parent.depth}
        attributes |= _caused_by(parent.run_id, parent.root) | provenance(job)
    if trigger := job.trigger:
        attributes |= {"triggerkind": trigger.kind, "triggerreference": trigger.reference}
        if trigger.kind == "event":
            attributes |= {"causationid": trigger.reference, "depth": job.depth}
    return structured(attributes, data)


def _output(output: bytes, job: Job) -> bytes:
    """An output that would make its event unreadable is recorded by its size."""
    data = b'{"output":%b}' % output
    reference = dump_json(job.trigger.reference) if job.trigger else b""
    room = MAX_EVENT_BYTES - _ENVELOPE_BYTES - 2 * len(reference)
    if len(data) <= room and not deeper_than(MAX_DATA_DEPTH, data):
        return data
    return b'{"output_bytes":%d}' % len(output)
