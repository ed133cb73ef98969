"""Turns a template and an input into a prompt, within bounds of time and size."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from io import StringIO
from typing import Any, TextIO

from liquid import BoundTemplate, RenderContext, Token
from liquid.ast import BlockNode, Node
from liquid.builtin.output import OutputNode
from liquid.builtin.tags.case_tag import CaseNode
from liquid.builtin.tags.for_tag import ForNode
from liquid.exceptions import LiquidError
from liquid.undefined import UNDEFINED, is_undefined

from playfold.agents.reasoning.filters import Filter, as_text, check_size
from playfold.engine.documents.flaws import shorten
from playfold.engine.documents.sections import Section
from playfold.platform.problems import Cause, InvalidInput

MAX_PROMPT_BYTES = 512 << 10
MAX_ITERATIONS = 100_000
MAX_SECONDS = 1
"""Processor time, so that a busy machine refuses no more than an idle one."""

_FAILURES = (LiquidError, ArithmeticError, LookupError, RecursionError, TypeError, ValueError)
"""Liquid lets Python's own errors out of its filters and comparisons."""


@dataclass(frozen=True, slots=True)
class Prompt:
    instructions: str | None
    """The rendered `system` block."""
    message: str


@dataclass(frozen=True, slots=True)
class Template:
    body: Section
    parsed: BoundTemplate
    optional: frozenset[int]
    """Where in the body a field may be missing: in conditions, and before `default`."""

    def render(self, input: object, now_ms: int) -> Prompt:
        now = datetime.fromtimestamp(now_ms // 1000, UTC)
        names = {"input": input, "today": f"{now:%Y-%m-%d}", "now": f"{now:%Y-%m-%dT%H:%M:%SZ}"}
        rendering = _Rendering(self, names)
        try:
            self.parsed.render_with_context(rendering, rendering.message)
        except _FAILURES as error:
            line, column = self.body.place(rendering.offset)
            reason = shorten(_reason(error), 240)
            raise InvalidInput(
                f"The prompt can't be made from this input, at line {line}: {reason}.",
                [Cause(reason, line=line, column=column)],
            ) from None
        message = rendering.message.getvalue().strip()
        if not message:
            raise InvalidInput("With this input, the prompt's message is empty.")
        return Prompt(rendering.instructions.getvalue().strip() or None, message)


def _reason(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it nests too deep"
    if isinstance(error, ArithmeticError):
        return "a number is out of range"
    return as_text(str(error.message if isinstance(error, LiquidError) else error))


class _Text(StringIO):
    """A buffer of bounded size. It shares its bound with the buffer `beside`, if given."""

    def __init__(self, beside: "_Text | None" = None) -> None:
        super().__init__()
        self._first: _Text = beside._first if beside else self
        self._bytes = 0

    def write(self, text: str) -> int:
        self._first._bytes += len(text.encode())
        if self._first._bytes > MAX_PROMPT_BYTES:
            raise ValueError(f"it comes to more than {MAX_PROMPT_BYTES:,} bytes")
        return super().write(text)


class _Rendering(RenderContext):
    def __init__(self, template: Template, names: Mapping[str, object]) -> None:
        super().__init__(template.parsed, globals=names)
        self.message = _Text()
        self.instructions = _Text(beside=self.message)
        self.offset = 0
        self._optional = template.optional
        self._iterations = 0
        self._deadline = time.thread_time() + MAX_SECONDS

    def reach(self, token: Token | None) -> None:
        """Notes where in the body rendering is, for error messages, and checks the deadline."""
        if token:
            self.offset = token.start_index
        if time.thread_time() > self._deadline:
            raise ValueError(f"rendering takes more than {MAX_SECONDS} s")

    def get(
        self, path: list[object], *, token: Token | None, default: object = UNDEFINED
    ) -> object:
        self.reach(token)
        value = super().get(path, token=token, default=default)
        if is_undefined(value) and self.offset not in self._optional:
            steps = (
                f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{step!r}]"
                for step in path[1:]
            )
            raise ValueError(f"`{path[0]}{''.join(steps)}` is missing")
        return value

    def get_item(self, obj: Any, key: Any) -> Any:
        # To Liquid, an object with no field `size` or `first` still has both.
        return obj[key] if isinstance(obj, dict) else super().get_item(obj, key)

    def filter(self, name: str, token: Token | None) -> Filter:
        filter = super().filter(name, token)

        def apply(*arguments: object, **named: object) -> object:
            self.reach(token)
            try:
                result = filter(*arguments, **named)
                check_size(result)
            except _FAILURES as error:
                reason = "its arguments don't fit" if type(error) is TypeError else _reason(error)
                raise ValueError(f"`{name}` failed: {reason.removeprefix(f'{name}: ')}") from None
            return result

        return apply

    @contextmanager
    def loop(self, namespace: Mapping[str, object], forloop: Any) -> Iterator[RenderContext]:
        self._iterations += forloop.length
        if self._iterations > MAX_ITERATIONS:
            raise ValueError(f"its loops turn more than {MAX_ITERATIONS:,} times")
        forloop.it = self._timed(forloop.it)
        with super().loop(namespace, forloop) as context:
            yield context

    def _timed(self, items: Iterable[object]) -> Iterator[object]:
        for item in items:
            self.reach(None)
            yield item

    def get_buffer(self, buf: TextIO | None = None) -> StringIO:
        return _Text()


def _reach(context: RenderContext, token: Token) -> _Rendering:
    assert isinstance(context, _Rendering)
    context.reach(token)
    return context


class System(Node):
    """The `system` block. It has its own buffer, so no input can forge the end of the block."""

    def __init__(self, token: Token, block: BlockNode) -> None:
        super().__init__(token)
        self.block = block

    def render_to_output(self, context: RenderContext, buffer: TextIO) -> int:
        self.block.render(context, _reach(context, self.token).instructions)
        return 0

    def children(self, static_context: RenderContext, **_: object) -> Iterable[Node]:
        return [self.block]


class JsonOutput(OutputNode):
    def render_to_output(self, context: RenderContext, buffer: TextIO) -> int:
        return buffer.write(as_text(self.expression.evaluate(_reach(context, self.token))))


class BoundedFor(ForNode):
    def render_to_output(self, context: RenderContext, buffer: TextIO) -> int:
        # `reversed` and `offset` walk a range before the loop begins to count.
        over = self.expression.iterable.evaluate(_reach(context, self.token))
        if isinstance(over, range) and over.stop - over.start > MAX_ITERATIONS:
            raise ValueError(f"a range has more than {MAX_ITERATIONS:,} numbers")
        return super().render_to_output(context, buffer)


class BoundedCase(CaseNode):
    """A `when` renders once for each of its values that matches, so nested ones multiply."""

    def render_to_output(self, context: RenderContext, buffer: TextIO) -> int:
        return super().render_to_output(_reach(context, self.token), buffer)
