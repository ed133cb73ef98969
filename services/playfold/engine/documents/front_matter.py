"""YAML 1.2, read as the JSON it stands for.

The tree is built from the parser's events, without recursion. That way nesting and aliases are
counted before they cost anything, and scalars follow the core schema alone: ruamel's own loader
would also make dates, and numbers of `1_000` and `0b1`.
"""

import math
import re
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import Scanner

from playfold.engine.documents.flaws import Flaw, Flawed
from playfold.engine.documents.nodes import MAX_SAFE_INTEGER, Node
from playfold.engine.documents.sections import Section

MAX_NESTING = 520
"""Room for the deepest view under the keys that hold it."""
MAX_EXPANDED_CHARACTERS = 1_048_576

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_DECIMAL = re.compile(r"[-+]?[0-9]+")
_OCTAL_OR_HEX = re.compile(r"0o[0-7]+|0x[0-9a-fA-F]+")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")


def read_yaml(section: Section, flaws: list[Flaw]) -> Node:
    """Parses YAML. Appends recoverable errors to `flaws`, and raises `Flawed` at any other."""
    tree = _Tree(section, flaws)
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = _LinearScanner
    try:
        for event in yaml.parse(section.text):
            tree.take(event)
    except MarkedYAMLError as error:
        offset, problem = _syntax_problem(error, section.text)
    except ReaderError as error:
        offset, problem = error.position, f"it can't hold the character U+{error.character:04X}"
    except (ValueError, OverflowError, AssertionError):
        # What ruamel raises for an escape beyond Unicode, or a version it doesn't know.
        offset, problem = tree.offset, "an escape or a directive after this point is out of range"
    else:
        return tree.root
    raise tree.refusal(offset, f"The {section.noun} is not valid YAML: {problem}.")


def _syntax_problem(error: MarkedYAMLError, text: str) -> tuple[int, str]:
    offset, problem = error.problem_mark.index, str(error.problem)
    unfinished = offset >= len(text) or "simple key" in str(error.context)
    if unfinished and error.context_mark:
        return error.context_mark.index, f"{error.context} that begins here, {problem}"
    if text[offset : offset + 1] == "\t":
        return offset, "indent with spaces, not tabs"
    if problem == "mapping values are not allowed here":
        return offset, "a key can't begin here. Check the indentation, or quote text that has `: `"
    return offset, problem


class _LinearScanner(Scanner):
    """Avoids ruamel's quadratic scan, which takes 30 seconds on a document full of deep lists.

    At every token, ruamel checks one possible key for each open bracket. Those are kept oldest
    first, so checking the first is enough.
    """

    def next_possible_simple_key(self) -> Any:
        return next((key.token_number for key in self.possible_simple_keys.values()), None)

    def stale_possible_simple_keys(self) -> None:
        oldest = next(iter(self.possible_simple_keys.values()), None)
        if oldest and (oldest.line != self.reader.line or self.reader.index - oldest.index > 1024):
            super().stale_possible_simple_keys()


@dataclass(slots=True)
class _Open:
    """A mapping or a list that is still being parsed."""

    node: Node
    anchor: str | None
    expanded_before: int
    key: Node | None = None


class _Tree:
    """Builds `Node`s from the parser's events, and enforces the limits on nesting and aliases."""

    def __init__(self, section: Section, flaws: list[Flaw]) -> None:
        self.root = Node({}, section.first_line - 1, 1, height=1)
        self.offset = 0
        self._section = section
        self._flaws = flaws
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._expanded = 0
        self._begun = False

    def take(self, event: Any) -> None:
        self.offset = event.start_mark.index
        match event:
            case events.DocumentStartEvent():
                if self._begun:
                    raise self.refusal(
                        self.offset, f"The {self._section.noun} is one YAML document."
                    )
                self._begun = True
            case events.AliasEvent():
                self._repeat(event.anchor)
            case events.ScalarEvent():
                node = self._node(event, None)
                node.written = self._section.text[self.offset : event.end_mark.index]
                try:
                    node.value = _text(event.value) if event.style else _plain(event.value)
                except ValueError as error:
                    node.value = ascii(event.value)
                    self._flaws.append(node.flaw(str(error)))
                self._add(node, event.anchor, len(event.value) + 1)
                self._grow(len(event.value) + 1, 0)
            case events.CollectionStartEvent():
                node = self._node(event, {} if isinstance(event, events.MappingStartEvent) else [])
                node.height = 1
                self._anchors.pop(event.anchor, None)
                self._open.append(_Open(node, event.anchor, self._expanded))
                self._grow(2, 0)
            case events.CollectionEndEvent():
                done = self._open.pop()
                self._add(done.node, done.anchor, self._expanded - done.expanded_before)

    def refusal(self, offset: int, message: str) -> Flawed:
        return Flawed([*self._flaws, Flaw(*self._section.place(offset), message)])

    def _node(self, event: Any, value: object) -> Node:
        node = Node(value, *self._section.place(self.offset))
        if event.ctag is not None:
            self._flaws.append(node.flaw("JSON has no tags. Remove this one, or quote the text."))
        return node

    def _repeat(self, anchor: str) -> None:
        if anchor not in self._anchors:
            raise self.refusal(self.offset, f"`*{anchor}` needs a finished `&{anchor}` above it.")
        node, characters = self._anchors[anchor]
        self._grow(characters, node.height)
        self._add(node, None, characters)

    def _grow(self, characters: int, height: int) -> None:
        self._expanded += characters
        if self._expanded > MAX_EXPANDED_CHARACTERS:
            limit = f"{MAX_EXPANDED_CHARACTERS:,} characters"
            raise self.refusal(
                self.offset, f"Aliases expand the {self._section.noun} past {limit}."
            )
        if len(self._open) + height > MAX_NESTING:
            raise self.refusal(
                self.offset, f"The {self._section.noun} nests more than {MAX_NESTING} deep."
            )

    def _add(self, node: Node, anchor: str | None, characters: int) -> None:
        if anchor is not None:
            self._anchors[anchor] = node, characters
        if not self._open:
            self.root = node
            return
        holder = self._open[-1]
        parent = holder.node
        parent.height = max(parent.height, node.height + 1)
        if isinstance(parent.value, list):
            parent.children[str(len(parent.value))] = node
            parent.value.append(node.value)
        elif holder.key is None:
            holder.key = node
        else:
            self._add_member(parent, holder.key, node)
            holder.key = None

    def _add_member(self, parent: Node, key: Node, member: Node) -> None:
        name = key.value
        if not isinstance(name, str):
            self._flaws.append(key.flaw("A key must be text. Put this one in quotes."))
        elif key.written == "<<":
            self._flaws.append(key.flaw("YAML 1.2 has no merge key `<<`. Write the keys out."))
        elif name in parent.keys:
            first = parent.keys[name].line
            self._flaws.append(key.flaw(f"`{name}` is repeated; it is also on line {first}."))
        else:
            if not member.written and member.height == 0:
                # The parser places an absent value at whatever follows it, often lines below.
                member.line, member.column = key.line, key.column
            parent.keys[name], parent.children[name] = key, member
            parent.value[name] = member.value


def _text(quoted: str) -> str:
    """Joins the escaped surrogate pairs that JSON writers produce."""
    try:
        return quoted.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise ValueError("This text escapes half of a surrogate pair.") from None


def _plain(text: str) -> object:
    """The value of an unquoted scalar, by YAML 1.2's core schema. Raises `ValueError`."""
    if text in _WORDS:
        return _WORDS[text]
    if _OCTAL_OR_HEX.fullmatch(text):
        if (whole := int(text, 0)).bit_length() < 1024:
            return whole
    elif _FLOAT.fullmatch(text):
        if math.isfinite(number := float(text)):
            if number.is_integer() and abs(number) <= MAX_SAFE_INTEGER:
                return int(number)
            return int(text) if _DECIMAL.fullmatch(text) else number
    elif not _NOT_FINITE.fullmatch(text):
        return text
    raise ValueError(f"JSON can't carry the number {text}. If it is text, put it in quotes.")
