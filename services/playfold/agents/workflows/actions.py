"""Parses `call`, `emit` and `raise` tasks, and the `errors` and `retry` of a `catch`."""

from collections.abc import Callable
from typing import get_args

from playfold.agents.workflows import call_rules
from playfold.agents.workflows.limits import MAX_STEPS
from playfold.agents.workflows.model import Backoff, CallTask, EmitTask, RaiseTask, Retry
from playfold.agents.workflows.reader import Scope, WorkflowReader
from playfold.engine.documents.nodes import Node
from playfold.engine.documents.source_events import is_expression

_BACKOFFS: tuple[Backoff, ...] = get_args(Backoff)
_ERROR_TEXTS = ("type", "title", "detail", "instance")
_USE_WHEN = "Put the condition in `catch.when`."
_USE_TIMEOUT = "Give the task a `timeout`."


def read_call(reader: WorkflowReader, call: Node, arguments: Node | None, scope: Scope) -> CallTask:
    if call.value != "run_definition":
        reader.refuse(call, f"`call: {call.value}` is not supported. Only `run_definition` is.")
        arguments = None
    elif arguments is None:
        reader.refuse(call, "A call needs `with: { type: …, name: … }`.")
    given = reader.fields(arguments, "`with`", ["type", "name"], ["input"])
    input = reader.template(given.pop("input"), scope) if "input" in given else (b"{}",)
    for key, node in given.items():
        _check_literal(reader, key, node, call_rules.check_target)
    return CallTask(reader.record(given, scope), input)


def read_emit(reader: WorkflowReader, node: Node, scope: Scope) -> EmitTask:
    event = reader.fields(node, "`emit`", ["event"]).get("event")
    holder = reader.fields(event, "`emit.event`", ["with"]).get("with")
    if holder is None:
        return EmitTask((), None)
    if "type" not in holder.keys:
        reader.refuse(holder, "`emit.event.with` is a mapping, and needs the event's `type`.")
    attributes = {name: holder.children[name] for name in holder.keys}
    data = attributes.pop("data", None)
    for name, value in attributes.items():
        try:
            call_rules.check_attribute_name(name, stored=reader.stored)
        except ValueError as error:
            reader.refuse(holder.keys[name], str(error))
        else:
            _check_literal(reader, name, value, call_rules.check_attribute)
    payload = reader.template(data, scope) if data else None
    return EmitTask(reader.record(attributes, scope), payload)


def read_raise(reader: WorkflowReader, node: Node, scope: Scope) -> RaiseTask:
    error = reader.fields(node, "`raise`", ["error"]).get("error")
    given = reader.fields(error, "`raise.error`", ["type", "status"], _ERROR_TEXTS[1:])
    status = _status(reader, given.pop("status", None))
    for key, text in given.items():
        reader.text(text, f"`{key}`")
    return RaiseTask(status, reader.record(given, scope))


def read_error_filter(reader: WorkflowReader, node: Node | None) -> dict[str, str | int]:
    holder = reader.fields(node, "`catch.errors`", ["with"]).get("with")
    # The language's schema spells it `details` here, and `detail` everywhere else.
    given = reader.fields(holder, "`errors.with`", (), ["status", *_ERROR_TEXTS, "details"])
    wanted: dict[str, str | int] = {}
    for key, value in given.items():
        if is_expression(value):
            reader.refuse(value, f"`{key}` is compared exactly. {_USE_WHEN}")
        elif key == "status":
            wanted[key] = _status(reader, value)
        else:
            wanted[key.removesuffix("s")] = reader.text(value, f"`{key}`") or ""
    return wanted


def read_retry(reader: WorkflowReader, node: Node, scope: Scope) -> Retry:
    advice = {"when": _USE_WHEN, "exceptWhen": _USE_WHEN, "jitter": "Leave it out."}
    given = reader.fields(node, "`retry`", (), ["delay", "backoff", "limit"], advice)

    backoffs = reader.fields(given.get("backoff"), "`backoff`", (), _BACKOFFS)
    if len(backoffs) > 1:
        reader.refuse(given["backoff"], "Choose one `backoff`.")
    for name, settings in backoffs.items():
        if settings.value not in ({}, None):
            reader.refuse(settings, f"This backoff has no settings. Write `{name}: {{}}`.")
    backoff: Backoff = next((name for name in _BACKOFFS if name in backoffs), "constant")

    timed = {"duration": _USE_TIMEOUT}
    attempt = reader.fields(given.get("limit"), "`limit`", (), ["attempt"], timed).get("attempt")
    limit = reader.fields(attempt, "`limit.attempt`", (), ["count"], timed).get("count")
    count = reader.whole_number(limit, "`count`", 0, MAX_STEPS) if limit else MAX_STEPS
    return Retry(reader.duration(given.get("delay"), scope), backoff, count)


def _status(reader: WorkflowReader, node: Node | None) -> int:
    return reader.whole_number(node, "`status`", 100, 599)


def _check_literal(
    reader: WorkflowReader, name: str, node: Node, check: Callable[[str, object], None]
) -> None:
    """Checks a literal on save. An expression's value can be checked only in the run."""
    if not is_expression(node):
        try:
            check(name, node.value)
        except ValueError as error:
            reader.refuse(node, str(error))
