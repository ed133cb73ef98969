"""Wraps a record that is not a CloudEvent in one, as its source's options say."""

from dataclasses import dataclass, field
from typing import Any

from msgspec import Raw

from playfold.engine.events.event import (
    MAX_EVENT_BYTES,
    Headers,
    Record,
    SchemaId,
    TooLarge,
    Unreadable,
)
from playfold.engine.events.framing import (
    VALUE_SCHEMA_HEADER,
    RegistrySchema,
    header_frame,
    prefixed_frame,
)
from playfold.engine.events.json_text import BOM, WHITESPACE, checked_value
from playfold.engine.events.times import format_time
from playfold.engine.events.wrapping import debezium
from playfold.engine.events.wrapping.connect import Typed
from playfold.engine.events.wrapping.keys import subject_of
from playfold.engine.events.wrapping.options import SourceOptions, flag, type_fault
from playfold.engine.events.wrapping.places import Absent, text_at, time_of

SOURCES = "/topics/"
NO_REGISTRY = "the value is framed for a Schema Registry, and the playbook has none"


@dataclass(frozen=True, slots=True)
class TopicSchemas:
    """The schemas that have been looked up for one topic. None is one that cannot be used."""

    keys: dict[SchemaId, RegistrySchema | None] = field(default_factory=dict)
    values: dict[SchemaId, RegistrySchema | None] = field(default_factory=dict)

    def forget_missing(self) -> None:
        for known in (self.keys, self.values):
            for id in [id for id, schema in known.items() if schema is None]:
                del known[id]


def source_of(topic: str) -> str:
    """The `source` of the events that are made of a topic's records."""
    return f"{SOURCES}{topic}"


def timestamp_of(record: Record) -> str | None:
    ms = record.timestamp()[1]
    return format_time(ms) if ms >= 0 else None


class Wrapper:
    def __init__(
        self, topic: str, options: SourceOptions, schemas: TopicSchemas | None, recreations: int
    ) -> None:
        # The topic in `source` keeps two topics' ids from looking like duplicates.
        self._source = source_of(topic)
        self._options = options
        self._key_schemas = schemas.keys if schemas else None
        self._value_schemas = schemas.values if schemas else None
        self._id_suffix = f"-{recreations}" if recreations else ""
        places = {
            name: getattr(options, f"{name}_from") for name in ("type", "id", "subject", "time")
        }
        self._places = {name: place for name, place in places.items() if place}
        self._type = options.type_in(topic)
        self._just_deleted: dict[int, bytes | None] = {}
        """By partition: the key of its last change, if that was a delete."""

    def event(
        self,
        record: Record,
        partition: int,
        headers: Headers,
        value: Typed | None,
        *,
        after_gap: bool,
    ) -> dict[str, Any] | None:
        """Builds the record's event. Returns None for a tombstone that repeats a Debezium delete.

        `value` is what `decode` returned. `after_gap` says that the previous record of the
        partition is missing or unreadable. Raises `Unreadable` or `UnknownSchema`.
        """
        options, key = self._options, record.key()
        event: dict[str, Any] = {
            "specversion": "1.0",
            "source": self._source,
            "type": self._type,
            "id": f"{partition}-{record.offset()}{self._id_suffix}",
            "subject": None,
            "time": timestamp_of(record),
        }
        if key and not options.subject_from:
            event["subject"] = subject_of(key, headers, options, self._key_schemas)
        searched: object = None
        if value is None:
            if options.format == "debezium":
                # A tombstone repeats the delete before it, unless that was compacted or unreadable.
                if not (after_gap and key) or key == self._just_deleted.get(partition):
                    return None
                event["op"] = debezium.DELETE
            if not key:
                raise Unreadable(
                    "the record is a tombstone with no key, so it names nothing to delete"
                )
            event |= {"data": None, "deleted": True}
        elif options.format == "debezium":
            change = debezium.read_change(value, has_key=bool(key))
            _take_change(event, change)
            searched = change.envelope
        else:
            searched = event["data"] = Raw(value.json)
        for name, place in self._places.items():
            event[name] = _attribute(name, place, headers, searched, event)
        self._just_deleted[partition] = key if "deleted" in event else None
        for name in ("subject", "time"):
            if event[name] is None:
                del event[name]
        return event

    def decode(self, headers: Headers, content: bytes | None) -> Typed | None:
        """A record's value as JSON. None for a tombstone."""
        if content is None:
            return None
        if len(content) > MAX_EVENT_BYTES:
            raise TooLarge(len(content))
        frame = header_frame(headers, VALUE_SCHEMA_HEADER, content) or prefixed_frame(content)
        if frame and self._value_schemas is not None:
            schema = frame.schema(self._value_schemas)
            return Typed(schema.to_json(frame.payload), schema)
        # JSON that a header gives a schema can be read without it.
        if frame and not content.lstrip(BOM + WHITESPACE).startswith((b"{", b"[")):
            raise Unreadable(NO_REGISTRY)
        if not content:
            raise Unreadable("the value is not JSON: it is empty, and only null is a tombstone")
        value = Typed(bytes(checked_value(content, "the value")))
        if self._options.format != "debezium":
            return value
        value = value.unwrapped()
        return None if value.json == b"null" else value


def _attribute(
    name: str, place: str, headers: Headers, value: object, event: dict[str, Any]
) -> str | None:
    """Reads the attribute that an option such as `--id-from` names.

    `value` is None for a tombstone. `event` has the default attributes.
    """
    has_data = event["data"] is not None
    try:
        text = text_at(place, headers, value)
        if text is None and name == "subject" and "deleted" not in event:
            return None
        if not text:
            raise Absent(f"{place} is null or empty")
        if name == "type" and (fault := type_fault(text)):
            raise Unreadable(f"the type {fault}")
        return time_of(text) if name == "time" else text
    except Unreadable as error:
        default: str | None = event[name]
        # If the place is empty, the type falls back to --type. Other attributes keep their defaults
        # only in an event with no data, such as a deletion or a truncate. The exception is a
        # deletion's subject, since a default could delete the wrong key.
        is_needed = has_data or (name == "subject" and "deleted" in event)
        has_default = default is not None if name == "type" else not is_needed
        if isinstance(error, Absent) and has_default:
            return default
        what = "the record is a tombstone, and " if value is None else ""
        raise Unreadable(f"{what}for {flag(name + '_from')}, {error.cause}", name) from None


def _take_change(event: dict[str, Any], change: debezium.Change) -> None:
    event |= {"id": change.id or event["id"], "time": change.time or event["time"]}
    event |= {"data": change.row, "op": change.op}
    if change.op == debezium.DELETE:
        event["deleted"] = True
