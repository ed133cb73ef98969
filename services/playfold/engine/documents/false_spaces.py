"""Reports no-break spaces and similar characters, which come with text pasted from a web page.

YAML takes them for letters. So one of them can cause many errors that never mention it, or none: a
filter for the type `order.paid`, with such a space before it, would never match.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from playfold.engine.documents.flaws import Flaw, Flawed
from playfold.engine.documents.front_matter import read_yaml
from playfold.engine.documents.nodes import Node
from playfold.engine.documents.sections import Section

D = TypeVar("D")

_SPACES = "\xa0\u2000-\u200b\u202f\u3000"
_ANY = re.compile(f"[{_SPACES}]")
_AT_AN_EDGE = re.compile(f"^[{_SPACES}]|[{_SPACES}]$")
_AS_SYNTAX = re.compile(rf"^[ -]*(?:[\w$]+:)?([{_SPACES}])", re.MULTILINE)
_MOST_TRIED = 20


def read_naming_false_spaces(yaml: Section, read: Callable[[Section], D], *, stored: bool) -> D:
    """Calls `read`. If such spaces are at fault, raises `Flawed` with one flaw that says so."""
    if stored or not _ANY.search(yaml.text):
        return read(yaml)
    try:
        document = read(yaml)
    except Flawed as refusal:
        if _flaws(read, _ANY.sub(" ", yaml.text), yaml) == refusal.flaws:
            raise
        raise _refusal(yaml, _first_harmful(read, yaml)) from None
    if places := sorted(_in_plain_scalars(read_yaml(yaml, []), yaml)):
        raise _refusal(yaml, places[0])
    return document


def _first_harmful(read: Callable[[Section], object], yaml: Section) -> int:
    """The offset of the first such space that causes an error. One in a description does not."""
    text = yaml.text
    places = [found.start() for found in _ANY.finditer(text)]
    mended = _flaws(read, _ANY.sub(" ", text), yaml)
    for at in places[:_MOST_TRIED]:
        if _flaws(read, text[: at + 1] + _ANY.sub(" ", text[at + 1 :]), yaml) != mended:
            return at
    found = _AS_SYNTAX.search(text)
    return found.start(1) if found else places[-1]


def _flaws(read: Callable[[Section], object], text: str, yaml: Section) -> list[Flaw]:
    try:
        read(replace(yaml, text=text))
    except Flawed as refusal:
        return refusal.flaws
    return []


def _in_plain_scalars(root: Node, yaml: Section) -> Iterator[int]:
    """The offsets of such spaces at the start or end of an unquoted key or value."""
    pending, seen = [root], {root}
    for node in pending:
        fresh = {*node.children.values(), *node.keys.values()} - seen
        seen |= fresh
        pending += fresh
        if node.written[:1] not in "|>" and (found := _AT_AN_EDGE.search(node.written)):
            yield yaml.offset(node.line, node.column) + found.start()


def _refusal(yaml: Section, offset: int) -> Flawed:
    space, count = yaml.text[offset], len(_ANY.findall(yaml.text))
    message = (
        f"U+{ord(space):04X}, a {unicodedata.name(space).lower()}, looks like a space, but not to "
        f"YAML. Use plain spaces." + (f" The YAML has {count:,} of them." if count > 1 else "")
    )
    return Flawed([Flaw(*yaml.place(offset), message)])
