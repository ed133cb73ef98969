"""Type-checks recall documents, and the expressions of any document, before they are saved."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

import msgspec

from playfold.engine.documents.flaws import Flaw, Flawed, in_order
from playfold.engine.documents.recall import parse_recall
from playfold.engine.documents.schema_types import data_type, declare_types, event_type
from playfold.engine.documents.sections import Section, split
from playfold.engine.documents.source_events import Expression
from playfold.engine.sandbox.process import DenoProcess, Exited, SandboxUnavailable

TIME_LIMIT = 10.0
HEAP_MIB = 512

_COMPILER = Path(__file__).with_name("compiler")
# The most filters that a recall document has. Each batch has its own time limit, and other checks
# may run between batches.
_EXPRESSIONS_PER_BATCH = 8


class TypedExpression(msgspec.Struct, frozen=True, rename="camel"):
    expression: Expression
    variables: Mapping[str, str]
    """The TypeScript type of each variable in scope, by name, such as `$data`."""
    noun: str
    """What messages call the expression, such as "A key"."""
    gives: Literal["key", "keys", "rank", "condition", "metric"] | None = None
    """The kind of result that it must give, if that is to be checked."""


class _Problem(msgspec.Struct):
    offset: int
    message: str


class _Reply(msgspec.Struct):
    module: list[_Problem]
    """Also has any problem that stopped the whole check, at offset 0."""
    expressions: list[list[_Problem]] = []


class Checker:
    """Runs one check at a time, in a compiler process that starts on first use and stays."""

    def __init__(self, *, time_limit: float = TIME_LIMIT, heap_mib: int = HEAP_MIB) -> None:
        self._time_limit = time_limit
        self._heap_mib = heap_mib
        self._lock = asyncio.Lock()
        self._process: DenoProcess | None = None
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def check(self, source: str) -> list[Flaw]:
        """Every problem, from the top of the file; none if the document may be saved.

        The code is checked once the front matter is right, since its types come from there.
        Raises `SandboxUnavailable` if the compiler can't be run, or this checker is closed.
        """
        try:
            recall, expressions = await asyncio.to_thread(_read_recall, source)
        except Flawed as refusal:
            return refusal.flaws
        front_matter, module = split(source)
        reply = await self._request(recall, expressions)
        flaws = [Flaw(*module.place(problem.offset), problem.message) for problem in reply.module]
        return in_order([*flaws, *_expression_flaws(expressions, reply, front_matter)])

    async def check_expressions(
        self, expressions: Sequence[TypedExpression], section: Section
    ) -> list[Flaw]:
        """As `check`, for expressions with no module. `section` is the YAML that holds them."""
        flaws: list[Flaw] = []
        for start in range(0, len(expressions), _EXPRESSIONS_PER_BATCH):
            batch = expressions[start : start + _EXPRESSIONS_PER_BATCH]
            reply, first = await self._request(None, batch), batch[0].expression
            flaws += _expression_flaws(batch, reply, section)
            if reply.module:  # The compiler gave up, and might take as long over every batch.
                flaws.append(Flaw(first.line, first.column, reply.module[0].message))
                break
        return in_order(flaws)

    async def close(self) -> None:
        """Ends the compiler, with any check under way, and waits until it is gone."""
        self._closed = True
        if self._process is not None:
            self._process.kill()
        async with self._lock:
            await self._discard()

    async def _request(
        self, recall: Mapping[str, object] | None, expressions: Sequence[TypedExpression]
    ) -> _Reply:
        request = msgspec.json.encode({"recall": recall, "expressions": expressions})
        async with self._lock:
            try:
                return await self._compile(request)
            except TimeoutError:
                limit = f"{self._time_limit:g} seconds"
            except MemoryError:
                limit = f"{self._heap_mib} MiB of memory"
        message = f"Checking the types takes more than {limit}. Simplify them, or the schemas."
        return _Reply([_Problem(0, message)])

    async def _compile(self, request: bytes, *, again: bool = True) -> _Reply:
        try:
            process = await self._warm_process()
            async with asyncio.timeout(self._time_limit):
                (reply,) = await process.request(request)
        except Exited as error:
            if "out of memory" in error.stderr.lower():
                raise MemoryError from error
            if again:
                # Something outside may have killed it, which says nothing of the document.
                return await self._compile(request, again=False)
            raise SandboxUnavailable(f"The type checker failed. {error}") from error
        return msgspec.json.decode(reply, type=_Reply)

    async def _warm_process(self) -> DenoProcess:
        if not self._closed and not (self._process and self._process.alive):
            await self._discard()
            library = await asyncio.to_thread(_library)
            self._process = await DenoProcess.start(
                _COMPILER / "check" / "main.ts",
                heap_mib=self._heap_mib,
                memory_mib=2 * self._heap_mib,
            )
            await self._process.request(library)
        if self._closed or self._process is None:
            raise SandboxUnavailable("The type checker has been closed")
        return self._process

    async def _discard(self) -> None:
        if self._process is not None:
            await self._process.close()
            self._process = None


def ambient_types() -> str:
    """What every module sees, besides JavaScript and the types of its own document."""
    return (_COMPILER / "check/ambient.d.ts").read_text("utf-8")


def _library() -> bytes:
    """The type declarations, sent to the compiler so that it needs no permission to read files."""
    files = [
        *sorted(_COMPILER.glob("typescript/lib.*.d.ts")),
        *sorted(_COMPILER.glob("check/*.d.ts")),
    ]
    return msgspec.json.encode({path.name: path.read_text("utf-8") for path in files})


def _read_recall(source: str) -> tuple[dict[str, object], list[TypedExpression]]:
    """A recall document's module with the types of its schemas, and its expressions."""
    document = parse_recall(source)
    # Without a schema, data is `any` and not `Json`, since an expression has no room to narrow
    # types.
    expressions = [
        TypedExpression(data, {"$data": data_type(document, index, "any")}, "A filter's `data`")
        for index, data in enumerate(document.data_filters)
        if isinstance(data, Expression)
    ]
    event = {"$event": event_type(document, "any")}
    view = {"$view": "View" if document.view_schema else "any"}
    if keying := document.keying:
        input = {"$input": "Input" if document.input_schema else "any"}
        if keying.several:
            expressions.append(TypedExpression(keying.of_event, event, "`view.keys`", "keys"))
        else:
            expressions.append(TypedExpression(keying.of_event, event, "A key", "key"))
        expressions.append(TypedExpression(keying.of_input, input, "A key", "key"))
        if keying.rank:
            expressions.append(TypedExpression(keying.rank, view, "A rank", "rank"))
    state = view | {"$key": "string"} if keying else view
    step = {"$before": view["$view"], **state, **event}
    for rule in document.emit:
        expressions.append(TypedExpression(rule.when, step, "`when`", "condition"))
        expressions += [TypedExpression(rule.data, step, "`data`")] if rule.data else []
    for metric in document.metrics:
        expressions.append(TypedExpression(metric.value, state, "A metric's value", "metric"))
    types = declare_types(document)
    return {"types": types, "module": document.module, "keyed": bool(keying)}, expressions


def _expression_flaws(
    expressions: Sequence[TypedExpression], reply: _Reply, section: Section
) -> Iterator[Flaw]:
    for typed, problems in zip(expressions, reply.expressions, strict=False):
        for problem in problems:
            yield Flaw(*typed.expression.place(problem.offset, section), problem.message)
