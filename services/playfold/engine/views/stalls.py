"""Describing a stall in a sentence. The command line uses this too, so it imports nothing."""

from collections.abc import Mapping
from typing import Any


def describe_stall(stalled: Mapping[str, Any]) -> str:
    """Takes a standing's `stalled` as JSON, and gives the words to put after the view's name."""
    event, key, line = stalled["event"], stalled.get("key"), stalled["line"]
    at = f" at the event {event['id']!r} (offset {event['offset']})" if event else ""
    of = "" if key is None else f" {'of' if event else 'at'} the key {key!r}"
    where = f", line {line}" if line else ""
    return f"stalled{at}{of}: {stalled['kind']}{where}: {stalled['error']}"
