"""The front matter of a keyed view: how it finds its keys, when they expire, and how they rank."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from playfold.engine.documents.durations import milliseconds
from playfold.engine.documents.flaws import Flaw
from playfold.engine.documents.nodes import Node
from playfold.engine.documents.source_events import Expression, require_expression

MAX_KEY_BYTES = 256
MAX_EXPIRY_DAYS = 3650

_EXAMPLES = {
    "view.key": "$event.subject",
    "view.keys": "[$event.data.from, $event.data.to]",
    "view.rank": "$view.total",
    "input.key": "$input.customer",
}
_IS_SUBJECT = re.compile(r"\s*\$event\.subject!?\s*(\?\?.*)?", re.S).fullmatch


@dataclass(frozen=True, slots=True)
class Keying:
    of_event: Expression
    several: bool
    """Whether `of_event` is `view.keys`, which gives an array, and not `view.key`."""
    of_input: Expression
    rank: Expression | None
    expires_ms: int | None

    @property
    def by_subject(self) -> bool:
        """Whether an event's one key is its subject, as it is."""
        return not self.several and _IS_SUBJECT(self.of_event.text) is not None


def read_keying(found: Mapping[str, Node], flaws: list[Flaw]) -> Keying | None:
    """`found` has the front matter's nodes by their dotted names."""
    several = "view.keys" in found
    of_event = "view.keys" if several else "view.key"
    if several and "view.key" in found:
        flaws.append(found["view.key"].flaw("Give either `view.key` or `view.keys`, not both."))
    given = [name for name in (of_event, "input.key", "view.rank", "view.expires") if name in found]
    for name in (of_event, "input.key"):
        if given and name not in found:
            message = f"`{given[0]}` needs `{name}` as well, such as {_example(name)}."
            flaws.append(found[given[0]].flaw(message))

    expressions = {}
    for name in _EXAMPLES.keys() & given:
        if expression := require_expression(found[name], name, flaws, _EXAMPLES[name]):
            expressions[name] = expression
    expires_ms = _read_expiry(found["view.expires"], flaws) if "view.expires" in found else None
    if not {of_event, "input.key"} <= expressions.keys():
        return None
    rank = expressions.get("view.rank")
    return Keying(expressions[of_event], several, expressions["input.key"], rank, expires_ms)


def _example(name: str) -> str:
    return f"`'${{ {_EXAMPLES[name]} }}'`"


def _read_expiry(node: Node, flaws: list[Flaw]) -> int | None:
    try:
        if expires_ms := milliseconds(node.value, MAX_EXPIRY_DAYS):
            return expires_ms
        flaws.append(node.flaw("`view.expires` must be longer than zero."))
    except ValueError as error:
        flaws.append(node.flaw(str(error)))
    return None
