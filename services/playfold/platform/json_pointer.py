"""JSON Pointers (RFC 6901), by which errors and options name a place in a JSON value."""

from collections.abc import Iterable


def to_pointer(steps: Iterable[str | int]) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)


def from_pointer(pointer: str) -> tuple[str, ...]:
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:])
