"""Reads CloudEvents' structured mode, where the event is one JSON object."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Annotated, Any

import msgspec
from msgspec import Raw

from playfold.engine.events.data import attach_data
from playfold.engine.events.envelope import (
    COUNTS,
    LABELS,
    NO_DATA,
    Envelope,
    Extensions,
    Unpacked,
    attribute_from_json,
    envelope_of,
    is_shadowed,
)
from playfold.engine.events.event import MAX_EVENT_BYTES, NotJson, TooLarge, Unreadable
from playfold.engine.events.framing import Schemas
from playfold.engine.events.json_text import as_text, has_lone_surrogate, members
from playfold.engine.events.media import ascii_lower
from playfold.engine.events.times import canonical_time
from playfold.platform.problems import quoted
from playfold.platform.strict_json import MAX_DATA_DEPTH, deeper_than

_MAX_EXTENSIONS = 24
# Making a decoder costs as much as several slow reads, and names may never repeat.
_MISSES_PER_DECODER = 16
_is_plain_name = re.compile(r"[a-z0-9_.-]{1,64}").fullmatch

_Count = Annotated[int, msgspec.Meta(ge=0, lt=10**15)]


# Checked here, because what `b64decode` accepts changes with Python's version.
_is_base64 = re.compile(r"[A-Za-z0-9+/]*={0,2}").fullmatch


class LearningDecoder:
    """A fast path: a typed msgspec decoder that has a field for each recently seen extension."""

    def __init__(self) -> None:
        self._names: frozenset[str] = frozenset()
        self._misses = 0
        self.decode = _decoder_for(self._names)

    def expect(self, extensions: Iterable[str]) -> None:
        """Notes extensions that the decoder lacked. Every few misses, rebuilds it with them."""
        names = frozenset(extensions)
        if names <= self._names or len(names) > _MAX_EXTENSIONS:
            return
        if not all(map(_is_plain_name, names)):
            return
        self._misses += 1
        if self._misses % _MISSES_PER_DECODER == 0:
            both = names | self._names
            self._names = both if len(both) <= _MAX_EXTENSIONS else names
            self.decode = _decoder_for(self._names)


@lru_cache(maxsize=256)
def _decoder_for(extensions: frozenset[str]) -> Callable[[bytes], Envelope]:
    names = {f"extension_{index}": name for index, name in enumerate(sorted(extensions))}
    fields = [(field, _type_of(name) | None, None) for field, name in names.items()]
    shape = msgspec.defstruct("Extended", fields, bases=(Envelope,), rename=names, gc=False)
    return msgspec.json.Decoder(shape).decode  # type: ignore[return-value]


def _type_of(name: str) -> Any:
    """The type of the extension's values that need no conversion."""
    if name in COUNTS:
        return _Count
    return str if name in LABELS else str | bool | _Count


fast_decoder = LearningDecoder()


def unpack_structured(value: bytes, schemas: Schemas, base64_type: str | None = None) -> Unpacked:
    """Decodes one JSON event. Raises `Unreadable`.

    `base64_type` is the content type of `data_base64`, for an event that states none itself.
    """
    if len(value) > MAX_EVENT_BYTES:
        raise TooLarge(len(value))
    envelope = extensions = None
    # Each level of valid JSON takes two bytes, so a short text cannot be too deep.
    if len(value) <= 2 * MAX_DATA_DEPTH or not deeper_than(MAX_DATA_DEPTH + 1, value):
        try:
            if not value.isascii():
                value.decode()
            envelope = fast_decoder.decode(value)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            pass
    if envelope is None:
        envelope, extensions = _decode_any(value)
        fast_decoder.expect(extensions)

    if envelope.time is not None:
        envelope.time = canonical_time(envelope.time)
    if envelope.data_base64 is not None:
        if envelope.datacontenttype is None:
            envelope.datacontenttype = base64_type
        _from_base64(envelope, envelope.data_base64, schemas)
    return envelope, extensions


def _decode_any(value: bytes) -> tuple[Envelope, Extensions]:
    """Decodes any structured event. `LearningDecoder` is the fast path for this."""
    found: dict[str, bytes] = {}
    texts = {written: bytes(raw) for written, raw in members(value).items()}
    stated = {w: text for w, text in texts.items() if text != b"null" or ascii_lower(w) == "data"}
    for written, text in stated.items():
        name = ascii_lower(written)
        if not is_shadowed(written, stated) and found.setdefault(name, text) != text:
            raise Unreadable(f"two members named {quoted(name)} disagree", name)
    data = found.pop("data", None)
    if has_lone_surrogate(value):
        for name, text in found.items():
            if has_lone_surrogate(text):
                raise Unreadable(f"the attribute {quoted(name)} has half of a surrogate pair", name)
    encoded = found.pop("data_base64", None)
    envelope, extensions = envelope_of(
        {name: attribute_from_json(name, text) for name, text in found.items()}
    )
    if data is not None:
        envelope.data = Raw(data)
    if encoded is not None:
        if not encoded.startswith(b'"'):
            raise Unreadable("data_base64 is not a string", "data_base64")
        envelope.data_base64 = as_text(encoded)
    return envelope, extensions


def _from_base64(envelope: Envelope, encoded: str, schemas: Schemas) -> None:
    if bytes(envelope.data) not in (b"", b"null"):
        raise Unreadable("the event has both data and data_base64", "data_base64")
    digits = encoded.rstrip("=")
    if not _is_base64(encoded) or len(digits) % 4 == 1:
        raise Unreadable("data_base64 is not base64", "data_base64")
    envelope.data, envelope.data_base64 = NO_DATA, None
    try:
        attach_data(envelope, b64decode(digits + "=" * (-len(digits) % 4)), schemas)
    except NotJson as error:
        raise Unreadable(f"in data_base64, {error.cause}", "data_base64") from None
