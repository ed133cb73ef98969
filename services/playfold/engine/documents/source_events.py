"""`source.events`, the filters that choose a view's events, and the `${ … }` expressions."""

import re
from dataclasses import dataclass
from typing import TypeAlias

from playfold.engine.documents.flaws import Flaw
from playfold.engine.documents.nodes import Node, inexact_integers
from playfold.engine.documents.schema import Schema
from playfold.engine.documents.schema_rules import schema_flaws
from playfold.engine.documents.sections import Section
from playfold.engine.events.event import Filter

MAX_FILTERS = 8

_ATTRIBUTE = re.compile(r"[a-z0-9][a-z0-9_-]*")
_NOT_COMPARED = {"id", "time", "specversion", "datacontenttype", "dataschema", "data_base64"}
_is_path = re.compile(r"\$\w+(\??\.[A-Za-z_]\w*)*", re.ASCII).fullmatch


@dataclass(frozen=True, slots=True)
class Expression:
    """The TypeScript between `${` and `}`, and where its first character is in the document."""

    text: str
    line: int
    column: int

    def path_from(self, variable: str) -> list[str] | None:
        """The member names, if the expression is a plain path such as `$input.customer?.id`."""
        first, *steps = self.text.replace("?", "").split(".")
        return steps if first == variable and _is_path(self.text) else None

    def place(self, offset: int, front_matter: Section) -> tuple[int, int]:
        """The line and column of a character of the text.

        YAML has refolded the lines and undone the quoting, but kept the other characters in order.
        """
        at = front_matter.offset(self.line, self.column)
        for character in "".join(self.text[1 : offset + 1].split()):
            at = front_matter.text.find(character, at + 1)
            if at < 0:
                return self.line, self.column
        return front_matter.place(at)


DataFilter: TypeAlias = Expression | bytes | None
"""What a filter asks of `data`: to satisfy an expression, to equal this JSON, or nothing."""


@dataclass(frozen=True, slots=True)
class DataSchema:
    """A filter's `schema`, and the line on which it begins."""

    schema: Schema
    line: int


def read_filters(
    events: Node, flaws: list[Flaw], *, stored: bool
) -> list[tuple[Filter, DataFilter, DataSchema | None]]:
    if not isinstance(events.value, list) or not 1 <= len(events.value) <= MAX_FILTERS:
        message = f"`source.events` is a list of 1 to {MAX_FILTERS} filters, each `- type: …`."
        flaws.append(events.flaw(message))
        return []
    filters = []
    for entry in events.children.values():
        if not isinstance(entry.value, dict):
            flaws.append(entry.flaw("A filter is a mapping, such as `type: order.paid`."))
            continue
        attributes = _attributes(entry, flaws)
        if "type" not in attributes:
            flaws.append(entry.flaw("A filter needs a `type`."))
        data = _data(entry.children["data"], flaws) if "data" in entry.children else None
        schema = None
        if (node := entry.children.get("schema")) and _is_schema("schema", node):
            flaws += [] if stored else schema_flaws(node)
            schema = DataSchema(Schema(node.value), entry.keys["schema"].line)
        filters.append((Filter(attributes.pop("type", ""), attributes), data, schema))
    return filters


def _is_schema(key: str, node: Node) -> bool:
    """Whether this is the filter's JSON Schema. A scalar `schema` matches an extension instead."""
    return key == "schema" and isinstance(node.value, dict)


def _attributes(entry: Node, flaws: list[Flaw]) -> dict[str, str]:
    attributes: dict[str, str] = {}
    for key, node in entry.children.items():
        if key == "data" or _is_schema(key, node):
            continue
        name = key.lower()
        if name in attributes:
            flaws.append(entry.keys[key].flaw(f"`{key}` is repeated: names ignore case."))
        elif name in _NOT_COMPARED or name == "data" or not _ATTRIBUTE.fullmatch(name):
            takes = "`type`, `source`, `subject`, `data`, `schema` and the names of extensions"
            flaws.append(entry.keys[key].flaw(f"A filter can't name `{key}`. It takes {takes}."))
        elif node.height or node.value is None or (name == "type" and node.value == ""):
            flaws.append(node.flaw(f"`{key}` needs one value. Use a filter for each alternative."))
        elif is_expression(node):
            flaws.append(node.flaw(f"`{key}` is compared exactly. Only `data` takes `${{ … }}`."))
        attributes[name] = _as_text(node)
    return attributes


def _as_text(node: Node) -> str:
    if isinstance(node.value, bool):
        return "true" if node.value else "false"
    if isinstance(node.value, str):
        return node.value
    # A number stays as it was written, since a header of `1.10` is not one of `1.1`.
    return node.written.rpartition(" ")[2].strip()


def _data(node: Node, flaws: list[Flaw]) -> DataFilter:
    if is_expression(node):
        return read_expression(node, flaws, "$data.total > 100")
    flaws += inexact_integers(node)
    for scalar in filter(is_expression, node.scalars()):
        flaws.append(scalar.flaw("An expression must be the whole of `data`, not a part of it."))
    return node.json()


def is_expression(node: Node) -> bool:
    return isinstance(node.value, str) and node.value.lstrip().startswith("${")


def require_expression(node: Node, name: str, flaws: list[Flaw], example: str) -> Expression | None:
    """Reads a member that must be an expression, and adds a flaw if it is not."""
    if is_expression(node):
        return read_expression(node, flaws, example)
    flaws.append(node.flaw(f"`{name}` is an expression, such as `'${{ {example} }}'`."))
    return None


def read_expression(node: Node, flaws: list[Flaw], example: str) -> Expression:
    whole = node.value.strip()
    text = whole[2:-1].strip()
    if not whole.endswith("}") or not text:
        flaws.append(node.flaw(f"Write an expression in quotes, as `'${{ {example} }}'`."))
    opening = re.search(r"\$\{\s*", node.written)
    line, column = Section(node.written, node.line).place(opening.end() if opening else 0)
    return Expression(text, line, column + node.column - 1 if line == node.line else column)
