"""Reads Avro with fastavro, when the schema and the record's length prove that it is safe to.

fastavro bounds neither depth nor expansion, and reads some corrupt data as if it were valid. So it
is given a rewritten schema that checks each value, and any doubtful record is declined.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from typing import Any

import fastavro
from fastavro.read import LOGICAL_READERS
from msgspec import Raw

from playfold.engine.events.avro.logical import double_json, float_json
from playfold.engine.events.avro.schema import Node
from playfold.engine.events.event import MAX_EVENT_BYTES
from playfold.engine.events.json_text import encode

_MAX_DEPTH = 64
_VALUE_BYTES = 40  # The JSON of any number or timestamp fits in this.
_MAX_WORST_CASE_BYTES = 16 * MAX_EVENT_BYTES
_long_runs = re.compile(rb"[\x80-\xff]{9,}").findall


def _convert(value: Any, schema: Any, _: Any) -> Any:
    return schema["convert"](value)


# A private logical type, by which fastavro calls the conversion that `_converted` put in a schema.
LOGICAL_READERS.update({f"{t}-playfold": _convert for t in ("long", "double", "bytes", "fixed")})


class _Unbounded(Exception):
    """The schema is recursive, expands too far, or has an array of items that take no bytes."""


class FastPath:
    def __init__(self, root: Node) -> None:
        # fastavro's parser would refuse the rewritten schema, so only a wrapper is parsed.
        wrapper: Any = fastavro.parse_schema({"type": "record", "name": "Root", "fields": []})
        self._schema = wrapper
        self._json_bytes = 0
        """An upper bound on the JSON for one value of each node, not counting strings' content."""
        self._max_length = -1
        with suppress(_Unbounded):
            wrapper["fields"].append({"name": "value", "type": self._rewrite(root, 0)})
            # At worst, each byte of a record begins an array item as large as the whole schema.
            self._max_length = _MAX_WORST_CASE_BYTES // self._json_bytes

    def to_json(self, content: bytes) -> bytes | None:
        """Returns None if the record is doubtful, and should be read by `Transcoder` instead."""
        if len(content) > self._max_length:
            return None
        stream = BytesIO(content)
        try:
            record: Any = fastavro.schemaless_reader(stream, self._schema)
        except (EOFError, LookupError, ValueError, OverflowError):
            return None
        text = encode(record["value"])
        # fastavro silently wraps an integer of over 64 bits. Such an integer is a long run of high
        # bytes that is in the record, and in none of the decoded strings.
        if (runs := _long_runs(content)) and runs != _long_runs(text):
            return None
        return text if len(text) <= MAX_EVENT_BYTES and not stream.read(1) else None

    def _rewrite(self, node: Node, depth: int) -> Any:
        convert = node.conversion
        self._json_bytes += _VALUE_BYTES + len(encode(node.labels))
        if depth > _MAX_DEPTH or self._json_bytes > MAX_EVENT_BYTES:
            raise _Unbounded
        if not "".join(node.labels).isascii():  # They would confuse the check for long integers.
            raise _Unbounded
        children = [self._rewrite(child, depth + 1) for child in node.children]
        match node.kind:
            case "record":
                fields = zip(node.labels, children, strict=True)
                return {"type": "record", "fields": [{"name": n, "type": t} for n, t in fields]}
            case "array" if not _takes_bytes(node.children[0]):
                raise _Unbounded
            case "array" | "map":
                return {"type": node.kind, "items": children[0], "values": children[0]}
            # Choices are keyed by index, since a list would accept a negative one.
            case "union":
                return {"type": "union"} | dict(enumerate(children))
            case "enum":
                return {"type": "enum", "symbols": dict(enumerate(node.labels))}
            case "boolean":
                return _converted("fixed", {b"\0": False, b"\1": True}.__getitem__, 1)
            case "float":
                return _converted("fixed", lambda packed: Raw(float_json(packed)), 4)
            case "double":
                return _converted("double", lambda value: Raw(double_json(value)))
        kind = "long" if node.kind == "int" else node.kind
        if convert is None:
            return {"type": kind, "size": node.size} if kind == "fixed" else kind
        if kind != "long":
            self._json_bytes += len(convert(b"") or "")  # A decimal is padded to its scale.
        return _converted(kind, lambda value: convert(value) or value, node.size)


def _converted(kind: str, convert: Callable[[Any], object], size: int = 0) -> dict[str, Any]:
    return {"type": kind, "size": size, "logicalType": "playfold", "convert": convert}


def _takes_bytes(node: Node) -> bool:
    """Whether a value of this type always uses at least one byte of the record."""
    if node.kind == "record":
        return any(map(_takes_bytes, node.children))
    return node.size > 0 if node.kind == "fixed" else node.kind != "null"
