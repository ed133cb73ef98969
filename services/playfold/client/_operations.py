"""The operations on playbooks, events, definitions and runs, for both clients."""

from collections.abc import Iterable
from typing import Any, Literal

from playfold.client._calls import (
    Call,
    NewEvent,
    Pages,
    fields,
    new_id,
    reading,
    route,
    target,
    with_ids,
)
from playfold.client._results import (
    Checked,
    Definition,
    Event,
    EventType,
    Playbook,
    Published,
    Run,
    Trial,
    UnreadableRecord,
)


def create_playbook(
    playbook: str,
    *,
    name: str | None = None,
    description: str | None = None,
    schema_registry: str | None = None,
) -> Call[Playbook]:
    """Creates a playbook and its history topic."""
    body = fields(
        playbook=playbook, name=name, description=description, schema_registry=schema_registry
    )
    return Call("POST", route("playbooks"), reading(Playbook), body, idempotent=False)


def get_playbook(playbook: str) -> Call[Playbook]:
    """A playbook, active or retired."""
    return Call("GET", route("playbooks", playbook), reading(Playbook))


def list_playbooks() -> Pages[Playbook]:
    """The playbooks, by id."""
    return Pages(route("playbooks"), Playbook, {})


def update_playbook(
    playbook: str, *, keep_records: str | None = None, keep_events: str | None = None
) -> Call[Playbook]:
    """Sets how long its history is kept. Each is an age such as `7d`, or `forever`."""
    body = fields(keep_records=keep_records, keep_events=keep_events)
    return Call("PATCH", route("playbooks", playbook), reading(Playbook), body)


def retire_playbook(playbook: str) -> Call[Playbook]:
    """Retires a playbook for good. Its views are dropped; history and definitions stay readable."""
    return Call("POST", route("playbooks", playbook, "retire"), reading(Playbook))


def publish_event(playbook: str, event: NewEvent | Iterable[NewEvent]) -> Call[Published]:
    """Stores one CloudEvent or several, each a mapping or its JSON as bytes, in one request."""
    path = route("playbooks", playbook, "events")
    return Call("POST", path, reading(Published), with_ids(event))


def list_playbook_events(
    playbook: str,
    *,
    type: str | None = None,
    subject: str | None = None,
    order: Literal["desc", "asc"] = "desc",
    from_offset: int | None = None,
    page_size: int | None = None,
) -> Pages[Event]:
    """The events of a history, by default newest first."""
    search = {"type": type, "subject": subject, **_paging(order, from_offset, page_size)}
    return Pages(route("playbooks", playbook, "events"), Event, search)


def list_unreadable_records(
    playbook: str,
    *,
    order: Literal["desc", "asc"] = "desc",
    from_offset: int | None = None,
    page_size: int | None = None,
) -> Pages[UnreadableRecord]:
    """The records of a history that are not events, each with its cause."""
    search = {"unreadable": True, **_paging(order, from_offset, page_size)}
    return Pages(route("playbooks", playbook, "events"), UnreadableRecord, search)


def list_event_types(playbook: str) -> Pages[EventType]:
    """The types of a history's recent events, the most frequent first."""
    return Pages(route("playbooks", playbook, "events", "types"), EventType, {})


def create_definition(
    playbook: str,
    name: str,
    source: str,
    *,
    type: str = "recall",
    from_earliest: bool = False,
    wait: float | None = None,
) -> Call[Definition]:
    """Saves a new definition. `wait` is the seconds to wait for its view to be live or stalled."""
    path = _definitions(playbook, type)
    body = fields(name=name, source=source, from_earliest=from_earliest or None, wait=wait)
    return Call("POST", path, reading(Definition), body, idempotent=False, wait=wait or 0)


def update_definition(
    playbook: str,
    name: str,
    source: str,
    *,
    type: str = "recall",
    expected_version: int | None = None,
    rolling: bool = False,
    from_earliest: bool = False,
    continue_: bool = False,
    dry_run: bool = False,
    wait: float | None = None,
) -> Call[Definition]:
    """Saves a new version, unless the source is unchanged. If `rolling`, no answer is refused.

    With `continue_`, its view starts from the present one's state. With `from_earliest`, it folds
    only the events that are kept. A `dry_run` raises what the save would, and saves nothing.
    """
    body = fields(
        source=source,
        expected_version=expected_version,
        dry_run=dry_run or None,
        wait=wait,
        **_replacing(rolling, from_earliest, continue_),
    )
    # A repeat could undo what someone else saved in between.
    path = _definitions(playbook, type, name)
    return Call("PUT", path, reading(Definition), body, idempotent=dry_run, wait=wait or 0)


def get_definition(
    playbook: str, name: str, *, type: str = "recall", version: int | None = None
) -> Call[Definition]:
    """A definition, by default its latest version."""
    path = _definitions(playbook, type, name)
    return Call("GET", target(path, {"version": version}), reading(Definition))


def list_definitions(playbook: str, *, type: str = "recall") -> Pages[Definition]:
    """The latest version of each definition of a type, by name."""
    return Pages(_definitions(playbook, type), Definition, {})


def check_definition(source: str, *, type: str = "recall") -> Call[Checked]:
    """Checks a document as saving would. Its problems are returned, not raised."""
    return Call("POST", route("check", type), reading(Checked), fields(source=source))


def rebuild_view(
    playbook: str,
    name: str,
    *,
    skip: Iterable[int] = (),
    from_earliest: bool = False,
    continue_: bool = False,
    rolling: bool = False,
) -> Call[Definition]:
    """Builds a view again from the same source, to repair a stall without a new version."""
    path = _definitions(playbook, "recall", name, "rebuild")
    body = fields(skip=list(skip), **_replacing(rolling, from_earliest, continue_))
    return Call("POST", path, reading(Definition), body, idempotent=False)


def retire_definition(playbook: str, name: str, *, type: str = "recall") -> Call[Definition]:
    """Retires a definition, and drops its view. Its name can be saved again."""
    return Call("POST", _definitions(playbook, type, name, "retire"), reading(Definition))


def run_definition(
    playbook: str,
    name: str,
    *,
    input: Any = None,
    type: str = "recall",
    after: int | Literal["now"] | None = None,
    previous: bool = False,
    max_age: float | None = None,
    run_id: str | None = None,
    wait: float | None = None,
) -> Call[Run]:
    """Runs a definition. A run that outlasts `wait`, by default 30 s, is returned as `started`."""
    path = _definitions(playbook, type, name, "run")

    def call() -> Call[Run]:
        body = fields(
            input=input,
            after=after,
            previous=previous or None,
            max_age=max_age,
            run_id=new_id() if run_id is None else run_id,
            wait=wait,
        )
        rerun = call if type == "recall" else None
        return Call("POST", path, reading(Run), body, rerun=rerun, wait=wait or 0)

    return call()


def get_run(playbook: str, run_id: str, *, wait: float | None = None) -> Call[Run]:
    """A run, however it ended. `wait` is the seconds, up to 30, to wait for its end."""
    path = target(route("playbooks", playbook, "runs", run_id), {"wait": wait})
    return Call("GET", path, reading(Run), wait=wait or 0)


def cancel_run(playbook: str, run_id: str) -> Call[Run]:
    """Ends a run, and those that it awaits. A run that has already ended is left as it is."""
    return Call("POST", route("playbooks", playbook, "runs", run_id, "cancel"), reading(Run))


def list_runs(
    playbook: str,
    *,
    type: str | None = None,
    name: str | None = None,
    status: str | None = None,
    page_size: int | None = None,
) -> Pages[Run]:
    """The runs of the last 30 days, newest first, without inputs, outputs or records."""
    search = {"type": type, "name": name, "status": status, "limit": page_size}
    return Pages(route("playbooks", playbook, "runs"), Run, search)


def try_recall(
    playbook: str,
    source: str,
    *,
    input: Any = None,
    until: int | None = None,
    from_stall: bool = False,
    name: str | None = None,
    now: str | None = None,
    trace: bool = False,
    key: str | None = None,
) -> Call[Trial]:
    """Folds the history with this source, and saves nothing. `name` is what it would be called."""
    body = fields(
        source=source,
        input=input,
        until=until,
        from_stall=from_stall,
        name=name,
        now=now,
        trace=trace or None,
        key=key,
    )
    return Call("POST", route("playbooks", playbook, "try"), reading(Trial), body)


def _definitions(playbook: str, type: str, *steps: str) -> str:
    return route("playbooks", playbook, "definitions", type, *steps)


def _replacing(rolling: bool, from_earliest: bool, continue_: bool) -> dict[str, object]:
    flags = {"rolling": rolling, "from_earliest": from_earliest, "continue": continue_}
    return {name: flag or None for name, flag in flags.items()}


def _paging(order: str, from_offset: int | None, page_size: int | None) -> dict[str, object]:
    return {"order": order, "from": from_offset, "limit": page_size}
