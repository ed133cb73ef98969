"""`emit`: the rules by which a view appends events to its playbook's history."""

from dataclasses import dataclass

from playfold.engine.documents.flaws import Flaw
from playfold.engine.documents.nodes import Node, members
from playfold.engine.documents.source_events import Expression, require_expression
from playfold.engine.events.outgoing import is_announced
from playfold.engine.events.selector import RUN_TYPES

MAX_RULES = 8
MAX_TYPE_CHARACTERS = 200

_EXAMPLES = {"when": "$before.total <= 100 && $view.total > 100", "data": "({ sum: $view.total })"}


@dataclass(frozen=True, slots=True)
class EmitRule:
    type: str
    when: Expression
    data: Expression | None


def read_emit_rules(entries: Node, flaws: list[Flaw]) -> tuple[EmitRule, ...]:
    if not isinstance(entries.value, list) or len(entries.value) > MAX_RULES:
        flaws.append(entries.flaw(f"`emit` is a list of up to {MAX_RULES} rules."))
        return ()
    rules = (_read_rule(entry, flaws) for entry in entries.children.values())
    return tuple(filter(None, rules))


def _read_rule(entry: Node, flaws: list[Flaw]) -> EmitRule | None:
    given = members(entry, "a rule of `emit`", ("type", *_EXAMPLES), flaws)
    when, data = (
        require_expression(given[name], name, flaws, example) if name in given else None
        for name, example in _EXAMPLES.items()
    )
    if missing := [name for name in ("type", "when") if name not in given]:
        if isinstance(entry.value, dict):
            flaws.append(entry.flaw(f"A rule of `emit` needs `{missing[0]}`."))
        return None
    if wrong := _wrong_type(type := given["type"].value):
        flaws.append(given["type"].flaw(wrong))
    return EmitRule(type, when, data) if when else None


def _wrong_type(type: object) -> str | None:
    if not (isinstance(type, str) and type.isprintable() and 0 < len(type) <= MAX_TYPE_CHARACTERS):
        return f"`type` is text of 1 to {MAX_TYPE_CHARACTERS} printable characters."
    if type.lstrip().startswith("${"):
        return "`type` takes no expression. Use a rule for each type."
    if is_announced(type) or type in RUN_TYPES:
        return f"Only Playfold itself writes events of the type `{type}`."
    return None
