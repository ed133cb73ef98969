"""Chains of events: a view or a run reacts to one event with another, which may go on in turn."""

from collections.abc import Mapping

from msgspec import Raw

MAX_DEPTH = 8
"""An event at this depth triggers nothing further, so that a cycle of reactions ends."""


def depth_in(event: Mapping[str, Raw]) -> int:
    """How many reactions led to an event, by its `depth` attribute. A producer's event has 0."""
    depth = bytes(event.get("depth", b""))
    return int(depth) if depth.isdigit() else 0
