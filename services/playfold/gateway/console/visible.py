"""Users' text as HTML in which every character can be seen.

An owner accepts what they read. Text that a model would read and a person would not, such as
Unicode's tag characters, or that reads in another order than it is stored, has to show.
"""

import re

from markupsafe import Markup, escape

from playfold.agents.bots.invisible import SEQUENCE

_UNUSUAL = re.compile(rf"{SEQUENCE}|[^\t\n -~]")
# Letters and marks that draw nothing, which `isprintable` lets through: joiners, fillers, the
# empty Braille cell and variation selectors.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
_NO_BREAK_SPACES = "\u00a0\u202f"


def visible(text: str) -> Markup:
    # `<mark>` has no attributes, so it adds no quote that could end an HTML attribute around it.
    return Markup(_UNUSUAL.sub(_shown, escape(text)))


def hides_something(text: str) -> bool:
    return any(_is_unseen(found) for found in _UNUSUAL.finditer(text))


def _shown(found: re.Match[str]) -> str:
    if not _is_unseen(found):
        return found[0]
    return "".join(f"<mark>U+{ord(character):04X}</mark>" for character in found[0])


def _is_unseen(found: re.Match[str]) -> bool:
    character = found[0][0]
    if character in _NO_BREAK_SPACES:
        return False
    return not character.isprintable() or bool(_BLANK.match(character))
