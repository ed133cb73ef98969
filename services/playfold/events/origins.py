"""Headers that say where a copied record came from. They change a cause's words, and no more."""

from playfold.events.binary_mode import Headers
from playfold.events.event import Unreadable
from playfold.events.media import ANY_EVENT_FORMAT

_ORIGIN = "playfold-origin"
_CAUSE = "playfold-cause"
_MAX_BYTES = 1000

# No reader takes an unknown event format, whatever the value and the other headers are.
_NO_EVENT = ("content-type", f"{ANY_EVENT_FORMAT}-unreadable".encode())


def origin_header(topic: str, partition: int, offset: int) -> tuple[str, bytes]:
    return _ORIGIN, f"{topic}, partition {partition}, offset {offset}".encode()


def unreadable_headers(cause: str) -> Headers:
    return [_NO_EVENT, (_CAUSE, cause.encode(errors="replace"))]


def traced(error: Unreadable, headers: Headers) -> Unreadable:
    """Of a record that was copied more than once, the first headers have the first origin."""
    said = {
        name: value[:_MAX_BYTES].decode(errors="replace")
        for name, value in reversed(headers)
        if value and name in (_ORIGIN, _CAUSE)
    }
    if _ORIGIN not in said:
        return error
    return Unreadable(f"{said[_ORIGIN]}: {said.get(_CAUSE, error.cause)}", error.member)
