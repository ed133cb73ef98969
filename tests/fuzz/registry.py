"""A Schema Registry's schemas of each type, and framed values to begin from."""

import json
from base64 import b64encode

from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from google.protobuf import descriptor_pool, json_format, timestamp_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message_factory import GetMessageClass

from playfold.engine.events.framing import parse_schema
from tests.engine.events.test_avro import record_of, written
from tests.engine.events.test_golden import GOLDEN, REGISTRY
from tests.harness import serializers

_TREE = record_of("Tree", n="int", children={"type": "array", "items": ["null", "Tree"]})
_RECEIPT = {"item_count": 2, "big": 2**63, "state": "PAID", "kg": 0.1, "scan": "/w=="} | {
    "at": "2026-01-31T09:30:00Z",
    "price": {"value": "BOI=", "scale": 2},
    "parts": [{"tags": {"1": "a"}}],
}
_SALE = {"serial": 1, "price": b"\4", "at": 5, "day": 6, "weight": 0.5, "rates": [1.5]} | {
    "paid": "CARD",
    "notes": {"a": "b", "c": None},
}


def _descriptors():
    files, pool = FileDescriptorSet(), descriptor_pool.Default()
    used = timestamp_pb2.DESCRIPTOR.name, decimal_pb2.DESCRIPTOR.name
    for name in (*used, "shop/money.proto", "shop/orders.proto"):
        pool.FindFileByName(name).CopyToProto(files.file.add())
    return files.SerializeToString()


def _parsed(schema):
    if schema[:1] in b'{["':
        return parse_schema("AVRO", schema.decode(errors="replace"))
    return parse_schema("PROTOBUF", b64encode(schema).decode())


_FIXED = REGISTRY | {
    3: parse_schema("JSON", "{}"),
    4: _parsed(_descriptors()),
    5: _parsed(json.dumps(_TREE).encode()),
}
_OWN = 6


class Schemas(dict):
    """Has every id, so that none has to be looked up. One is the schema that the input brings."""

    def __init__(self, schema):
        super().__init__(_FIXED)
        self._own = schema

    def __contains__(self, id):
        return True

    def __missing__(self, id):
        return self.setdefault(id, _parsed(self._own)) if id == _OWN else None


def framed_values():
    """Each with the schema that its input must bring, if any."""
    sale = (GOLDEN / "schema-1.avsc").read_bytes()
    tree = written(_TREE, {"n": 1, "children": [None, {"n": 2, "children": []}]})
    for id, schema, payload in [
        (1, sale, written(json.loads(sale), _SALE)),
        (4, _descriptors(), b"\0" + _message("shop.Order", serializers.ORDER)),
        (4, _descriptors(), b"\4\2\2" + _message("shop.Till.Receipt", _RECEIPT)),
        (5, json.dumps(_TREE).encode(), tree),
    ]:
        yield b"", id.to_bytes(5) + payload
        yield schema, _OWN.to_bytes(5) + payload
    yield b"", (3).to_bytes(5) + json.dumps(serializers.ORDER).encode()


def _message(name, value):
    message_class = GetMessageClass(descriptor_pool.Default().FindMessageTypeByName(name))
    return json_format.ParseDict(value, message_class()).SerializeToString()
