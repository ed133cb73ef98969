"""Keys and values that are framed for a Schema Registry."""

import asyncio
import json
from random import Random
from uuid import UUID

import pytest
from confluent_kafka.schema_registry import record_subject_name_strategy
from confluent_kafka.serialization import MessageField

from playfold.engine.events.event import UnknownSchema, Unreadable
from playfold.engine.events.framing import parse_schema
from playfold.engine.events.page import Kind
from playfold.platform.kafka.registry import look_up
from playfold.platform.settings import Settings
from tests.engine.events.records import Stored, binary_record, kinds_of, seen
from tests.engine.events.strategies import damaged
from tests.engine.events.test_avro import record_of
from tests.harness.serializers import (
    IN_HEADER,
    ORDER,
    ORDER_WRITERS,
    avro,
    json_schema,
    protobuf,
    protobuf_order,
)
from tests.ingest.converting import converted, record

each_format = pytest.mark.parametrize("write", ORDER_WRITERS)
either_place = pytest.mark.parametrize("conf", [None, IN_HEADER], ids=["prefix", "header"])


def framed(written):
    value, headers = written
    return record(value, None, headers)


def schemas_for(registry, stored):
    """What a folder looks up to read this record of a history."""
    with pytest.raises(UnknownSchema) as unknown:
        seen(stored, {})
    found = asyncio.run(look_up(registry.url, Settings(), unknown.value.id, "history-value"))
    return {unknown.value.id: parse_schema(*found)}


@each_format
@either_place
def test_a_value_is_decoded_with_the_schemas_that_its_own_refers_to(registry, write, conf):
    one = framed(write(registry.client(), "orders", conf))
    (event,) = converted(one, registry=registry, type="order", subject_from="/id")
    assert (event["data"], event["subject"]) == (ORDER, "o-1")


@each_format
@either_place
def test_a_cloudevent_with_framed_data_reads_alike_in_a_source_and_in_a_history(
    registry, write, conf
):
    value, headers = write(registry.client(), "orders", conf)
    stored = binary_record(value, also=headers, time="2026-01-01T00:00:00Z", zone="north")
    schemas = schemas_for(registry, stored)

    (copied,) = converted(record(value, None, stored.pairs), registry=registry)

    assert copied == seen(stored, schemas)
    assert copied["data"] == ORDER
    assert kinds_of([stored] * 20, None, schemas) == [Kind.EVENT] + [Kind.DUPLICATE] * 19


@pytest.mark.parametrize("options", [{}, {"type": "other"}])
def test_a_whole_cloudevent_may_be_framed(registry, options):
    event = {"specversion": "1.0", "id": "1", "source": "/s", "type": "t", "data": 7}
    value, _ = json_schema(registry.client(), {"title": "Event"}, event, "orders")
    stored = Stored(None, value)
    assert event.items() <= converted(record(value), registry=registry, **options)[0].items()
    assert event.items() <= seen(stored, schemas_for(registry, stored)).items()


@pytest.mark.parametrize("options", [{}, {"type": "other"}])
@pytest.mark.parametrize("more", [{}, {"data": "7"}])
def test_a_whole_cloudevent_may_be_framed_avro_even_with_no_data_or_time(registry, options, more):
    event = {"specversion": "1.0", "id": "1", "source": "/a/{id}/b", "type": "t", **more}
    schema = record_of("Event", **dict.fromkeys(event, "string"))
    one = framed(avro(registry.client(), schema, event, "orders"))
    (copied,) = converted(one, registry=registry, **options)
    assert copied == event | {"time": copied["time"]}


def test_a_framed_record_with_only_a_version_is_data(registry):
    value = {"specversion": "1.5", "id": "x"}
    one = framed(
        avro(
            registry.client(), record_of("Bom", specversion="string", id="string"), value, "orders"
        )
    )
    assert converted(one, registry=registry, type="t")[0]["data"] == value


@pytest.mark.parametrize("contexts", [[".eu"], ["", ".asia", ".eu"]])
def test_a_guids_references_are_those_of_its_topics_context(registry, contexts):
    order = json.dumps(record_of("Order", total="Money"))
    uses = [{"name": "Money", "subject": "money", "version": 1}]
    registry.register("money", schema=json.dumps(record_of("Money", default="long")))
    for context in contexts:
        prefix, topic = context and f":{context}:", "orders" if context == ".eu" else "others"
        money = json.dumps(record_of("Money", **{context[1:] or "default": "long"}))
        registry.register(f"{prefix}money", schema=money)
        guid = registry.register(f"{prefix}{topic}-value", schema=order, references=uses)["guid"]
    one = record(b"\x02", None, [("__value_schema_id", b"\x01" + UUID(guid).bytes)])
    assert converted(one, registry=registry, type="t")[0]["data"] == {"total": {"eu": 1}}


@each_format
def test_one_id_in_two_contexts_gives_each_topic_its_own_schema(registry, write):
    for number in range(3):  # The default context has the same ids, for something else.
        registry.register(f"other-{number}", schema='"string"')
    registry.register("money-avro", schema='"string"')
    one = framed(write(registry.client(".eu"), "orders"))
    assert converted(one, registry=registry, type="order")[0]["data"] == ORDER


def test_a_subject_need_not_be_named_after_its_topic(registry):
    by_type = {"subject.name.strategy": record_subject_name_strategy}
    one = framed(protobuf_order(registry.client(), "orders", by_type))
    assert converted(one, registry=registry, type="order")[0]["data"] == ORDER


def test_protobuf_has_its_own_names_its_defaults_and_exact_numbers(registry):
    receipt = {
        "big": str(2**63 + 1),
        "state": "PAID",
        "kg": 0.1,
        "scan": "AP8=",
        "at": "2026-03-04T10:15:30.250Z",
        "price": {"value": "BOI=", "scale": 2},
        "parts": [{"item_count": 2}],
        "tags": {str(n): "x" for n in (30, -1, 4)},
    }
    one = framed(protobuf(registry.client(), "shop.Till.Receipt", receipt, "orders"))
    data = converted(one, registry=registry, type="receipt")[0]["data"]

    unset = {"big": 0, "state": "NEW", "kg": 0, "scan": "", "parts": [], "tags": {}}
    parts = [{"item_count": 2, **unset}]
    assert data == receipt | {"item_count": 0, "price": "12.50", "parts": parts}
    assert list(data["tags"]) == ["-1", "4", "30"]


def test_damaged_or_swollen_protobuf_is_unreadable(registry):
    value, _ = protobuf(registry.client(), "shop.Till.Receipt", {"parts": [{"kg": 1}]}, "orders")
    (schema,) = schemas_for(registry, binary_record(value)).values()
    indexes, random, refused = value[5:8], Random(3), 0
    for _ in range(500):
        try:
            schema.to_json(damaged(random, value[5:]))
        except Unreadable:
            refused += 1
    assert refused > 100
    with pytest.raises(Unreadable, match="more than 1,048,576 bytes of JSON"):
        schema.to_json(indexes + b"\x42\x00" * 400_000)
    with pytest.raises(Unreadable, match="no message type"):
        schema.to_json(b"\x02\x10")


def test_a_registry_that_gives_no_descriptors_holds_nothing_up(registry):
    one, registry.has_descriptors = framed(protobuf_order(registry.client(), "orders")), False
    assert "no usable schema" in converted(one, registry=registry, type="order")[0]


@each_format
def test_a_framed_value_with_no_registry_says_so(registry, write):
    one = framed(write(registry.client(), "orders"))
    for options in ({}, {"type": "order"}):
        assert "and the playbook has none" in converted(one, **options)[0]


@either_place
def test_a_framed_key_gives_its_values(registry, conf):
    def subject(schema, key, topic):
        written, headers = avro(registry.client(), schema, key, topic, conf, MessageField.KEY)
        events = converted(record(1, written, headers), topic=topic, registry=registry, type="t")
        return events[0]["subject"]

    assert subject(record_of("Key", shop="string", id="long"), {"shop": "a", "id": 7}, "a") == "a/7"
    assert subject("string", "c-1", "b") == "c-1"


@pytest.mark.parametrize("number", [65, 1 << 24, 1_772_619_330_000])
def test_a_long_key_is_not_taken_for_a_frame(registry, number):
    registry.register("other", schema='"boolean"')
    (event,) = converted(record(1, number.to_bytes(8)), registry=registry, type="t")
    assert event["subject"] == f"0x{number:016x}"


def test_a_key_is_not_read_by_chance_with_a_schema_of_other_topics(registry):
    registry.register("customers-key", schema='"string"')
    one = record(1, b"\0\0\0\0\1\x0442")  # The long 17,052,722, and also the framed text 42.

    def subject(topic, **options):
        return converted(one, topic=topic, registry=registry, type="t", **options)[0]["subject"]

    assert subject("orders") == "0x0000000001043432"
    assert subject("customers") == subject("orders", key_format="json") == "42"
    one = record(1, b"\x0442", [("__key_schema_id", b"\0\0\0\0\1")])
    assert subject("orders") == "42"


def test_bytes_that_give_an_impossible_id_are_not_waited_for(registry):
    key = UUID("00c1e7a2-1111-4222-8333-444455556666").bytes
    event, cause = converted(record(1, key), record(key, at=1), registry=registry, type="t")
    assert event["subject"] == f"0x{key.hex()}"
    assert "no usable schema" in cause
