"""A fast path that decodes a batch of similar records column by column, with `map` over C code.

Its results always equal those of `reader.unpack`. If any record is unusual, it declines the batch.
"""

from collections.abc import Sequence
from itertools import repeat
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from playfold.engine.events import structured_mode
from playfold.engine.events.binary_mode import attribute_name, header_places, mode_of
from playfold.engine.events.envelope import (
    CORE,
    REQUIRED,
    Envelope,
    Extensions,
    attribute_from_text,
)
from playfold.engine.events.event import MAX_EVENT_BYTES, Headers, Unreadable
from playfold.engine.events.media import STRUCTURED_JSON, Media, media_of
from playfold.engine.events.times import canonical_times
from playfold.platform.strict_json import MAX_DATA_DEPTH, deeper_than

_decode_value = msgspec.json.Decoder(Raw).decode
# Small enough that an event's headers and value together cannot pass its limit.
_MAX_PART_BYTES = MAX_EVENT_BYTES // 2


class Columns(NamedTuple):
    envelopes: list[Envelope]
    extensions: list[Extensions] | None
    """Each event's extensions that are not fields of its envelope. None if there are none."""


def unpack_alike(headers: Sequence[Headers], values: Sequence[Any]) -> Columns | None:
    """Decodes records that all have the same number of headers, or returns None to decline them."""
    try:
        if not _are_plain_json(values):
            return None
        binary, content_type = mode_of(headers[0])
        if binary:
            return _binary(headers, values)
        if headers[0] and not (content_type == STRUCTURED_JSON and _have_one_type(headers)):
            return None
        return _structured(values)
    # A header or value that is missing, null, not UTF-8 or not JSON.
    except (
        KeyError,
        TypeError,
        UnicodeDecodeError,
        msgspec.DecodeError,
        RecursionError,
        Unreadable,
    ):
        return None


def _are_plain_json(values: Sequence[bytes]) -> bool:
    """Checks what msgspec does not: the size, the depth and the UTF-8."""
    b"\0".join(values).decode()
    longest = max(map(len, values))
    if longest <= 2 * MAX_DATA_DEPTH:
        return True
    return longest <= _MAX_PART_BYTES and not any(map(deeper_than, repeat(MAX_DATA_DEPTH), values))


def _have_one_type(headers: Sequence[Headers]) -> bool:
    """Whether all have the first one's header names, and its content type."""
    if headers.count(headers[0]) == len(headers):
        return True
    by_name = _by_name(headers)
    types = (
        column for name, column in by_name.items() if attribute_name(name) == "datacontenttype"
    )
    return all(column.count(column[0]) == len(column) for column in types)


def _structured(values: Sequence[bytes]) -> Columns | None:
    envelopes = list(map(structured_mode.fast_decoder.decode, values))
    if set(map(attrgetter("data_base64"), envelopes)) != {None}:
        return None
    timed = [envelope for envelope in envelopes if envelope.time is not None]
    times = canonical_times(list(map(attrgetter("time"), timed)))
    for envelope, time in zip(timed, times, strict=True):
        envelope.time = time
    return Columns(envelopes, None)


def _binary(headers: Sequence[Headers], values: Sequence[bytes]) -> Columns | None:
    by_name = _by_name(headers)
    columns = list(by_name.values())
    if (places := header_places(tuple(by_name))) is None:
        return None
    if (
        sum(len(name) + max(map(len, columns[at])) for name, at in places.items())
        > _MAX_PART_BYTES // 4
    ):
        return None
    texts = {name: list(map(bytes.decode, columns[at])) for name, at in sorted(places.items())}
    if not (
        all(all(texts[name]) for name in REQUIRED)
        and set(texts.get("specversion", ())) <= {"1.0"}
        and all(map(_is_json, set(texts.get("datacontenttype", ()))))
    ):
        return None
    if "time" in texts:
        texts["time"] = canonical_times(texts["time"])
    core: list[Any] = [texts.pop(name) if name in texts else repeat(None) for name in CORE]
    envelopes = list(map(Envelope, *core, map(_decode_value, values)))
    if not texts:
        return Columns(envelopes, None)
    others = (map(attribute_from_text, repeat(name), column) for name, column in texts.items())
    rows = zip(*others, strict=True)
    return Columns(envelopes, [dict(zip(texts, row, strict=True)) for row in rows])


def _by_name(headers: Sequence[Headers]) -> dict[str, list[Any]]:
    """A column for each of the first record's headers. Raises `KeyError` unless all have those."""
    rows = list(map(dict, headers))
    if len(rows[0]) < len(headers[0]):
        raise KeyError("a header is repeated")
    return {name: list(map(itemgetter(name), rows)) for name in rows[0]}


def _is_json(content_type: str) -> bool:
    return media_of(content_type) is Media.JSON and "cloudevents" not in content_type.lower()
