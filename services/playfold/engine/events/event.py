"""Basic types: a Kafka record, a view's filter, and the errors raised in reading an event."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

MAX_EVENT_BYTES = 1 << 20

Headers = Sequence[tuple[str, bytes | None]]
SchemaId = int | str
"""A Schema Registry's number for a schema, or its GUID."""


class Record(Protocol):
    """The part of a Kafka message that is read. The types are as loose as the client's own."""

    def offset(self) -> Any:
        """The record's offset, an integer."""

    def headers(self) -> Any:
        """None, or a list of `(name: str, value: bytes | None)`."""

    def key(self) -> Any:
        """None, or bytes."""

    def value(self) -> bytes | None: ...

    def timestamp(self) -> tuple[int, int]:
        """The timestamp's type, and its value in milliseconds since 1970."""


@dataclass(frozen=True, slots=True)
class Filter:
    """One entry of `source.events`, without its `data` condition, which the sandbox evaluates."""

    type: str
    attributes: Mapping[str, str] = field(default_factory=dict)
    """Lower-case names and the text each must equal. Booleans are `true` and `false`."""


class Unreadable(Exception):
    """The record is not an event, and never will be."""

    def __init__(self, cause: str, member: str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.member = member
        """The attribute at fault, or `data`, when the cause lies in one."""


class NotJson(Unreadable):
    def __init__(self, cause: str, member: str | None = None, byte: int = 0) -> None:
        super().__init__(cause, member)
        self.byte = byte
        """Where the text stops being JSON."""


class TooLarge(Unreadable):
    def __init__(self, size: int) -> None:
        super().__init__(f"the event is {size:,} bytes, and the limit is {MAX_EVENT_BYTES:,}")


class UnknownSchema(Exception):
    """Look this id up in the Schema Registry, then read the same records again."""

    def __init__(self, id: SchemaId) -> None:
        super().__init__(f"schema {id} has not been looked up")
        self.id = id
