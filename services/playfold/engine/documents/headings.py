"""Reads the front matter that recall and reasoning documents share: sections and schemas."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypeVar

from playfold.engine.documents.false_spaces import read_naming_false_spaces
from playfold.engine.documents.flaws import Flaw, Flawed
from playfold.engine.documents.front_matter import read_yaml
from playfold.engine.documents.nodes import Node, members
from playfold.engine.documents.schema import Schema
from playfold.engine.documents.schema_rules import schema_flaws
from playfold.engine.documents.sections import Section, split

D = TypeVar("D")


def read_document(source: str, read: Callable[[Section, Section], D], *, stored: bool) -> D:
    """Calls `read` with the front matter and the body."""
    front_matter, body = split(source)
    return read_naming_false_spaces(front_matter, lambda yaml: read(yaml, body), stored=stored)


def read_heading(
    front_matter: Section,
    keys: Collection[str],
    sections: Mapping[str, Collection[str]],
    flaws: list[Flaw],
) -> tuple[Node, dict[str, Node]]:
    """The front matter's root, and its sections' members by dotted name, as `input.schema`."""
    root = read_yaml(front_matter, flaws)
    top = members(root, "the front matter", keys, flaws)
    if not isinstance(root.value, dict):
        raise Flawed(flaws)
    return root, {
        f"{section}.{key}": node
        for section, known in sections.items()
        for key, node in members(top.get(section), f"`{section}`", known, flaws).items()
        if key in known
    }


def read_schemas(
    found: Mapping[str, Node], sections: Iterable[str], flaws: list[Flaw], *, stored: bool
) -> dict[str, Schema]:
    """The valid schemas, by section. Those of a `stored` document are not checked again."""
    schemas = {}
    for section in sections:
        if node := found.get(f"{section}.schema"):
            refused = [] if stored else schema_flaws(node)
            flaws += refused
            if not refused:
                schemas[section] = Schema(node.value)
    return schemas
