"""`KeyState` records, written and read without the Avro library: there can be millions a minute."""

from functools import lru_cache

from playfold.formats import UnknownFormat
from playfold.views.records import RECORDS, KeyState

_HEADER = RECORDS.encode(KeyState(b""))[:-1]


def key_state(view: bytes) -> bytes:
    return _before(len(view)) + view


def is_key_state(value: bytes | None) -> bool:
    return value is not None and value.startswith(_HEADER)


def key_view(value: bytes) -> bytes:
    # The length, which follows the header, takes one to three bytes, and most often two.
    for start in (len(_HEADER) + 2, len(_HEADER) + 1, len(_HEADER) + 3):
        if len(value) > start and value[:start] == _before(len(value) - start):
            return value[start:]
    record = RECORDS.decode(value)
    if not isinstance(record, KeyState):
        raise UnknownFormat(f"a key holds a {type(record).__name__}")
    return record.json


@lru_cache(1 << 14)
def _before(length: int) -> bytes:
    """The header, and Avro's zigzag varint."""
    rest, encoded = length << 1, bytearray(_HEADER)
    while rest > 0x7F:
        encoded.append(rest & 0x7F | 0x80)
        rest >>= 7
    encoded.append(rest)
    return bytes(encoded)
