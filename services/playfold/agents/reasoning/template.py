"""Reads a document's body as Liquid, and refuses what could never render."""

from collections.abc import Iterable, Iterator
from typing import Any

from liquid import Environment, Mode, RenderContext, Token, TokenStream
from liquid.ast import Node
from liquid.builtin.expressions import FilteredExpression, LoopExpression, Path
from liquid.builtin.expressions.primitive import RangeLiteral
from liquid.builtin.output import Output
from liquid.builtin.tags.case_tag import CaseTag
from liquid.builtin.tags.for_tag import BreakNode, ContinueNode, ForNode, ForTag
from liquid.builtin.tags.if_tag import IfTag
from liquid.builtin.tags.unless_tag import UnlessTag
from liquid.exceptions import LiquidError, LiquidSyntaxError
from liquid.expression import Expression
from liquid.parser import get_parser
from liquid.tag import Tag
from liquid.token import TOKEN_EXPRESSION, TOKEN_TAG

from playfold.agents.reasoning.filters import FILTERS
from playfold.agents.reasoning.markup import markup_problems
from playfold.agents.reasoning.rendering import (
    BoundedCase,
    BoundedFor,
    JsonOutput,
    System,
    Template,
)
from playfold.engine.documents.flaws import Flaw, Flawed, suggestion
from playfold.engine.documents.sections import Section

NAMES = ("input", "today", "now")


class _SystemTag(Tag):
    name, end = "system", "endsystem"

    def parse(self, stream: TokenStream) -> Node:
        token = stream.eat(TOKEN_TAG)
        if stream.current.kind == TOKEN_EXPRESSION:
            raise LiquidSyntaxError("`system` takes no arguments", token=stream.current)
        block = get_parser(self.env).parse_block(stream, (self.end,))
        stream.expect(TOKEN_TAG, value=self.end)
        return System(token, block)


class _Liquid(Environment):
    local_namespace_limit = 16 << 20
    # By default, a loop that prints only the line feeds between its items prints nothing.
    suppress_blank_control_flow_blocks = False

    def setup_tags_and_filters(self, *, extra: bool = False) -> None:
        super().setup_tags_and_filters()
        self.filters = FILTERS
        self.add_tag(_SystemTag)
        changes: list[tuple[type[Tag], str, Any]] = [
            (Output, "node_class", JsonOutput),
            (ForTag, "node_class", BoundedFor),
            (CaseTag, "node_class", BoundedCase),
            # Else `{% else if x %}` is read as `{% else %}`.
            (IfTag, "mode", Mode.STRICT),
            (UnlessTag, "mode", Mode.STRICT),
        ]
        for tag, attribute, value in changes:
            setattr(self.tags[tag.name], attribute, value)

    def error(self, exc: Any, msg: str | None = None, token: Token | None = None) -> None:
        # The token that ends an expression has no offset, so use the parser's current one.
        if isinstance(exc, LiquidError) and exc.token and exc.token.start_index < 0:
            exc.token = token
        super().error(exc, msg, token)


_LIQUID = _Liquid()


def read_template(body: Section) -> Template:
    """Raises `Flawed`."""
    if problems := list(markup_problems(body.text)):
        raise Flawed(Flaw(*body.place(offset), message) for offset, message in problems)
    try:
        parsed = _LIQUID.from_string(body.text)
    except LiquidError as error:
        raise Flawed([_syntax_flaw(body, error)]) from None
    checker = _TemplateChecker(body, RenderContext(parsed))
    checker.check(parsed.nodes)
    if checker.flaws:
        raise Flawed(checker.flaws)
    return Template(body, parsed, frozenset(checker.optional))


def _syntax_flaw(body: Section, error: LiquidError) -> Flaw:
    offset = error.token.start_index if error.token else 0
    return Flaw(*body.place(offset), f"This is not valid Liquid: {error.message}.")


class _TemplateChecker:
    """Finds a parsed template's flaws, and the fields that it allows to be missing."""

    def __init__(self, body: Section, context: RenderContext) -> None:
        self.flaws: list[Flaw] = []
        self.optional: set[int] = set()
        self._body = body
        self._context = context
        self._known = set(NAMES)
        self._paths: list[Path] = []

    def check(self, nodes: list[Node]) -> None:
        systems = [node for node in nodes if isinstance(node, System)]
        for extra in systems[1:]:
            self._refuse(extra.token, "A document has at most one `system` block.")
        if all(node.blank for node in nodes):
            message = "The body needs a message for the model, outside any `system` block."
            self.flaws.append(Flaw(self._body.first_line - (not self._body.text), 1, message))
        for node in nodes:
            self._node(node, looping=False)
        for path in self._paths:
            name = path.head()
            if isinstance(name, str) and name not in self._known:
                hint = suggestion(name, self._known) or f" A field of the input is `input.{name}`."
                self._refuse(path.token, f"`{name}` is not defined.{hint}")

    def _node(self, node: Node, *, looping: bool) -> None:
        if isinstance(node, BreakNode | ContinueNode) and not looping:
            self._refuse(node.token, f"`{node.token.value}` belongs inside a `for`.")
        self._known.update(node.template_scope(), node.block_scope())
        for expression in node.expressions():
            self._expression(expression)
        for child in node.children(self._context):
            if isinstance(child, System):
                self._refuse(child.token, "The `system` block can't be inside another block.")
            self._node(
                child, looping=looping or (isinstance(node, ForNode) and child is node.block)
            )

    def _expression(self, expression: Expression) -> None:
        parts = list(_parts([expression]))
        self._paths += (part for part in parts if isinstance(part, Path))
        looped = expression.iterable if isinstance(expression, LoopExpression) else None
        for part in parts:
            if isinstance(part, RangeLiteral) and part is not looped:
                self._refuse(part.token, "A range is supported only as what a `for` loops over.")
        if isinstance(expression, FilteredExpression):
            self._filters(expression)
        elif not looped:
            # Only `if`, `unless`, `elsif`, `case` and `when` are left.
            self._allow_missing([expression])

    def _filters(self, expression: FilteredExpression) -> None:
        given = [expression.left]
        for filter in expression.filters or ():
            if filter.name not in FILTERS:
                hint = suggestion(filter.name, FILTERS)
                self._refuse(filter.token, f"The filter `{filter.name}` is not supported.{hint}")
            if filter.name == "default":
                self._allow_missing(given)
            given = filter.children()[:1] if filter.name == "default" else []

    def _allow_missing(self, expressions: Iterable[Expression]) -> None:
        paths = (part for part in _parts(expressions) if isinstance(part, Path))
        self.optional.update(path.token.start_index for path in paths)

    def _refuse(self, token: Token, message: str) -> None:
        self.flaws.append(Flaw(*self._body.place(token.start_index), message))


def _parts(expressions: Iterable[Expression]) -> Iterator[Expression]:
    pending = list(expressions)
    while pending:
        yield (part := pending.pop())
        pending += part.children()
