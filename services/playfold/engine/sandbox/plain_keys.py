"""Finding an input's key without a sandbox, where `input.key` is a path like `$input.customer`."""

import msgspec

from playfold.engine.documents.keying import MAX_KEY_BYTES
from playfold.engine.documents.source_events import Expression


def key_at_path(expression: Expression, input: bytes) -> str | None:
    """The key, if the path leads through objects to a valid one. None means: ask the sandbox."""
    if (steps := expression.path_from("$input")) is None:
        return None
    try:
        value = msgspec.json.decode(input)
    except (msgspec.DecodeError, RecursionError):
        return None
    for step in steps:
        value = value.get(step) if isinstance(value, dict) else None
    return value if isinstance(value, str) and len(value.encode()) <= MAX_KEY_BYTES else None
