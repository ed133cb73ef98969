"""Checks JSON against a document's schema."""

import contextlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

from playfold.engine.documents.flaws import shorten
from playfold.engine.documents.mismatches import locate
from playfold.engine.documents.subschemas import Path
from playfold.engine.documents.validators import Validators
from playfold.platform.json_pointer import from_pointer, to_pointer
from playfold.platform.problems import Cause, ContentTooLarge, InvalidInput

MAX_INPUT_BYTES = 256 << 10
MAX_DEPTH = 512
MAX_MISMATCHES = 20
MAX_MESSAGE_CHARACTERS = 240

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Mismatch:
    pointer: str
    """RFC 6901: empty for the whole value."""
    message: str

    @property
    def steps(self) -> Path:
        return from_pointer(self.pointer)

    def __str__(self) -> str:
        place = shorten(self.pointer, MAX_MESSAGE_CHARACTERS)
        return f"at {place}, {self.message}" if place else self.message


def require_small(input: bytes) -> None:
    if len(input) > MAX_INPUT_BYTES:
        raise ContentTooLarge(
            f"The input is {len(input):,} bytes. The limit is {MAX_INPUT_BYTES:,}."
        )


def wrong_input(mismatches: list[Mismatch]) -> InvalidInput:
    """The error for a run whose input does not match `input.schema`."""
    first = mismatches[0]
    place = f" at {first.pointer}" if first.pointer else ""
    return InvalidInput(
        f"The input does not match input.schema{place}: {first.message}",
        [Cause(mismatch.message, mismatch.pointer) for mismatch in mismatches],
    )


@dataclass(frozen=True)
class Schema:
    raw: Any

    def mismatches(self, value_json: bytes) -> list[Mismatch]:
        """The first few ways in which a JSON text breaks the schema; none if it matches.

        Raises `ValueError` if it is not JSON.
        """
        # Reading the text directly is the fast way, but stops at a lone surrogate or at depth 128.
        with contextlib.suppress(ValueError):
            if self._validators.accepts_text(value_json):
                return []
        try:
            value, originals = self._decode(value_json)
        except RecursionError:
            return [Mismatch("", f"the value is too deep: the limit is {MAX_DEPTH} levels")]
        found = islice(locate(self._validators, value), MAX_MISMATCHES)
        return [
            Mismatch(
                to_pointer(steps).translate(originals),
                shorten(message.translate(originals), MAX_MESSAGE_CHARACTERS),
            )
            for steps, message in found
        ]

    @cached_property
    def _validators(self) -> Validators:
        return Validators(self.raw)

    def _decode(self, value_json: bytes) -> tuple[Any, dict[int, str]]:
        """Parses JSON, replacing lone surrogates. Also returns a table that restores them.

        Rust's strings can't hold a lone surrogate. A private-use character that occurs nowhere else
        has the same length, and equals only itself.
        """
        value = json.loads(value_json, parse_float=_number)
        if _depth(value) > MAX_DEPTH:
            raise RecursionError
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
        lone = sorted(set(_LONE_SURROGATE.findall(text)))
        if not lone:
            return value, {}
        taken = set(map(ord, text + json.dumps(self.raw, ensure_ascii=False)))
        private = chain(range(0xE000, 0xF900), range(0x10FFFD, 0xFFFF, -1))
        free = (point for point in private if point not in taken)
        stand_ins = dict(zip(map(ord, lone), free, strict=False))
        originals = {point: f"\\u{half:04x}" for half, point in stand_ins.items()}
        return json.loads(text.translate(stand_ins)), originals


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while containers := [part for part in level if isinstance(part, list | dict)]:
        depth += 1
        level = [
            part
            for held in containers
            for part in (held.values() if isinstance(held, dict) else held)
        ]
    return depth


def _number(text: str) -> int | float:
    """Parses `1.0` as `1`, so that equal values have equal JSON."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
