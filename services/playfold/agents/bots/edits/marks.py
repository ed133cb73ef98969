"""Remembers what was suggested, so that it does not come back in another spelling or form.

A mark is a hash of a passage's `Spelling.key`, and of whether the user removes or adds that
passage. It has nothing to do with the `Mark` on a run. Marks are kept for ever. Those of release
0.1.0 are hashes of exact lines, and still count.
"""

import re
from collections.abc import Container, Iterable, Sequence
from itertools import accumulate
from typing import Literal

from playfold.agents.bots.edits import greetings
from playfold.agents.bots.edits.spelling import Spelling, key
from playfold.agents.bots.texts import digest

Direction = Literal["removed", "added"]
_DIRECTIONS: tuple[Direction, ...] = ("removed", "added")
_LONGEST_RUN = 80
"""About the most words that one card quotes."""


def marks_of(how: Direction, passages: Sequence[str]) -> tuple[str, ...]:
    """One for each passage, and one for all of them written on a single line."""
    keys = [key(passage) for passage in passages]
    return tuple(dict.fromkeys(_mark(how, one) for one in [*keys, "".join(keys)]))


class AlreadySuggested:
    """A hash cannot match a typo, so this also reads the texts of the cards that are still kept."""

    def __init__(self, marks: Container[str], cards: Iterable[str]) -> None:
        self._marks = marks
        self._on_cards: dict[Direction, list[Spelling]] = {how: [] for how in _DIRECTIONS}
        for card in cards:
            quoted = re.findall("«(.+?)»", card)
            for how in _DIRECTIONS:
                spellings = map(Spelling.of, quoted)
                self._on_cards[how] += [s for s in spellings if self._has(how, s.text, s.key)]
            if len(quoted) == 2 and self.has_exact_opening(old=quoted[1], new=quoted[0]):
                for how, line in zip(_DIRECTIONS, reversed(quoted), strict=True):
                    greeting = greetings.find(line)
                    self._on_cards[how].append(
                        Spelling.of(greeting.with_slot() if greeting else line)
                    )

    def has_exact_opening(self, old: str, new: str) -> bool:
        """Whether release 0.1.0 suggested this change of a first line."""
        return _hash(old, new) in self._marks

    def among(self, how: Direction, passages: Sequence[str]) -> set[str]:
        """Those of the passages that were suggested, however they were cut into lines then."""
        words = [word for passage in passages for word in passage.split()]
        keys = [key(word) for word in words]
        starts = [0, *accumulate(len(passage.split()) for passage in passages)]
        # A line began where a passage does, or where another line ended.
        line_starts, covered = set(starts), set[int]()
        for start in range(len(words)):
            if start in line_starts:
                for end in range(start + 1, min(start + _LONGEST_RUN, len(words)) + 1):
                    if self._has(how, " ".join(words[start:end]), "".join(keys[start:end])):
                        covered.update(range(start, end))
                        line_starts.add(end)
        return {
            passage
            for passage, start, end in zip(passages, starts, starts[1:], strict=False)
            if covered.issuperset(range(start, end)) or self.has(how, passage)
        }

    def has(self, how: Direction, passage: str) -> bool:
        spelling = Spelling.of(passage)
        return self._has(how, passage, spelling.key) or any(
            map(spelling.matches, self._on_cards[how])
        )

    def _has(self, how: Direction, line: str, key: str) -> bool:
        return _mark(how, key) in self._marks or _hash("", how, line) in self._marks


def _mark(how: Direction, key: str) -> str:
    return _hash("key", how, key)


def _hash(*parts: str) -> str:
    return digest(*parts)[:16]
