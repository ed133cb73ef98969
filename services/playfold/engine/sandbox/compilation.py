"""Turns a stored recall document, or a bare module, into the program that a sandbox runs."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from playfold.engine.documents.recall import RecallDocument
from playfold.engine.documents.source_events import Expression
from playfold.engine.sandbox.process import DenoProcess, Exited, SandboxUnavailable
from playfold.engine.sandbox.rules import rule_table

CACHED_PROGRAMS = 1_024
IDLE_SECONDS = 300.0
"""How long an idle compiler stays. It takes half a second to start, and saves come in bursts."""
TIME_LIMIT = 60.0
HEAP_MIB = 512

_SCRIPT = Path(__file__).with_name("compiler") / "main.ts"


@dataclass(frozen=True, slots=True)
class Program:
    definition: bytes = field(repr=False)
    """JSON, as `runtime/program.ts` describes it."""
    answers_with_view: bool
    """The module has no `answer` and there is no `output.schema`, so answering needs no sandbox."""
    filter_count: int
    may_log: bool = False
    """Whether its code names `console`."""
    log: Callable[[str], None] | None = field(default=None, compare=False)
    """Takes each line of `console.log`, which does nothing without this."""


class Compiler:
    """Compiles one program at a time, in a process that starts on demand and ends when idle."""

    def __init__(self, *, idle_seconds: float = IDLE_SECONDS) -> None:
        self._idle_seconds = idle_seconds
        self._programs: LRUCache[str, Program] = LRUCache(CACHED_PROGRAMS)
        self._lock = asyncio.Lock()
        self._process: DenoProcess | None = None
        self._expiry: asyncio.TimerHandle | None = None

    async def compile(self, document: RecallDocument) -> Program:
        """Compiles a document, without checking types. Raises `SandboxUnavailable` if Deno fails.

        Code that can't be compiled still gives a program, whose every call fails as `raised`.
        """
        return self._programs.get(document.source) or await self._build(
            document.source, _sources(document), partial(_recall_program, document)
        )

    async def compile_answer(self, module: str) -> Program:
        """As `compile`, for a module that exports only `answer`, and has no schemas."""
        return self._programs.get(module) or await self._build(
            module, [{"text": module, "line": 1, "entry": "answer"}], _answer_program
        )

    async def fold_outline(self, document: RecallDocument) -> bytes:
        """A summary of all that folding depends on. Equal outlines fold and emit alike."""
        async with self._lock:
            code = await self._request(b"outline", _sources(document, answering=False))
        keying, schemas = document.keying, [one and one.schema for one in document.data_schemas]
        outline = {
            "code": code,
            "filters": [(one.type, sorted(one.attributes.items())) for one in document.filters],
            "data": [
                one.decode() if isinstance(one, bytes) else bool(one)
                for one in document.data_filters
            ],
            "schemas": [one and one.raw for one in (document.view_schema, *schemas)],
            "initial": document.initial.decode(),
            "keying": keying and (keying.several, bool(keying.rank), keying.expires_ms),
            "emit": [(rule.type, bool(rule.data)) for rule in document.emit],
        }
        return json.dumps(outline, sort_keys=True).encode()

    async def migrate_outline(self, document: RecallDocument) -> list[str]:
        """The code that its `migrate` can run, which is empty if it has none."""
        if "migrate" not in document.module:
            return []
        source = {"text": document.module, "line": document.module_line, "entry": "migrate"}
        async with self._lock:
            tokens: list[str] = (await self._request(b"outline", [source]))[0]
        return tokens

    async def close(self) -> None:
        """Waits for a compilation that is under way, and then until the process is gone."""
        async with self._lock:
            if self._expiry is not None:
                self._expiry.cancel()
            if self._process is not None:
                await self._process.close()

    async def _build(
        self, key: str, sources: list[Any], link: Callable[[list[Any]], Program]
    ) -> Program:
        async with self._lock:
            if key not in self._programs:
                self._programs[key] = link(await self._request(b"compile", sources))
            return self._programs[key]

    async def _request(self, command: bytes, sources: list[Any]) -> list[Any]:
        if self._expiry is not None:
            self._expiry.cancel()
        if self._process is None or not self._process.alive:
            if self._process is not None:
                await self._process.close()
            self._process = await DenoProcess.start(_SCRIPT, heap_mib=HEAP_MIB, deep_stack=True)
        try:
            async with asyncio.timeout(TIME_LIMIT):
                units = await self._process.request(command, *map(_encode, sources))
        except Exited as error:
            raise SandboxUnavailable(f"The compiler failed. {error}") from error
        except TimeoutError as error:
            raise SandboxUnavailable(f"The compiler took more than {TIME_LIMIT:g} s") from error
        self._expiry = asyncio.get_running_loop().call_later(self._idle_seconds, self._process.kill)
        return [json.loads(unit) for unit in units]


def _sources(document: RecallDocument, *, answering: bool = True) -> list[Any]:
    """What to compile: the module, then the expressions of its filters, keys, rank and rules."""
    sources = [{"text": document.module, "line": document.module_line, "entry": "fold"}]
    expressions = [("$data", one) for one in document.data_filters if isinstance(one, Expression)]
    if keying := document.keying:
        expressions.append(("$event", keying.of_event))
        expressions += [("$input", keying.of_input)] if answering else []
        expressions += [("$view", keying.rank)] if keying.rank else []
    for rule in document.emit:
        for one in filter(None, (rule.when, rule.data)):
            expressions.append((f"[{', '.join(_step_variables(one))}]", one))
    for parameter, expression in expressions:
        text = f"function test({parameter}) {{ return ({expression.text}\n); }}"
        sources.append({"text": text, "line": expression.line, "entry": "test"})
    return sources


def _step_variables(expression: Expression) -> list[str]:
    """The variables that an `emit` expression mentions. Each costs a copy on every fold."""
    return [name for name in ("$before", "$view", "$event", "$key") if name in expression.text]


def _answer_program(units: list[Any]) -> Program:
    absent = dict.fromkeys(("viewSchema", "outputSchema", "keying"))
    empty: dict[str, list[Any]] = {"filters": [], "dataSchemas": [], "lookups": [], "emit": []}
    definition = _encode({"module": units[0], **empty, **absent})
    return Program(definition, answers_with_view=False, filter_count=0)


def _recall_program(document: RecallDocument, units: list[Any]) -> Program:
    module, *tests = units
    filters: list[Any] = []
    for data in document.data_filters:
        if isinstance(data, Expression):
            filters.append({"test": tests.pop(0)})
        else:
            filters.append(None if data is None else {"equals": data.decode()})

    def of_rule(expression: Expression | None) -> Any:
        return expression and {"unit": tests.pop(0), "variables": _step_variables(expression)}

    view, output, keying = document.view_schema, document.output_schema, document.keying
    definition = {
        "module": module,
        "filters": filters,
        "dataSchemas": [
            one and {"rules": rule_table(one.schema), "line": one.line}
            for one in document.data_schemas
        ],
        "viewSchema": view and rule_table(view),
        "outputSchema": output and rule_table(output),
        "keying": keying
        and {
            "ofEvent": tests.pop(0),
            "several": keying.several,
            "onlyReads": keying.of_event.path_from("$event") is not None,
            "ofInput": tests.pop(0),
            "rank": keying.rank
            and {"expression": tests.pop(0), "path": keying.rank.path_from("$view")},
            "expiresMs": keying.expires_ms,
            "initial": document.initial.decode(),
        },
        "lookups": [lookup.name for lookup in document.lookups],
        "emit": [{"when": of_rule(one.when), "data": of_rule(one.data)} for one in document.emit],
    }
    answers = "refusal" in module or "answer" in module["functions"]
    return Program(
        _encode(definition),
        answers_with_view=not answers and output is None,
        filter_count=len(filters),
        may_log=any(unit.get("logs") for unit in units),
    )


def _encode(value: Any) -> bytes:
    # The standard library's encoder, since it escapes lone surrogates.
    return json.dumps(value, separators=(",", ":")).encode()
