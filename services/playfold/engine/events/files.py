"""The events in a file: JSON, a JSON array, JSON Lines, or values one after another."""

from collections.abc import Callable, Iterator
from typing import BinaryIO

from playfold.engine.events.envelope import Unpacked
from playfold.engine.events.event import MAX_EVENT_BYTES, NotJson, Unreadable
from playfold.engine.events.exports import SEVERAL_VALUES, export_form
from playfold.engine.events.json_text import checked_value, compact, encode
from playfold.engine.events.outgoing import refuse_announced, refuse_reserved, with_defaults
from playfold.engine.events.splitter import BadEventFile, Splitter
from playfold.engine.events.structured_mode import unpack_structured

# The gateway adds `caller`, and must not refuse for its size an event that passed here.
_ROOM_FOR_CALLER = 256


def events_in_file(
    stream: BinaryIO,
    *,
    wrap: tuple[str, str] | None = None,
    new_id: Callable[[], str],
    announced: bool = False,
) -> Iterator[tuple[int, bytes]]:
    """Yields each event's line number and its JSON on one line. Raises `BadEventFile`.

    With `wrap`, a type and a source, each value becomes the data of a new event. `announced` allows
    the types and attributes reserved for Playfold, for a file that is folded and not published.
    """
    for line, written, rest in _values(Splitter(stream), wrapping=wrap is not None):
        # Any JSON passes for data, so an export must be recognised before it is wrapped.
        if wrap:
            _refuse_export(line, written, rest)
        try:
            # So that indentation and line ends never decide whether an event is a retry.
            spans_lines = ord("\n") in written or ord("\r") in written
            text = compact(written, "the value") if spans_lines else written
            if wrap:
                text = _wrapped(text, *wrap, new_id())
            text, event = _read(text, new_id)
            if not announced:
                refuse_unpublishable(text, event)
        except Unreadable as error:
            # Several events on one line are allowed, so that is never the reason to report.
            if (form := export_form(written, rest)) and form != SEVERAL_VALUES:
                raise BadEventFile(line, form) from None
            if isinstance(error, NotJson):
                raise _located(error, line, written) from None
            raise BadEventFile(line, error.cause) from None
        yield line, text


def _values(splitter: Splitter, *, wrapping: bool) -> Iterator[tuple[int, bytes, bytes]]:
    """Yields each value's line number, its text, and the rest of its line (empty in an array)."""
    if wrapping and splitter.peek() == b"[":
        yield from _items(splitter)
        _refuse_export(splitter.line, b"[]", splitter.rest_of_line())
        if splitter.peek():
            raise BadEventFile(
                splitter.line,
                "more follows the array that the file began with;"
                " to publish arrays as data, put them all inside one array",
            )
    while first := splitter.peek():
        if first == b"[" and not wrapping:
            yield from _items(splitter)
        else:
            yield *splitter.value(), splitter.rest_of_line()


def _items(splitter: Splitter) -> Iterator[tuple[int, bytes, bytes]]:
    return ((line, written, b"") for line, written in splitter.items())


def _refuse_export(line: int, written: bytes, rest: bytes) -> None:
    if form := export_form(written, rest):
        raise BadEventFile(line, form)


def _read(text: bytes, new_id: Callable[[], str]) -> tuple[bytes, Unpacked]:
    # Most events have an id and a specversion, and can be passed on without re-encoding.
    if text.find(b'"specversion"') >= 0:
        try:
            event = unpack_structured(text, None)
            if event[0].specversion:
                return text, event
        except Unreadable:
            pass
    text = with_defaults(text, new_id)
    return text, unpack_structured(text, None)


def _located(error: NotJson, line: int, written: bytes) -> BadEventFile:
    """Turns a JSON syntax error into one that names the line at fault."""
    broken_at = line + written.rstrip().count(b"\n", 0, error.byte)
    if broken_at == line:
        return BadEventFile(line, error.cause)
    message = f"{error.cause}; it starts on line {line} and breaks on line {broken_at}"
    # A line of JSON Lines that lacks its end runs on into the next, which is not at fault.
    indented = written.partition(b"\n")[0].strip() in (b"{", b"[")
    return BadEventFile(broken_at if indented else line, message)


def _wrapped(text: bytes, type: str, source: str, id: str) -> bytes:
    data = checked_value(text, "the value")
    try:
        return encode(
            {"specversion": "1.0", "id": id, "source": source, "type": type, "data": data}
        )
    except UnicodeEncodeError:
        raise Unreadable("the type or the source to give each event is not UTF-8") from None


def refuse_unpublishable(text: bytes, event: Unpacked) -> None:
    """Refuses a readable event that a gateway would refuse, whatever the playbook."""
    refuse_announced(event[0])
    refuse_reserved(*event)
    if len(text) > MAX_EVENT_BYTES - _ROOM_FOR_CALLER:
        raise Unreadable(
            f"the event is {len(text):,} bytes, and the limit is {MAX_EVENT_BYTES:,},"
            f" of which {_ROOM_FOR_CALLER} are kept for its caller"
        )
