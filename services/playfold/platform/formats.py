"""Internal records as Avro in single-object encoding: a marker, a schema fingerprint, the value.

`schemas/<topic>/<Record>.v<N>.avsc` keeps every schema ever released. The newest version of a
record is written, and all are read.

A value with the marker and an unknown fingerprint was written by a newer release. Any other value
that cannot be read was not written by Playfold.
"""

import io
import json
from collections.abc import Iterable
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from fastavro import parse_schema, schemaless_reader, schemaless_writer
from fastavro.schema import fingerprint, to_parsing_canonical_form

from playfold.platform.resources import SCHEMAS

_MARKER = b"\xc3\x01"
_HEADER_BYTES = 10

R = TypeVar("R", bound=msgspec.Struct)


class Identified(msgspec.Struct, frozen=True):
    """A record with a unique id, by which its writer knows it when it is read back."""

    id: str


class UnknownFormat(Exception):
    """A newer release wrote this record. Stop there: skipping it would fork the state."""


class ForeignRecord(Exception):
    """Playfold did not write this record, so it means nothing. Count it, and read on."""


class _Schema(NamedTuple):
    record: str
    avro: Any


class Formats(Generic[R]):
    """The records of one topic."""

    def __init__(self, topic: str, records: Iterable[type[R]]) -> None:
        self._topic = topic
        self._types = {record.__name__: record for record in records}
        self._writers = {
            self._types[schema.record]: (header, schema.avro)
            for header, schema in _schemas(topic).items()
            if schema.record in self._types
        }

    @property
    def fingerprints(self) -> list[bytes]:
        """Of each record's newest schema. They change whenever what can be decoded does."""
        return sorted(header for header, _ in self._writers.values())

    def header(self, record: type[R]) -> bytes:
        """The bytes with which it begins every record of this type."""
        return self._writers[record][0]

    def encode(self, record: R) -> bytes:
        header, schema = self._writers[type(record)]
        buffer = io.BytesIO()
        buffer.write(header)
        fields = msgspec.to_builtins(record, builtin_types=[bytes])
        # Else a tuple in a union would be taken for the name of a branch and its value.
        schemaless_writer(buffer, schema, fields, disable_tuple_notation=True)
        return buffer.getvalue()

    def decode(self, value: bytes) -> R:
        """Raises `UnknownFormat` or `ForeignRecord`."""
        name, fields = read_fields(self._topic, value)
        if name not in self._types:
            raise UnknownFormat(f"this release expects no {name} there")
        try:
            return msgspec.convert(fields, self._types[name])
        except msgspec.ValidationError as error:
            raise ForeignRecord(f"it is not a whole {name}") from error


def read_fields(topic: str, value: bytes) -> tuple[str, Any]:
    """The name and the fields of a record. Raises `UnknownFormat` or `ForeignRecord`."""
    require_marker(value)
    buffer = io.BytesIO(value)
    header = buffer.read(_HEADER_BYTES)
    if (schema := _schemas(topic).get(header)) is None:
        raise UnknownFormat(f"its format ({header.hex()}) is newer than this release")
    try:
        return schema.record, schemaless_reader(buffer, schema.avro)
    except (EOFError, IndexError, OverflowError, ValueError) as error:
        raise ForeignRecord(f"it is not a whole {schema.record}") from error


def require_marker(value: bytes) -> None:
    """Raises `ForeignRecord` unless the value begins as every release's records do."""
    if len(value) < _HEADER_BYTES or not value.startswith(_MARKER):
        raise ForeignRecord("it is not in Playfold's format")


@cache
def _schemas(topic: str) -> dict[bytes, _Schema]:
    """Every released schema of a topic's records, by header, from oldest to newest."""
    schemas = {}
    files = (SCHEMAS / topic).glob("*.v*.avsc")
    for file in sorted(files, key=lambda file: int(file.suffixes[0][2:])):
        avro = parse_schema(json.loads(file.read_text()))
        digest = fingerprint(to_parsing_canonical_form(avro), "CRC-64-AVRO")
        schemas[_MARKER + bytes.fromhex(digest)] = _Schema(file.name.partition(".")[0], avro)
    return schemas
