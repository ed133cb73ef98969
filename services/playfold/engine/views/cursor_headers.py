"""Cursors as headers of a history's records.

The last record that a transaction appends carries the cursors that commit with it. So the history
itself tells where those cursors stood at any position between transactions.
"""

import binascii
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress

from playfold.engine.events.event import Headers
from playfold.engine.events.origins import CURSOR


def cursor_header(key: str, record: bytes) -> tuple[str, bytes]:
    """The cursor's Kafka key and its record in base64, as text, since tools print headers."""
    return CURSOR, b"%b %b" % (key.encode(), b64encode(record))


def cursors_in(headers: Headers) -> Iterator[tuple[str, bytes]]:
    """The Kafka key and the encoded record of each cursor in these headers."""
    for name, value in headers:
        if name == CURSOR and value:
            key, _, encoded = value.partition(b" ")
            with suppress(binascii.Error):
                yield key.decode(errors="replace"), b64decode(encoded, validate=True)
