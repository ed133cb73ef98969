"""Inferring a JSON Schema from examples, small enough to go into a document."""

import json
import re
from collections import deque
from typing import Any

from genson import SchemaBuilder

MAX_DEPTH = 8
MAX_MEMBERS = 100
"""An object that has more names than this is taken for a map."""
MAX_SUBSCHEMAS = 400
MAX_BYTES = 48 << 10
"""The most that the schema may take as YAML in a filter: three quarters of a document."""
_MAX_NAME = 60
_FILTER_INDENT = 8
_CONTENTS = ("properties", "required", "items")
_BREAKS = re.compile(r'[ "\\\U00010000-\U0010ffff]')
"""A YAML writer may break a text's line before and after a space, or what it escapes."""


class Inference:
    """Builds a schema that every example matches. A member is required if all examples have it."""

    def __init__(self) -> None:
        self._builder = SchemaBuilder(schema_uri=None)

    def add(self, example: Any) -> None:
        self._builder.add_object(_shallow(example, MAX_DEPTH + 1))

    def schema(self) -> dict[str, Any]:
        """The schema, pruned breadth first. Past a limit, a part keeps only its `type`."""
        root: dict[str, Any] = self._builder.to_schema()
        pending, room = deque([(root, 0, _FILTER_INDENT)]), MAX_SUBSCHEMAS
        bytes_left = MAX_BYTES - _yaml_bytes(_bare(root), _FILTER_INDENT)
        while pending:
            schema, depth, indent = pending.popleft()
            pending.extendleft((branch, depth, indent + 2) for branch in schema.get("anyOf", ()))
            members = schema.get("properties", {})
            parts = [(member, indent + 4) for member in members.values()]
            parts += [(schema["items"], indent + 2)] if "items" in schema else []
            is_map = len(members) > MAX_MEMBERS or not all(map(_is_plain_name, members))
            if (
                is_map
                or depth == MAX_DEPTH
                or len(parts) > room
                or (size := _yaml_bytes(_next_level(schema), indent)) > bytes_left
            ):
                for keyword in _CONTENTS:
                    schema.pop(keyword, None)
            else:
                room -= len(parts)
                bytes_left -= size
                pending.extend((part, depth + 1, deeper) for part, deeper in parts)
        return root


def _bare(schema: dict[str, Any]) -> dict[str, Any]:
    """What is left of a schema that keeps only its type."""
    if "anyOf" in schema:
        return {"anyOf": [_bare(branch) for branch in schema["anyOf"]]}
    return {keyword: value for keyword, value in schema.items() if keyword not in _CONTENTS}


def _next_level(schema: dict[str, Any]) -> dict[str, Any]:
    """What a bare schema gains by keeping its parts, each of them bare."""
    level = {keyword: schema[keyword] for keyword in _CONTENTS if keyword in schema}
    if "properties" in level:
        level["properties"] = {name: _bare(part) for name, part in level["properties"].items()}
    if "items" in level:
        level["items"] = _bare(level["items"])
    return level


def _yaml_bytes(value: Any, indent: int) -> int:
    """An upper bound on the value's size as YAML, since writing it out to measure would be slow.

    Each name and item gets a line of its own, and is quoted and escaped as in JSON.
    """
    if isinstance(value, dict):
        return sum(
            _yaml_bytes(name, indent)
            + (len(part) if isinstance(part, str) else _yaml_bytes(part, indent + 2))
            for name, part in value.items()
        )
    if isinstance(value, list):
        return sum(_yaml_bytes(item, indent) for item in value)
    lines = 1 + 2 * len(_BREAKS.findall(value))
    return lines * (indent + len("- : {}\n")) + len(json.dumps(value))


def _is_plain_name(name: str) -> bool:
    return len(name) <= _MAX_NAME and name.isprintable()


def _shallow(value: Any, depth: int) -> Any:
    """Empties what lies deeper than the schema will go, which bounds the builder's recursion."""
    if isinstance(value, dict):
        return {name: _shallow(part, depth - 1) for name, part in value.items()} if depth else {}
    if isinstance(value, list):
        return [_shallow(item, depth - 1) for item in value] if depth else []
    return value
