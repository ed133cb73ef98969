"""Kafka Connect's JSON wrapper, and the logical types that its schemas give to a row's columns.

Connect writes a decimal as the bytes of an integer, and a time as a count from 1970. With a schema,
they become the same text as Avro's logical types do.
"""

from base64 import b64decode
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from playfold.engine.events.avro import AvroSchema
from playfold.engine.events.avro.logical import date_text, decimal_text, time_text, timestamp_text
from playfold.engine.events.avro.schema import Node
from playfold.engine.events.framing import JsonSchema, RegistrySchema
from playfold.engine.events.json_text import elements, members

Row = dict[str, Any]
"""A table's row: each column's raw JSON, or its converted value."""

_Convert = Callable[[bytes], object]
"""Converts a column's JSON. Returns None, or raises `ValueError`, if that has the wrong type."""

_CONNECT = "org.apache.kafka.connect.data."
_TIME = "io.debezium.time."
_COUNTS: dict[object, Callable[[int], str | None]] = {
    f"{_CONNECT}Date": date_text,
    f"{_CONNECT}Time": partial(time_text, 3),
    f"{_CONNECT}Timestamp": partial(timestamp_text, 3, "Z"),
    f"{_TIME}Date": date_text,
    f"{_TIME}Time": partial(time_text, 3),
    f"{_TIME}MicroTime": partial(time_text, 6),
    f"{_TIME}NanoTime": partial(time_text, 9),
    # Debezium takes a column that has no time zone to be in UTC.
    f"{_TIME}Timestamp": partial(timestamp_text, 3, "Z"),
    f"{_TIME}MicroTimestamp": partial(timestamp_text, 6, "Z"),
    f"{_TIME}NanoTimestamp": partial(timestamp_text, 9, "Z"),
}


class Typed(NamedTuple):
    """A record's key or value as JSON, with the schema that a registry or a wrapper gave it."""

    json: bytes
    schema: RegistrySchema | bytes | None = None

    def unwrapped(self) -> "Typed":
        """Without the `{"schema": …, "payload": …}` of Connect's JSON converter, if it has that."""
        if self.schema is None and self.json.startswith(b"{") and b'"payload"' in self.json:
            found = members(self.json)
            if found.keys() == {"schema", "payload"}:
                return Typed(bytes(found["payload"]), bytes(found["schema"]))
        return self

    def decode_columns(self, row: Row, field: str | None = None) -> None:
        """Converts a row's decimals and times to text, in place.

        The row is this whole value, or else its member named `field`.
        """
        for name, convert in _converters(self.schema, field).items():
            if name in row:
                row[name] = _converted(convert, row[name])


class _Type(NamedTuple):
    """One node of an Avro schema, a JSON Schema or a Connect schema, in a form common to all."""

    name: object = None
    scale: object = None
    fields: Mapping[str, object] = {}
    items: object = None


@lru_cache(maxsize=128)
def _converters(schema: Hashable, field: str | None) -> dict[str, _Convert]:
    root: object = schema.root if isinstance(schema, AvroSchema) else None
    if isinstance(schema, JsonSchema | bytes):
        with suppress(msgspec.DecodeError, RecursionError):
            root = msgspec.json.decode(schema if isinstance(schema, bytes) else schema.text)
    row = _type(_type(root).fields.get(field) if field else root)
    found = {name: _converter(_type(column)) for name, column in row.fields.items()}
    return {name: convert for name, convert in found.items() if convert}


def _type(schema: object) -> _Type:
    """Describes a schema's node. An optional value, a union with null, counts as its other type."""
    match schema:
        case Node(kind="union", children=branches):
            return _type(next((branch for branch in branches if branch.kind != "null"), None))
        case Node(kind="array", children=[items]):
            return _Type(items=items)
        case Node(conversion=None):  # Otherwise reading the Avro has converted it.
            fields = dict(zip(schema.labels, schema.children, strict=False))
            return _Type(schema.connect_name, fields=fields)
        case {"oneOf": [{"type": "null"}, inner]} | {"oneOf": [inner, {"type": "null"}]}:
            return _type(inner)
        case {"type": "array", "items": items}:
            return _Type(items=items)
        case {"type": "struct", "fields": list(listed), **others}:
            named = {str(one.get("field")): one for one in listed if isinstance(one, dict)}
            return _Type(others.get("name"), fields=named)
        case {"properties": dict(properties), **others}:
            return _Type(others.get("title"), fields=properties)
        case {"name": name, "parameters": {"scale": scale}}:
            return _Type(name, scale)
        case {"title": name, "connect.parameters": {"scale": scale}}:
            return _Type(name, scale)
        case {"name": name} | {"title": name}:
            return _Type(name)
    return _Type()


def _converter(type: _Type) -> _Convert | None:
    if type.items is not None:
        convert = _converter(_type(type.items)._replace(items=None))
        return convert and partial(_array, convert)
    if type.name == f"{_CONNECT}Decimal":
        return partial(_decimal, str(type.scale))
    if type.name == "io.debezium.data.VariableScaleDecimal":
        return _variable_scale_decimal
    text_of = _COUNTS.get(str(type.name))
    return text_of and (lambda value: text_of(int(value)))


def _converted(convert: _Convert, value: Raw) -> object:
    with suppress(ValueError, msgspec.DecodeError):
        if value != Raw(b"null") and (converted := convert(bytes(value))) is not None:
            return converted
    return value


def _array(convert: _Convert, value: bytes) -> list[object] | None:
    return [_converted(convert, one) for one in elements(value)] if value[:1] == b"[" else None


def _decimal(scale: str, value: bytes) -> str | None:
    if value[0] in b"-0123456789":  # With the converter's `decimal.format=numeric`.
        return value.decode()
    return decimal_text(int(scale), b64decode(msgspec.json.decode(value, type=str), validate=True))


class _VariableScaleDecimal(msgspec.Struct):
    scale: int
    value: bytes


def _variable_scale_decimal(value: bytes) -> str | None:
    number = msgspec.json.decode(value, type=_VariableScaleDecimal)
    return decimal_text(number.scale, number.value)
