"""What a text may hold, and when one that is stored can be erased."""

import hashlib
import re
import unicodedata

from playfold.bots.fold import Bots
from playfold.problems import Cause, InvalidInput

MAX_MEMORY = 500
MAX_WHY = 2000
MAX_INSTRUCTIONS = 65_536
MAX_INSTRUCTION_LINES = 2000

ERASED = "(deleted)"

# A model reads these and a person does not see them, so the owner could not accept them knowingly:
# the controls, the line and paragraph separators, and what Unicode calls ignorable by default.
_UNSEEN = (
    "\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    "\u200b-\u200f\u2028-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0"
    "\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
# Emoji and several scripts need a selector or a joiner, directly after a character of their own.
_NEEDED = f"[^\0-\x7f{_UNSEEN}][\ufe0e\ufe0f]?[\u200c\u200d]?|[0-9#*]\ufe0f\u20e3"
_NOT_IN_A_TEXT = re.compile(f"{_NEEDED}|([{_UNSEEN}])")
_NOT_IN_A_LINE = re.compile(f"{_NEEDED}|([\n\r{_UNSEEN}])")


def memory_text(text: str) -> str:
    """The one form in which a memory is compared and kept."""
    text = unicodedata.normalize("NFC", text.removeprefix("\ufeff").strip())
    if not 0 < len(text) <= MAX_MEMORY:
        raise _wrong("/text", f"A memory has 1 to {MAX_MEMORY} characters, not {len(text):,}.")
    if found := _first(_NOT_IN_A_LINE, text):
        raise _wrong("/text", f"A memory is one line of visible text, but {_place(found)}.")
    return text


def is_one_line(text: str) -> bool:
    return not _first(_NOT_IN_A_LINE, text)


def prose(text: str, pointer: str, limit: int) -> str:
    """A text of several lines, with line feeds for their ends."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    name = pointer.lstrip("/")
    if len(text) > limit or text.count("\n") >= MAX_INSTRUCTION_LINES:
        most = f"{limit:,} characters on {MAX_INSTRUCTION_LINES:,} lines"
        raise _wrong(pointer, f"`{name}` may have {most}.")
    if found := _first(_NOT_IN_A_TEXT, text):
        raise _wrong(pointer, f"`{name}` must be visible text, but {_place(found)}.")
    return text


def digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def text_key(playbook: str, bot: str, sequence: int, id: str) -> str:
    """For a text that an amendment with this sequence brings."""
    return f"{playbook}/{bot}/{sequence}/{id}"


def unwanted(bots: Bots, keys: list[str]) -> list[str]:
    """The texts that no bot has or can come to have.

    A text is stored before its amendment, so it may be on its way. Once the bot has moved past its
    sequence, that amendment has won or never will, and no clock is needed to tell.
    """
    kept: dict[tuple[str, str], set[str]] = {}
    found = []
    for key in keys:
        playbook, name, sequence, _ = key.split("/")
        if (bot := bots.find(playbook, name)) and int(sequence) < bot.sequence:
            if (playbook, name) not in kept:
                kept[playbook, name] = bot.texts()
            if key not in kept[playbook, name]:
                found.append(key)
    return found


def _first(forbidden: re.Pattern[str], text: str) -> re.Match[str] | None:
    return next((found for found in forbidden.finditer(text) if found[1]), None)


def _place(found: re.Match[str]) -> str:
    *lines, before = found.string[: found.start()].split("\n")
    line = f" of line {len(lines) + 1:,}" if lines else ""
    return f"character {len(before) + 1:,}{line} is U+{ord(found[0]):04X}"


def _wrong(pointer: str, rule: str) -> InvalidInput:
    return InvalidInput(rule, [Cause(rule, pointer)])
