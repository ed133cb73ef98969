"""Parses an Avro schema into a graph of nodes, with names and logical types resolved."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import msgspec

from playfold.engine.events.avro.logical import Conversion, conversion_for
from playfold.platform.strict_json import deeper_than

MAX_SCHEMA_BYTES = 1 << 20
MAX_SCHEMA_DEPTH = 200

_PRIMITIVES = frozenset({"null", "boolean", "int", "long", "float", "double", "bytes", "string"})


@dataclass(slots=True, eq=False, repr=False)
class Node:
    kind: str
    children: list[Node] = field(default_factory=list)
    """The types of a record's fields, a union's branches, or the one type in an array or map."""
    labels: list[str] = field(default_factory=list)
    """The names of a record's fields, or an enum's symbols."""
    size: int = 0
    conversion: Conversion | None = None
    connect_name: object = None
    """The logical type that Kafka Connect's Avro converter has noted, if any."""


def compile_schema(text: str, named: dict[str, Node]) -> Node:
    """Looks up types that were defined earlier in `named`, and adds this schema's own to it."""
    source = text.encode()
    if len(source) > MAX_SCHEMA_BYTES or deeper_than(MAX_SCHEMA_DEPTH, source):
        raise ValueError("the schema is past the limits")
    return _node(msgspec.json.decode(source), "", named)


def _node(schema: Any, namespace: str, named: dict[str, Node]) -> Node:
    match schema:
        case str() if schema in _PRIMITIVES:
            return Node(schema)
        case str():
            return named.get(f"{namespace}.{schema}") or named[schema]
        case list():
            branches = [_node(branch, namespace, named) for branch in schema]
            if any(branch.kind == "union" for branch in branches):
                raise ValueError("a union holds a union")
            return Node("union", branches)
        case {"type": "array", "items": inner} | {"type": "map", "values": inner}:
            return Node(schema["type"], [_node(inner, namespace, named)])
        case {"type": "record" | "error" | "enum" | "fixed", "name": str()}:
            return _named_node(schema, namespace, named)
        case {"type": str(kind)} if kind in _PRIMITIVES:
            return Node(
                kind, conversion=conversion_for(schema), connect_name=schema.get("connect.name")
            )
        case {"type": inner}:
            return _node(inner, namespace, named)
    raise ValueError("not an Avro type")


def _named_node(schema: dict[str, Any], namespace: str, named: dict[str, Node]) -> Node:
    name = schema["name"]
    if "." in name:
        namespace, _, name = name.rpartition(".")
    elif isinstance(schema.get("namespace"), str):
        namespace = schema["namespace"]
    # The name is registered before the fields are read, since they may refer to it.
    node = named[f"{namespace}.{name}" if namespace else name] = Node(schema["type"])
    node.connect_name = schema.get("connect.name")
    match schema:
        case {"type": "fixed", "size": int(size)} if size >= 0:
            node.size, node.conversion = size, conversion_for(schema)
        case {"type": "enum", "symbols": list(symbols)}:
            node.labels = [_label(symbol) for symbol in symbols]
        case {"type": "record" | "error", "fields": list(fields)}:
            node.kind = "record"
            for each in fields:
                node.labels.append(_label(each["name"]))
                node.children.append(_node(each["type"], namespace, named))
        case _:
            raise ValueError("a named type lacks its definition")
    return node


def _label(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError("a name is not a string")
    return name
