"""Reads one of Debezium's change events: the row, what happened to it, and when."""

from hashlib import md5
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
from msgspec import Raw

from playfold.engine.events.event import Unreadable
from playfold.engine.events.json_text import WHITESPACE, encode, members
from playfold.engine.events.times import LAST_MS, format_time
from playfold.engine.events.wrapping.connect import Row, Typed

CREATE, UPDATE, DELETE, READ, TRUNCATE = "c", "u", "d", "r", "t"

# The fields of `source` that name one place in each database's log. Others, such as PostgreSQL's
# `sequence`, differ when a change is sent again.
_LOG_POSITIONS = (
    ("lsn",),  # PostgreSQL
    ("file", "pos", "row"),  # MySQL and MariaDB
    ("commit_lsn", "change_lsn", "event_serial_no"),  # SQL Server
    ("scn", "rs_id", "ssn"),  # Oracle
)

# An update's log entry may lack a large column that it did not change. Debezium then writes this
# text in its place, in whatever form fits the column's type.
_PLACEHOLDER = "__debezium_unavailable_value"
_PLACEHOLDER_BYTES = _PLACEHOLDER.encode()
_UNAVAILABLE = frozenset(
    encode(form)
    for form in (
        _PLACEHOLDER,
        [_PLACEHOLDER],
        _PLACEHOLDER_BYTES,
        [_PLACEHOLDER_BYTES],
        list(_PLACEHOLDER_BYTES),
        [UUID(bytes=md5(_PLACEHOLDER_BYTES, usedforsecurity=False).digest(), version=3)],
        {_PLACEHOLDER: _PLACEHOLDER},
        encode({_PLACEHOLDER: _PLACEHOLDER}).decode(),
    )
)
_MAX_PLACEHOLDER_BYTES = 512


class Change(NamedTuple):
    op: str
    row: Row | None
    """After the change. None for a delete and a truncate."""
    envelope: dict[str, Any]
    """The whole change, for pointers such as `--id-from`. For a delete, `after` is the old row."""
    time: str | None
    id: str | None
    """The same each time that the change is sent. None if its place in the log is not known."""


def read_change(value: Typed, *, has_key: bool) -> Change:
    envelope: dict[str, Any] = members(value.json) if value.json.startswith(b"{") else {}
    try:
        op = msgspec.json.decode(envelope["op"], type=str)
        source = msgspec.json.decode(envelope["source"], type=dict[str, Any])
    except (KeyError, msgspec.DecodeError):
        raise Unreadable(
            "the value is not one of Debezium's changes, which have an op and a source. If a "
            "transform has unwrapped it, leave out --format"
        ) from None
    if op not in (CREATE, UPDATE, DELETE, READ, TRUNCATE):
        raise Unreadable("the op of the change is not c, u, d, r or t")
    row = None if op in (DELETE, TRUNCATE) else _row(value, envelope, "after")
    if row is None and op not in (DELETE, TRUNCATE):
        raise Unreadable("the change has no row in after")
    envelope["before"] = _row(value, envelope, "before")
    envelope["after"] = envelope["before"] if row is None else row
    ms = source.get("ts_ms")
    time = format_time(ms) if type(ms) is int and 0 < ms <= LAST_MS else None
    id = _id_of(op, source, envelope, has_key=has_key)
    return Change(op, row, envelope, time, id)


def _row(value: Typed, envelope: dict[str, Any], field: str) -> Row | None:
    text = bytes(envelope.get(field, b""))
    if not text.startswith(b"{"):
        return None
    row = {name: column for name, column in members(text).items() if _is_available(column)}
    value.decode_columns(row, field)
    return row


def _is_available(column: Raw) -> bool:
    if len(column) > _MAX_PLACEHOLDER_BYTES:
        return True
    text = bytes(column)
    return (text if text[0] == ord('"') else text.translate(None, WHITESPACE)) not in _UNAVAILABLE


def _id_of(
    op: str, source: dict[str, Any], envelope: dict[str, Any], *, has_key: bool
) -> str | None:
    """An id made from the change's position in the database's log, or None if it has no such id.

    The rows of a snapshot, or of one COPY, share a position. Their keys tell them apart, since a
    duplicate must have the same subject too.
    """
    positions = ([source.get(name) for name in names] for names in _LOG_POSITIONS)
    position = next((parts for parts in positions if None not in parts), None)
    if position is None or (op == READ and not has_key):
        return None
    # The time tells apart two databases, or two snapshots, that have the same position.
    parts = [op, *position, source.get("ts_ms")]
    transaction = bytes(envelope.get("transaction", b""))
    if not has_key and transaction.startswith(b"{"):
        parts.append(bytes(members(transaction).get("total_order", b"")).decode())
    return "-".join(map(str, parts))
