"""Errors in a document, each with its line and column."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

MAX_FLAWS = 100
MAX_MESSAGE_CHARACTERS = 600


@dataclass(frozen=True, slots=True, order=True)
class Flaw:
    """Lines and columns count from 1, in the file as it was sent. A column counts characters."""

    line: int
    column: int
    message: str

    def as_json(self) -> dict[str, str | int]:
        """The flaw as an item of `errors` in an HTTP error response."""
        return {"detail": self.message, "line": self.line, "column": self.column}

    def __str__(self) -> str:
        return f"{self.line}:{self.column}: {self.message}"


class Flawed(Exception):
    """A document was refused. Sending it again can't help."""

    def __init__(self, flaws: Iterable[Flaw]) -> None:
        self.flaws = in_order(flaws)
        super().__init__(self.flaws)

    def __str__(self) -> str:
        return "\n".join(map(str, self.flaws))


def in_order(flaws: Iterable[Flaw]) -> list[Flaw]:
    """Sorts flaws by position, drops repeats, and limits their number and length."""
    return [
        Flaw(flaw.line, flaw.column, shorten(flaw.message, MAX_MESSAGE_CHARACTERS))
        for flaw in sorted(set(flaws))[:MAX_FLAWS]
    ]


def shorten(text: str, limit: int) -> str:
    """Cuts out the middle of a long text, since a message ends with what is wrong."""
    if len(text) <= limit:
        return text
    head = limit // 2
    return f"{text[:head]}…{text[head + 1 - limit :]}"


def suggestion(word: str, known: Iterable[str]) -> str:
    """A "Did you mean" sentence to append to a message, or "" if no known word is close."""
    close = get_close_matches(word[:40], known, n=1, cutoff=0.75)
    return f" Did you mean `{close[0]}`?" if close else ""
