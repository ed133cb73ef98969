"""Kafka records: those of a history, those that ingest copies, and those that Playfold stores.

An input is a byte that chooses among these, a byte of options, and then either a stored record, or
a schema and some records. A record's fields are its key, its value, and then the name and the
value of each header.
"""

import json
from dataclasses import replace

from playfold.engine.events import structured_mode
from playfold.engine.events.copies import Copier
from playfold.engine.events.event import Unreadable
from playfold.engine.events.framing import KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER
from playfold.engine.events.page import Kind, Page
from playfold.engine.events.page_reader import read_page
from playfold.engine.events.reader import unpack_any
from playfold.engine.events.spring import TYPES_HEADER
from playfold.engine.events.unreadable import UnreadableRecord
from playfold.engine.events.wrapping.options import SourceOptions
from playfold.engine.events.wrapping.wrapper import TopicSchemas
from playfold.platform.formats import ForeignRecord, UnknownFormat
from tests.engine.events.records import Stored, binary_record, described_record, read_record
from tests.engine.events.test_avro import avro_event
from tests.engine.events.test_copies import Sourced
from tests.engine.events.test_golden import LINES
from tests.fuzz.inputs import FIELD, GROUP, NULL, fields, options_and_rest, pick
from tests.fuzz.pages import assert_equal, exercise
from tests.fuzz.registry import Schemas, framed_values
from tests.platform.test_formats import FORMATS, golden

_HISTORY, _SOURCE, _STORED = range(3)
_NO_REGISTRY, _LEARNED = 0x80, 0x40
_MAX_RECORDS = 4
_ENOUGH_FOR_COLUMNS = 8
_ENOUGH_TO_LEARN = 16

_FORMATS = [formats for topic in FORMATS.values() for formats in topic]
_OPTIONS = [
    SourceOptions(),
    SourceOptions("row"),
    SourceOptions(format="debezium"),
    SourceOptions(format="debezium", subject_from="/after/id", time_from="/after/at"),
    SourceOptions(type_from="/op", id_from="/source/lsn", time_from="/source/ts_ms"),
    SourceOptions("row", type_from="header:kind", subject_from="/after/prices/0"),
    *(SourceOptions("row", key_format=format) for format in ("json", "string", "long")),
]


def run(data):
    """Whether the reader accepted all of the input."""
    reader, options, rest = options_and_rest(data, 2)
    if reader % 3 == _STORED:
        return _read_stored(pick(_FORMATS, options), rest)
    schema, *groups = rest.split(GROUP, _MAX_RECORDS)
    if not groups:
        return False
    records, schemas = list(map(_record, groups)), Schemas(schema)
    if options & _NO_REGISTRY:
        schemas = None
    # Or an input's result could depend on those before it.
    structured_mode.fast_decoder = structured_mode.LearningDecoder()
    if reader % 3 == _SOURCE:
        return _copy(records, schemas, pick(_OPTIONS, options & ~_NO_REGISTRY))
    return _read_history(records, schemas, learned=options & _LEARNED)


def _read_history(distinct, schemas, learned):
    """The fast paths must give what the plain rules give for each record alone."""
    expected = [_text_or_cause(record, schemas) for record in distinct]
    if learned:
        read_page(distinct[:1] * _ENOUGH_TO_LEARN, 0, 1, schemas)
    repeats = -(-_ENOUGH_FOR_COLUMNS // len(distinct))
    records = [replace(record, at=at) for at, record in enumerate(distinct * repeats)]
    page = read_page(records, 0, len(records), schemas)
    first = page.until(len(distinct))
    alone = [read_page([one], one.at, one.at + 1, schemas) for one in records[: len(distinct)]]
    assert_equal(first, Page.joined(alone))
    assert page.text == first.text * repeats

    unreadable = first.records["kind"] == Kind.UNREADABLE
    texts = zip(first.text.split(b"\0"), unreadable, strict=False)
    assert [UnreadableRecord.from_json(t).cause if bad else t for t, bad in texts] == expected
    if not unreadable.all():
        exercise(first)
    return not unreadable.any()


def _text_or_cause(record, schemas):
    try:
        return read_record(record, schemas, unpack_any).json
    except Unreadable as error:
        return error.cause.encode(errors="backslashreplace").decode()


def _copy(records, schemas, options):
    """A copy must be readable in the history exactly if ingest took it to be."""
    copier = Copier("shop.orders", options, schemas and TopicSchemas(schemas, schemas))
    copies = [copier.copy(record, 0, after_gap=not at) for at, record in enumerate(records)]
    copies = list(filter(None, copies))
    stored = [Stored(list(copy.headers), copy.value, at) for at, copy in enumerate(copies)]
    page = read_page(stored, 0, len(stored), schemas)
    unreadable = (page.records["kind"] == Kind.UNREADABLE).tolist()
    assert unreadable == [copy.cause is not None for copy in copies], page.text
    if not all(unreadable):
        exercise(page)
    return not any(unreadable)


def _read_stored(formats, value):
    try:
        written = formats.encode(formats.decode(value))
    except (ForeignRecord, UnknownFormat):
        return False
    assert formats.encode(formats.decode(written)) == written
    return True


def _record(group):
    key, value, *rest = (None if field == NULL else field for field in fields(group, 2))
    names = [(name or b"").decode(errors="replace") for name in rest[::2]]
    return Sourced(list(zip(names, rest[1::2], strict=False)) or None, value, stored_key=key)


def _input(reader, options, *records, schema=b""):
    def group(record):
        headers = [part for name, text in record.headers() or () for part in (name.encode(), text)]
        parts = record.key(), record.value(), *headers
        return FIELD.join(NULL if part is None else part for part in parts)

    groups = list(map(group, records))
    assert [_record(one).value() for one in groups] == [record.value() for record in records]
    return bytes([reader, options]) + GROUP.join([schema, *groups])


def seeds():
    events = [described_record(line) for line in LINES]
    events += [avro_event(data, depth=1) for data in (None, b"[1]", {"a": 1.5, "b": "c-1"})]
    events.append(binary_record(id='"1"', also=[(TYPES_HEADER, b'{"ce_id":"java.lang.String"}')]))
    for record, following in zip(events, [*events[1:], events[0]], strict=True):
        yield _input(_HISTORY, 0, record)
        yield _input(_HISTORY, _LEARNED, record, following)
        yield _input(_SOURCE, 0, record)
    for schema, value in framed_values():
        in_header = [(VALUE_SCHEMA_HEADER, value[:5]), (KEY_SCHEMA_HEADER, value[:5])]
        yield _input(_HISTORY, 0, binary_record(value), schema=schema)
        yield _input(_HISTORY, 0, binary_record(value[5:], also=in_header), schema=schema)
        yield _input(_SOURCE, 1, Sourced(None, value, stored_key=value), schema=schema)
        yield _input(_SOURCE, 1, Sourced(in_header, value[5:], stored_key=value[5:]), schema=schema)
    for options in range(len(_OPTIONS)):
        for value in _changes():
            change = Sourced(
                [("kind", b"sale")], json.dumps(value).encode(), stored_key=b'{"id":1}'
            )
            yield _input(_SOURCE, options, change, replace(change, content=None))
    for topic, all_formats in FORMATS.items():
        for line in golden(f"{topic}.*"):
            for formats in all_formats:
                yield bytes([_STORED, _FORMATS.index(formats)]) + bytes.fromhex(line["hex"] or "")


def _changes():
    """As Debezium writes them, with and without Connect's schema."""
    decimal = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    columns = [
        {"field": "at", "name": "io.debezium.time.MicroTimestamp"},
        {"field": "prices", "type": "array", "items": decimal},
        {"field": "rate", "name": "io.debezium.data.VariableScaleDecimal"},
    ]
    schema = {"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": columns}]}
    row = {"id": 1, "at": 1_700_000_000, "prices": ["BOI="], "rate": {"scale": 1, "value": "AQ=="}}
    change = {"source": {"lsn": 7, "ts_ms": 1_700_000_000_000}, "transaction": {"total_order": 1}}
    yield change | {"op": "d", "before": row}
    yield {"schema": schema, "payload": change | {"op": "u", "before": None, "after": row}}
