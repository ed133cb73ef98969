"""Builds and checks the records that Playfold writes to a history."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from msgspec import Raw
from msgspec.structs import astuple

from playfold.engine.events.envelope import Envelope, Extensions
from playfold.engine.events.event import MAX_EVENT_BYTES, TooLarge, Unreadable
from playfold.engine.events.json_text import as_text, encode, has_lone_surrogate, members
from playfold.engine.events.media import STRUCTURED_JSON, ascii_lower
from playfold.platform.problems import quoted

STRUCTURED_HEADER = ("content-type", STRUCTURED_JSON.encode())

RESERVED_ATTRIBUTES = frozenset(
    {
        *("callchain", "calldepth", "calledby", "definitionversion"),
        *("depth", "triggerkind", "triggerreference"),
    }
)
"""Only Playfold sets these. It sets `caller` too, but by replacing whatever was sent."""

_NULL = Raw(b"null")
_ANNOUNCED = ("definition_", "memory_", "instructions_")


class Outgoing(NamedTuple):
    headers: list[tuple[str, bytes]]
    value: bytes | None


def structured(attributes: Mapping[str, str | int], data: bytes | None = None) -> Outgoing:
    """Builds the record of an event that Playfold itself writes. `data` is unchecked JSON."""
    event: dict[str, object] = {"specversion": "1.0", **attributes}
    if data is not None:
        event["data"] = Raw(data)
    return Outgoing([STRUCTURED_HEADER], encode(event))


def with_defaults(
    text: bytes, new_id: Callable[[], str], caller: str | None = None, time: str | None = None
) -> bytes:
    """Adds a missing `id`, `specversion` and `time`, and sets `caller`. The data keeps its bytes.

    The time is left out if it would take the event over the size limit.
    """
    if len(text) > MAX_EVENT_BYTES:
        raise TooLarge(len(text))
    event: dict[str, Any] = members(text)
    by_lower_name = event
    if not "".join(event).islower():
        by_lower_name = {ascii_lower(name): raw for name, raw in event.items() if raw != _NULL}
        if caller is not None:
            event = {name: raw for name, raw in event.items() if ascii_lower(name) != "caller"}
    if by_lower_name.get("specversion", _NULL) == _NULL:
        event["specversion"] = "1.0"
    if by_lower_name.get("id", _NULL) == _NULL:
        event["id"] = new_id()
    if caller is not None:
        event["caller"] = caller
    if time is not None and by_lower_name.get("time", _NULL) == _NULL:
        timed = encode(event | {"time": time})
        if len(timed) <= MAX_EVENT_BYTES:
            return timed
    return encode(event)


def is_announced(type: str) -> bool:
    """Whether this is a type that Playfold writes to announce a change of a definition or a bot."""
    return type.startswith(_ANNOUNCED)


def refuse_announced(envelope: Envelope) -> None:
    if is_announced(envelope.type):
        cause = f"the type {quoted(envelope.type)} is one that only Playfold itself announces"
        raise Unreadable(cause, "type")


def refuse_reserved(envelope: Envelope, extensions: Extensions | None) -> None:
    """Refuses reserved extensions. `LearningDecoder` may have made them fields of `envelope`."""
    found = RESERVED_ATTRIBUTES.intersection(extensions or ())
    if not RESERVED_ATTRIBUTES.isdisjoint(envelope.__struct_encode_fields__):
        values = zip(envelope.__struct_encode_fields__, astuple(envelope), strict=True)
        found |= RESERVED_ATTRIBUTES & {name for name, value in values if value is not None}
    if found:
        name = min(found)
        raise Unreadable(f"the attribute {quoted(name)} is one that only Playfold sets", name)


def stated_id(text: bytes) -> str | None:
    """The id of a refused event, for the error message. None if it has none that can be read."""
    if len(text) > MAX_EVENT_BYTES:
        return None
    try:
        value = bytes(members(text).get("id", _NULL))
    except Unreadable:
        return None
    return None if value == b"null" or has_lone_surrogate(value) else as_text(value)
