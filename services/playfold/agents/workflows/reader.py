"""Parses a workflow's values, and collects its flaws and its expressions.

Each method notes a flaw and returns a placeholder, so that the author sees all flaws at once.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TypeAlias

from playfold.agents.workflows.limits import (
    MAX_DAYS,
    MAX_EXPRESSION_CHARACTERS,
    MAX_EXPRESSIONS,
    MAX_ITEMS,
)
from playfold.agents.workflows.model import Code, Duration, Template
from playfold.engine.documents.durations import milliseconds
from playfold.engine.documents.flaws import MAX_FLAWS, Flaw, Flawed
from playfold.engine.documents.nodes import Node, inexact_integers, members
from playfold.engine.documents.sections import Section
from playfold.engine.documents.source_events import Expression, is_expression

Scope: TypeAlias = frozenset[str]
"""The variables that an expression may use, without their `$`."""

EVERYWHERE: Scope = frozenset({"data", "input", "context", "workflow"})

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_MENTION = re.compile(r"\$(\w+)")
_QUOTED_OPENING = re.compile(r"[|>][^\n]*\s*|['\"]?\s*")


class WorkflowReader:
    def __init__(self, *, stored: bool) -> None:
        self.stored = stored
        """Whether the source was accepted once, so that checks which may tighten are skipped."""
        self.flaws: list[Flaw] = []
        self._codes: dict[tuple[Node, Scope], Code] = {}
        self._items = 0

    @property
    def codes(self) -> tuple[Code, ...]:
        return tuple(self._codes.values())

    def refuse(self, node: Node, message: str) -> None:
        self.flaws.append(node.flaw(message))
        self._stop_at_flaw_limit()

    def _stop_at_flaw_limit(self) -> None:
        """Further flaws would not be shown, and suggesting thousands of spellings takes minutes."""
        if len(self.flaws) > MAX_FLAWS:
            raise Flawed(self.flaws)

    def fields(
        self,
        node: Node | None,
        name: str,
        required: Collection[str] = (),
        optional: Collection[str] = (),
        unsupported: Mapping[str, str] = {},
    ) -> dict[str, Node]:
        """A mapping's members. `unsupported` has advice for standard keys that Playfold lacks."""
        if node is None:
            return {}
        known = [*required, *optional]
        others = {key: place for key, place in node.keys.items() if key not in unsupported}
        members(Node(node.value, node.line, node.column, keys=others), name, known, self.flaws)
        self._stop_at_flaw_limit()
        if not isinstance(node.value, dict):
            return {}
        for key in node.keys.keys() & unsupported:
            self.refuse(node.keys[key], f"`{key}` is not supported. {unsupported[key]}")
        for key in required:
            if key not in node.keys:
                self.refuse(node, f"`{key}` is missing from {name}.")
        return {key: child for key, child in node.children.items() if key in known}

    def named_items(self, node: Node | None, noun: str) -> list[tuple[int, Node, Node]]:
        """The position, name and content of each item in a list such as `- name: …`."""
        if node is None:
            return []
        if not isinstance(node.value, list) or not node.value:
            self.refuse(node, f"Write a list of at least one {noun}, each as `- its-name: …`.")
            return []
        self._items += len(node.value)
        if self._items > MAX_ITEMS:
            self.refuse(node, f"A workflow has at most {MAX_ITEMS:,} tasks and cases.")
            raise Flawed(self.flaws)
        items = []
        for position, item in enumerate(node.children.values()):
            if len(item.keys) == 1:
                ((name, content),) = item.children.items()
                items.append((position, item.keys[name], content))
            else:
                message = f"A {noun} has one key, its name. Indent the rest further than the name."
                keys = list(item.keys.values())
                self.refuse(keys[1] if keys else item, message)
        return items

    def text(self, node: Node | None, name: str) -> str | None:
        if node is None:
            return None
        if isinstance(node.value, str) and node.value:
            return node.value
        self.refuse(node, f"{name} must be text, and not empty.")
        return None

    def whole_number(self, node: Node | None, name: str, least: int, most: int) -> int:
        if node is None:
            return least
        if type(node.value) is int and least <= node.value <= most:
            return node.value
        self.refuse(node, f"{name} is a whole number from {least:,} to {most:,}.")
        return least

    def variable(self, node: Node | None, default: str) -> str:
        if node is None:
            return default
        if not isinstance(node.value, str) or not _VARIABLE.fullmatch(node.value):
            self.refuse(node, "Name a variable with letters, digits and `_`, without the `$`.")
        elif node.value in EVERYWHERE:
            self.refuse(node, f"`${node.value}` is taken. Choose another name.")
        return str(node.value)

    def duration(self, node: Node | None, scope: Scope) -> Duration:
        if node is None:
            return 0
        if any(map(is_expression, node.scalars())):
            return self.template(node, scope)
        try:
            return milliseconds(node.value, MAX_DAYS)
        except ValueError as error:
            self.refuse(node, str(error))
            return 0

    def timeout(self, node: Node | None, scope: Scope) -> Duration | None:
        after = self.fields(node, "`timeout`", ["after"]).get("after")
        return self.duration(after, scope) if after else None

    def condition(self, node: Node | None, scope: Scope) -> Template | None:
        if node and not isinstance(node.value, str | bool):
            self.refuse(node, "A condition is an expression, such as `'${ $data.total > 100 }'`.")
        return self.computed(node, scope)

    def computed(self, node: Node | None, scope: Scope) -> Template | None:
        """Parses a field in which any string is an expression, with or without `${ }`."""
        if node and isinstance(node.value, str):
            return (self._code(node, scope),)
        return self.template(node, scope) if node else None

    def template(self, node: Node, scope: Scope) -> Template:
        self.flaws += inexact_integers(node)
        return _joined(self._pieces(node, scope))

    def record(self, fields: Mapping[str, Node], scope: Scope) -> Template:
        """The template of a mapping that has just these members."""
        return self.template(Node({}, 0, 0, children=dict(fields), height=1), scope)

    def _pieces(self, node: Node, scope: Scope) -> Iterator[bytes | Code]:
        if node.height:
            is_list = isinstance(node.value, list)
            yield b"[" if is_list else b"{"
            for position, (key, child) in enumerate(node.children.items()):
                yield b"," if position else b""
                if not is_list:
                    if "${" in key:
                        self.refuse(node.keys.get(key, child), "A key can't be an expression.")
                    yield json.dumps(key, ensure_ascii=False).encode() + b":"
                yield from self._pieces(child, scope)
            yield b"]" if is_list else b"}"
        elif is_expression(node):
            yield self._code(node, scope)
        else:
            if isinstance(node.value, str) and "${" in node.value:
                self.refuse(
                    node,
                    "An expression must be the whole value. "
                    "To build text, write '${ `Hello, ${$data.name}` }'.",
                )
            yield node.json()

    def _code(self, node: Node, scope: Scope) -> Code:
        if (node, scope) not in self._codes:
            if len(self._codes) == MAX_EXPRESSIONS:
                self.refuse(node, f"A workflow has at most {MAX_EXPRESSIONS} expressions.")
            expression = self._expression(node)
            variables = tuple(sorted(scope.intersection(_MENTION.findall(expression.text))))
            self._codes[node, scope] = Code(len(self._codes), expression, variables)
        return self._codes[node, scope]

    def _expression(self, node: Node) -> Expression:
        text = node.value.strip()
        if is_expression(node):
            text = text[2:-1].strip() if text.endswith("}") else ""
            opening = re.search(r"\$\{\s*", node.written)
        else:
            opening = _QUOTED_OPENING.match(node.written)
        if not text:
            self.refuse(node, "Write an expression in quotes, as `'${ $data.total }'`.")
        elif len(text) > MAX_EXPRESSION_CHARACTERS:
            self.refuse(node, f"An expression is at most {MAX_EXPRESSION_CHARACTERS:,} characters.")
        line, column = Section(node.written, node.line).place(opening.end() if opening else 0)
        return Expression(text, line, column + node.column - 1 if line == node.line else column)


def _joined(pieces: Iterable[bytes | Code]) -> Template:
    template: list[bytes | Code] = []
    text = bytearray()
    for piece in pieces:
        if isinstance(piece, bytes):
            text += piece
        else:
            template += [bytes(text), piece]
            text.clear()
    return tuple(filter(None, [*template, bytes(text)]))
