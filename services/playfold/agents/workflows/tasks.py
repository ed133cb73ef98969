"""Parses a workflow's lists of tasks."""

from collections.abc import Mapping

from playfold.agents.workflows.actions import (
    read_call,
    read_emit,
    read_error_filter,
    read_raise,
    read_retry,
)
from playfold.agents.workflows.limits import MAX_NAME_CHARACTERS
from playfold.agents.workflows.model import (
    Action,
    DoTask,
    Flow,
    ForTask,
    SetTask,
    SwitchTask,
    Task,
    Tasks,
    Template,
    TryTask,
    WaitTask,
)
from playfold.agents.workflows.reader import Scope, WorkflowReader
from playfold.engine.documents.flaws import suggestion
from playfold.engine.documents.nodes import Node
from playfold.engine.documents.source_events import is_expression
from playfold.engine.documents.subschemas import Path
from playfold.platform.json_pointer import to_pointer

# Each kind of task, with the other keys that it requires and allows. `for` has a `do` of its own,
# so it must come first.
_KINDS: dict[str, tuple[list[str], list[str]]] = {
    "call": ([], ["with"]),
    "for": (["do"], ["while"]),
    "try": (["catch"], []),
    **{kind: ([], []) for kind in ("do", "set", "switch", "raise", "wait", "emit")},
}
_ON_ANY_TASK = ["if", "input", "output", "export", "timeout", "then", "metadata"]
_UNSUPPORTED = {
    "fork": "Run the branches one after another, in a `do`.",
    "listen": "Fold the events in a recall function, and call that.",
    "run": "To run another workflow, use `call: run_definition`.",
}
_NO_SCHEMA = {"schema": "Only the workflow's own `input` and `output` have one."}


def read_tasks(reader: WorkflowReader, node: Node | None, path: Path, scope: Scope) -> Tasks:
    items = reader.named_items(node, "task")
    positions: dict[str, int] = {}
    for position, name, _ in items:
        if not 0 < len(name.value) <= MAX_NAME_CHARACTERS or not name.value.isprintable():
            reader.refuse(name, f"Name a task with 1 to {MAX_NAME_CHARACTERS} visible characters.")
        elif positions.setdefault(name.value, position) != position:
            reader.refuse(name, f"This list already has a task named `{name.value}`.")
    return tuple(
        _TaskReader(reader, (*path, str(position), name.value), scope, positions).read(name, body)
        for position, name, body in items
    )


class _TaskReader:
    def __init__(
        self, reader: WorkflowReader, path: Path, scope: Scope, siblings: Mapping[str, int]
    ) -> None:
        self._reader = reader
        self._path = path
        self._scope = scope
        self._siblings = siblings

    def read(self, name: Node, body: Node) -> Task:
        reader, scope = self._reader, self._scope
        kind = next((kind for kind in _KINDS if kind in body.keys), None)
        if kind is None:
            self._refuse_unknown_kind(name, body)
            return Task(name.value, "", DoTask(()))
        required, optional = _KINDS[kind]
        given = reader.fields(
            body, f"a `{kind}` task", [kind, *required], [*optional, *_ON_ANY_TASK], _UNSUPPORTED
        )
        return Task(
            name=name.value,
            path=to_pointer(self._path),
            condition=reader.condition(given.get("if"), scope),
            input=self._reshaping(given, "input", "from"),
            action=self._action(kind, given),
            output=self._reshaping(given, "output", "as"),
            export=self._reshaping(given, "export", "as"),
            timeout=reader.timeout(given.get("timeout"), scope),
            then=self._flow(given.get("then")),
        )

    def _refuse_unknown_kind(self, name: Node, body: Node) -> None:
        if unsupported := body.keys.keys() & _UNSUPPORTED:
            for key in unsupported:
                message = f"`{key}` is not supported. {_UNSUPPORTED[key]}"
                self._reader.refuse(body.keys[key], message)
        else:
            kinds = ", ".join(f"`{kind}`" for kind in _KINDS)
            hint = next(filter(None, (suggestion(key, _KINDS) for key in body.keys)), "")
            self._reader.refuse(name, f"The task `{name.value}` needs one of {kinds}.{hint}")

    def _action(self, kind: str, given: Mapping[str, Node]) -> Action:
        reader, scope, node = self._reader, self._scope, given[kind]
        match kind:
            case "call":
                return read_call(reader, node, given.get("with"), scope)
            case "for":
                return self._for(given)
            case "try":
                return self._try(given)
            case "switch":
                return self._switch(node)
            case "raise":
                return read_raise(reader, node, scope)
            case "wait":
                return WaitTask(reader.duration(node, scope))
            case "emit":
                return read_emit(reader, node, scope)
            case "set":
                if not isinstance(node.value, dict) and not is_expression(node):
                    reader.refuse(node, "`set` is a mapping, or an expression in `${ }`.")
                return SetTask(reader.template(node, scope))
        return DoTask(self._tasks(node, scope, "do"))

    def _for(self, given: Mapping[str, Node]) -> ForTask:
        reader = self._reader
        loop = reader.fields(given["for"], "`for`", ["in"], ["each", "at"])
        each = reader.variable(loop.get("each"), "item")
        at = reader.variable(loop.get("at"), "index")
        if each == at:
            reader.refuse(given["for"], "The item and its index need different names.")
        if "in" in loop and not isinstance(loop["in"].value, str | list):
            reader.refuse(loop["in"], "`in` is a list, or an expression that gives one.")
        items = reader.computed(loop.get("in"), self._scope) or ()
        inner = self._scope | {each, at}
        condition = reader.condition(given.get("while"), inner)
        return ForTask(items, each, at, condition, self._tasks(given.get("do"), inner, "do"))

    def _try(self, given: Mapping[str, Node]) -> TryTask:
        reader = self._reader
        known = ["errors", "as", "when", "retry", "do"]
        advice = {"exceptWhen": "Use `when`, with the condition negated."}
        catch = reader.fields(given.get("catch"), "`catch`", (), known, advice)
        variable = reader.variable(catch.get("as"), "error")
        inner = self._scope | {variable}
        return TryTask(
            tasks=self._tasks(given["try"], self._scope, "try"),
            wanted=read_error_filter(reader, catch.get("errors")),
            variable=variable,
            condition=reader.condition(catch.get("when"), inner),
            retry=read_retry(reader, catch["retry"], inner) if "retry" in catch else None,
            handler=self._tasks(catch.get("do"), inner, "catch", "do"),
        )

    def _switch(self, node: Node) -> SwitchTask:
        cases: list[tuple[Template, Flow]] = []
        default: Flow | None = None
        for _, name, body in self._reader.named_items(node, "case"):
            case = self._reader.fields(body, "a case", ["then"], ["when"])
            then = self._flow(case.get("then"))
            if condition := self._reader.condition(case.get("when"), self._scope):
                cases.append((condition, then))
            elif default is None:
                default = then
            else:
                self._reader.refuse(name, "Only one case may be without `when`.")
        return SwitchTask(tuple(cases), default)

    def _tasks(self, node: Node | None, scope: Scope, *steps: str) -> Tasks:
        return read_tasks(self._reader, node, (*self._path, *steps), scope)

    def _reshaping(self, given: Mapping[str, Node], holder: str, key: str) -> Template | None:
        found = self._reader.fields(given.get(holder), f"`{holder}`", (), [key], _NO_SCHEMA)
        return self._reader.computed(found.get(key), self._scope)

    def _flow(self, node: Node | None) -> Flow:
        target = self._reader.text(node, "`then`")
        if node is None or target is None:
            return "continue"
        for directive in ("continue", "exit", "end"):
            if target == directive:
                if target in self._siblings:
                    self._reader.refuse(node, f"`{target}` is also a task's name. Rename it.")
                return directive
        if target not in self._siblings:
            hint = suggestion(target, [*self._siblings, "continue", "exit", "end"])
            hint = hint or " `then` takes the name of one, or `continue`, `exit` or `end`."
            self._reader.refuse(node, f"This list has no task named `{target}`.{hint}")
        return self._siblings.get(target, "continue")
