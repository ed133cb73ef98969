"""The headers that an ingest adds to its copies. They never change the event that a fold sees."""

import re

from playfold.engine.events.event import Headers, Unreadable
from playfold.engine.events.media import ANY_EVENT_FORMAT

CURSOR = "playfold-cursor"
_ORIGIN = "playfold-origin"
_CAUSE = "playfold-cause"
_MAX_BYTES = 1000
_is_origin = re.compile(rb"([\w.-]+), partition ([0-9]{1,9}), offset ([0-9]{1,18})").fullmatch

# This content type makes a copy unreadable to the folder, whatever its value and other headers are.
_NO_EVENT = ("content-type", f"{ANY_EVENT_FORMAT}-unreadable".encode())


def origin_header(topic: str, partition: int, offset: int) -> tuple[str, bytes]:
    return _ORIGIN, f"{topic}, partition {partition}, offset {offset}".encode()


def origin_in(headers: Headers) -> tuple[str, int, int] | None:
    """The topic, partition and offset that a record was last copied from, if it was."""
    for name, value in reversed(headers):
        if name == _ORIGIN and (origin := _is_origin(value or b"")):
            return origin[1].decode(), int(origin[2]), int(origin[3])
    return None


def is_own_header(name: str) -> bool:
    return name in (CURSOR, _ORIGIN, _CAUSE)


def unreadable_headers(cause: str) -> Headers:
    """The headers that mark a copy as unreadable, and say why."""
    return [_NO_EVENT, (_CAUSE, cause.encode(errors="replace"))]


def with_origin(error: Unreadable, headers: Headers) -> Unreadable:
    """Prefixes the error with where the record was first copied from, if an ingest copied it."""
    said = {
        name: value[:_MAX_BYTES].decode(errors="replace")
        for name, value in reversed(headers)
        if value and name in (_ORIGIN, _CAUSE)
    }
    if _ORIGIN not in said:
        return error
    return Unreadable(f"{said[_ORIGIN]}: {said.get(_CAUSE, error.cause)}", error.member)
