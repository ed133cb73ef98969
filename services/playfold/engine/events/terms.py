"""What an erasure looks for, and whether an event, a record or any other text holds it.

A term counts inside a longer text, but not inside a longer word or number. So `cust-1` is in
"call cust-1 today", and not in "cust-10". A subject is an id, so it is not in "cust-1-b" either,
and one that is all digits counts only as a whole string.
"""

import json
import re
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from playfold.engine.events.page import Array, Kind, Page
from playfold.engine.events.unreadable import UnreadableRecord

# A letter or digit of a script that puts spaces between its words. From U+2E80 on, most do not.
_IN_A_WORD = r"[^\W_\u2e80-\uffff]"
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\["\\/bfnrt]')
_BEGINS_AS_JSON = re.compile(r'\s*[\[{"]').match
_BASE64_DATA = re.compile(rb'"data_base64"\s*:\s*"([A-Za-z0-9+/]*)')
_BINARY = re.compile("[\0-\x08\ufffd]").search
# Attributes that are not searched. Many unrelated events share their values, so a match would erase
# far too much. `data_base64` is decoded, and searched apart.
_NOT_SEARCHED = frozenset(
    {"specversion", "id", "source", "type", "time", "datacontenttype", "dataschema", "data_base64"}
)


class _Number(str):
    """A JSON number, as it was written. It matches a term only if it equals the whole term."""


class Texts:
    """Searches texts, JSON and bytes for any of some values and subjects."""

    def __init__(self, values: Sequence[str], subjects: Sequence[str] = ()) -> None:
        self._values = frozenset(values)
        self.encoded = [text.encode() for text in (*values, *subjects)]
        patterns = [*map(_value_pattern, values), *map(_subject_pattern, subjects)]
        self._search = re.compile("|".join(patterns) or "(?!)").search

    def in_text(self, text: str) -> bool:
        return self._search(text) is not None

    def in_value(self, value: Any) -> bool:
        """Searches the strings, member names and numbers of JSON that `_parse` has read."""
        return any(
            leaf in self._values if isinstance(leaf, _Number) else self.in_text(leaf)
            for leaf in _leaves(value)
        )

    def in_bytes(self, raw: bytes) -> bool:
        """Searches JSON, however it is escaped and even if it is broken, or other bytes as UTF-8.

        In binary data a value counts anywhere, since a format such as Avro puts a length before a
        string, and that may look like a letter.
        """
        if not self.may_be_in(raw):
            return False
        with suppress(ValueError, RecursionError):
            return self.in_value(_parse(raw))
        text = raw.decode(errors="replace")
        return (
            self.in_text(text)
            or ("\\" in text and self.in_text(_unescaped(text)))
            or (bool(_BINARY(text)) and any(value in text for value in self._values))
        )

    def may_be_in(self, raw: bytes) -> bool:
        """A quick filter. If it is false, the bytes certainly hold none of the terms."""
        return b"\\" in raw or any(text in raw for text in self.encoded)


class Terms:
    """The subjects and values of one erasure."""

    def __init__(self, subjects: Sequence[str], values: Sequence[str]) -> None:
        self.subjects = frozenset(subjects)
        self.values = Texts(values)
        self.all = Texts(values, subjects)
        """Subjects and values, to search what has no subject: runs, views, unreadable records."""

    def found_in(self, page: Page) -> Array:
        """The indexes of the records to erase."""
        kinds = page.records["kind"]
        if not (self._may_match(page.text) or (kinds == Kind.UNREADABLE).any()):
            return np.empty(0, int)
        pairs = zip(page.events(np.arange(len(kinds))), kinds.tolist(), strict=True)
        return np.flatnonzero(
            [
                self._in_unreadable(text) if kind == Kind.UNREADABLE else self._in_event(text)
                for text, kind in pairs
            ]
        )

    def _may_match(self, text: bytes) -> bool:
        return self.all.may_be_in(text) or b'"data_base64"' in text

    def _in_event(self, text: bytes) -> bool:
        if not self._may_match(text):
            return False
        event = dict(_parse(text))
        if event.get("subject") in self.subjects:
            return True
        wanted = self.all if is_derived(event) else self.values
        searched = [
            value
            for name, value in event.items()
            if name == "data" or not (name in _NOT_SEARCHED or isinstance(value, _Number))
        ]
        return wanted.in_value(searched) or wanted.in_bytes(b64decode(event.get("data_base64", "")))

    def _in_unreadable(self, text: bytes) -> bool:
        record = UnreadableRecord.from_json(text)
        parts = [record.key, record.value, *(value for _, value in record.headers)]
        parts += map(_decoded_base64, _BASE64_DATA.findall(record.value or b""))
        # A key or header of digits alone is a whole string, though it would parse as a number.
        return any(part in self.all.encoded or self.all.in_bytes(part) for part in parts if part)


def is_derived(event: dict[str, Any]) -> bool:
    """Whether Playfold wrote the event: it describes a run, or a rule or a workflow emitted it."""
    source: str = event["source"]
    emitted = "depth" in event and source.startswith("/playbooks/")
    return emitted or "callchain" in event or source.startswith("/runs/")


def _subject_pattern(text: str) -> str:
    if text.isdecimal():
        return rf'(?<![^"]){text}(?![^"])'
    return f"(?<![_-]){_value_pattern(text)}(?![_-])"


def _value_pattern(text: str) -> str:
    before = f"(?<!{_IN_A_WORD})" if re.match(_IN_A_WORD, text[0]) else ""
    after = f"(?!{_IN_A_WORD})" if re.match(_IN_A_WORD, text[-1]) else ""
    return before + re.escape(text) + after


def _parse(text: bytes) -> Any:
    """An object becomes a list of (name, value), since a dict would drop a repeated member."""
    return json.loads(text, parse_int=_Number, parse_float=_Number, object_pairs_hook=list)


def _unescaped(text: str) -> str:
    """Decodes JSON's escapes in a text that is not valid JSON, such as one that was cut short."""
    return _JSON_ESCAPES.sub(lambda escape: json.loads(f'"{escape[0]}"'), text)


def _decoded_base64(text: bytes) -> bytes:
    """Takes it without its padding, and cut short anywhere."""
    return b64decode(text + b"A" * (-len(text) % 4))[: len(text) * 3 // 4]


def _leaves(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        match waiting.pop():
            case str() as leaf:
                yield leaf
                # A string may hold JSON of its own, as an outbox row does, with its own escapes.
                if "\\" in leaf and _BEGINS_AS_JSON(leaf):
                    yield _unescaped(leaf)
            case list() | tuple() as elements:
                waiting += elements
