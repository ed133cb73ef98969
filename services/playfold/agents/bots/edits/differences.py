"""Compares a draft with the mail that was sent, passage by passage."""

from typing import NamedTuple

import msgspec
import regex

from playfold.agents.bots.edits import mail
from playfold.agents.bots.edits.greetings import SLOT, Greeting
from playfold.agents.bots.edits.passages import is_sentence, passages, word_pairs
from playfold.agents.bots.edits.spelling import Spelling, key
from playfold.agents.bots.texts import is_one_line

MAX_QUOTED = 400
"""The most characters of mail that a memory has room for."""
_PASSAGES_KEPT = 30
_SHORT_PHRASE = 4
"""The most words in a stock phrase, such as a sign-off."""


class Edit(msgspec.Struct, frozen=True):
    """What is kept of an edit: its differences, and not the mail."""

    opening: str | None
    """The draft's greeting."""
    opening_became: str | None
    """None if the greeting stayed, or if it went with nothing in its place."""
    removed: list[str]
    added: list[str]
    swaps: list[tuple[list[str], list[str]]] | None = None
    """Pairs of removed passages and the added ones that took their place.

    None in an edit that release 0.1.0 stored, which has whole lines, quoted ones too.
    """


class _Place(NamedTuple):
    """Where a change is, by the passages above it that both mails have."""

    sentence: str
    """The nearest such passage that is longer than a stock phrase."""
    passage: str
    """The nearest such passage of any length."""


def compare(draft: str, sent: str) -> Edit | None:
    """The differences, or None if the sender's own text is the same in both or missing from one.

    Long mail takes a while, so a server calls this in a thread.
    """
    before, after = mail.read(draft), mail.read(sent)
    if not (before.unspaced and after.unspaced) or before.unspaced == after.unspaced:
        return None
    return _differences(before, after)


def encode(edit: Edit) -> str:
    return msgspec.json.encode(edit).decode()


def decode(text: str) -> Edit:
    edit = msgspec.json.decode(text, type=Edit)
    if edit.swaps is not None:
        return edit
    # Release 0.1.0 stored it. Its lines are compared again, as two mails, to drop the quoted ones.
    first = edit.opening or ""
    stayed = "" if first in edit.removed else first
    draft = [stayed, *edit.removed[:_PASSAGES_KEPT]]
    sent = [edit.opening_became or stayed, *edit.added[:_PASSAGES_KEPT]]
    return _differences(mail.read("\n".join(draft)), mail.read("\n".join(sent)))


def _differences(before: mail.Mail, after: mail.Mail) -> Edit:
    # A line break counts as a wrap if the text runs on there in either mail, so both are cut alike.
    running = {*word_pairs(before.body), *word_pairs(after.body)}
    old, new = passages(before.body, running), passages(after.body, running)
    quoted = key(" ".join(before.quoted + after.quoted))
    removed = _changes(old, new, before.greeting, quoted)
    added = _changes(new, old, after.greeting, quoted)
    swaps = _swaps(removed, added)
    match before.greeting, after.greeting:
        case Greeting(text=opening), Greeting(text=became):
            return Edit(opening, became if became != opening else None, [*removed], [*added], swaps)
        case Greeting() as gone, None:
            return Edit(gone.text, None, [gone.with_slot(), *removed], [*added], swaps)
        case None, Greeting() as come:
            return Edit(None, None, [*removed], [come.with_slot(), *added], swaps)
    return Edit(None, None, [*removed], [*added], swaps)


def _changes(
    these: list[str], others: list[str], greeting: Greeting | None, quoted: str
) -> dict[str, _Place]:
    """The passages that the other mail lacks, each with its place."""
    shared, place, changes = set(others), _Place("", ""), {}
    for passage in these:
        if passage not in shared:
            changes[passage] = place
        elif is_sentence(passage) or len(passage.split()) > _SHORT_PHRASE:
            place = _Place(passage, passage)
        else:
            place = _Place(place.sentence, passage)
    # Of a long list the end is kept, since that is where signatures are.
    last = list(changes)[-_PASSAGES_KEPT:]
    slotted = {text: _without_name(text, greeting) for text in last if not _is_copied(text, quoted)}
    return {new: changes[text] for text, new in slotted.items() if _is_quotable(new)}


def _without_name(passage: str, greeting: Greeting | None) -> str:
    """Puts a slot where a sentence addresses the reader, as in "Thank you, Kari!"."""
    if not (greeting and greeting.name and greeting.is_sure and is_sentence(passage)):
        return passage
    return regex.sub(rf"\b{regex.escape(greeting.name)}(?=[,.!?])", SLOT, passage)


def _is_copied(passage: str, quoted: str) -> bool:
    """Whether it also occurs in the quoted text, and is too long to do so by chance."""
    spelling = Spelling.of(passage)
    return len(spelling.words) > _SHORT_PHRASE and spelling.key in quoted


def _is_quotable(passage: str) -> bool:
    return len(passage) <= MAX_QUOTED and is_one_line(passage) and bool(key(passage))


def _swaps(
    removed: dict[str, _Place], added: dict[str, _Place]
) -> list[tuple[list[str], list[str]]]:
    """Pairs removed and added passages by place. Changes around an unchanged name are one swap."""
    both = set(removed.values()) & set(added.values())

    def below(sentence: str, changes: dict[str, _Place]) -> list[str]:
        return [text for text, at in changes.items() if at in both and at.sentence == sentence]

    sentences = dict.fromkeys(at.sentence for at in removed.values() if at in both)
    return [(below(sentence, removed), below(sentence, added)) for sentence in sentences]
