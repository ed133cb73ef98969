"""Holds an event's attributes, from any mode, and renders the JSON that a fold is given."""

import re
from collections.abc import Container
from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct

from playfold.engine.events.event import Unreadable
from playfold.engine.events.json_text import (
    as_text,
    encode,
    may_hold_long_integer,
    with_exact_integers,
)
from playfold.engine.events.media import ascii_lower
from playfold.platform.problems import quoted

NO_DATA = Raw()
REQUIRED = ("id", "source", "type")
CORE = (*REQUIRED, "specversion", "subject", "time", "datacontenttype", "dataschema")

# The TypeScript type `Event` declares the attributes in `COUNTS` as numbers and those in `LABELS`
# as strings, so they are converted from whichever form a producer used.
COUNTS = frozenset({"calldepth", "definitionversion", "depth"})
LABELS = frozenset(
    {"id", "specversion", "subject"}
    | {"calledby", "caller", "causationid", "correlationid", "triggerkind", "triggerreference"}
)
_is_count = re.compile(r"[0-9]{1,15}").fullmatch

_Filled = Annotated[str, Meta(min_length=1)]


class Envelope(Struct, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """An event's standard attributes and its data.

    A fold sees the fields in this order, and then the extensions sorted by name.
    """

    id: _Filled
    source: _Filled
    type: _Filled
    specversion: Literal["1.0"] | None = None
    subject: str | None = None
    time: str | None = None
    datacontenttype: str | None = None
    dataschema: str | None = None
    data: Raw = NO_DATA
    data_base64: str | None = None


Attribute = str | int | Raw
Extensions = dict[str, Attribute]

Unpacked = tuple[Envelope, Extensions | None]
"""The envelope, and the extensions that it has no field for."""


def is_shadowed(written: str, all_written: Container[str]) -> bool:
    """Whether to ignore an extension with capitals, because its lower-case name is also present.

    Debezium's CloudEvents have both `iodebeziumtxId` and `iodebeziumtxid`, with different values.
    """
    name = ascii_lower(written)
    return name != written and name in all_written and name not in Envelope.__struct_fields__


def attribute_from_text(name: str, text: str) -> Attribute:
    return int(text) if name in COUNTS and _is_count(text) else text


def attribute_from_json(name: str, value: bytes) -> Attribute:
    if value[0] == ord('"') or (value[0] in b"-0123456789" and name in LABELS):
        return attribute_from_text(name, as_text(value))
    return 0 if value == b"-0" else Raw(value)


def envelope_of(attributes: dict[str, Attribute]) -> tuple[Envelope, Extensions]:
    """Splits lower-case, non-null attributes into envelope and extensions. Mutates the dict."""
    core: list[Any] = []
    for name in CORE:
        value = attributes.pop(name, None)
        if value is not None and type(value) is not str:
            raise Unreadable(f"the {name} is not a string", name)
        if not value and name in REQUIRED:
            raise Unreadable(f"the event has no {name}", name)
        core.append(value)
    envelope = Envelope(*core)
    if envelope.specversion not in ("1.0", None):
        cause = f"the specversion is {quoted(str(envelope.specversion))}, and only 1.0 is read"
        raise Unreadable(cause, "specversion")
    if "data" in attributes or "data_base64" in attributes:
        raise Unreadable("an attribute cannot be named data or data_base64")
    return envelope, dict(sorted(attributes.items()))


def rendered(envelope: Envelope, extensions: Extensions | None) -> bytes:
    """The event's JSON as a fold sees it. Integers that JavaScript would round are quoted."""
    text = encode(envelope)
    if extensions:
        text = b"%b,%b" % (text[:-1], encode(extensions)[1:])
    elif not may_hold_long_integer(envelope.data):
        return text
    return with_exact_integers(text) if may_hold_long_integer(text) else text
