"""Generates TypeScript types from a document's JSON Schemas.

Types only guide the author; values are validated by the schema. So what a type can't say
(`minimum`, `not`, `if`) is left out, and an object that lists its properties is closed to catch
misspellings.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from playfold.engine.documents.recall import RecallDocument
from playfold.engine.documents.subschemas import Path, Subschemas

_JSON = "Json"
_NEVER = "never"
_MAX_OPTIONAL_ITEMS = 16
_SCALARS = {
    "string": "string",
    "number": "number",
    "integer": "number",
    "boolean": "boolean",
    "null": "null",
}
_SHAPED_BY = {
    "object": {"properties", "additionalProperties", "patternProperties"},
    "array": {"items", "prefixItems"},
}


def declare_types(document: RecallDocument) -> str:
    """The declarations of `View`, `Input`, `Output`, `Event`, their parts, and `lookup`."""
    schemas = {
        "View": document.view_schema,
        "Input": document.input_schema,
        "Output": document.output_schema,
    }
    for index, data in enumerate(document.data_schemas):
        schemas |= {data_type(document, index, _JSON): data.schema} if data else {}
    types = "".join(
        f"type {alias} = {text};\n"
        for name, schema in schemas.items()
        for alias, text in _Types(name, schema.raw if schema else True).aliases()
    )
    if any(document.data_schemas):
        types += f"type Event = {event_type(document, _JSON)};\n"
    else:
        types += "interface Event extends EventAttributes { data?: Json }\n"
    # The other function can be saved again at any time, so its view has no type here.
    if names := " | ".join(json.dumps(lookup.name) for lookup in document.lookups):
        types += f"declare function lookup(name: {names}, key: string): any;\n"
    return types


def data_type(document: RecallDocument, index: int, untyped: str) -> str:
    """The type of the data that one of the filters takes. `untyped` stands in for no schema."""
    return f"Data{index + 1}" if document.data_schemas[index] else untyped


def inline_data_type(document: RecallDocument, index: int) -> str:
    """As `data_type`, written out, for an expression that is checked with no declarations.

    The parts of the schema that would have a name of their own, such as its `$defs`, are `any`.
    """
    data = document.data_schemas[index]
    return _InlineTypes("", data.schema.raw).root() if data else "any"


def event_type(document: RecallDocument, untyped: str) -> str:
    """The type of `Event`. With schemas, it is a union of the filters that `event.type` narrows."""
    if not any(document.data_schemas):
        return f"EventAttributes & {{ data?: {untyped} }}"
    members = (
        f"{{ type: {json.dumps(one.type)}; data{'' if document.data_schemas[index] else '?'}: "
        f"{data_type(document, index, untyped)} }}"
        for index, one in enumerate(document.filters)
    )
    return f"EventAttributes & {{ time: string }} & {_union(members)}"


class _Types:
    def __init__(self, name: str, root: Any) -> None:
        self._schemas = Subschemas(root)
        self._names: dict[Path, str] = {(): name}
        self._undeclared: list[Path] = [()]
        # The root's own `$defs` have the first claim on a name.
        for path in sorted(self._schemas.at, key=len):
            if path[-2:-1] == ("$defs",) and path[:-2] in self._schemas.at:
                self._alias(path, re.sub(r"\W", "_", path[-1], flags=re.ASCII))

    def aliases(self) -> Iterator[tuple[str, str]]:
        while self._undeclared:
            path = self._undeclared.pop()
            yield self._names[path], self._type(path)

    def root(self) -> str:
        return self._type(())

    def _alias(self, path: Path, label: str = "part") -> str:
        if path not in self._names:
            name = f"{self._names[()]}_{label}"
            self._names[path] = (
                f"{name}${len(self._names)}" if name in self._names.values() else name
            )
            self._undeclared.append(path)
        return self._names[path]

    def _type(self, path: Path) -> str:
        schema = self._schemas.at[path]
        if isinstance(schema, bool):
            return _JSON if schema else _NEVER
        if "const" in schema:
            return _literal(schema["const"])
        if "enum" in schema:
            return _union(map(_literal, schema["enum"]))

        parts = self._each(path, "allOf")
        parts += (_union(self._each(path, key)) for key in ("anyOf", "oneOf") if key in schema)
        if "$ref" in schema and (target := self._schemas.target(path)) is not None:
            parts.append(self._alias(target))
        parts = [part for part in parts if part != _JSON]

        shapes = [kind for kind, keywords in _SHAPED_BY.items() if keywords & schema.keys()]
        kinds = schema.get("type", shapes)
        kinds = [kinds] if isinstance(kinds, str) else kinds
        # A bare `type: object` beside `oneOf` would open the objects that the branches close.
        redundant = parts and not shapes and kinds in (["object"], ["array"])
        if kinds and not redundant:
            parts.append(_union(self._of_kind(path, kind) for kind in kinds))
        return _joined(" & ", parts) if parts else _JSON

    def _each(self, path: Path, keyword: str) -> list[str]:
        count = len(self._schemas.at[path].get(keyword, ()))
        return [self._type((*path, keyword, str(index))) for index in range(count)]

    def _of_kind(self, path: Path, kind: str) -> str:
        if kind in _SCALARS:
            return _SCALARS[kind]
        return self._object(path) if kind == "object" else self._array(path)

    def _array(self, path: Path) -> str:
        schema = self._schemas.at[path]
        rest = self._first(path, "items", "unevaluatedItems") or _JSON
        count = len(schema.get("prefixItems", ()))
        prefix = [self._brief((*path, "prefixItems", str(index))) for index in range(count)]
        shortest = min(schema.get("minItems", 0), count)
        if not prefix or count - shortest > _MAX_OPTIONAL_ITEMS:
            return f"{_union([*prefix, rest])}[]"
        # A tuple for each length, since one with optional items is not assignable to `Json`.
        tuples = [prefix[:length] for length in range(shortest, count + 1)]
        if rest != _NEVER and schema.get("maxItems", count + 1) > count:
            tuples[-1].append(f"...{rest}[]")
        return _union(f"[{', '.join(items)}]" for items in tuples)

    def _object(self, path: Path) -> str:
        schema = self._schemas.at[path]
        listed = schema.get("properties", {})
        required = schema.get("required", ())
        patterns = schema.get("patternProperties", ())
        others = [self._type((*path, "patternProperties", pattern)) for pattern in patterns]
        if additional := self._first(path, "additionalProperties", "unevaluatedProperties"):
            others.append(additional)
        elif not others and "properties" not in schema:
            others.append(_JSON)
        other = _union(others)

        # An index signature must cover the listed properties too.
        covers = other not in (_JSON, _NEVER)
        describe = self._brief if covers else self._type
        types = {name: describe((*path, "properties", name)) for name in listed}
        if covers:
            other = _union([other, *types.values()])
        types |= {name: _JSON for name in required if name not in listed}
        fields = [
            f"{json.dumps(name)}{'' if name in required else '?'}: {text}"
            for name, text in types.items()
        ]
        if other != _NEVER or not fields:
            fields.append(f"[key: string]: {other}")
        return f"{{ {'; '.join(fields)} }}"

    def _brief(self, path: Path) -> str:
        """The type, or an alias for it. Repeating it in full would double the text per level."""
        schema = self._schemas.at[path]
        is_leaf = isinstance(schema, bool) or schema.get("type") in tuple(_SCALARS)
        return self._type(path) if is_leaf else self._alias(path)

    def _first(self, path: Path, *keywords: str) -> str | None:
        present = (key for key in keywords if key in self._schemas.at[path])
        return next((self._type((*path, key)) for key in present), None)


class _InlineTypes(_Types):
    def _alias(self, path: Path, label: str = "part") -> str:
        return "any"


def _literal(value: Any) -> str:
    """JSON is its own literal type, except for the empty object: `{}` would admit anything."""
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, dict):
        fields = [f"{json.dumps(name)}: {_literal(member)}" for name, member in value.items()]
        return f"{{ {'; '.join(fields) or f'[key: string]: {_NEVER}'} }}"
    return json.dumps(value)


def _union(types: Iterable[str]) -> str:
    possible = [text for text in types if text != _NEVER]
    if _JSON in possible:
        return _JSON
    return _joined(" | ", possible) if possible else _NEVER


def _joined(operator: str, types: list[str]) -> str:
    distinct = list(dict.fromkeys(types))
    return distinct[0] if len(distinct) == 1 else f"({operator.join(distinct)})"
