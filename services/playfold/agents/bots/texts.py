"""Validates a bot's texts, makes their keys, and finds the stored ones that can be erased."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable

from playfold.agents.bots.invisible import first_hidden, without_hints
from playfold.agents.bots.model import Bot
from playfold.platform.problems import InvalidInput

MAX_MEMORY = 500
MAX_WHY = 2000
MAX_INSTRUCTIONS = 65_536
MAX_INSTRUCTION_LINES = 2000

ERASED = "(deleted)"

_SLACK = 4
"""A text of over this many times its limit is refused as it is, without the work of cleaning it."""
_NAMES = {"/instructions": "The instructions", "/why": "The reason"}


def memory_text(given: str) -> str:
    """Validates a memory's text, and returns the normal form in which it is compared and kept."""
    text = given = given.strip()
    if len(given) <= _SLACK * MAX_MEMORY:
        text = unicodedata.normalize("NFC", without_hints(given).strip())
    if not 0 < len(text) <= MAX_MEMORY:
        raise InvalidInput.at(
            "/text", f"A memory has 1 to {MAX_MEMORY} characters, not {len(text):,}."
        )
    if (at := _first_unfit_for_a_line(given)) is not None:
        raise InvalidInput.at(
            "/text", f"A memory is one line of visible text, but {_describe(given, at)}."
        )
    return text


def is_one_line(text: str) -> bool:
    return _first_unfit_for_a_line(text) is None


def prose(given: str, pointer: str, limit: int) -> str:
    """Validates a text of several lines, and returns it with line feeds as its line endings."""
    given, name = given.replace("\r\n", "\n").replace("\r", "\n"), _NAMES[pointer]
    text = without_hints(given) if len(given) <= _SLACK * limit else given
    if not text.strip():
        raise InvalidInput.at(pointer, f"{name} must not be empty.")
    if len(text) > limit or text.count("\n") >= MAX_INSTRUCTION_LINES:
        most = f"{limit:,} characters on {MAX_INSTRUCTION_LINES:,} lines"
        raise InvalidInput.at(pointer, f"{name} may have {most}.")
    if (at := first_hidden(given)) is not None:
        raise InvalidInput.at(pointer, f"{name} must be visible text, but {_describe(given, at)}.")
    return text


def digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def text_key(playbook: str, bot: str, sequence: int, id: str) -> str:
    """The key on the texts topic for a text that is written by the amendment at `sequence`."""
    return f"{playbook}/{bot}/{sequence}/{id}"


def sequence_of(key: str) -> int:
    return int(key.split("/")[2])


def unwanted(bot: Bot, keys: Iterable[str]) -> list[str]:
    """The stored texts that the bot does not use, and that no pending amendment can name.

    A text is stored before the amendment that uses it, so an unused text may be about to be used.
    Once the bot is past the sequence in the text's key, that amendment is applied or never will be.
    """
    kept = bot.texts()
    return [key for key in keys if sequence_of(key) < bot.sequence and key not in kept]


def _first_unfit_for_a_line(text: str) -> int | None:
    line_end = re.search("[\n\r]", text)
    return line_end.start() if line_end else first_hidden(text)


def _describe(text: str, at: int) -> str:
    *lines, before = text[:at].split("\n")
    line = f" of line {len(lines) + 1:,}" if lines else ""
    return f"character {len(before) + 1:,}{line} is U+{ord(text[at]):04X}"
