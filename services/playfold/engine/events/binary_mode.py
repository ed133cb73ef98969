"""Reads CloudEvents' binary mode: attributes are headers, and data is the record's value."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from msgspec import Raw

from playfold.engine.events.data import attach_data
from playfold.engine.events.envelope import (
    CORE,
    REQUIRED,
    Envelope,
    Unpacked,
    attribute_from_text,
    envelope_of,
    is_shadowed,
)
from playfold.engine.events.event import MAX_EVENT_BYTES, Headers, TooLarge, Unreadable
from playfold.engine.events.framing import VALUE_SCHEMA_HEADER, Schemas, header_frame
from playfold.engine.events.media import ANY_EVENT_FORMAT, ascii_lower, essence
from playfold.engine.events.spring import TYPES_HEADER, without_spring_quotes
from playfold.engine.events.times import canonical_time
from playfold.platform.problems import quoted

GARBLED = "\ufffd"
"""The replacement character. In a header's name, it means that the name was not UTF-8."""

_BINARY_MODE_HEADERS = {
    prefix + name for prefix in ("ce_", "ce-") for name in (*REQUIRED, "specversion")
}

_MAX_LAYOUTS = 512
_MAX_NAME_BYTES = 2048


def attribute_name(header: str) -> str | None:
    """The attribute that a header carries, if it carries one."""
    name = ascii_lower(header)
    if name.startswith(("ce_", "ce-")):
        return name[3:]
    return "datacontenttype" if name == "content-type" else None


def mode_of(headers: Headers) -> tuple[bool, str]:
    """Whether the headers mean binary mode, and their content type without parameters."""
    marked = False
    stated = set()
    for header, value in headers:
        if GARBLED in header:
            raise Unreadable("the name of a header is not UTF-8")
        if value is None:
            continue
        name = ascii_lower(header)
        if name == "content-type":
            stated.add(essence(value.decode(errors="replace")))
        elif name in _BINARY_MODE_HEADERS:
            marked = True
    if len(stated) > 1:
        raise Unreadable("two content-type headers disagree")
    content_type = stated.pop() if stated else ""
    return marked and not content_type.startswith(ANY_EVENT_FORMAT), content_type


def attributes_in(headers: Headers) -> dict[str, str]:
    """The attributes that the headers carry, by lower-case name. Raises `Unreadable`."""
    found: dict[str, str] = {}
    stated = {
        header[3:] for header, value in headers if attribute_name(header) and value is not None
    }
    for header, value in without_spring_quotes(headers):
        name = attribute_name(header)
        if name is None or value is None or (name not in CORE and is_shadowed(header[3:], stated)):
            continue
        try:
            text = value.decode()
        except UnicodeDecodeError:
            raise Unreadable(f"the header {quoted(header)} is not UTF-8", name) from None
        first = found.setdefault(name, text)
        # Clients add a charset to content-type that they leave out of ce_datacontenttype.
        if first != text and (name != "datacontenttype" or essence(first) != essence(text)):
            cause = f"two headers for {quoted(name)} disagree: {quoted(first)} and {quoted(text)}"
            raise Unreadable(cause, name)
    return found


def unpack_binary(headers: Headers, value: bytes | None, schemas: Schemas) -> Unpacked:
    attributes = attributes_in(headers)
    size = len(value or b"") + sum(len((name + text).encode()) for name, text in attributes.items())
    if size > MAX_EVENT_BYTES:
        raise TooLarge(size)
    envelope, extensions = envelope_of(
        {name: attribute_from_text(name, text) for name, text in attributes.items()}
    )
    if envelope.time is not None:
        envelope.time = canonical_time(envelope.time)
    if (
        schemas is not None
        and value is not None
        and (frame := header_frame(headers, VALUE_SCHEMA_HEADER, value))
    ):
        envelope.data = Raw(frame.to_json(schemas))
    else:
        attach_data(envelope, value, schemas)
    return envelope, extensions


class Layout:
    """A fast path that knows which header holds each attribute, for one list of header names.

    A record that it declines is read by `unpack_binary`, which gives the same result.
    """

    def __init__(self, places: dict[str, int]) -> None:
        names = sorted(places)
        self._carried = itemgetter(*(places[name] for name in names))
        self._count = len(names)
        # An absent attribute is looked up just past the others, where `unpack` puts None.
        self._core = itemgetter(*(names.index(name) if name in places else -1 for name in CORE))
        self._extensions = [(name, at) for at, name in enumerate(names) if name not in CORE]

    def unpack(
        self, values: Sequence[Any], value: bytes | None, schemas: Schemas
    ) -> Unpacked | None:
        try:
            joined = b"\0".join(self._carried(values))
            texts: list[Any] = joined.decode().split("\0")
        except (TypeError, UnicodeDecodeError):
            return None
        room = MAX_EVENT_BYTES - _MAX_NAME_BYTES - len(joined)
        if len(texts) != self._count or len(value or b"") > room:
            return None
        texts.append(None)
        envelope = Envelope(*self._core(texts))
        content_type = envelope.datacontenttype
        if not (
            envelope.id
            and envelope.source
            and envelope.type
            and envelope.specversion in ("1.0", None)
            and (content_type == "application/json" or not _names_event_format(content_type))
        ):
            return None
        if envelope.time is not None:
            envelope.time = canonical_time(envelope.time)
        extensions = {}
        for name, at in self._extensions:
            extensions[name] = attribute_from_text(name, texts[at])
        attach_data(envelope, value, schemas)
        return envelope, extensions


class Layouts(dict[tuple[str, ...], Layout | None]):
    """A cache of layouts by a record's header names. None means that there is no fast path."""

    def __missing__(self, headers: tuple[str, ...]) -> Layout | None:
        if len("_".join(headers).encode()) > _MAX_NAME_BYTES // 2:
            return None
        if len(self) >= _MAX_LAYOUTS:
            self.clear()
        places = header_places(headers)
        layout = self[headers] = Layout(places) if places else None
        return layout


def header_places(headers: tuple[str, ...]) -> dict[str, int] | None:
    """The index of each attribute's header, or None if the fast paths can't read these headers.

    They need every required attribute, and no attribute twice.
    """
    if TYPES_HEADER in headers or VALUE_SCHEMA_HEADER in headers:
        return None  # These change how the others, or the value, are read.
    places: dict[str, int] = {}
    for place, header in enumerate(headers):
        name = attribute_name(header)
        if name in places or name in ("data", "data_base64") or GARBLED in header:
            return None
        if name is not None:
            places[name] = place
    return places if places.keys() >= set(REQUIRED) else None


def _names_event_format(content_type: str | None) -> bool:
    return content_type is not None and essence(content_type).startswith(ANY_EVENT_FORMAT)
