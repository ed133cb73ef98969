"""Suggests a memory for each change that the newest edit shares with enough earlier ones."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import mode

from playfold.agents.bots.edits import greetings
from playfold.agents.bots.edits.differences import MAX_QUOTED, Edit
from playfold.agents.bots.edits.greetings import SLOT, Greeting
from playfold.agents.bots.edits.marks import AlreadySuggested, Direction, marks_of
from playfold.agents.bots.edits.passages import is_sentence
from playfold.agents.bots.edits.spelling import Spelling, key

AGREEING = 3
"""How many edits must make the same change before it is suggested."""
_ADVICE = {
    "removed": "When you write mail, leave out {}, which the user deletes.",
    "added": "When you write mail, include {}, which the user adds.",
}


@dataclass(frozen=True, slots=True)
class Suggestion:
    text: str
    why: str
    marks: tuple[str, ...]
    """Hashes of the passages that it is about, so that they are not suggested again."""


@dataclass(frozen=True, slots=True)
class _Habit:
    """A passage that enough edits remove, or that enough add."""

    text: str
    """Its most common spelling."""
    edits: frozenset[int]
    is_new: bool
    """False if it was suggested before."""


def suggestions(edits: Sequence[Edit], made: AlreadySuggested) -> list[Suggestion]:
    """`edits` has the newest last."""
    found = list(_greeting(edits, made))
    removed = _habits("removed", [edit.removed for edit in edits], made)
    added = _habits("added", [edit.added for edit in edits], made)
    for old, new in edits[-1].swaps or ():
        gone = [removed[passage] for passage in old if passage in removed]
        come = [added[passage] for passage in new if passage in added]
        if gone and come and _fit(_texts(gone + come)) and len(_shared(gone + come)) >= AGREEING:
            found += _swap(gone, come, made)
            removed = {passage: one for passage, one in removed.items() if passage not in old}
            added = {passage: one for passage, one in added.items() if passage not in new}
    return [*found, *_alone("removed", removed.values()), *_alone("added", added.values())]


def _greeting(edits: Sequence[Edit], made: AlreadySuggested) -> Iterator[Suggestion]:
    """Suggests another greeting, if this one was changed the same way every time it was drafted."""
    changes = _changes_of_newest_greeting(edits)
    if len(changes) < AGREEING or any(made.has_exact_opening(a.text, b.text) for a, b in changes):
        return
    drafted, sent = [a for a, _ in changes], [b for _, b in changes]
    if not (_agree(drafted) and _agree(sent)):
        return
    # "Dear Kari Berg," to "Dear Kari," changes only how the reader is named.
    renamed = all(a.name and a.form != b.form == sent[0].form for a, b in changes)
    slot = sent[0].form if renamed else SLOT
    old, new = mode(a.with_slot() for a in drafted), mode(b.with_slot(slot) for b in sent)
    changed = all(a.with_slot() != b.with_slot(slot) for a, b in changes)
    # A new salutation is the same idea with a name and without one.
    salutation = sent[-1].with_slot("")
    ideas = [new] if key(salutation) == key(drafted[-1].with_slot("")) else [new, salutation]
    if changed and old != new and not any(made.has("added", idea) for idea in ideas):
        text = f"Open mail with «{new}» instead of «{old}», as the user does."
        found = _replacement(text, [old], [new], len(changes))
        yield replace(found, marks=found.marks + marks_of("added", ideas[-1:]))


def _changes_of_newest_greeting(edits: Sequence[Edit]) -> list[tuple[Greeting, Greeting]]:
    """Each draft of that greeting, and what it became. Empty if it was ever kept or deleted."""
    drafted = [greetings.find(edit.opening or "") for edit in edits]
    changes = []
    for edit, old in zip(edits, drafted, strict=True):
        if old and drafted[-1] and _alike(old, drafted[-1]):
            if not (new := greetings.find(edit.opening_became or "")):
                return []
            changes.append((old, new))
    return changes


def _agree(these: list[Greeting]) -> bool:
    """Whether they are the same greeting, apart from the name.

    A word that may or may not be a name is known to be one once it differs between mails.
    """
    is_clear = all(one.is_sure for one in these) or len({key(one.name) for one in these}) > 1
    return is_clear and all(_alike(one, these[-1]) for one in these)


def _alike(a: Greeting, b: Greeting) -> bool:
    return Spelling.of(a.with_slot()).matches(Spelling.of(b.with_slot()))


def _habits(how: Direction, changed: list[list[str]], made: AlreadySuggested) -> dict[str, _Habit]:
    """`changed` has the passages of each edit. The result is keyed by those of the newest."""
    everywhere = [(n, Spelling.of(text)) for n, texts in enumerate(changed) for text in texts]
    known, habits = made.among(how, changed[-1]), {}
    for passage in changed[-1]:
        spelling = Spelling.of(passage)
        same = [(number, other.text) for number, other in everywhere if spelling.matches(other)]
        numbers, texts = frozenset(n for n, _ in same), [text for _, text in same]
        if len(numbers) >= AGREEING:
            is_known = passage in known or any(made.has(how, text) for text in set(texts))
            habits[passage] = _Habit(mode(texts), numbers, is_new=not is_known)
    return habits


def _swap(gone: list[_Habit], come: list[_Habit], made: AlreadySuggested) -> Iterator[Suggestion]:
    """Suggests a replacement, unless all of the new passages were suggested before."""
    old, new = _texts(gone), _texts(come)
    if (
        old != new
        and any(one.is_new for one in come)
        and not made.has_exact_opening(old[0], new[0])
    ):
        text = (
            f"When you write mail, use {_quoted(new)} instead of {_quoted(old)}, as the user does."
        )
        yield _replacement(text, old, new, len(_shared(gone + come)))


def _replacement(text: str, old: list[str], new: list[str], count: int) -> Suggestion:
    why = _why(f"changed {_quoted(old)} to {_quoted(new)}", count)
    return Suggestion(text, why, marks_of("removed", old) + marks_of("added", new))


def _alone(how: Direction, habits: Iterable[_Habit]) -> Iterator[Suggestion]:
    """Suggests removals or additions that are not part of a swap.

    Passages that occur in exactly the same edits share a suggestion, as many as a memory can quote.
    """
    together: dict[frozenset[int], list[list[str]]] = defaultdict(lambda: [[]])
    for habit in dict.fromkeys(habit for habit in habits if habit.is_new):
        groups = together[habit.edits]
        if groups[-1] and not _fit([*groups[-1], habit.text]):
            groups.append([])
        groups[-1].append(habit.text)
    for edits, groups in together.items():
        for texts in groups:
            why = _why(f"{how} {_quoted(texts)}", len(edits))
            yield Suggestion(_ADVICE[how].format(_named(texts)), why, marks_of(how, texts))


def _texts(habits: list[_Habit]) -> list[str]:
    return [habit.text for habit in habits]


def _shared(habits: list[_Habit]) -> frozenset[int]:
    return frozenset.intersection(*(habit.edits for habit in habits))


def _fit(texts: list[str]) -> bool:
    return len(_quoted(texts)) <= MAX_QUOTED


def _quoted(texts: list[str]) -> str:
    *first, last = (f"«{text}»" for text in texts)
    return f"{', '.join(first)} and {last}" if first else last


def _named(texts: list[str]) -> str:
    kind = "sentence" if all(map(is_sentence, texts)) else "line"
    return f"the {kind}{'s' * (len(texts) > 1)} {_quoted(texts)}"


def _why(did: str, count: int) -> str:
    return f"In {count} of your recent edits you {did}."
