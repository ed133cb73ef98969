"""Ordering documents that are saved together, so that each follows those that it looks up."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from playfold.cli.documents import Document, refuse_errors
from playfold.cli.output import Refusal
from playfold.engine.documents.lookups import lookup_flaws
from playfold.engine.documents.recall import parse_recall


def in_order_of_lookups(sound: Sequence[Document], saved: Mapping[str, bool]) -> list[Document]:
    """Sorts checked documents. Refuses them all if a lookup would fail, so that none is saved.

    `saved` maps each recall function that the playbook already has to whether it is keyed.
    """
    recalls = {document.name: document for document in sound if document.type == "recall"}
    parsed = {name: parse_recall(one.source, stored=True) for name, one in recalls.items()}
    keyed = {**saved, **{name: bool(one.keying) for name, one in parsed.items()}}
    errors = []
    for name, one in parsed.items():
        flaws = lookup_flaws(one.lookups, name, keyed)
        errors += recalls[name].located(flaw.as_json() for flaw in flaws)
    refuse_errors(errors)
    needs = {name: {lookup.name for lookup in one.lookups} for name, one in parsed.items()}
    order = [recalls[name] for name in _sorted(needs, saved) if name in recalls]
    return order + [document for document in sound if document.type != "recall"]


def _sorted(needs: dict[str, set[str]], saved: Mapping[str, bool]) -> list[str]:
    """Sorts topologically. A cycle is broken at a function that is already saved and keyed."""
    while True:
        try:
            return list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            cycle = error.args[1]
        links = [(needed, name) for needed, name in pairwise(cycle) if saved.get(needed)]
        if not links:
            names = " and ".join(cycle[1:])
            raise Refusal(f"{names} look each other up. Save one without its lookups first.")
        needed, name = links[0]
        needs[name].remove(needed)


def looked_up_by(document: Document) -> set[str]:
    if document.type != "recall":
        return set()
    return {lookup.name for lookup in parse_recall(document.source, stored=True).lookups}
