"""Converts Protobuf to JSON, with the same numbers and decimals as Avro gives."""

import struct
from base64 import b64decode
from collections.abc import Iterator, Sequence
from typing import Any, Self

import msgspec
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass
from msgspec import Raw

from playfold.engine.events.avro.logical import decimal_text, double_json, float_json
from playfold.engine.events.avro.transcoder import TOO_MUCH_JSON, Transcoder
from playfold.engine.events.event import MAX_EVENT_BYTES, Unreadable
from playfold.engine.events.json_text import encode

# Bounds memory: two bytes can encode an empty message, which has a slot for every field once
# parsed.
_MAX_BYTES_TIMES_FIELDS = 64 << 20
_LEAST_BYTES_PER_FIELD = len('"a":0,')

# The order of a map's entries differs from one process to the next.
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


class ProtobufSchema:
    def __init__(self, files: FileDescriptorSet) -> None:
        self._pool = DescriptorPool()
        for file in files.file:
            self._pool.Add(file)
        self._file = files.file[-1]
        widest = max(max(_field_counts(file.message_type), default=0) for file in files.file)
        self._max_bytes = _MAX_BYTES_TIMES_FIELDS // max(1, widest)

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Takes a `FileDescriptorSet` in base64, whose last file is the schema's own."""
        try:
            return cls(FileDescriptorSet.FromString(b64decode(text, validate=True)))
        except (DecodeError, IndexError, TypeError, ValueError):
            return None

    def to_json(self, payload: bytes) -> bytes:
        if len(payload) > self._max_bytes:
            raise _broken(f"it is over {self._max_bytes:,} bytes, the limit for so many fields")
        name, content = self._message_type(payload)
        message_class = GetMessageClass(self._pool.FindMessageTypeByName(name))
        try:
            text = encode(_Converter(self._pool).message(message_class.FromString(content)))
        except (DecodeError, json_format.Error, RecursionError, TypeError, ValueError) as error:
            raise _broken(str(error)[:200]) from None
        if len(text) > MAX_EVENT_BYTES:
            raise _broken(TOO_MUCH_JSON)
        return text

    def _message_type(self, payload: bytes) -> tuple[str, bytes]:
        """Reads the message indexes that begin a payload. Returns the type's name, and the rest."""
        # The indexes are zigzag varints, as Avro's integers are. No index stands for [0].
        reader, names, types = Transcoder(payload), [self._file.package], self._file.message_type
        try:
            count = reader.long()
            for _ in range(max(1, count)):
                chosen = reader.choice(types) if count else types[0]
                names.append(chosen.name)
                types = chosen.nested_type
        except (IndexError, Unreadable):
            raise _broken("it names no message type of its schema") from None
        return ".".join(filter(None, names)), reader.rest()


class _Converter:
    """Converts one message, and stops once its JSON is sure to be too large."""

    def __init__(self, pool: DescriptorPool) -> None:
        self._pool = pool
        self._room = MAX_EVENT_BYTES

    def message(self, message: Any) -> object:
        descriptor = message.DESCRIPTOR
        if descriptor.full_name.startswith("google.protobuf."):
            return self._well_known(message)
        if descriptor.full_name == "confluent.type.Decimal" and (
            exact := decimal_text(message.scale, message.value)
        ):
            return exact
        fields = [f for f in descriptor.fields if not f.has_presence or message.HasField(f.name)]
        self._room -= _LEAST_BYTES_PER_FIELD * len(fields)
        if self._room < 0:
            raise _broken(TOO_MUCH_JSON)
        return {field.name: self._field(field, getattr(message, field.name)) for field in fields}

    def _well_known(self, message: Message) -> Raw:
        value = json_format.MessageToDict(
            message,
            preserving_proto_field_name=True,
            descriptor_pool=self._pool,
            unquote_int64_if_possible=True,
        )
        return Raw(_encode_sorted(value))

    def _field(self, field: Any, value: Any) -> object:
        if not field.is_repeated:
            return self._value(field, value)
        if field.message_type and field.message_type.GetOptions().map_entry:
            values = field.message_type.fields_by_name["value"]
            return {_map_key(key): self._value(values, value[key]) for key in sorted(value)}
        return [self._value(field, item) for item in value]

    def _value(self, field: Any, value: Any) -> object:
        match field.cpp_type:
            case FieldDescriptor.CPPTYPE_MESSAGE:
                return self.message(value)
            case FieldDescriptor.CPPTYPE_ENUM:
                symbol = field.enum_type.values_by_number.get(value)
                return symbol.name if symbol else value
            case FieldDescriptor.CPPTYPE_DOUBLE:
                return Raw(double_json(value))
            case FieldDescriptor.CPPTYPE_FLOAT:
                return Raw(float_json(struct.pack("<f", value)))
        return value


def _map_key(key: object) -> str:
    return key if isinstance(key, str) else encode(key).decode()


def _field_counts(types: Sequence[DescriptorProto]) -> Iterator[int]:
    for type in types:
        yield len(type.field)
        yield from _field_counts(type.nested_type)


def _broken(fault: str) -> Unreadable:
    return Unreadable(f"the Protobuf cannot be read: {fault}")
