"""Finds the greeting that opens a mail, and the name in it."""

from dataclasses import dataclass

import regex

from playfold.agents.bots.edits.vocabulary import (
    NOT_NAMES,
    PHRASES,
    SALUTATIONS,
    SENTENCE_STARTERS,
    TITLES,
    UNSPACED,
)

SLOT = "[name]"

_WORD = regex.compile(
    r"\L<phrases>\b|\L<unspaced>|(?:(?!\L<unspaced>)\w|\b[-'\u2019]\b)+",
    regex.IGNORECASE,
    phrases=PHRASES,
    unspaced=UNSPACED,
)
_COMMAS = ",،、\uff0c"
# Where a greeting may end. The full stop of a title or an initial does not count.
_END = regex.compile(
    r"(?:[,،!:;]+|(?<!\b(?:\L<titles>|\w))\.| [-\u2013—])(?= )|[、。\uff0c\uff01\uff1a]|$",
    regex.IGNORECASE,
    titles=TITLES,
)
_PARTICLES = frozenset({"af", "al", "bin", "da", "de", "del", "den", "di", "la", "van", "von"})
_LONGEST = 80
_WORDS_IF_UNLISTED = 4
"""A line of at most this many words that ends with a comma is a greeting, in any language."""


@dataclass(frozen=True, slots=True)
class Greeting:
    text: str
    name: str
    """The reader's name with any title. Empty if the greeting has none."""
    is_sure: bool
    """False if the name may be a word of the greeting, in a language that is not listed."""

    def with_slot(self, slot: str = SLOT) -> str:
        """The greeting with a placeholder in place of the name."""
        return slot.join(self.text.rsplit(self.name, 1)) if self.name else self.text

    @property
    def form(self) -> str:
        """A placeholder that says how the reader is named."""
        first, *others = self.name.split() or [""]
        if first.casefold().rstrip(".") in TITLES:
            return "[title and name]"
        return "[full name]" if others else "[first name]"


def find(line: str) -> Greeting | None:
    """The greeting that the line starts with, if any. More text may follow it."""
    if len(line) <= _LONGEST and line.endswith(tuple(_COMMAS)):
        words = _WORD.findall(line)
        if _is_greeting(line) or 0 < len(words) <= _WORDS_IF_UNLISTED:
            return _with_name(line)
    ends = (found.end() for found in _END.finditer(line[: _LONGEST + 1]))
    found = [_with_name(line[:end]) for end in ends if end <= _LONGEST and _is_greeting(line[:end])]
    # "Hello, Kari!" goes on past its comma, and "Hello Kari, Ola called." does not.
    return next((one for one in found if one.name), found[0] if found else None)


def _is_greeting(text: str) -> bool:
    words = _WORD.findall(text)
    return any(word.casefold() in SALUTATIONS for word in words) and all(map(_fits, words))


def _fits(word: str) -> bool:
    """Whether a greeting can have the word: a listed one, or part of a name."""
    if word.casefold() in NOT_NAMES or word in _PARTICLES:
        return True
    return _may_be_name(word) and not word.islower()


def _may_be_name(word: str) -> bool:
    lower = word.casefold()
    return word[0].isalpha() and lower not in NOT_NAMES and lower not in SENTENCE_STARTERS


def _with_name(text: str) -> Greeting:
    words = list(_WORD.finditer(text))
    is_listed = any(word[0].casefold() in SALUTATIONS for word in words)
    if not is_listed and len(words) > 1 and words[0][0].casefold() not in TITLES:
        del words[0]  # The salutation of another language.
    names = [word for word in words if _may_be_name(word[0])]
    # A name may have been typed in lower case, but "Hi lovely people," has none.
    if not (is_listed and (len(names) == 1 or text.islower())):
        names = [word for word in names if not word[0].islower()]
    name = text[names[0].start() : names[-1].end()] if names else ""
    return Greeting(text, name, is_sure=not name or (is_listed and name[0].isupper()))
