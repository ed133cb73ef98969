"""Converts Avro to JSON: with fastavro where that is safe, and otherwise with `Transcoder`."""

from collections.abc import Sequence
from typing import Self

import msgspec

from playfold.engine.events.avro.fast_path import FastPath
from playfold.engine.events.avro.schema import Node, compile_schema
from playfold.engine.events.avro.transcoder import Transcoder


class AvroSchema:
    def __init__(self, root: Node) -> None:
        self.root = root
        self._fast_path = FastPath(root)

    @classmethod
    def parse(cls, text: str, references: Sequence[str] = ()) -> Self | None:
        """Returns None if the text is not an Avro schema, or is over the limits.

        `references` are the schemas that it refers to, each listed before any that uses it.
        """
        named: dict[str, Node] = {}
        try:
            roots = [compile_schema(each, named) for each in (*references, text)]
        except (ValueError, LookupError, TypeError, msgspec.DecodeError):
            return None
        return cls(roots[-1])

    def to_json(self, payload: bytes) -> bytes:
        """Decodes one value in Avro's binary encoding. Raises `Unreadable`."""
        if text := self._fast_path.to_json(payload):
            return text
        transcoder = Transcoder(payload)
        text = transcoder.json(self.root)
        transcoder.expect_end()
        return text
