"""How pages and segments store an unreadable record, so that it outlasts its topic's trimming."""

from typing import Self

import msgspec
from msgspec import Struct

from playfold.engine.events.event import MAX_EVENT_BYTES, Record, Unreadable
from playfold.engine.events.origins import with_origin
from playfold.engine.events.reader import headers_of

# With the value, this leaves a segment well within the limit on a Kafka record.
_OTHER_BYTES = 64 << 10


class UnreadableRecord(Struct, frozen=True):
    cause: str
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]

    @classmethod
    def of(cls, record: Record, error: Unreadable) -> Self:
        """Keeps up to 1 MiB of the value, and 64 KiB each of the key and of the headers."""
        headers, room = [], _OTHER_BYTES
        for name, text in headers_of(record):
            if (room := room - len(name) - len(text or b"") - 1) < 0:
                break
            headers.append((name, text))
        key, value = record.key(), record.value()
        cause = with_origin(error, headers).cause.encode(errors="backslashreplace").decode()
        return cls(cause, key and key[:_OTHER_BYTES], value and value[:MAX_EVENT_BYTES], headers)

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        return msgspec.json.decode(text, type=cls)

    def to_json(self) -> bytes:
        return msgspec.json.encode(self)
