"""`playfold run`, `runs`, `cancel` and `triggers`."""

from collections.abc import Iterator, Mapping
from http import HTTPStatus
from itertools import islice
from typing import Annotated, Any, Literal

import typer

from playfold.cli.files import parse_input
from playfold.cli.output import Refusal, complain, console, print_json, print_result, say, table
from playfold.cli.remote import (
    DEFAULT_URL,
    After,
    AsJson,
    DefinitionType,
    Input,
    MaxAge,
    Name,
    PlaybookId,
    Previous,
    TypeOfName,
    Url,
    connect,
    find_type,
    parse_after,
)
from playfold.client import Run
from playfold.platform.problems import counted, refusal

_QUIET_SECONDS = 2
_POLL_SECONDS = 5
_RETRY_SECONDS = 60

Status = Literal["started", "succeeded", "rejected", "failed"]


def run(
    playbook: PlaybookId,
    name: Name,
    input: Input = None,
    type: TypeOfName = None,
    after: After = None,
    previous: Previous = False,
    max_age: MaxAge = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Run a function or a workflow to its end, and print its output. The run is recorded."""
    position, given, client = parse_after(after), parse_input(input), connect(url)
    kind = type or find_type(client, playbook, name)
    done = client.run_definition(
        playbook,
        name,
        input=given,
        type=kind,
        after=position,
        previous=previous,
        max_age=max_age,
        wait=None if kind == "recall" else _QUIET_SECONDS,
    )
    if done.status == "started":
        complain(
            f"Waiting for a runner to end the run {done.run_id}. "
            f"It goes on after Ctrl-C: see `playfold runs {playbook} {done.run_id}`."
        )
        client = connect(url, retry_for=_RETRY_SECONDS)
    said = None
    while done.status == "started":
        if done.note and done.note != said:
            complain(done.note)
        said = done.note
        done = client.get_run(playbook, done.run_id, wait=_POLL_SECONDS)
    if done.status != "succeeded":
        raise _refusal(done)
    print_json(done.output, pretty=not as_json)
    if done.record and done.record.get("partial"):
        complain("This is partial: it comes from a view that lacks the start of the history.")


def runs(
    playbook: PlaybookId,
    run_id: Annotated[str | None, typer.Argument(help="Print this run's whole record.")] = None,
    type: Annotated[DefinitionType | None, typer.Option(help="Only runs of this type.")] = None,
    name: Annotated[str | None, typer.Option(help="Only runs of this definition.")] = None,
    status: Annotated[Status | None, typer.Option(help="Only runs with this status.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many to list.")] = 20,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List the runs of the last 30 days, newest first, or print one."""
    client = connect(url)
    if run_id is not None:
        if type or name or status:
            raise typer.BadParameter("It goes with no filter.", param_hint="RUN_ID")
        return print_json(client.get_run(playbook, run_id).raw, pretty=not as_json)
    pages = client.list_runs(
        playbook, type=type, name=name, status=status, page_size=min(limit, 1000)
    )
    found = list(islice(pages, limit))
    if as_json:
        print_json([one.raw for one in found])
    elif found:
        rows = [(r.started_at, r.run_id, f"{r.type}/{r.name}", r.version, r.status) for r in found]
        console().print(table(["Started", "Run", "Definition", "Version", "Status"], rows))
    else:
        say("No runs.")


def cancel(
    playbook: PlaybookId,
    run_id: Annotated[str, typer.Argument(help="As `playfold runs` lists it.")],
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """End a run, and those that it awaits. What its steps have done is not undone."""
    done = connect(url).cancel_run(playbook, run_id)
    if done.status == "started":
        text = f"The run {run_id} will be cancelled when a runner reaches it. {done.note or ''}"
    elif (done.rejection or {}).get("kind") == "cancelled":
        text = f"Cancelled {run_id}."
    else:
        text = f"The run {run_id} had already ended as {done.status}."
    print_result(as_json, done.raw, text.strip())


def triggers(playbook: PlaybookId, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """Show the workflows that have a schedule: their next due time, lag, counts and errors."""
    workflows = connect(url).list_definitions(playbook, type="workflow")
    schedules = {one.name: one.schedule for one in workflows if one.schedule}
    if as_json:
        return print_json(schedules)
    if not schedules:
        return say("No workflow has a schedule.")
    counts = ("lag", "started", "running")
    rows = [
        (name, one["next_due"], *map((one["events"] or {}).get, counts))
        for name, one in schedules.items()
    ]
    console().print(table(["Workflow", "Next due", "Lag", "Started", "Running"], rows))
    for name, one in schedules.items():
        for warning in _warnings(one["events"]) if one["events"] else ():
            say(f"{name}: {warning}")


def _warnings(events: Mapping[str, Any]) -> Iterator[str]:
    if events["error"]:
        yield events["error"]
    if events["lag"] and events["running"] >= events["max_running"]:
        yield f"Events wait, since {events['running']:,} of its runs have not ended."
    for count, last, what in (
        ("filter_errors", "last_filter_error", "made a filter throw"),
        ("mismatched", "last_mismatch", "broke a filter's schema"),
        ("too_deep", None, "ended too long a chain to start a run"),
        ("too_large", None, "had too many bytes for a run's input"),
    ):
        if events[count]:
            failure = last and events[last]  # An erasure clears one that is of an erased event.
            where = " The last, at offset {offset}: {error}".format(**failure) if failure else ""
            yield f"{counted(events[count], 'event')} {what}.{where}"
    if events["lost"]:
        lost = counted(events["lost"], "offset")
        yield f"{lost} went unread, because the history was trimmed or recreated."


def _refusal(ended: Run) -> Refusal:
    """The error of an unsuccessful run, as the gateway would have replied with it directly."""
    why = {key: value for key, value in (ended.rejection or {}).items() if value is not None}
    status = HTTPStatus(refusal(why["reason"], why.get("kind"), why["detail"]).status)
    kind = {"type": f"urn:playfold:problem:{why['reason']}", "title": status.phrase}
    return Refusal(why["detail"], kind | {"status": status.value, **why, "run_id": ended.run_id})
