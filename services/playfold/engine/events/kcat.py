"""The events in the output of `kcat -J`, which writes each Kafka record as one JSON object."""

import json
from collections.abc import Iterator
from typing import Annotated, BinaryIO

import msgspec
from msgspec import Meta, Raw

from playfold.engine.events.binary_mode import mode_of
from playfold.engine.events.copies import Copier
from playfold.engine.events.envelope import rendered
from playfold.engine.events.event import Headers, Unreadable
from playfold.engine.events.files import refuse_unpublishable
from playfold.engine.events.framing import prefixed_frame
from playfold.engine.events.json_text import compact
from playfold.engine.events.reader import unpack
from playfold.engine.events.splitter import BadEventFile, Splitter
from playfold.engine.events.structured_mode import unpack_structured
from playfold.engine.events.wrapping.options import SourceOptions
from playfold.platform.names import is_topic_name
from playfold.platform.problems import quoted

_NULL = Raw(b"null")
_Count = Annotated[int, Meta(ge=0)]

_NOT_KCAT = "this is not a record as `kcat -J` writes it"
_KCATS_OWN = "this is a message from kcat's standard error; export only its standard output"
_FRAMED = "the value is framed for a Schema Registry; add the topic as a source, which decodes it"


class _Line(msgspec.Struct):
    """The members of kcat's JSON that are used. Keys, values and headers may not be UTF-8."""

    topic: str
    partition: _Count
    offset: _Count
    # Required, because a null one is a tombstone and deletes its key.
    payload: Raw
    key: Raw = _NULL
    ts: int = -1
    headers: list[Raw] | dict[str, Raw] | None = None
    # With `-s avro`, kcat writes what it decoded as JSON, or else null and the error.
    value_schema_id: int | None = None
    key_error: str | None = None
    payload_error: str | None = None


_decode_line = msgspec.json.Decoder(_Line).decode
_decode_list = msgspec.json.Decoder(list[Raw]).decode


class _Record:
    """Presents a line of kcat's output as a `Record`."""

    def __init__(self, line: _Line) -> None:
        if error := line.payload_error or line.key_error:
            raise Unreadable(f"kcat could not decode this record: {quoted(error)}")
        if not is_topic_name(line.topic):
            raise Unreadable(f"{_NOT_KCAT}: {quoted(line.topic)} is not a name of a Kafka topic")
        self.topic, self.partition = line.topic, line.partition
        self._line = line
        self._key = _bytes_of(line.key)
        was_decoded = line.value_schema_id is not None
        self._value = bytes(line.payload) if was_decoded else _bytes_of(line.payload)
        self._headers = _headers_of(line.headers or [])

    def offset(self) -> int:
        return self._line.offset

    def timestamp(self) -> tuple[int, int]:
        return 0, self._line.ts

    def key(self) -> bytes | None:
        return self._key

    def value(self) -> bytes | None:
        return self._value

    def headers(self) -> Headers:
        return self._headers


def events_in_kcat_export(
    stream: BinaryIO, *, type: str | None = None, announced: bool = False
) -> Iterator[tuple[int, bytes]]:
    """As `events_in_file`. Each record becomes the event that `playfold ingest` makes of it.

    `type` is given to the values that are not CloudEvents.
    """
    for line, written in _values(Splitter(stream, any_bytes=True)):
        try:
            text = _event_of(_record_in(written), type)
            event = unpack_structured(text, None)
            if not announced:
                refuse_unpublishable(text, event)
        except Unreadable as error:
            raise BadEventFile(line, error.cause) from None
        yield line, text


def _values(splitter: Splitter) -> Iterator[tuple[int, bytes]]:
    """Also takes the records out of an array, which is what `jq -s` makes of them."""
    while first := splitter.peek():
        if first == b"[":
            yield from splitter.items()
        else:
            yield splitter.value()


def _record_in(written: bytes) -> _Record:
    if written.startswith(b"%"):
        raise Unreadable(_KCATS_OWN)
    if not written.startswith(b"{"):
        found = quoted(written[:80].decode(errors="replace"), 20)
        raise Unreadable(f"{_NOT_KCAT}: expected a JSON object, found {found}")
    try:
        return _Record(_decode_line(written))
    except msgspec.DecodeError as error:
        raise Unreadable(f"{_NOT_KCAT}: {error}") from None
    except UnicodeError:
        raise Unreadable(f"{_NOT_KCAT}: it has a name or an escape that is not Unicode") from None
    except RecursionError:
        raise Unreadable(f"{_NOT_KCAT}: it is nested too deeply") from None


def _event_of(record: _Record, type: str | None) -> bytes:
    """The record's event as one line of JSON, whichever mode it was written in."""
    copy = Copier(record.topic, SourceOptions(type)).copy(record, record.partition)
    assert copy
    if copy.cause:
        raise Unreadable(_with_advice(copy.cause, record, type))
    return compact(rendered(*unpack(copy.headers, copy.value, None)), "the event")


def _with_advice(cause: str, record: _Record, type: str | None) -> str:
    value = record.value() or b""
    if prefixed_frame(value):
        return _FRAMED
    if type is None and value and b"specversion" not in value and not mode_of(record.headers())[0]:
        return f"{cause}; if the values are plain JSON, give --type"
    return cause


def _headers_of(written: list[Raw] | dict[str, Raw]) -> Headers:
    """kcat writes names and values in turn, or a map from each name to its value or values."""
    if isinstance(written, dict):
        return [
            (name, _bytes_of(value))
            for name, raw in written.items()
            for value in (_decode_list(raw) if bytes(raw).startswith(b"[") else [raw])
        ]
    if len(written) % 2 or not all(bytes(name).startswith(b'"') for name in written[::2]):
        raise Unreadable(f"{_NOT_KCAT}: its headers are not names and values in turn")
    names = ((_bytes_of(name) or b"").decode(errors="replace") for name in written[::2])
    return list(zip(names, map(_bytes_of, written[1::2]), strict=True))


def _bytes_of(raw: Raw) -> bytes | None:
    """A string's bytes, which kcat copies as they are. Any other value stands for its own JSON."""
    text = bytes(raw)
    if not text.startswith(b'"'):
        return None if text == b"null" else compact(text, "the record")
    content: str = json.loads(text.decode(errors="surrogateescape"))
    return content.encode(errors="surrogateescape")
