"""Converts a record of an ingested topic into a record for a history.

Values that are framed for a Schema Registry are decoded here and not by the folder, because only
the source topic's name says which context of the registry their ids belong to.
"""

from collections.abc import Iterable
from typing import NamedTuple

from playfold.engine.events.binary_mode import attribute_name, mode_of
from playfold.engine.events.envelope import REQUIRED, rendered
from playfold.engine.events.event import MAX_EVENT_BYTES, Headers, Record, TooLarge, Unreadable
from playfold.engine.events.framing import VALUE_SCHEMA_HEADER, prefixed_frame
from playfold.engine.events.json_text import encode, members
from playfold.engine.events.media import ANY_EVENT_FORMAT, STRUCTURED_AVRO, ascii_lower
from playfold.engine.events.origins import CURSOR, origin_header, unreadable_headers
from playfold.engine.events.outgoing import STRUCTURED_HEADER
from playfold.engine.events.reader import headers_of, unpack
from playfold.engine.events.wrapping.options import SourceOptions
from playfold.engine.events.wrapping.wrapper import (
    NO_REGISTRY,
    SOURCES,
    TopicSchemas,
    Wrapper,
    timestamp_of,
)

MAX_COPY_BYTES = 3 << 20
"""Counts the key and headers too. It leaves room under a history's limit of 4 MiB."""

_HEADER_OVERHEAD = 10
_ROOM_FOR_TIME = 64

_STRUCTURED = (STRUCTURED_HEADER,)
# A block of an Avro map with one entry: the name `time`, then a string of 24 bytes.
_AVRO_TIME = b"\x02\x08time\x06\x30"


class Copy(NamedTuple):
    """The record to write to the history."""

    value: bytes | None
    headers: Headers
    key: bytes | None
    cause: str | None = None
    """Why the record is unreadable, if it is."""
    is_deletion: bool = False
    """Whether the source record was a tombstone, and became a deletion event."""

    @property
    def size(self) -> int:
        return _size(self.value, self.headers, self.key)


class Copier:
    """Converts one topic's records. CloudEvents pass through, and others go to `Wrapper`."""

    def __init__(
        self,
        topic: str,
        options: SourceOptions,
        schemas: TopicSchemas | None = None,
        recreations: int = 0,
    ) -> None:
        """`schemas` is None for a playbook with no Schema Registry.

        `recreations` counts how often the topic was recreated. It goes into the ids, or a new
        record that equals the old one at its offset would be dropped as a duplicate.
        """
        self._topic = topic
        self._schemas = schemas.values if schemas else None
        self._wrapper = Wrapper(topic, options, schemas, recreations)
        self._makes_events = options.makes_events

    def copy(self, record: Record, partition: int, *, after_gap: bool = False) -> Copy | None:
        """Converts one record. An unreadable one is copied too, with headers that say why.

        Returns None only for the tombstone that follows one of Debezium's deletes. `after_gap` says
        that the previous record of the partition is missing or unreadable. Raises `UnknownSchema`.
        """
        # A cursor header on the source record belongs to another history, or is forged.
        headers = [header for header in headers_of(record) if header[0] != CURSOR]
        value = record.value()
        try:
            if not self._makes_events or _claims_to_be_event(headers, value):
                return self._as_event(record, partition, headers, value)
            data = self._wrapper.decode(headers, value)
            if data and prefixed_frame(value or b"") and _is_whole_event(data.json):
                return self._as_event(record, partition, headers, value)
            event = self._wrapper.event(record, partition, headers, data, after_gap=after_gap)
            if event is None:
                return None
            if len(text := encode(event)) > MAX_EVENT_BYTES:
                raise TooLarge(len(text))
            return Copy(text, _STRUCTURED, None, is_deletion="deleted" in event)
        except Unreadable as error:
            return self._as_unreadable(record, partition, headers, self._cause(record, error))

    def _as_event(
        self, record: Record, partition: int, headers: Headers, value: bytes | None
    ) -> Copy:
        envelope, extensions = unpack(headers, value, self._schemas)
        # In binary mode, bytes that begin like a frame may be no more than binary data.
        is_framed = self._schemas is not None and _is_framed(headers, value)
        if is_framed and (envelope.data or not mode_of(headers)[0]):
            value = rendered(envelope, extensions)
            if len(value) > MAX_EVENT_BYTES:
                raise TooLarge(len(value))
            headers = [*filter(_is_unrelated, headers), STRUCTURED_HEADER]
        # An event that another ingest wrapped must not look like this ingest's own copy.
        if envelope.source.startswith(SOURCES):
            headers = [*headers, origin_header(self._topic, partition, record.offset())]
        size = _size(value, headers, record.key())
        if size > MAX_COPY_BYTES:
            raise Unreadable(f"with its key and headers, the record is {size:,} bytes")
        # An event with no time gets its record's timestamp. In the history that would be the time
        # of this copy, so the original timestamp is written into the event.
        has_room = size < MAX_EVENT_BYTES - _ROOM_FOR_TIME
        if envelope.time is None and has_room and (time := timestamp_of(record)):
            value, headers = _with_time(value, headers, time.encode())
        return Copy(value, headers, record.key())

    def _cause(self, record: Record, error: Unreadable) -> str:
        """The error's cause, reworded if the real problem is a missing option or registry."""
        if self._makes_events or error.member not in (None, "data"):
            return error.cause
        if record.value() is None and record.key():
            return f"only with --type is it a deletion, as {error.cause}"
        lacks_registry = self._schemas is None and prefixed_frame(record.value() or b"")
        return NO_REGISTRY if lacks_registry else error.cause

    def _as_unreadable(self, record: Record, partition: int, headers: Headers, cause: str) -> Copy:
        value, key = record.value(), record.key()
        if _size(value, headers, key) > MAX_COPY_BYTES:
            value, headers, key = None, (), None
            cause += "; it is too large to copy, so only its own topic has it"
        origin = origin_header(self._topic, partition, record.offset())
        return Copy(value, [*headers, origin, *unreadable_headers(cause)], key, cause)


def _claims_to_be_event(headers: Headers, value: bytes | None) -> bool:
    """Looks for CloudEvents headers or `specversion`: plain JSON often has `id` and `type` too."""
    if headers:
        binary, content_type = mode_of(headers)
        # Some producers put their usual content type on a tombstone too.
        if binary or (value is not None and content_type.startswith(ANY_EVENT_FORMAT)):
            return True
    return value is not None and "specversion" in map(ascii_lower, _names_if_versioned(value))


def _is_whole_event(json: bytes) -> bool:
    """Whether a decoded Avro, Protobuf or JSON Schema value is itself a structured CloudEvent.

    It needs `specversion` and every required attribute. Its schema fixes its fields, so a value
    that lacks one was never meant as an event.
    """
    return set(REQUIRED) <= set(_names_if_versioned(json))


def _names_if_versioned(json: bytes) -> Iterable[str]:
    """A JSON object's member names. As a shortcut, none if the text never mentions specversion."""
    try:
        return members(json) if json.lower().find(b'"specversion"') >= 0 else ()
    except Unreadable:
        return ()


def _is_framed(headers: Headers, value: bytes | None) -> bool:
    return bool(prefixed_frame(value or b"")) or VALUE_SCHEMA_HEADER in dict(headers)


def _is_unrelated(header: tuple[str, bytes | None]) -> bool:
    """Whether a header, such as `traceparent`, is neither an attribute nor a schema's id."""
    return attribute_name(header[0]) is None and header[0] != VALUE_SCHEMA_HEADER


def _with_time(value: bytes | None, headers: Headers, time: bytes) -> tuple[bytes | None, Headers]:
    binary, content_type = mode_of(headers)
    if binary or value is None:
        return value, [*headers, ("ce_time", time)]
    if content_type == STRUCTURED_AVRO:
        return _AVRO_TIME + time + value, headers
    # Last, so that it also replaces a time that is null.
    return b'%b,"time":"%b"}' % (value[: value.rindex(b"}")], time), headers


def _size(value: bytes | None, headers: Headers, key: bytes | None) -> int:
    size = len(value or b"") + len(key or b"")
    for name, text in headers:
        size += _HEADER_OVERHEAD + len(name.encode()) + len(text or b"")
    return size
