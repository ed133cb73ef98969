"""Checks and edits JSON as bytes, since building Python objects from it is the slow part."""

import re
from collections.abc import Callable
from typing import TypeVar

import msgspec
from msgspec import Raw

from playfold.engine.events.event import NotJson, Unreadable
from playfold.platform.problems import quoted
from playfold.platform.strict_json import MAX_DATA_DEPTH, deeper_than, without_escaped_quotes

T = TypeVar("T")

BOM = b"\xef\xbb\xbf"
WHITESPACE = b" \t\r\n"

encode = msgspec.json.Encoder().encode
_decode_value = msgspec.json.Decoder(Raw).decode
_decode_members = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_elements = msgspec.json.Decoder(list[Raw]).decode
_decode_string = msgspec.json.Decoder(str).decode

# JSON and JavaScript allow half a surrogate pair, as in "\ud83d", and msgspec does not. So the
# backslash of such an escape is replaced, while decoding, by a byte that UTF-8 never uses.
_HIDDEN = b"\xff"
_ESCAPE = re.compile(
    rb"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u[dD][89a-fA-F][0-9a-fA-F]{2}))"
)

_MAX_SAFE_INTEGER = b"9007199254740991"
_LONG_INTEGER = re.compile(rb"(?<![\d.eE+-])-?(\d{16,})(?![\d.eE])")
_CHARACTER_CLASSES = bytes(
    ord("0") if byte in b"0123456789" else ord(":") if byte in b":,[- \t\r\n" else ord("x")
    for byte in range(256)
)
_LONG_INTEGER_CLASSES = b":" + b"0" * 16


def checked_value(text: bytes, what: str) -> Raw:
    """The one JSON value in `text`, without the whitespace around it."""
    value, hidden = _decoded(_decode_value, text, what, MAX_DATA_DEPTH)
    return _unhidden(value) if hidden else value


def members(text: bytes) -> dict[str, Raw]:
    """A structured event's members, each as raw JSON. If a name is repeated, the last wins."""
    if not text.lstrip(BOM + WHITESPACE).startswith(b"{"):
        checked_value(text, "the event")
        raise Unreadable("the event is not a JSON object")
    found, hidden = _decoded(_decode_members, text, "the event", MAX_DATA_DEPTH + 1)
    return {name: _unhidden(raw) for name, raw in found.items()} if hidden else found


def elements(text: bytes) -> list[Raw]:
    """The elements of a JSON array, each as raw JSON."""
    found, hidden = _decoded(_decode_elements, text, "the array", MAX_DATA_DEPTH)
    return list(map(_unhidden, found)) if hidden else found


def as_text(value: bytes) -> str:
    """A string's content, or any other value as it was written. Not for lone surrogates."""
    return _decode_string(value) if value.startswith(b'"') else value.decode()


def has_lone_surrogate(text: bytes) -> bool:
    return ord("\\") in text and any(_ESCAPE.findall(text))


def compact(text: bytes, what: str) -> bytes:
    """Removes the whitespace between tokens. Strings and numbers keep their spelling."""
    result, _ = _decoded(_minified, text, what, MAX_DATA_DEPTH + 1)
    return result.replace(_HIDDEN, b"\\")


def may_hold_long_integer(text: bytes | Raw) -> bool:
    """A cheap test for an integer of 16 digits or more. It has false positives, but no misses."""
    return (b":" + text).translate(_CHARACTER_CLASSES).find(_LONG_INTEGER_CLASSES) >= 0


def with_exact_integers(text: bytes) -> bytes:
    """Puts quotes around each integer that JavaScript would round."""
    plain = without_escaped_quotes(text)
    pieces = []
    quotes = counted = copied = 0
    for match in _LONG_INTEGER.finditer(plain):
        start, end = match.span()
        quotes += plain.count(b'"', counted, start)
        counted = start
        if quotes % 2 == 0 and (len(match[1]) > 16 or match[1] > _MAX_SAFE_INTEGER):
            pieces += [text[copied:start], match[0]]
            copied = end
    return b'"'.join([*pieces, text[copied:]])


def _unhidden(value: Raw) -> Raw:
    return Raw(bytes(value).replace(_HIDDEN, b"\\"))


def _minified(text: bytes) -> bytes:
    return msgspec.json.format(text, indent=-1)


def _decoded(decode: Callable[[bytes], T], text: bytes, what: str, depth: int) -> tuple[T, bool]:
    """Decodes UTF-8 JSON, less any byte order mark. Also says if lone surrogates were hidden."""
    # msgspec passes over strings without checking them, and recurses for as long as Python lets it.
    if not text.isascii():
        text = text.removeprefix(BOM)
        try:
            text.decode()
        except UnicodeDecodeError as error:
            cause = f"{what} is not UTF-8 (byte {error.start})"
            raise NotJson(cause, byte=error.start) from None
    if len(text) > depth and deeper_than(depth, text):
        raise Unreadable(f"{what} is nested more than {MAX_DATA_DEPTH} levels deep", "data")
    try:
        return decode(text), False
    except msgspec.DecodeError:
        hidden = _ESCAPE.sub(lambda match: _HIDDEN + match[1] if match[1] else match[0], text)
    try:
        return decode(hidden), True
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        fault = str(error).removeprefix("JSON is malformed: ")
    if "utf-8" in fault.lower():
        raise Unreadable("an attribute's name has half of a surrogate pair")
    if place := re.search(r"\(byte (\d+)\)", fault):
        byte = int(place[1])
        near = quoted(text[byte : byte + 64].decode(errors="ignore"), 16)
        raise NotJson(f"{what} is not JSON: {fault} at {near}", byte=byte)
    raise NotJson(f"{what} is not JSON: it ends too soon (byte {len(text)})", byte=len(text))
