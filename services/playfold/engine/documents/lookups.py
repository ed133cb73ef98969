"""`lookups`: the other functions whose views a recall function's `answer` may read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from playfold.engine.documents.flaws import Flaw, suggestion
from playfold.engine.documents.nodes import Node
from playfold.platform.names import NAME_RULE, is_name

MAX_LOOKUPS = 32


@dataclass(frozen=True, slots=True)
class Lookup:
    """A function that `answer` may look into, and where the document names it."""

    name: str
    line: int
    column: int


def read_lookups(names: Node, flaws: list[Flaw]) -> tuple[Lookup, ...]:
    if not isinstance(names.value, list) or len(names.value) > MAX_LOOKUPS:
        rule = f"a list of up to {MAX_LOOKUPS} functions, such as `[product-names]`"
        flaws.append(names.flaw(f"`lookups` is {rule}."))
        return ()
    lookups: dict[str, Lookup] = {}
    for name in names.children.values():
        if isinstance(name.value, str) and is_name(name.value):
            lookups.setdefault(name.value, Lookup(name.value, name.line, name.column))
        else:
            flaws.append(name.flaw(f"A function's name is {NAME_RULE}."))
    return tuple(lookups.values())


def lookup_flaws(lookups: Iterable[Lookup], name: str, keyed: Mapping[str, bool]) -> list[Flaw]:
    """Checks the lookups of the function `name`. `keyed` says which functions have keys."""
    flaws = []
    for lookup in lookups:
        if lookup.name == name:
            wrong = "A function can't look itself up."
        elif lookup.name not in keyed:
            hint = suggestion(lookup.name, keyed.keys() - {name}) or " Save that one first."
            wrong = f"The playbook has no recall function `{lookup.name}`.{hint}"
        elif not keyed[lookup.name]:
            wrong = f"`{lookup.name}` has no keys to look up."
        else:
            continue
        flaws.append(Flaw(lookup.line, lookup.column, wrong))
    return flaws
