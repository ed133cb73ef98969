"""Finds a Markdown document's front matter and body, however the file was saved or pasted."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

from playfold.engine.documents.flaws import Flaw, Flawed

MAX_DOCUMENT_BYTES = 65_536

_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})[^`]*")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Section:
    """Whole lines of a document, each ending in a line feed."""

    text: str
    first_line: int
    noun: str = "front matter"
    """What messages call it, if it is read as YAML."""

    def place(self, offset: int) -> tuple[int, int]:
        """The line and column, in the document, of a character of this section."""
        offset = max(min(offset, len(self.text) - 1), 0)
        row = bisect_right(self._line_starts, offset) - 1
        return self.first_line + row, offset - self._line_starts[row] + 1

    def offset(self, line: int, column: int) -> int:
        return self._line_starts[line - self.first_line] + column - 1

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]


def split(source: str) -> tuple[Section, Section]:
    """Splits a document into its front matter and its body. Raises `Flawed`."""
    lines, start, end = _unfenced(source)
    rules = (row for row in range(start, end) if lines[row].rstrip() == "---")
    if next(rules, None) != start:
        raise _refusal(start, "A document begins with a line of `---`, then its YAML front matter.")
    rule = next(rules, None)
    if rule is None:
        raise _refusal(start, "The front matter that begins here needs a line of `---` to end it.")
    return _section(lines, start + 1, rule), _section(lines, rule + 1, end)


def whole(source: str) -> Section:
    """All of a document that has no front matter, such as a workflow. Raises `Flawed`."""
    return _section(*_unfenced(source))


def _unfenced(source: str) -> tuple[list[str], int, int]:
    """The lines, and the range of them that is left without a code fence and blank lines."""
    lines = _lines(source)
    start, end = _without_blanks(lines, 0, len(lines))
    if start < end and (fence := _FENCE.fullmatch(lines[start])):
        closing = lines[end - 1].strip()
        if end - start < 2 or not closing.startswith(fence[1]) or closing.strip(fence[1][0]):
            raise _refusal(start, f"This code fence needs a closing {fence[1]} as the last line.")
        start, end = _without_blanks(lines, start + 1, end - 1)
    if start == end:
        raise _refusal(0, "The document is empty.")
    return lines, start, end


def _lines(source: str) -> list[str]:
    size = len(source.encode(errors="surrogatepass"))
    if size > MAX_DOCUMENT_BYTES:
        raise _refusal(0, f"The document is {size:,} bytes; the limit is {MAX_DOCUMENT_BYTES:,}.")
    lines = re.split(r"\r\n|\r|\n", source.lstrip("\ufeff"))
    for row, line in enumerate(lines):
        if found := _NOT_TEXT.search(line):
            message = f"U+{ord(found[0]):04X} is not text. Save the document as UTF-8."
            raise Flawed([Flaw(row + 1, found.start() + 1, message)])
    return lines


def _without_blanks(lines: list[str], start: int, end: int) -> tuple[int, int]:
    filled = [row for row in range(start, end) if lines[row].strip()]
    return (filled[0], filled[-1] + 1) if filled else (start, start)


def _section(lines: list[str], start: int, end: int) -> Section:
    return Section("".join(f"{line}\n" for line in lines[start:end]), start + 1)


def _refusal(row: int, message: str) -> Flawed:
    return Flawed([Flaw(row + 1, 1, message)])
