"""Reads the place that an option such as `--id-from` names: a header, or a JSON pointer."""

import re
from typing import Any

from playfold.engine.events.avro.logical import timestamp_text
from playfold.engine.events.event import Headers, Unreadable
from playfold.engine.events.json_text import as_text, elements, encode, has_lone_surrogate, members
from playfold.engine.events.spring import without_spring_quotes
from playfold.engine.events.times import canonical_time
from playfold.engine.events.wrapping.keys import text_or_hex
from playfold.engine.events.wrapping.options import HEADER
from playfold.platform.json_pointer import from_pointer
from playfold.platform.problems import quoted

_is_index = re.compile(r"0|[1-9][0-9]{0,8}").fullmatch
_milliseconds = re.compile(r"(-?[0-9]{1,30})(?:\.[0-9]+)?").fullmatch


class Absent(Unreadable):
    """The record has nothing at the place."""


def text_at(place: str, headers: Headers, value: Any) -> str | None:
    """The text at the place, or None for null. `value` is raw JSON, or a dict of its members."""
    if place.startswith(HEADER):
        name = place.removeprefix(HEADER)
        found = dict(without_spring_quotes(headers))
        if name not in found:
            raise Absent(f"the record has no header {quoted(name)}")
        content = found[name]
        return None if content is None else text_or_hex(content)
    text = _resolve(place, value)
    if text[:1] in b"[{" or has_lone_surrogate(text):
        raise Unreadable(f"{quoted(place)} in the value is not a string, a number or a boolean")
    return None if text == b"null" else as_text(text)


def time_of(text: str) -> str:
    """Normalises a time that is given in RFC 3339, or as milliseconds since 1970."""
    if not (count := _milliseconds(text)):
        return canonical_time(text)
    if time := timestamp_text(3, "Z", int(count[1])):
        return time
    raise Unreadable(f"the time {text} is past the year 9999 in milliseconds since 1970", "time")


def _resolve(pointer: str, value: Any) -> bytes:
    for step in from_pointer(pointer):
        if not isinstance(value, dict | list):
            text = encode(value)
            value = {b"{": members, b"[": elements}.get(text[:1], bytes)(text)
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and _is_index(step) and int(step) < len(value):
            value = value[int(step)]
        else:
            raise Absent(f"the value has no {quoted(pointer)}")
    return encode(value)
