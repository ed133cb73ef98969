"""Replaces memories' texts in a run's record with references, and resolves them on reading.

The records are kept for 30 days, and deleting a memory does not touch them. A reference is the end
of the text's key, which no caller knows, so outside text cannot forge one.
"""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from playfold.agents.bots.texts import ERASED
from playfold.platform.strict_json import dump_json

_SHORTEST_QUOTE = 8
"""A shorter memory occurs by chance, so it is replaced only as the whole of a `text` member."""

_REFERENCE = re.compile("⟦[0-9a-f]{12}⟧")
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_SCALAR = re.compile(rf"{_STRING}|-?[0-9][0-9.eE+-]*+")
_STRING_OR_SPACE = re.compile(rf"{_STRING}|\s++")


class References:
    def __init__(self, texts: Mapping[str, str]) -> None:
        """`texts` has memories by key. If two have the same text, references name the later one."""
        self._texts = {f"⟦{key[-12:]}⟧": text for key, text in texts.items()}
        longest_first = sorted(self._texts.items(), key=lambda pair: -len(pair[1]))
        self._references = {text: reference for reference, text in longest_first}

    def insert(self, value_json: bytes) -> bytes:
        """Replaces the memories' texts in a JSON value."""
        value_json = _STRING_OR_SPACE.sub(_respelled, value_json.decode()).encode()
        quoted = []
        for text, reference in self._references.items():
            if len(text) < _SHORTEST_QUOTE:
                value_json = value_json.replace(_member(text), _member(reference))
            elif dump_json(text)[1:-1] in value_json:
                quoted.append(text)

        def replace(string: str) -> str:
            for text in quoted:
                string = string.replace(text, self._references[text])
            return string

        return rewrite_scalars(value_json, replace, numbers=False) if quoted else value_json

    def resolve(self, text: str) -> str:
        return _REFERENCE.sub(lambda found: self._texts.get(found[0], ERASED), text)


def rewrite_scalars(value_json: bytes, rewrite: Callable[[str], str], *, numbers: bool) -> bytes:
    """Rewrites each string of a JSON value, members' names too, and maybe each number's digits."""

    def rewritten(found: re.Match[str]) -> str:
        is_string = found[0].startswith('"')
        old = json.loads(found[0]) if is_string else found[0]
        new = rewrite(old) if is_string or numbers else old
        return found[0] if new == old else dump_json(new).decode()

    return _SCALAR.sub(rewritten, value_json.decode()).encode()


def rewrite_value(value: Any, rewrite: Callable[[bytes], bytes]) -> Any:
    """Passes a value through a function of its JSON."""
    return json.loads(rewrite(dump_json(value)))


def _respelled(found: re.Match[str]) -> str:
    """Spells strings as `dump_json` does, which is what is searched for, and drops white space."""
    return dump_json(json.loads(found[0])).decode() if "\\" in found[0] else found[0].strip()


def _member(text: str) -> bytes:
    return b'"text":' + dump_json(text)
