"""What a workflow may call and emit. The checks raise `ValueError`, with a message for the author.

Literals are checked on save, and all values again in the run.
"""

import re

from playfold.engine.catalog.model import TYPES
from playfold.engine.events.envelope import CORE, Envelope
from playfold.engine.events.event import MAX_EVENT_BYTES, Unreadable
from playfold.engine.events.outgoing import RESERVED_ATTRIBUTES, refuse_announced, structured
from playfold.engine.events.selector import RUN_TYPES
from playfold.engine.events.structured_mode import unpack_structured
from playfold.engine.events.times import canonical_time
from playfold.platform.names import check_name
from playfold.platform.problems import InvalidInput, quoted

_ATTRIBUTE = re.compile(r"[a-z0-9]{1,64}")
_SET_BY_PLAYFOLD = RESERVED_ATTRIBUTES | {"specversion", "caller"}
_MAX_ATTRIBUTE_CHARACTERS = 1_000
_MAX_EVENT_BYTES = MAX_EVENT_BYTES - 4_096  # The runner adds attributes of its own.
_NOT_TEXT = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff]")


def check_target(key: str, value: object) -> None:
    if key == "type":
        if value not in TYPES:
            raise ValueError("`type` is `recall`, `reasoning` or `workflow`.")
    elif not isinstance(value, str):
        raise ValueError("`name` must be text.")
    else:
        try:
            check_name(value, "/name")
        except InvalidInput as problem:
            raise ValueError(problem.detail) from None


def check_attribute_name(name: str, *, stored: bool) -> None:
    """A `stored` workflow may have been saved before the name was reserved."""
    if name in _SET_BY_PLAYFOLD and not stored:
        raise ValueError(f"Only Playfold sets `{name}`.")
    if not _ATTRIBUTE.fullmatch(name):
        rule = "1 to 64 lowercase letters and digits"
        raise ValueError(f"{quoted(name)} can't name an attribute. Use {rule}.")


def check_attribute(name: str, value: object) -> None:
    if value is None and name != "type":
        return
    if name not in CORE and isinstance(value, int) and -(2**31) <= value < 2**31:
        return
    if not isinstance(value, str) or not value:
        others = "" if name in CORE else " An extension may also be a boolean or a 32-bit integer."
        raise ValueError(f"`{name}` must be text, and not empty.{others}")
    if len(value) > _MAX_ATTRIBUTE_CHARACTERS:
        raise ValueError(f"`{name}` is at most {_MAX_ATTRIBUTE_CHARACTERS:,} characters.")
    if found := _NOT_TEXT.search(value):
        raise ValueError(f"`{name}` can't hold the character U+{ord(found[0]):04X}.")
    try:
        if name == "time":
            canonical_time(value)
        elif name == "type":
            _refuse_forged(value)
    except Unreadable as error:
        raise _refusal(error) from None


def whole_event(attributes: dict[str, str | int], data: bytes | None) -> bytes:
    """The event as JSON. Raises `ValueError` if it would be unreadable in a history."""
    event = structured(attributes, data).value or b""
    if len(event) > _MAX_EVENT_BYTES:
        raise ValueError(f"The event is {len(event):,} bytes; the limit is {_MAX_EVENT_BYTES:,}.")
    try:
        unpack_structured(event, None)
    except Unreadable as error:
        raise _refusal(error) from None
    return event


def _refuse_forged(type: str) -> None:
    refuse_announced(Envelope("", "", type))
    # Each run has one start and one ending in the history, and recall functions rely on that.
    if type in RUN_TYPES:
        raise Unreadable(f"the type {quoted(type)} is one that only Playfold itself records")


def _refusal(error: Unreadable) -> ValueError:
    return ValueError(f"The event can't be emitted: {error.cause}.")
