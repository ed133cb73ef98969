"""Decides whether two texts say the same, whatever their case, punctuation and spacing."""

from dataclasses import dataclass
from typing import Self

import regex
from rapidfuzz.distance import OSA

# Unlike `re`, `regex` counts the vowel signs of scripts such as Devanagari as part of a word.
_WORD = regex.compile(r"(?:[\p{L}\p{M}\p{N}]|(?<=\d)[.,](?=\d))+")
_EMOJI = regex.compile(r"\p{Extended_Pictographic}")
_SHORTEST_WITH_TYPO = 5


@dataclass(frozen=True, slots=True)
class Spelling:
    text: str
    words: list[str]
    key: str
    """Its letters and digits in lower case, or its emoji if it has none."""

    @classmethod
    def of(cls, text: str) -> Self:
        words = _WORD.findall(text.casefold()) or _EMOJI.findall(text)
        return cls(text, words, "".join(words))

    def matches(self, other: Self) -> bool:
        """Whether they have the same key, or would have but for one typo."""
        if self.key == other.key:
            return True
        if len(self.words) != len(other.words):
            return False
        return OSA.distance(self.key, other.key, score_cutoff=1) == 1 and all(
            a == b or _may_be_typo(a, b) for a, b in zip(self.words, other.words, strict=True)
        )


def key(text: str) -> str:
    return Spelling.of(text).key


def _may_be_typo(a: str, b: str) -> bool:
    """Not in numbers or short words, where one character changes the meaning: "now" and "not"."""
    return min(len(a), len(b)) >= _SHORTEST_WITH_TYPO and a[0] == b[0] and (a + b).isalpha()
