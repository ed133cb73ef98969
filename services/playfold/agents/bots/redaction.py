"""Hides an erased memory's text in whatever is read from the records of runs.

`references.py` catches only exact copies of a text that is already a memory. But a user tells the
bot a fact before that, and a model repeats a code, such as a PIN, in words of its own. So erasing a
memory leaves a fingerprint: hashes of its words, and of each code in it. Whatever matches one is
replaced as the record is read.
"""

import hashlib
import json
import math
import re
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from playfold.agents.bots.commands import Fingerprint, Phrase
from playfold.agents.bots.invisible import without_hints
from playfold.agents.bots.references import References, rewrite_scalars
from playfold.agents.bots.texts import ERASED

RECORD_MS = 30 * 86_400_000
"""How long after a run's start its record, or a test's result, may be read."""
FINGERPRINT_MS = RECORD_MS + 86_400_000

_SHORTEST_CODE = 4
_YEAR_TIME_OR_PRICE = re.compile(r"\W*(?:(?:19|20)\d\d|\d{1,3}[.,:]\d\d)\W*")
# Scripts that put no spaces between words are matched a character at a time. JSON inside a string
# has line breaks and quotation marks as escapes, which must not join the next word.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_WORD = re.compile(rf"\\(?:[nrt]|u20\w\w|u00[ab]\w)|([{_UNSPACED}]|[^\W_{_UNSPACED}]++)")
_CHUNK = re.compile(rf"[^\s={_UNSPACED}]+")


class _Match(NamedTuple):
    start: int
    end: int
    digest: bytes


def phrases_of(text: str, *, shortest: int, codes: bool) -> tuple[Phrase, ...]:
    """Hashes of the whole text, if it has `shortest` bytes of words, and of its codes if asked."""
    parts = dict.fromkeys(_codes_in(text) if codes else (), False)
    if len("".join(_words(text)).encode()) >= shortest:
        parts |= dict.fromkeys((text, json.dumps(text)), True)
    phrases = (
        Phrase(_anchor(words[0]), len(words), _digest(words), whole)
        for part, whole in parts.items()
        if (words := _words(part))
    )
    return tuple(dict.fromkeys(phrases))


class Redactor:
    """Resolves the references in a record, and replaces what it quotes of erased memories."""

    def __init__(
        self, texts: Mapping[str, str], kept: Iterable[str], erased: Iterable[Fingerprint]
    ) -> None:
        """`texts` has the bot's memories by key, and `kept` the texts that the bot still uses."""
        self._references = References(texts)
        self._lengths: dict[int, set[int]] = defaultdict(set)
        self._erased_at: dict[bytes, float] = {}
        for one in erased:
            for phrase in one.phrases:
                self._lengths[phrase.first].add(phrase.words)
                known = self._erased_at.get(phrase.digest, 0)
                self._erased_at[phrase.digest] = math.inf if phrase.whole else max(known, one.time)
        # What was added again, or lives on in a corrected memory, is not erased.
        for match in [match for text in kept for match in self._matches(text)]:
            self._erased_at.pop(match.digest, None)

    def text(self, text: str, began: int) -> str:
        """Redacts a text of a run that started at `began`.

        A memory's whole text is always hidden. A code is hidden only if it was erased after the
        run began, since a later run cannot have had it from the memory.
        """
        text = self._references.resolve(text)
        if not self._erased_at:
            return text
        plain, pieces, end = unicodedata.normalize("NFC", without_hints(text)), [], 0
        for match in self._matches(plain):
            if self._erased_at[match.digest] >= began:
                pieces += [plain[end : match.start], ERASED] if match.start >= end else []
                end = max(end, match.end)
        return "".join([*pieces, plain[end:]]) if pieces else text

    def finds(self, text: str) -> bool:
        return self.text(text, 0) != text

    def json(self, value_json: bytes, began: int) -> bytes:
        return rewrite_scalars(value_json, lambda text: self.text(text, began), numbers=True)

    def _matches(self, text: str) -> Iterator[_Match]:
        """Finds the erased phrases in a text, in the order of their starts. They may overlap."""
        found = [word for word in _WORD.finditer(text) if word[1]]
        words = [word[1].casefold() for word in found]
        for first, word in enumerate(words):
            for length in self._lengths.get(_anchor(word), ()):
                phrase = words[first : first + length]
                if (digest := _digest(phrase)) in self._erased_at:
                    yield _Match(found[first].start(), found[first + len(phrase) - 1].end(), digest)


def _words(text: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(text) if word]


def _codes_in(text: str) -> Iterator[str]:
    """Each word with a digit or an `@`, such as a PIN or a mail address, and each long number."""
    for part in (*_CHUNK.findall(text), *re.findall(r"\b\d+\b", text)):
        is_long = len("".join(_words(part))) >= _SHORTEST_CODE
        if is_long and re.search(r"[\d@]", part) and not _YEAR_TIME_OR_PRICE.fullmatch(part):
            yield part


def _anchor(word: str) -> int:
    """A hash of a phrase's first word, for finding it. It is too short to give the word away."""
    return zlib.crc32(word.encode()) & 0xFFFF


def _digest(words: Sequence[str]) -> bytes:
    return hashlib.sha256(" ".join(words).encode()).digest()[:8]
