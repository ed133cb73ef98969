"""The two 64-bit hashes by which an event is known when it is sent again.

The identity is a hash of its source, id, type and subject. The content is a hash of those and of
its data as a JSON value, so spacing, escapes, the order of members and the spelling of numbers make
no difference. Segments store both, so neither may ever change.
"""

import json
from collections.abc import Sequence
from operator import attrgetter

import msgspec
from xxhash import xxh3_64_intdigest

from playfold.engine.events.envelope import Envelope

# A first byte that MessagePack never uses, so data in any other form cannot collide with it.
_NOT_PACKED = b"\xc1"


def _number(text: str) -> int | float:
    """A number with a point or an exponent, as the double that a fold sees. 1.0 equals 1."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


_identity = attrgetter("source", "id", "type", "subject")
_data = attrgetter("data")
_decode = msgspec.json.Decoder(float_hook=_number).decode
_pack = msgspec.msgpack.Encoder().encode
_pack_sorted = msgspec.msgpack.Encoder(order="sorted").encode
_UNPACKABLE = (msgspec.DecodeError, OverflowError)


def fingerprints(envelopes: Sequence[Envelope]) -> tuple[list[int], list[int]]:
    """Each event's identity, and each event's content."""
    identities = list(map(xxh3_64_intdigest, map(_pack, map(_identity, envelopes))))
    try:
        data = list(map(_pack_sorted, map(_decode, map(_data, envelopes))))
    except _UNPACKABLE:
        data = list(map(_canonical_data, envelopes))
    return identities, list(map(xxh3_64_intdigest, data, identities))


def _canonical_data(envelope: Envelope) -> bytes:
    if not envelope.data:
        return _NOT_PACKED + b"=" + (envelope.data_base64 or "").encode()
    try:
        return _pack_sorted(_decode(envelope.data))
    except _UNPACKABLE:
        # It has half of a surrogate pair, or an integer of over 64 bits. So does any equal value.
        value = json.loads(bytes(envelope.data), parse_int=_integer, parse_float=_number)
        return _NOT_PACKED + json.dumps(value, sort_keys=True).encode()


def _integer(text: str) -> int | list[float | str]:
    """Parses an integer. A very long one, which Python would refuse, is kept as `[NaN, text]`.

    JSON cannot hold NaN, so no other value looks like that.
    """
    return int(text) if len(text) <= 20 else [float("nan"), text]
