"""Chains of events: a view or a run reacts to one event with another, which may go on in turn."""

from playfold.engine.events.json_text import members

MAX_DEPTH = 8
"""Nothing reacts to an event that is this deep, so that a circle of reactions ends."""


def depth_of(event: bytes) -> int:
    """How many reactions led to an event, given as a fold sees it."""
    depth = bytes(members(event).get("depth", b""))
    return int(depth) if depth.isdigit() else 0
