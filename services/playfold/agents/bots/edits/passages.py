"""Cuts text into passages: sentences, and lines that are not sentences, such as a sign-off."""

import re
from collections.abc import Container, Iterator
from itertools import pairwise

from playfold.agents.bots.edits.vocabulary import ABBREVIATIONS

_CLOSERS = "\"'»«”“\u2019)」"
_STOPS = ".!?…؟।"
_WIDE_STOPS = "。\uff01\uff1f"
_AFTER_WIDE_STOP = re.compile(f"(?<=[{_WIDE_STOPS}])(?![{_WIDE_STOPS}{_CLOSERS}]) ?")
_LIST_ITEM = re.compile(r"(?:[-*•]|\d+[.)]) ")
_NARROWEST_WRAP = 40

Pair = tuple[str, str]


def word_pairs(lines: list[str]) -> Iterator[Pair]:
    """The words that follow each other in running text: on one line, or across a wrap."""
    for line in lines:
        yield from pairwise(line.split())
    for above, line in pairwise(lines):
        if above and line and _is_wrapped(above, line):
            yield _across(above, line)


def passages(lines: list[str], running: Container[Pair] = ()) -> list[str]:
    """A line break between a pair of words in `running` is taken for a space."""
    unwrapped: list[list[str]] = []
    for above, line in pairwise(["", *lines]):
        if above and line and _across(above, line) in running:
            unwrapped[-1].append(line)
        elif line:
            unwrapped.append([line])
    return [sentence for parts in unwrapped for sentence in _sentences(" ".join(parts))]


def is_sentence(passage: str) -> bool:
    return passage.rstrip(_CLOSERS).endswith(tuple(_STOPS + _WIDE_STOPS))


def _across(above: str, line: str) -> Pair:
    return above.split()[-1], line.split()[0]


def _is_wrapped(above: str, line: str) -> bool:
    last, first = _across(above, line)
    if _LIST_ITEM.match(line):
        return False
    is_prose = len(line) >= _NARROWEST_WRAP or any(map(is_sentence, line.split()))
    if is_sentence(last):
        return is_prose and not _ends_sentence(last, first)
    if len(above) + len(first) >= _NARROWEST_WRAP:
        return is_prose or first.islower()
    # A sentence goes on in lower case, but so does a mail address under a name.
    return first.islower() and first.rstrip(",.!?").isalpha()


def _sentences(line: str) -> Iterator[str]:
    for part in _AFTER_WIDE_STOP.split(line):
        words, start = part.split(), 0
        for end, pair in enumerate(pairwise(words), 1):
            if _ends_sentence(*pair) and not (end == 1 and _LIST_ITEM.match(part)):
                yield " ".join(words[start:end])
                start = end
        if words:
            yield " ".join(words[start:])


def _ends_sentence(word: str, following: str) -> bool:
    if not word.endswith("."):
        return is_sentence(word)
    stem = word[:-1].lstrip("(")
    if stem.casefold() in ABBREVIATIONS or (len(stem) == 1 and stem.isupper()):
        return False
    # "kl. 10" and "3. mars" go on.
    return not (following[0].islower() or following[0].isdigit()) or (
        len(stem) > 3 and stem.isalpha()
    )
