"""Schema Registry framing: which schema wrote a record's key or value, and reading it as JSON.

The schema's id is either a prefix of the bytes or a header. It is a zero and a four-byte number, or
in a header a one and a 16-byte GUID.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol
from uuid import UUID

from playfold.engine.events.avro import AvroSchema
from playfold.engine.events.event import Headers, SchemaId, UnknownSchema, Unreadable
from playfold.engine.events.json_text import checked_value

VALUE_SCHEMA_HEADER = "__value_schema_id"
KEY_SCHEMA_HEADER = "__key_schema_id"

_NUMBER_END = 5
_GUID_END = 17


class RegistrySchema(Hashable, Protocol):
    def to_json(self, payload: bytes) -> bytes:
        """Decodes a value that was written with this schema. Raises `Unreadable`."""


Schemas = Mapping[SchemaId, RegistrySchema | None] | None
"""The schemas that have been looked up, or None for a playbook with no Schema Registry."""


@dataclass(frozen=True, slots=True)
class JsonSchema:
    """A registry's JSON Schema. Validating values against it is left to their serializer."""

    text: str

    def to_json(self, payload: bytes) -> bytes:
        return bytes(checked_value(payload, "the data"))


def parse_schema(type: str, text: str, references: Sequence[str] = ()) -> RegistrySchema | None:
    """Returns None if the type is unknown, or the schema is empty, invalid or over the limits."""
    match text and type:
        case "AVRO":
            return AvroSchema.parse(text, references)
        case "JSON":
            return JsonSchema(text)
        case "PROTOBUF":
            # Slow to import, and few playbooks need it.
            from playfold.engine.events.protobuf import ProtobufSchema

            return ProtobufSchema.parse(text)
    return None


class Frame(NamedTuple):
    """A serialized key or value, with the id of the schema that wrote it."""

    schema_id: SchemaId
    payload: bytes
    """For Protobuf, it begins with the indexes of its message type."""

    def schema(self, schemas: Mapping[SchemaId, RegistrySchema | None]) -> RegistrySchema:
        """Finds this frame's schema. Raises `UnknownSchema` or `Unreadable`."""
        if self.schema_id not in schemas:
            raise UnknownSchema(self.schema_id)
        if (schema := schemas[self.schema_id]) is None:
            cause = f"the Schema Registry has no usable schema with the id {self.schema_id}"
            raise Unreadable(cause, "data")
        return schema

    def to_json(self, schemas: Mapping[SchemaId, RegistrySchema | None]) -> bytes:
        return self.schema(schemas).to_json(self.payload)


def prefixed_frame(content: bytes) -> Frame | None:
    """Splits off the usual prefix, a zero byte and a schema id. None if there is no such prefix."""
    if len(content) < _NUMBER_END or content[0]:
        return None
    return Frame(int.from_bytes(content[1:_NUMBER_END]), content[_NUMBER_END:])


def header_frame(headers: Headers, name: str, content: bytes) -> Frame | None:
    """The frame of `content`, if the record gives its schema id in the header `name`."""
    id = dict(headers).get(name) if headers else None
    if id is None:
        return None
    if len(id) >= _GUID_END and id[0] == 1:
        return Frame(str(UUID(bytes=id[1:_GUID_END])), id[_GUID_END:] + content)
    if len(id) >= _NUMBER_END and id[0] == 0:
        return prefixed_frame(id + content)
    raise Unreadable(f"the header {name} is not the id of a schema", "data")
