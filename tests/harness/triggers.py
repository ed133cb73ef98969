"""Workflows that have a schedule, and what became of their triggers."""

import json

from tests.harness.playbook import ok, workflow
from tests.harness.waiting import eventually

PASS_ON = {"pass-on": {"set": "${ $data }"}}


def scheduled(schedule, *tasks):
    """A document. With no tasks, its output is its input."""
    return json.dumps(json.loads(workflow(*tasks or [PASS_ON])) | {"schedule": schedule})


def on(type, **conditions):
    return {"on": {"one": {"with": {"type": type, **conditions}}}}


def emit(type, **attributes):
    return {f"emit-{type}": {"emit": {"event": {"with": {"type": type, **attributes}}}}}


def resave(playbook, name, source):
    url = playbook.url(f"/definitions/workflow/{name}")
    return ok(playbook.http.put(url, json={"source": source}))


def trigger(playbook, name, seconds=90, **fields):
    """How the workflow's event trigger stands, once it has these fields."""
    return eventually(
        lambda: ok(playbook.get(f"/definitions/workflow/{name}"))["schedule"]["events"],
        lambda events: fields.items() <= events.items(),
        seconds,
    )


def settled(playbook, name):
    """As `trigger`, once it has read the whole history and its runs have ended."""
    return trigger(playbook, name, lag=0, running=0)


def references(playbook, name):
    """The ids of the events, or the due times, that started the workflow's runs."""
    runs = playbook.runs(type="workflow", name=name, limit=1000)
    return sorted(run["triggerreference"] for run in runs if run["triggerkind"])
