"""Type-checks a workflow's expressions, and evaluates them in a sandbox."""

import asyncio
import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache

from playfold.agents.workflows.document import read_workflow
from playfold.agents.workflows.effects import Done, Evaluate, Faulted
from playfold.agents.workflows.model import Workflow
from playfold.engine.documents.flaws import Flaw, Flawed, in_order
from playfold.engine.documents.schema_types import inline_data_type
from playfold.engine.documents.source_events import Expression
from playfold.engine.events.json_text import may_hold_long_integer, with_exact_integers
from playfold.engine.sandbox.checker import Checker, TypedExpression
from playfold.engine.sandbox.engine import Engine
from playfold.engine.sandbox.results import Fault

_TYPES = {
    "workflow": "{ id: string; input: any; "
    "startedAt: { iso8601: string; epoch: { seconds: number; milliseconds: number } } }"
}
_JQ_PATH = re.compile(r"\.(?![0-9])")
_NOT_JQ = "Expressions are TypeScript, not jq. Write `$data.name` for `.name`."
# Editors disagree on whether these end a line, and so on what a `//` comment hides.
_LINE_BREAK = re.compile("[\r\x85\u2028\u2029]")
_ESCAPE_IT = "An expression's lines end with line feeds. In a string, write this as an escape."


async def check_workflow(checker: Checker, source: str) -> list[Flaw]:
    """Every problem, from the top of the file; none if the workflow may be saved."""
    try:
        workflow = await asyncio.to_thread(read_workflow, source)
    except Flawed as refusal:
        return refusal.flaws
    flaws, typed = [], []
    for one in _typed_expressions(workflow):
        expression = one.expression
        if found := _LINE_BREAK.search(expression.text):
            flaws.append(Flaw(*expression.place(found.start(), workflow.section), _ESCAPE_IT))
        elif _JQ_PATH.match(expression.text):
            flaws.append(Flaw(expression.line, expression.column, _NOT_JQ))
        else:
            typed.append(one)
    return in_order(flaws + await checker.check_expressions(typed, workflow.section))


def _typed_expressions(workflow: Workflow) -> Iterator[TypedExpression]:
    for code in workflow.codes:
        variables = {f"${name}": _TYPES.get(name, "any") for name in code.variables}
        yield TypedExpression(code.expression, variables, "This")
    if workflow.schedule:
        fold = workflow.schedule.as_fold(workflow.source)
        for index, data in enumerate(fold.data_filters):
            if isinstance(data, Expression):
                variables = {"$data": inline_data_type(fold, index)}
                yield TypedExpression(data, variables, "A filter's `data`")


async def evaluate(engine: Engine, workflow: Workflow, effect: Evaluate) -> Done | Faulted:
    """Raises `SandboxUnavailable` if the sandbox fails through no fault of the expression."""
    key, module = _module_of(workflow)
    program = await engine.compiler.compile_answer(module)
    input = b"[%b]" % b",".join([b"%d" % effect.code.index, *effect.values])
    if may_hold_long_integer(input):
        input = with_exact_integers(input)
    result = await engine.sandboxes.answer(key, program, b"null", input, effect.now)
    return Faulted(result.error) if isinstance(result, Fault) else Done(result.output)


@lru_cache(maxsize=1024)
def _module_of(workflow: Workflow) -> tuple[str, str]:
    """The key of the workflow's sandbox, and a module that answers `[index, …values]`."""
    cases = "".join(
        f"case {code.index}: return (({', '.join(f'${name}' for name in code.variables)}) => (\n"
        f"{code.expression.text}\n))(...values) ?? null;\n"
        for code in workflow.codes
    )
    module = f"export function answer(_, [index, ...values]) {{ switch (index) {{\n{cases}}} }}\n"
    return f"workflow:{hashlib.sha256(module.encode()).hexdigest()}", module
