"""The options that say how to read a topic. `source add` and `ingest` take the same ones."""

import re
from typing import Literal

from msgspec import Struct

from playfold.engine.events.outgoing import is_announced
from playfold.platform.problems import InvalidInput, quoted

MAX_TYPE_LENGTH = 256
MAX_PLACE_LENGTH = 256
HEADER = "header:"

Format = Literal["debezium"]
KeyFormat = Literal["string", "int", "long", "json", "hex"]

_is_pointer = re.compile(r"(?:/(?:[^/~]|~[01])*)+").fullmatch


class SourceOptions(Struct, frozen=True):
    type: str | None = None
    format: Format | None = None
    key_format: KeyFormat | None = None
    # Each of these four is a place in the record: `header:NAME`, or a JSON pointer into the value.
    type_from: str | None = None
    id_from: str | None = None
    subject_from: str | None = None
    time_from: str | None = None
    allow_unreadable: bool = False
    """Whether to copy a topic none of whose first records can be read."""

    @property
    def makes_events(self) -> bool:
        """Whether a record that is not a CloudEvent becomes one."""
        return bool(self.type or self.type_from or self.format)

    def type_in(self, topic: str) -> str | None:
        """The events' type. Debezium ends a topic's name with that of its table."""
        return topic.rpartition(".")[2] if self.format and self.type is None else self.type

    def check(self, topic: str) -> None:
        if (type := self.type_in(topic)) is not None and (fault := type_fault(type)):
            raise InvalidInput.at("/type", f"--type {fault}.")
        for name in ("type_from", "id_from", "subject_from", "time_from"):
            if (place := getattr(self, name)) is not None and not _is_place(place):
                rule = (
                    f"is not {HEADER}NAME or a JSON pointer such as /customer/id, in up to "
                    f"{MAX_PLACE_LENGTH} printable characters"
                )
                raise InvalidInput.at(f"/{name}", f"{flag(name)} {quoted(place)} {rule}.")
        for name in ("key_format", "id_from", "subject_from", "time_from"):
            if getattr(self, name) and not self.makes_events:
                rule = "needs --type, --type-from or --format. A CloudEvent keeps its attributes"
                raise InvalidInput.at(f"/{name}", f"{flag(name)} {rule}.")
        if self.key_format and self.subject_from:
            rule = "--key-format and --subject-from each say what the subject is. Give one."
            raise InvalidInput.at("/key_format", rule)


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def type_fault(type: str) -> str | None:
    """Why events may not be given this type, if they may not."""
    if not 0 < len(type) <= MAX_TYPE_LENGTH or not type.isprintable():
        return f"must be 1 to {MAX_TYPE_LENGTH} printable characters"
    return f"{quoted(type)} is one that only Playfold announces" if is_announced(type) else None


def _is_place(place: str) -> bool:
    is_header = place.startswith(HEADER) and place != HEADER
    fits = len(place) <= MAX_PLACE_LENGTH and place.isprintable()
    return fits and (is_header or bool(_is_pointer(place)))
