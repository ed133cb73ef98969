"""Internal records as Avro in single-object encoding: a marker, a schema fingerprint, the value.

`schemas/<topic>/<Record>.v<N>.avsc` keeps every schema ever released. The newest version of a
record is written, and all are read.
"""

import io
import json
from collections.abc import Iterable
from typing import Any, Generic, TypeVar

import msgspec
from fastavro import parse_schema, schemaless_reader, schemaless_writer
from fastavro.schema import fingerprint, to_parsing_canonical_form

from playfold.resources import SCHEMAS

_MARKER = b"\xc3\x01"
_HEADER_BYTES = 10

R = TypeVar("R", bound=msgspec.Struct)


class UnknownFormat(Exception):
    """This release cannot understand a record. Stop there: skipping it would fork the state."""


class Formats(Generic[R]):
    """The records of one topic."""

    def __init__(self, topic: str, records: Iterable[type[R]]) -> None:
        self._readers: dict[bytes, tuple[Any, type[R]]] = {}
        self._writers: dict[type[R], tuple[bytes, Any]] = {}
        for record in records:
            files = (SCHEMAS / topic).glob(f"{record.__name__}.v*.avsc")
            for file in sorted(files, key=lambda file: int(file.suffixes[0][2:])):
                schema = parse_schema(json.loads(file.read_text()))
                digest = fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO")
                header = _MARKER + bytes.fromhex(digest)
                self._readers[header] = schema, record
                self._writers[record] = header, schema

    def encode(self, record: R) -> bytes:
        header, schema = self._writers[type(record)]
        buffer = io.BytesIO()
        buffer.write(header)
        fields = msgspec.to_builtins(record, builtin_types=[bytes])
        # Else a tuple in a union would be taken for the name of a branch and its value.
        schemaless_writer(buffer, schema, fields, disable_tuple_notation=True)
        return buffer.getvalue()

    def decode(self, value: bytes) -> R:
        buffer = io.BytesIO(value)
        header = buffer.read(_HEADER_BYTES)
        if header not in self._readers:
            raise UnknownFormat(f"its format ({header.hex()}) is newer than this release")
        schema, record = self._readers[header]
        try:
            return msgspec.convert(schemaless_reader(buffer, schema), record)
        except (EOFError, IndexError, ValueError, msgspec.ValidationError) as error:
            raise UnknownFormat(f"it is damaged ({error})") from error
