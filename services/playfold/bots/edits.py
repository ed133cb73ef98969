"""Learning from what a person changed in a bot's drafts, by counting and with no model."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass

import msgspec
from rapidfuzz.distance import Indel

from playfold.bots.commands import RecordEdit, Suggested
from playfold.bots.desk import Desk
from playfold.bots.model import EDITS_COMPARED
from playfold.bots.texts import MAX_MEMORY, digest, is_one_line

AGREEING = 3
MAX_OPEN_SUGGESTIONS = 50
_LINES_KEPT = 200
_QUOTE = 400
"""The most characters of mail that a memory has room for."""


class Edit(msgspec.Struct, frozen=True):
    """What is kept of an edit: its differences, and not the mail."""

    opening: str | None
    opening_became: str | None
    """None if the opening line stayed, or if it went with nothing in its place."""
    removed: list[str]
    added: list[str]


@dataclass(frozen=True, slots=True)
class Suggestion:
    text: str
    why: str
    marks: tuple[str, ...]
    """What it is about. Nothing is suggested about the same again."""


def record(desk: Desk, id: str, edit: Edit | None) -> list[str]:
    """Gives the ids of the cards that the edit makes."""
    bot = desk.bot
    if edit is None or id in bot.edits:
        return []
    texts = (desk.texts[key] for key in bot.edits.values() if key in desk.texts)
    edits = [*(msgspec.json.decode(text, type=Edit) for text in texts), edit][-EDITS_COMPARED:]
    room = MAX_OPEN_SUGGESTIONS - sum(card.kind == "memory" for card in bot.open_cards())
    cards = tuple(
        Suggested(desk.short_id("c"), desk.write(one.text), desk.write(one.why), one.marks)
        for one in suggestions(edits, bot.suggested)[:room]
    )
    desk.amend(
        RecordEdit, edit=id, text=desk.write(msgspec.json.encode(edit).decode()), cards=cards
    )
    return [card.card for card in cards]


def compare(draft: str, sent: str) -> Edit | None:
    before, after = _lines(draft), _lines(sent)
    if before == after:
        return None
    removed, added = Counter(before) - Counter(after), Counter(after) - Counter(before)
    opening, became = before[0] if before else "", None
    if (
        before
        and after
        and opening in removed
        and after[0] in added
        and not _pushed(opening, after)
    ):
        became = after[0]
        removed, added = removed - Counter([opening]), added - Counter([became])
    return Edit(
        opening if _quotable(opening) else None,
        became if became and _quotable(became) else None,
        # Signatures stand last, so it is the start of a long list that is cut.
        [line for line in removed if _quotable(line)][-_LINES_KEPT:],
        [line for line in added if _quotable(line)][-_LINES_KEPT:],
    )


def suggestions(edits: Sequence[Edit], made: Container[str]) -> list[Suggestion]:
    found = list(_openings(edits, made))
    for lines, count, marks in _agreed(edits, "removed", lambda edit: edit.removed, made):
        text = f"When you write mail, leave out {_named(lines)}, which the user deletes."
        found.append(Suggestion(text, _why(f"removed {_quoted(lines)}", count), marks))
    for lines, count, marks in _agreed(edits, "added", lambda edit: edit.added, made):
        text = f"When you write mail, include {_named(lines)}, which the user adds."
        found.append(Suggestion(text, _why(f"added {_quoted(lines)}", count), marks))
    return found


def _openings(edits: Sequence[Edit], made: Container[str]) -> Iterator[Suggestion]:
    outcomes: dict[str, list[str | None]] = defaultdict(list)
    for edit in edits:
        if edit.opening:
            outcomes[edit.opening].append(edit.opening_became)
    for old, (new, *others) in outcomes.items():
        if new and len(others) + 1 >= AGREEING and set(others) == {new}:
            text = f"Open mail with «{new}» instead of «{old}», as the user does."
            why, mark = _why(f"changed «{old}» to «{new}»", len(others) + 1), _mark(old, new)
            if mark not in made and len(text) <= MAX_MEMORY:
                yield Suggestion(text, why, (mark,))


def _agreed(
    edits: Sequence[Edit], how: str, lines_of: Callable[[Edit], list[str]], made: Container[str]
) -> Iterator[tuple[list[str], int, tuple[str, ...]]]:
    """Lines that stand in just the same edits go together, as many as one memory can quote."""
    where: dict[str, list[int]] = defaultdict(list)
    for number, edit in enumerate(edits):
        for line in lines_of(edit):
            where[line].append(number)
    together: dict[tuple[int, ...], list[list[str]]] = defaultdict(lambda: [[]])
    for line, numbers in where.items():
        if len(numbers) >= AGREEING and _mark("", how, line) not in made:
            groups = together[tuple(numbers)]
            if groups[-1] and len(_quoted([*groups[-1], line])) > _QUOTE:
                groups.append([])
            groups[-1].append(line)
    for agreeing, groups in together.items():
        for lines in groups:
            yield lines, len(agreeing), tuple(_mark("", how, line) for line in lines)


def _pushed(opening: str, after: list[str]) -> bool:
    """Whether it was only touched up, and has moved down for a line that was put before it."""
    return len(after) > 1 and Indel.normalized_similarity(opening, after[1]) > 0.7


def _lines(mail: str) -> list[str]:
    lines = re.split(r"\r\n|[\n\r]", unicodedata.normalize("NFC", mail.removeprefix("\ufeff")))
    return [line.strip() for line in lines if line.strip()]


def _quotable(line: str) -> bool:
    return 0 < len(line) <= _QUOTE and is_one_line(line)


def _mark(*about: str) -> str:
    return digest(*about)[:16]


def _quoted(lines: list[str]) -> str:
    *first, last = (f"«{line}»" for line in lines)
    return f"{', '.join(first)} and {last}" if first else last


def _named(lines: list[str]) -> str:
    return f"the line{'s' * (len(lines) > 1)} {_quoted(lines)}"


def _why(did: str, count: int) -> str:
    return f"In {count} of your recent edits you {did}."
