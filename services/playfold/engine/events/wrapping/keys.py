"""How a record's key becomes an event's subject."""

import re
from contextlib import suppress

from playfold.engine.events.event import Headers, SchemaId, UnknownSchema, Unreadable
from playfold.engine.events.framing import (
    KEY_SCHEMA_HEADER,
    Frame,
    Schemas,
    header_frame,
    prefixed_frame,
)
from playfold.engine.events.json_text import (
    as_text,
    checked_value,
    compact,
    elements,
    encode,
    has_lone_surrogate,
    members,
)
from playfold.engine.events.wrapping.connect import Typed
from playfold.engine.events.wrapping.options import SourceOptions

_INTEGER_BYTES = {"int": 4, "long": 8}
_has_control_or_stray_byte = re.compile(r"[\x00-\x1f\x7f-\x9f\udc80-\udcff]").search


class UnknownKeySchema(UnknownSchema):
    """A key's schema is unknown. It is looked up under the registry subject for keys."""

    def __init__(self, id: SchemaId, *, guessed: bool) -> None:
        super().__init__(id)
        self.guessed = guessed
        """True if the key is only guessed to be framed, and may be plain bytes that start alike."""


def subject_of(
    key: bytes, headers: Headers, options: SourceOptions, schemas: Schemas
) -> str | None:
    match options.key_format:
        case "hex":
            return f"0x{key.hex()}"
        case "string":
            try:
                return key.decode()
            except UnicodeDecodeError as error:
                raise Unreadable(f"the key is not UTF-8 (byte {error.start})") from None
        case "int" | "long" as format:
            if len(key) != (size := _INTEGER_BYTES[format]):
                rule = f"--key-format {format} needs {size}"
                raise Unreadable(f"the key has {len(key):,} bytes, and {rule}")
            return str(int.from_bytes(key, signed=True))
    if schemas is not None:
        if frame := header_frame(headers, KEY_SCHEMA_HEADER, key):
            return _values_of(_unframed(frame, schemas))
        # Registries count from 1. A small long begins like a frame with the id 0.
        if (frame := prefixed_frame(key)) and frame.schema_id:
            guessed = not (options.key_format or options.format)
            try:
                return _values_of(_unframed(frame, schemas, guessed=guessed))
            except Unreadable:
                if not guessed:
                    raise
    if options.key_format == "json":
        return _values_of(_from_json(key))
    if options.format == "debezium":
        with suppress(Unreadable):
            return _values_of(_from_json(key))
    return text_or_hex(key)


def text_or_hex(content: bytes) -> str:
    text = content.decode(errors="surrogateescape")
    return f"0x{content.hex()}" if _has_control_or_stray_byte(text) else text


def _unframed(frame: Frame, schemas: Schemas, *, guessed: bool = False) -> Typed:
    try:
        schema = frame.schema(schemas or {})
        return Typed(schema.to_json(frame.payload), schema)
    except UnknownSchema as unknown:
        raise UnknownKeySchema(unknown.id, guessed=guessed) from None
    except Unreadable as error:
        raise Unreadable(f"in the key, {error.cause}") from None


def _from_json(key: bytes) -> Typed:
    return Typed(bytes(checked_value(key, "the key"))).unwrapped()


def _values_of(key: Typed) -> str | None:
    """A key as a subject. The values of a record or an array are joined by slashes."""
    if key.json == b"null":
        return None
    if has_lone_surrogate(key.json):
        raise Unreadable("the key has half of a surrogate pair")
    if key.json.startswith(b"{"):
        row = members(key.json)
        key.decode_columns(row)
        values = list(map(encode, row.values()))
    else:
        values = list(map(bytes, elements(key.json))) if key.json[:1] == b"[" else [key.json]
    parts = [as_text(compact(value, "the key")) for value in values]
    if len(parts) > 1:  # Or ("a/b", "c") and ("a", "b/c") would be one subject.
        parts = [part.replace("%", "%25").replace("/", "%2F") for part in parts]
    return "/".join(parts)
