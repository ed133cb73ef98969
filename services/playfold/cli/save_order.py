"""Ordering documents that are saved together, so that each follows those that it looks up."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from playfold.cli.output import Refusal
from playfold.engine.documents.lookups import lookup_flaws
from playfold.engine.documents.recall import parse_recall
from playfold.platform.problems import InvalidInput


def save_order(sound: Mapping[str, tuple[Path, str]], saved: Mapping[str, bool]) -> list[str]:
    """Takes each recall function's file and source, and whether each saved one has keys.

    Refuses them all if a lookup would fail, so that none is saved.
    """
    documents = {name: parse_recall(source, stored=True) for name, (_, source) in sound.items()}
    keyed = {**saved, **{name: bool(document.keying) for name, document in documents.items()}}
    flaws = [
        (sound[name][0], flaw)
        for name, document in documents.items()
        for flaw in lookup_flaws(document.lookups, name, keyed)
    ]
    if flaws:
        errors = [
            {"file": str(file), "detail": flaw.message, "line": flaw.line, "column": flaw.column}
            for file, flaw in flaws
        ]
        lines = [f"{file}:{flaw}" for file, flaw in flaws]
        raise Refusal("\n".join(lines), InvalidInput(lines[0]).as_json() | {"errors": errors})
    needs = {
        name: [lookup.name for lookup in document.lookups if not saved.get(lookup.name)]
        for name, document in documents.items()
    }
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as cycle:
        names = " and ".join(cycle.args[1][1:])
        raise Refusal(f"{names} look each other up. Save one without its lookups first.") from None
