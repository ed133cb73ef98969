"""Converts Avro's binary encoding to JSON text, checking every limit as it goes.

This reads what fastavro cannot bound, such as a recursive schema, and says why data is unreadable.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import TypeVar

from playfold.engine.events.avro.logical import double_json, float_json
from playfold.engine.events.avro.schema import Node
from playfold.engine.events.event import MAX_EVENT_BYTES, Unreadable
from playfold.engine.events.json_text import encode
from playfold.platform.strict_json import MAX_DATA_DEPTH

T = TypeVar("T")

TRANSPARENT = "transparent"
"""A `Node.kind` for a record of one field, whose JSON is just the value of that field."""

_DOUBLE = struct.Struct("<d")
TOO_MUCH_JSON = f"it makes more than {MAX_EVENT_BYTES:,} bytes of JSON"


class Transcoder:
    """A cursor over Avro bytes. Every value writes some JSON, so the size limit bounds time."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._position = 0

    def json(self, node: Node) -> bytes:
        out = bytearray()
        self._write(node, out, 1)
        return bytes(out)

    def expect_end(self) -> None:
        if self._position != len(self._content):
            raise self._broken("bytes are left over")

    def rest(self) -> bytes:
        return self._content[self._position :]

    def long(self) -> int:
        zigzag = 0
        for index, byte in enumerate(self._content[self._position : self._position + 10]):
            zigzag |= (byte & 0x7F) << 7 * index
            if byte < 0x80 and zigzag < 1 << 64:
                self._position += index + 1
                return (zigzag >> 1) ^ -(zigzag & 1)
        raise self._broken("an integer is cut off or too long")

    def choice(self, options: Sequence[T]) -> T:
        """Reads an index, and returns that branch of a union or symbol of an enum."""
        index = self.long()
        if not 0 <= index < len(options):
            raise self._broken(f"it picks choice {index} of {len(options)}")
        return options[index]

    def items(self) -> Iterator[None]:
        """Yields before each item of an array or map, which the caller then reads."""
        while count := self.long():
            if count < 0:
                self.long()  # The block's size, for readers that skip it.
            if 2 * abs(count) > MAX_EVENT_BYTES:
                raise self._broken(TOO_MUCH_JSON)
            for _ in range(abs(count)):
                yield

    def blob(self) -> bytes:
        return self._take(self.long())

    def string(self) -> str:
        try:
            return self.blob().decode()
        except UnicodeDecodeError:
            raise self._broken("a string is not UTF-8") from None

    def _write(self, node: Node, out: bytearray, level: int) -> None:
        """Recurses once for each level of JSON, so that the deepest data fits Python's stack."""
        while node.kind in ("union", TRANSPARENT):
            node = self.choice(node.children) if node.kind == "union" else node.children[0]
        if node.kind not in ("record", "array", "map"):
            out += self._scalar(node)
        elif level > MAX_DATA_DEPTH:
            raise self._broken(f"it is nested more than {MAX_DATA_DEPTH} levels deep")
        else:
            out += b"[" if node.kind == "array" else b"{"
            comma = b""
            for prefix, child in self._entries(node):
                out += comma + prefix
                self._write(child, out, level + 1)
                comma = b","
            out += b"]" if node.kind == "array" else b"}"
        if len(out) > MAX_EVENT_BYTES:
            raise self._broken(TOO_MUCH_JSON)

    def _entries(self, node: Node) -> Iterator[tuple[bytes, Node]]:
        if node.kind == "record":
            for label, child in zip(node.labels, node.children, strict=True):
                yield encode(label) + b":", child
        else:
            for _ in self.items():
                yield encode(self.string()) + b":" if node.kind == "map" else b"", node.children[0]

    def _scalar(self, node: Node) -> bytes:
        match node.kind:
            case "string":
                return encode(self.string())
            case "int" | "long":
                number = self.long()
                text = node.conversion and node.conversion(number)
                return encode(text or number)
            case "null":
                return b"null"
            case "double":
                return double_json(_DOUBLE.unpack(self._take(8))[0])
            case "float":
                return float_json(self._take(4))
            case "boolean":
                byte = self._take(1)[0]
                if byte > 1:
                    raise self._broken("a boolean is neither 0 nor 1")
                return b"true" if byte else b"false"
            case "enum":
                return encode(self.choice(node.labels))
        content = self._take(node.size) if node.kind == "fixed" else self.blob()
        text = node.conversion and node.conversion(content)
        return encode(text or content)

    def _take(self, size: int) -> bytes:
        start, end = self._position, self._position + size
        if not start <= end <= len(self._content):
            raise self._broken("a value does not fit in what is left")
        self._position = end
        return self._content[start:end]

    def _broken(self, fault: str) -> Unreadable:
        return Unreadable(f"the Avro cannot be read: {fault} (byte {self._position})")
