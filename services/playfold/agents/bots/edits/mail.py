"""Reads a mail into its greeting, the rest of the sender's own text, and what it quotes."""

import unicodedata
from dataclasses import dataclass
from itertools import takewhile

import regex

from playfold.agents.bots.edits import greetings, quotes
from playfold.agents.bots.edits.greetings import Greeting
from playfold.agents.bots.invisible import without_hints
from playfold.agents.bots.texts import is_one_line

# No script has over 30 accents on a letter, and normalising takes quadratic time in their number.
_EXCESS_ACCENTS = regex.compile(r"(\p{M}{30})\p{M}+")

_OWN_FIELD = regex.compile(r"(?:subject|emne|ämne|betreff|objet|to|til|cc) ?:", regex.IGNORECASE)

# Changes that a mail client makes as it sends. They are undone, since they are not the sender's.
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019“”", "''\"\"")
_BULLET = regex.compile(r"^[*•] ")
_LINK_TARGET = regex.compile(r"(?<=\S) ?<(?:mailto:|tel:|https?://)[^<>\s]{1,2000}>")
_DEVICE_SIGNATURE = regex.compile(
    r"(?:sent (?:from|with)|sendt fra|skickat från|von meinem|envoyé de|enviado desde) .{0,20}"
    r"(?:iphone|ipad|android|galaxy|outlook|proton|mail for).{0,30}|\w+( \w+)? outlook f\w+ \w+",
    regex.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Mail:
    greeting: Greeting | None
    body: list[str]
    quoted: list[str]

    @property
    def unspaced(self) -> str:
        """The sender's own text in a form that wrapping does not change."""
        return "".join([self.greeting.text if self.greeting else "", *self.body]).replace(" ", "")


def read(text: str) -> Mail:
    own, quoted = quotes.split(_without_own_header(_normalised_lines(text)))
    own = [_as_typed(line) for line in own]
    first = next((number for number, line in enumerate(own) if line), 0)
    greeting = greetings.find(own[first])
    if greeting and is_one_line(greeting.text):
        own[first] = own[first].removeprefix(greeting.text).lstrip()
        return Mail(greeting, own, quoted)
    return Mail(None, own, quoted)


def _normalised_lines(text: str) -> list[str]:
    """Splits a mail into lines, with its Unicode form, spacing and line endings normalised."""
    text = unicodedata.normalize("NFC", _EXCESS_ACCENTS.sub(r"\1", without_hints(text)))
    # Any other separator is a space, or a stranger could start a line with no `>` inside a quote.
    return [" ".join(line.split()) for line in text.split("\n" if "\n" in text else "\r")]


def _without_own_header(lines: list[str]) -> list[str]:
    """Blanks leading Subject: and To: lines, unless another field shows it is a forwarded mail."""
    header = list(takewhile(_OWN_FIELD.match, lines))
    rest = lines[len(header) :]
    return lines if rest and regex.match(r"[\w -]+:", rest[0]) else [""] * len(header) + rest


def _as_typed(line: str) -> str:
    line = _BULLET.sub("- ", _LINK_TARGET.sub("", line.translate(_STRAIGHT_QUOTES)))
    return "" if _DEVICE_SIGNATURE.fullmatch(line) else line
