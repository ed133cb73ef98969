"""Checks that a page from outside, such as an archive's, is one that `read_page` could have made.

Everything after the reader trusts a page: its sizes slice its text, and its events are parsed with
no further check. The fingerprints are not computed again, since they only decide duplicates.
"""

import sys
from base64 import b64decode
from itertools import repeat
from operator import attrgetter

import msgspec
import numpy as np

from playfold.engine.events.event import Unreadable
from playfold.engine.events.json_text import (
    BOM,
    encode,
    has_lone_surrogate,
    may_hold_long_integer,
    members,
    with_exact_integers,
)
from playfold.engine.events.page import Array, Kind, Page
from playfold.engine.events.times import canonical_times
from playfold.engine.events.unreadable import UnreadableRecord
from playfold.platform.problems import quoted
from playfold.platform.strict_json import MAX_DATA_DEPTH, deeper_than

# Positions are numbers in JSON, and JavaScript rounds larger ones.
MAX_POSITION = 2**53

_MAX_EVENT_DEPTH = MAX_DATA_DEPTH + 1
_MAX_DIGITS = sys.int_info.default_max_str_digits


class InconsistentPage(Exception):
    """The message says what is wrong, and at which offset if it lies in one record."""


class _Attributes(msgspec.Struct, gc=False):
    """The attributes that Playfold itself reads. Decoding also checks the syntax of the others."""

    id: str
    source: str
    type: str
    time: str
    subject: str | None = None
    data_base64: str = ""


_decode = msgspec.json.Decoder(_Attributes).decode
_REFUSALS = (ValueError, msgspec.DecodeError, Unreadable)


def check_page(page: Page) -> None:
    """Checks the page's columns and every record's text. Raises `InconsistentPage`."""
    _check_columns(page)
    records, texts = page.records, page.text.split(b"\0")
    sizes = np.fromiter(map(len, texts), np.int64, len(texts)) + 1
    if texts.pop() or not np.array_equal(sizes[:-1], records["size"]):
        raise InconsistentPage("its records' sizes do not match its text")
    types = np.array(page.types, object)[records["type"]].tolist()
    _check_texts(records, texts, types)


def _check_columns(page: Page) -> None:
    offsets, kinds, types = (page.records[name] for name in ("offset", "kind", "type"))
    if not 0 <= page.start <= page.end <= MAX_POSITION:
        raise InconsistentPage(f"{page.start} to {page.end} is not a range of offsets")
    if len(offsets) and not (
        page.start <= offsets[0] and offsets[-1] < page.end and (offsets[:-1] < offsets[1:]).all()
    ):
        raise InconsistentPage(f"its offsets do not ascend from {page.start} to {page.end}")
    _refuse_any(offsets[kinds > max(Kind)], "is of an unknown kind")
    _refuse_any(offsets[types >= len(page.types)], "has a type that is not listed")
    untyped = np.array([not type for type in page.types], bool)[types]
    _refuse_any(offsets[untyped != (kinds >= Kind.UNREADABLE)], "has the wrong type for its kind")
    with_text = (kinds == Kind.ERASED) & (page.records["size"] != 1)
    _refuse_any(offsets[with_text], "is erased, and still has a text")


def _refuse_any(offsets: Array, fault: str) -> None:
    if len(offsets):
        raise InconsistentPage(f"the record at offset {offsets[0]} {fault}")


def _check_texts(records: Array, texts: list[bytes], types: list[str]) -> None:
    """Checks all the events at once, and one by one only if that fails.

    The second pass finds the offset at fault. It also accepts valid data that msgspec refuses.
    """
    kinds = records["kind"]
    suspects = kinds == Kind.UNREADABLE
    events = np.flatnonzero(kinds < Kind.UNREADABLE).tolist()
    try:
        _check_events([texts[at] for at in events], [types[at] for at in events])
    except _REFUSALS:
        suspects[events] = True
    for at in np.flatnonzero(suspects).tolist():
        try:
            if types[at]:
                _check_events([_without_odd_data(texts[at])], [types[at]])
            else:
                _check_limits([texts[at]])
                UnreadableRecord.from_json(texts[at])
        except _REFUSALS as error:
            place = f"the record at offset {records['offset'][at]}"
            raise InconsistentPage(f"{place} is malformed: {quoted(str(error), 200)}") from None


def _check_events(texts: list[bytes], types: list[str]) -> None:
    _check_limits(texts)
    events = list(map(_decode, texts))
    if list(map(attrgetter("type"), events)) != types:
        raise ValueError("its type is not the one that is listed for it")
    times = list(map(attrgetter("time"), events))
    if canonical_times(times) != times:
        raise ValueError("its time is not in UTC with three decimals")
    for encoded in filter(None, map(attrgetter("data_base64"), events)):
        b64decode(encoded, validate=True)


def _check_limits(texts: list[bytes]) -> None:
    """Checks UTF-8, depth and long integers, which msgspec ignores in the members that it skips."""
    if not all(map(bytes.isascii, texts)):
        b"\0".join(texts).decode()
    long = [text for text in texts if len(text) > _MAX_EVENT_DEPTH]
    if any(map(deeper_than, repeat(_MAX_EVENT_DEPTH), long)):
        raise ValueError(f"it is nested more than {MAX_DATA_DEPTH} levels deep")
    # The reader puts quotes around such an integer, which Python would refuse to parse.
    for text in long:
        if (
            len(text) > _MAX_DIGITS
            and may_hold_long_integer(text)
            and with_exact_integers(text) != text
        ):
            raise ValueError("it has an integer that is too long")


def _without_odd_data(event: bytes) -> bytes:
    """If the event has a lone surrogate, drops its data.

    Data may hold one, though msgspec refuses it. An attribute may not.
    """
    if event.startswith(BOM) or not has_lone_surrogate(event):
        return event
    return encode({name: value for name, value in members(event).items() if name != "data"})
