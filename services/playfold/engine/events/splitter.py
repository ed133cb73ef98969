"""Splits a stream of JSON into values, holding little more than one value in memory.

It only finds where each value ends. The caller checks that the value is JSON.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from operator import indexOf
from typing import BinaryIO

from playfold.engine.events.event import MAX_EVENT_BYTES
from playfold.platform.problems import quoted
from playfold.platform.strict_json import MAX_DATA_DEPTH, without_escaped_quotes
from playfold.platform.text import decode_stream, explain

# Room for an event of the largest size to be indented.
MAX_WRITTEN_BYTES = 4 * MAX_EVENT_BYTES

_STRING = rb'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
_string = re.compile(_STRING).match
_line = re.compile(rb"[^\r\n]{0,4096}").match
_word = re.compile(rb'[^\s"\[\]{},]+').match
# A byte order mark is left between two values when files are joined.
_skip_blanks = re.compile(rb"[ \t\r\n]*(?:%b[ \t\r\n]*)*" % BOM_UTF8).match
_BLANK_OR_EMPTY = {b"", b" ", b"\t", b"\r", b"\n", BOM_UTF8[:1]}

_PLAIN = rb'[^"\[\]{}]*+'

_STEPS = bytes(1 if byte in b"[{" else 0xFF if byte in b"]}" else 0 for byte in range(256))
_FIRST_BLOCK, _LARGEST_BLOCK = 1 << 8, 1 << 15


class BadEventFile(ValueError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")
        self.line = line
        self.message = message


class OversizedValue(BadEventFile):
    pass


class Splitter:
    def __init__(self, stream: BinaryIO, *, any_bytes: bool = False) -> None:
        """With `any_bytes`, a UTF-8 stream's invalid bytes are passed on and not refused."""
        errors = "surrogateescape" if any_bytes else "strict"
        self._chunks = (text.encode(errors=errors) for text in decode_stream(stream, errors))
        self._buffer = b""
        self._position = 0
        self._fault: BadEventFile | None = None
        self.line = 1

    def peek(self) -> bytes:
        """Skips whitespace, and returns the next byte without consuming it. Empty at the end."""
        while True:
            buffer, start = self._buffer, self._position
            if (byte := buffer[start : start + 1]) not in _BLANK_OR_EMPTY:
                return byte
            end = self._position = _skip_blanks(buffer, start).end()  # type: ignore[union-attr]
            self.line += buffer.count(b"\n", start, end)
            if end < len(buffer) or not self._read_more():
                return buffer[end : end + 1]

    def value(self) -> tuple[int, bytes]:
        """The next value, and the line that it starts on."""
        first = self.peek()
        if first in (b"", b"]", b"}", b","):
            raise self.unexpected("a value")
        while (end := self._end_of_value(first)) is None:
            self._check_length(len(self._buffer))
            if not self._read_more():
                end = len(self._buffer)
                break
        self._check_length(end)
        line, text = self.line, self._buffer[self._position : end]
        self._position = end
        self.line += text.count(b"\n")
        return line, text

    def items(self) -> Iterator[tuple[int, bytes]]:
        """Yields each array item's line and text. `peek` must just have returned `[`."""
        self._position += 1
        if self.peek() != b"]":
            yield self.value()
            while (separator := self.peek()) == b",":
                self._position += 1
                yield self.value()
            if separator != b"]":
                raise self.unexpected("',' or ']'")
        self._position += 1

    def rest_of_line(self) -> bytes:
        """What follows on the current line, or its first 4 KiB. It is not consumed."""
        while True:
            buffer, start = self._buffer, self._position
            end = _line(buffer, start).end()  # type: ignore[union-attr]
            with suppress(BadEventFile):  # It is raised again once its place is reached.
                if end == len(buffer) and self._read_more():
                    continue
            return buffer[start:end].replace(BOM_UTF8, b"")

    def unexpected(self, expected: str) -> BadEventFile:
        rest = self._buffer[self._position : self._position + 80].decode(errors="ignore")
        found = quoted(rest.splitlines()[0], 20) if rest else "the end"
        return BadEventFile(self.line, f"this is not JSON: expected {expected}, found {found}")

    def _end_of_value(self, first: bytes) -> int | None:
        """The index just past the current value, or None if more must be read to find it."""
        buffer, position = self._buffer, self._position
        if first in (b"{", b"["):
            return end_of_container(buffer, position)
        if match := (_string if first == b'"' else _word)(buffer, position):
            return match.end() if match.end() < len(buffer) else None
        return buffer.find(b"\n", position) + 1 or None  # A string still open there is broken.

    def _check_length(self, end: int) -> None:
        if end - self._position > MAX_WRITTEN_BYTES:
            message = (
                f"the value that starts here does not end within {MAX_WRITTEN_BYTES:,} bytes,"
                f" and an event is at most {MAX_EVENT_BYTES:,}"
            )
            raise OversizedValue(self.line, message)

    def _read_more(self) -> bool:
        """Reads on, at least doubling the buffer so that rescanning a long value stays linear."""
        held = self._buffer[self._position :]
        more = b""
        try:
            while len(more) <= len(held) and (chunk := next(self._chunks, b"")):
                more += chunk
        except UnicodeDecodeError as error:
            valid, message = explain(error)
            more += valid.encode()
            # Raised once the values before the bad byte have been returned.
            self._fault = BadEventFile(self.line + (held + more).count(b"\n"), message)
        if self._fault and not more:
            raise self._fault
        if more:
            self._buffer, self._position = held + more, 0
        return bool(more)


def _container(levels: int) -> bytes:
    """A pattern that matches an object or array nested up to this many levels."""
    nested = b"|" + _container(levels - 1) if levels > 1 else b""
    # Bounding the repeats bounds the regex engine's stack. `*+` would need no bound, but before
    # Python 3.11.5 it gives wrong matches for such a group.
    return rb"[\[{]%b(?>(?:(?:%b%b)%b){0,256})[\]}]" % (_PLAIN, _STRING, nested, _PLAIN)


_ordinary_container = re.compile(_container(8)).match


def end_of_container(text: bytes, start: int) -> int | None:
    """The index past the bracket that closes the one at `start`, or None if there is none yet.

    A value that nests too deeply, or has a line break in a string, can never be valid. An index
    soon after the fault is returned, so that the caller's parser reports it.
    """
    if match := _ordinary_container(text, start):
        return match.end()
    depth, in_string, size = 0, False, _FIRST_BLOCK
    # A backslash at the end of a block waits for the next one, with the byte that it escapes.
    while block := without_escaped_quotes(text[start : start + size]).removesuffix(b"\\"):
        parts = block.split(b'"')
        every_string = slice(0 if in_string else 1, None, 2)
        strings = parts[every_string]
        parts[every_string] = map(bytes, map(len, strings))
        steps = b"\0".join(parts).translate(_STEPS)
        with suppress(ValueError):
            levels = accumulate(memoryview(steps).cast("b"))
            return start + indexOf(levels, -depth) + 1
        # Depth is judged only after a whole block, so that it cannot matter where a read ended.
        is_whole = start + size <= len(text)
        start += len(block)
        depth += steps.count(1) - steps.count(0xFF)
        if (is_whole and depth > MAX_DATA_DEPTH + 1) or ord("\n") in b"".join(strings):
            return _end_of_character(text, start)
        in_string ^= len(parts) % 2 == 0
        size = min(2 * size, _LARGEST_BLOCK)
    return None


def _end_of_character(text: bytes, position: int) -> int:
    while position < len(text) and text[position] & 0xC0 == 0x80:
        position += 1
    return position
