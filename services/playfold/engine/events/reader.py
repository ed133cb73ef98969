"""Turns Kafka records into events, for every service. These rules are `semantics: 1`."""

from playfold.engine.events.avro_mode import unpack_avro
from playfold.engine.events.binary_mode import (
    GARBLED,
    Layouts,
    attributes_in,
    mode_of,
    unpack_binary,
)
from playfold.engine.events.envelope import Unpacked
from playfold.engine.events.event import Headers, Record, Unreadable
from playfold.engine.events.framing import Schemas, prefixed_frame
from playfold.engine.events.media import ANY_EVENT_FORMAT, STRUCTURED_AVRO, STRUCTURED_JSON
from playfold.engine.events.structured_mode import unpack_structured
from playfold.platform.problems import quoted

_layouts = Layouts()
_USUAL_STRUCTURED = [
    [("content-type", STRUCTURED_JSON.encode() + parameter)]
    for parameter in (b"", b"; charset=UTF-8", b"; charset=utf-8")
]


def headers_of(record: Record) -> Headers:
    """A message's headers. Use this, since `headers()` fails on a name that is not UTF-8."""
    try:
        return record.headers() or ()
    except (UnicodeDecodeError, SystemError):
        headers = [(GARBLED, None)]
        # confluent-kafka keeps the list that it failed to fill, and using that crashes Python.
        if set_headers := getattr(record, "set_headers", None):
            set_headers(headers)
        return headers


def unpack(headers: Headers, value: bytes | None, schemas: Schemas) -> Unpacked:
    """Decodes one record, in whichever mode it was written. Raises `Unreadable`."""
    if value and value[0] and (not headers or headers in _USUAL_STRUCTURED):
        return unpack_structured(value, schemas)
    if headers:
        names, values = zip(*headers)  # noqa: B905 (pairs, and the keyword takes time)
        if (layout := _layouts[names]) and (unpacked := layout.unpack(values, value, schemas)):
            return unpacked
    return unpack_any(headers, value, schemas)


def unpack_any(headers: Headers, value: bytes | None, schemas: Schemas) -> Unpacked:
    """Chooses binary, structured or Avro mode. `unpack` is the same with two fast paths."""
    binary, content_type = mode_of(headers)
    if binary:
        return unpack_binary(headers, value, schemas)
    if value is None:
        raise Unreadable("the record is a tombstone: it has no value and no ce_ headers")
    if content_type == STRUCTURED_AVRO:
        return unpack_avro(value, schemas)
    if content_type in (STRUCTURED_JSON, "application/json", ""):
        if schemas is not None and (frame := prefixed_frame(value)):
            value = frame.to_json(schemas)
        return unpack_structured(value, schemas)
    if content_type.startswith(ANY_EVENT_FORMAT):
        raise Unreadable(f"the event format {quoted(content_type)} is not read from Kafka")
    # Version 1 of the Python SDK moves datacontenttype out of the event and into this header.
    return unpack_structured(value, schemas, attributes_in(headers)["datacontenttype"])
