"""Inferring a JSON Schema from examples, small enough to go into a document."""

from collections import deque
from typing import Any

from genson import SchemaBuilder

MAX_DEPTH = 8
MAX_MEMBERS = 100
"""An object that has more names than this is taken for a map."""
MAX_SUBSCHEMAS = 400
_MAX_NAME = 60


class Inference:
    """Every example matches the schema. A member is required if every example has it."""

    def __init__(self) -> None:
        self._builder = SchemaBuilder(schema_uri=None)

    def add(self, example: Any) -> None:
        self._builder.add_object(_shallow(example, MAX_DEPTH + 1))

    def schema(self) -> dict[str, Any]:
        """Past a limit, a part keeps only its type. The parts nearest the top come first."""
        root: dict[str, Any] = self._builder.to_schema()
        pending, room = deque([(root, 0)]), MAX_SUBSCHEMAS
        while pending:
            schema, depth = pending.popleft()
            pending.extendleft((branch, depth) for branch in schema.get("anyOf", ()))
            members = schema.get("properties", {})
            parts = [*members.values(), *([schema["items"]] if "items" in schema else [])]
            is_map = len(members) > MAX_MEMBERS or not all(map(_is_plain_name, members))
            if is_map or depth == MAX_DEPTH or len(parts) > room:
                for keyword in ("properties", "required", "items"):
                    schema.pop(keyword, None)
            else:
                room -= len(parts)
                pending.extend((part, depth + 1) for part in parts)
        return root


def _is_plain_name(name: str) -> bool:
    return len(name) <= _MAX_NAME and name.isprintable()


def _shallow(value: Any, depth: int) -> Any:
    """Empties what lies deeper than the schema will go, which bounds the builder's recursion."""
    if isinstance(value, dict):
        return {name: _shallow(part, depth - 1) for name, part in value.items()} if depth else {}
    if isinstance(value, list):
        return [_shallow(item, depth - 1) for item in value] if depth else []
    return value
