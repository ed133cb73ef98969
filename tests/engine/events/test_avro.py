import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from io import BytesIO
from random import Random

import fastavro
import pytest

from playfold.engine.events.avro import AvroSchema
from playfold.engine.events.avro.fast_path import FastPath
from playfold.engine.events.avro.schema import compile_schema
from playfold.engine.events.avro.transcoder import Transcoder
from playfold.engine.events.duplicates import DuplicateIndex
from playfold.engine.events.event import UnknownSchema, Unreadable
from playfold.engine.events.page import Kind
from playfold.platform.resources import SCHEMAS
from tests.engine.events.records import (
    REQUIRED,
    Stored,
    binary_record,
    cause_of,
    kinds_of,
    read_record,
    seen,
    structured_record,
)
from tests.engine.events.strategies import damaged

EVENT_FORMAT = json.loads((SCHEMAS / "events" / "CloudEvent.avsc").read_text())
FRAME = b"\0\0\0\1\2"
ID = 258
NULLS = {"type": "array", "items": "null"}


def written(schema, value):
    out = BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return out.getvalue()


def avro_event(data=None, **attributes):
    value = written(EVENT_FORMAT, {"attribute": REQUIRED | attributes, "data": data})
    return Stored([("content-type", b"application/cloudevents+avro")], value)


def registry(schema):
    return {ID: AvroSchema.parse(json.dumps(schema))}


def record_of(name, **fields):
    listed = [{"name": field, "type": type} for field, type in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


def logical(type, name, **more):
    return {"type": type, "logicalType": name, **more}


def test_the_event_format_gives_what_json_gives():
    attributes = {"Zone": "n", "depth": 2, "sampled": True, "time": "2031-03-09T10:20+01:00"}
    avro = avro_event(b"[1]", **attributes, subject=None, key=b"\xff")
    assert read_record(avro) == read_record(structured_record(b"[1]", **attributes, key="/w=="))


@pytest.mark.parametrize(
    ("data", "given"),
    [
        ("[1]", "[1]"),
        (2.5, 2.5),
        (False, False),
        ({"value": "a", "b": None}, {"value": "a", "b": None}),
        ({"a": {"value": {"b": [{"value": {"c": 1.0}}]}}}, {"a": {"b": [{"c": 1}]}}),
        ([{"value": {"a": {"b": {"value": {}}}}}], [{"a": {"b": {}}}]),
    ],
)
def test_json_spelt_out_in_the_event_format_loses_its_wrappers(data, given):
    assert seen(avro_event(data))["data"] == given


def test_bytes_in_the_event_format_follow_the_content_type():
    assert seen(avro_event(b"[1]", datacontenttype="text/plain"))["data"] == "[1]"
    assert seen(avro_event(b"\xff"))["data_base64"] == "/w=="
    assert "data" not in seen(avro_event(None))


def test_the_event_format_keeps_the_rules_for_attributes():
    assert cause_of(avro_event(source=None)) == "the event has no source"
    assert "disagree" in cause_of(avro_event(ID="e2"))
    assert "limit" in cause_of(avro_event(bytes(1 << 20)))


@pytest.mark.parametrize(
    ("schema", "value", "given"),
    [
        ("long", -(2**53) + 1, -(2**53) + 1),
        ("long", -(2**63), str(-(2**63))),
        ("float", 0.1, 0.1),
        ("float", 3.4028235e38, 3.4028235e38),
        ("float", float("nan"), "NaN"),
        ("double", 2.0**60, 2.0**60),
        ("double", float("-inf"), "-Infinity"),
        ("string", 'é"\n', 'é"\n'),
        ("bytes", b"\xff", "/w=="),
        ({"type": "fixed", "name": "Two", "size": 2}, b"ab", "YWI="),
        ({"type": "enum", "name": "Side", "symbols": ["BUY", "SELL"]}, "SELL", "SELL"),
        ({"type": "array", "items": ["null", "int", "boolean"]}, [None, 0, True], [None, 0, True]),
        ({"type": "map", "values": record_of("Empty")}, {"a": {}, "b": {}}, {"a": {}, "b": {}}),
        (record_of("L", next=["null", "L"]), {"next": {"next": None}}, {"next": {"next": None}}),
        (logical("bytes", "decimal", precision=9, scale=3), Decimal("-0.050"), "-0.050"),
        (logical("fixed", "decimal", size=4, precision=4) | {"name": "D"}, Decimal(1200), "1200"),
        (logical("int", "date"), date(1969, 7, 20), "1969-07-20"),
        (logical("int", "time-millis"), time(9, 5, 1, 20_000), "09:05:01.020"),
        (logical("long", "time-micros"), time(0, 0, 0, 7), "00:00:00.000007"),
        (logical("long", "timestamp-millis"), -1, "1969-12-31T23:59:59.999Z"),
        (
            logical("long", "timestamp-micros"),
            datetime(2031, 3, 9, 1, 2, 3, 4, UTC),
            "2031-03-09T01:02:03.000004Z",
        ),
        (logical("long", "timestamp-nanos"), 5, "1970-01-01T00:00:00.000000005Z"),
        (logical("long", "local-timestamp-millis"), 0, "1970-01-01T00:00:00.000"),
        (logical("long", "timestamp-millis"), 2**63 - 1, str(2**63 - 1)),
        (logical("int", "time-millis"), -5, -5),
        (logical("int", "furlongs"), 5, 5),
        (
            {"type": "fixed", "name": "Id", "size": 16, "logicalType": "uuid"},
            bytes(range(16)),
            "00010203-0405-0607-0809-0a0b0c0d0e0f",
        ),
    ],
)
def test_an_avro_value_becomes_json(schema, value, given):
    assert seen(binary_record(FRAME + written(schema, value)), registry(schema))["data"] == given


def test_a_block_may_state_its_size():
    schemas = registry({"type": "array", "items": "int"})
    assert seen(binary_record(FRAME + b"\x03\x04\x02\x04\x02\x06\0"), schemas)["data"] == [1, 2, 3]


def test_names_resolve_through_namespaces_and_references():
    money = record_of("Money", cents="int") | {"namespace": "till"}
    line = record_of("till.Line", net="Money", tax={"type": "till.Money"})
    schema = AvroSchema.parse(
        json.dumps(record_of("web.Order", line="till.Line")), [json.dumps(money), json.dumps(line)]
    )
    data = seen(binary_record(FRAME + b"\2\4"), {ID: schema})["data"]
    assert data == {"line": {"net": {"cents": 1}, "tax": {"cents": 2}}}


@pytest.mark.parametrize(
    "text",
    [
        'syntax = "proto3";',
        '{"type": "object", "properties": {}}',
        '"Missing"',
        '[["int"]]',
        '{"type": "fixed", "name": "F", "size": -1}',
        '{"type": "record", "name": "R", "fields": [1]}',
        '{"type": "enum", "name": "E", "symbols": [1]}',
        '"\ud83d"',
        pytest.param('{"type":' * 5000 + '"int"' + "}" * 5000, id="too deep"),
        pytest.param('"int"' + " " * (1 << 20), id="too large"),
    ],
)
def test_what_is_no_avro_schema_parses_to_none(text):
    assert AvroSchema.parse(text) is None


@pytest.mark.parametrize(
    "content_type",
    [None, "application/avro", "avro/binary", "application/*+avro", "application/json"],
)
def test_framing_is_recognised_under_the_types_that_producers_give_it(content_type):
    assert seen(binary_record(FRAME + b"\2", content_type), registry("int"))["data"] == 1


def test_other_bytes_that_begin_with_zero_stay_bytes():
    assert "data_base64" in seen(binary_record(FRAME + b"\2", "video/mp4"), {})
    assert "data_base64" in seen(binary_record(b"\0\0\0\1", "application/avro"), {})
    assert "data_base64" in seen(binary_record(FRAME + b"\2", "application/avro"), None)


def test_an_id_that_the_registry_lacks_is_unreadable():
    assert "id 258" in cause_of(binary_record(FRAME), {ID: None})


def test_records_can_be_read_again_once_their_schema_is_known():
    index = DuplicateIndex()
    records = [binary_record(at=0), binary_record(at=1), binary_record(FRAME + b"\2", at=2)]
    with pytest.raises(UnknownSchema) as unknown:
        kinds_of(records, index, {})
    assert unknown.value.id == ID
    assert kinds_of(records, index, registry("int")) == [Kind.EVENT, Kind.DUPLICATE, Kind.REUSED_ID]


def doubling(levels):
    """Takes no bytes, and makes two to the power of `levels` nulls."""
    schema = record_of("R0", a="null")
    for level in range(1, levels):
        schema = record_of(f"R{level}", a=schema, b=f"R{level - 1}")
    return schema


@pytest.mark.parametrize(
    ("schema", "content", "fault"),
    [
        ("string", written("long", 2**62), "does not fit"),
        ("bytes", written("long", -1), "does not fit"),
        ("string", b"\2\xff", "not UTF-8"),
        ("long", b"\xff" * 11, "too long"),
        ("long", b"\xff" * 9 + b"\x7f", "too long"),
        (record_of("R", ééééé="long"), "ééééé".encode() + b"\0", "too long"),
        ("boolean", b"\2", "neither"),
        ("int", b"\2\2", "left over (byte 1)"),
        (["null", "int"], b"\1", "choice -1 of 2"),
        (["int", "null"], b"\1", "choice -1 of 2"),
        ({"type": "enum", "name": "E", "symbols": ["A"]}, b"\1", "choice -1 of 1"),
        ({"type": "array", "items": "int"}, written("long", 2**62), "bytes of JSON"),
        (
            {"type": "array", "items": {"type": "enum", "name": "E", "symbols": ["A" * 100_000]}},
            written("long", 100) + bytes(101),
            "bytes of JSON",
        ),
        (NULLS, written("long", 2**62), "bytes of JSON"),
        (NULLS, written("long", 100_000) * 100, "bytes of JSON"),
        (doubling(60), b"", "bytes of JSON"),
        (record_of("Loop", again="Loop"), b"", "512 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_hostile_avro_is_unreadable(schema, content, fault):
    assert fault in cause_of(binary_record(FRAME + content), registry(schema))


def test_fastavro_reads_ordinary_records_and_never_disagrees_with_the_transcoder():
    line = record_of("Line", sku={"type": "fixed", "name": "Sku", "size": 2}, rate="float")
    schema = record_of(
        "Order",
        note=["null", "string", "long"],
        paid="boolean",
        side={"type": "enum", "name": "Side", "symbols": ["BUY", "SELL"]},
        total=logical("bytes", "decimal", precision=9, scale=2),
        times={"type": "map", "values": logical("long", "timestamp-millis")},
        lines={"type": "array", "items": line},
        weight="double",
    )
    order = {"note": "заказ оплачен", "paid": True, "side": "SELL", "total": Decimal("1.50")}
    order |= {"times": {"at": 2**40}, "lines": [{"sku": b"ab", "rate": 0.1}], "weight": 1e21}
    root, sound, random = compile_schema(json.dumps(schema), {}), written(schema, order), Random(7)
    fast_path, accepted = FastPath(root), 0
    for content in (damaged(random, sound) for _ in range(3000)):
        if text := fast_path.to_json(content):
            transcoder = Transcoder(content)
            assert transcoder.json(root) == text
            transcoder.expect_end()
            accepted += 1
    assert accepted > 1000


def test_avro_may_be_exactly_as_deep_as_the_limit():
    schemas = registry(record_of("L", next=["null", "L"]))
    assert read_record(binary_record(FRAME + b"\2" * 511 + b"\0"), schemas).json.count(b"{") == 513
    assert "512 levels" in cause_of(binary_record(FRAME + b"\2" * 512 + b"\0"), schemas)


def test_a_damaged_avro_event_is_an_event_in_valid_json_or_unreadable():
    random, readable = Random(5), 0
    sound = avro_event({"a": {"value": {"b": [{"value": {"c": 1.5}}]}}, "d": "e"}, depth=1, k=b"x")
    for _ in range(3000):
        try:
            readable += "id" in seen(Stored(sound.pairs, damaged(random, sound.content)))
        except Unreadable:
            continue
    assert 1000 < readable < 2500
