"""Running a recall function's `input.key` and `answer` for one request, of one input or many."""

import asyncio
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from playfold.engine.documents.recall import RecallDocument
from playfold.engine.documents.schema import require_small, wrong_input
from playfold.engine.sandbox.engine import Engine
from playfold.engine.sandbox.plain_keys import key_at_path
from playfold.engine.sandbox.results import Answer, Fault, LookUp, Question
from playfold.platform.problems import (
    Cause,
    Conflict,
    ContentTooLarge,
    InvalidInput,
    Problem,
    quoted,
)

MAX_OUTPUTS_MIB = 16

# Inputs up to these sizes are validated on the event loop, which is cheaper than using a thread.
# That is not so if the schema may have a pattern, since a regular expression can be slow.
_INLINE_BYTES = 256
_INLINE_TOTAL_BYTES = 8 << 10

Blame = Callable[[bytes, Problem], Problem]
"""Turns the error of one input into the error of the whole request, which may have many inputs."""


def as_it_is(input: bytes, problem: Problem) -> Problem:
    return problem


@dataclass(frozen=True, slots=True)
class Answering:
    engine: Engine
    sandbox_key: str
    document: RecallDocument
    now_ms: int
    look_up: LookUp | None = None
    blame: Blame = as_it_is
    log: Callable[[str], None] | None = None

    async def check(self, inputs: Sequence[bytes]) -> None:
        """Refuses an input that is too large or breaks `input.schema`. Call it before the rest."""
        sizes = list(map(len, inputs))
        small = max(sizes, default=0) <= _INLINE_BYTES and sum(sizes) <= _INLINE_TOTAL_BYTES
        if not (inputs and self.document.input_schema) or (
            small and "pattern" not in self.document.source
        ):
            self._check(inputs)
        else:
            await asyncio.to_thread(self._check, inputs)

    async def keys(self, inputs: Sequence[bytes]) -> list[tuple[str, bool]]:
        """The key that each input names, and whether that is independent of the time."""
        assert self.document.keying
        expression = self.document.keying.of_input
        plain = [key_at_path(expression, input) for input in inputs]
        others = [Question(input) for input, key in zip(inputs, plain, strict=True) if key is None]
        found = {}
        for (input, *_), result in zip(others, await self._ask(others), strict=False):
            if isinstance(result, Fault):
                if result.kind not in ("unfit", "size"):
                    raise self.blame(input, _failed(result))
                wrong = result.error
            elif (key := json.loads(result.output)) is not None:
                found[input] = key, result.timeless
                continue
            else:
                wrong = f"input.key, which is {quoted(expression.text)}, gave none"
            refusal = InvalidInput(f"The input names no key: {wrong}.", [Cause(wrong, "")])
            raise self.blame(input, refusal)
        pairs = zip(inputs, plain, strict=True)
        return [found[input] if key is None else (key, True) for input, key in pairs]

    async def answers(self, questions: Sequence[Question]) -> list[Answer]:
        answers = []
        for question, result in zip(questions, await self._ask(questions), strict=False):
            if isinstance(result, Fault):
                raise self.blame(question.input, _failed(result))
            answers.append(result)
        return answers

    def _check(self, inputs: Sequence[bytes]) -> None:
        schema = self.document.input_schema
        for input in inputs:
            try:
                require_small(input)
            except ContentTooLarge as problem:
                raise self.blame(input, problem) from None
            if schema and (found := schema.mismatches(input)):
                raise self.blame(input, wrong_input(found))

    async def _ask(self, questions: Sequence[Question]) -> list[Answer | Fault]:
        """Runs the questions in order, up to the first fault. Other views run between its calls."""
        results: list[Answer | Fault] = []
        while len(results) < len(questions) and not (results and isinstance(results[-1], Fault)):
            program = await self.engine.compiler.compile(self.document)
            program = replace(program, log=self.log) if self.log else program
            results += await self.engine.sandboxes.answers(
                self.sandbox_key, program, questions[len(results) :], self.now_ms, self.look_up
            )
            require_few_bytes(sum(len(one.output) for one in results if isinstance(one, Answer)))
        return results


def require_few_bytes(outputs: int) -> None:
    if outputs > MAX_OUTPUTS_MIB << 20:
        raise Conflict(
            "limit", f"The outputs are more than {MAX_OUTPUTS_MIB} MiB together. Ask for fewer."
        )


def _failed(fault: Fault) -> Conflict:
    line = f" at line {fault.line}" if fault.line else ""
    return Conflict(
        "unworkable",
        f"The answer failed{line}: {fault.error}",
        [Cause(fault.error, line=fault.line)] if fault.line else (),
    )
