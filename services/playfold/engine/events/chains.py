"""Chains of events: a view or a run reacts to one event with another, which may go on in turn."""

from collections.abc import Mapping

from msgspec import Raw

from playfold.engine.events.json_text import members

MAX_DEPTH = 8
"""Nothing reacts to an event that is this deep, so that a circle of reactions ends."""


def depth_of(event: bytes) -> int:
    """How many reactions led to an event, given as a fold sees it."""
    return depth_in(members(event))


def depth_in(event: Mapping[str, Raw]) -> int:
    """As `depth_of`, from the event's members."""
    depth = bytes(event.get("depth", b""))
    return int(depth) if depth.isdigit() else 0
