"""Chains of events: a view or a run reacts to one event with another, which may go on in turn."""

from collections.abc import Mapping

from msgspec import Raw

MAX_DEPTH = 8
"""Nothing reacts to an event that is this deep, so that a circle of reactions ends."""


def depth_in(event: Mapping[str, Raw]) -> int:
    """How many reactions led to an event, from its members as a fold sees them."""
    depth = bytes(event.get("depth", b""))
    return int(depth) if depth.isdigit() else 0
