"""Walks a draft 2020-12 schema: finds its subschemas, and resolves its references."""

from collections.abc import Iterator
from typing import Any, TypeAlias
from urllib.parse import unquote, urldefrag, urljoin

from playfold.platform.json_pointer import from_pointer

Path: TypeAlias = tuple[str, ...]

HOLD_ONE = frozenset(
    {"additionalProperties", "contains", "else", "if", "items", "not", "propertyNames", "then"}
    | {"unevaluatedItems", "unevaluatedProperties"}
)
HOLD_A_LIST = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
HOLD_A_MAP = frozenset({"$defs", "dependentSchemas", "patternProperties", "properties"})
IN_PLACE = frozenset({"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"})
"""The keywords that apply their subschemas to the same value, rather than to a part of it."""

# A scheme that `urljoin` resolves against, on a name that is reserved never to exist.
_BASE = "https://schema.invalid/root"


def children(schema: Any) -> Iterator[tuple[Path, Any]]:
    """The direct subschemas, with the relative path of each. Skips malformed keywords."""
    if not isinstance(schema, dict):
        return
    for keyword, held in schema.items():
        if keyword in HOLD_ONE:
            yield (keyword,), held
        elif keyword in HOLD_A_LIST and isinstance(held, list):
            yield from (((keyword, str(index)), child) for index, child in enumerate(held))
        elif keyword in HOLD_A_MAP and isinstance(held, dict):
            yield from (((keyword, name), child) for name, child in held.items())


def walk(schema: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yields a schema and all its subschemas, parents first."""
    yield path, schema
    for steps, child in children(schema):
        yield from walk(child, path + steps)


class Subschemas:
    """An index of a well-formed schema's subschemas, by path and by `$id` or `$anchor`."""

    def __init__(self, root: Any) -> None:
        self.at: dict[Path, Any] = dict(walk(root))
        self.named_twice: list[Path] = []
        self._bases: dict[Path, str] = {(): _BASE}
        self._named: dict[tuple[str, str], Path] = {(_BASE, ""): ()}
        for path, schema in self.at.items():
            if isinstance(schema, dict):
                self._index(path, schema)

    def target(self, path: Path) -> Path | None:
        """Where the reference at `path` leads, or None if that is not one of these subschemas."""
        resource, fragment = _resolve(self._bases[path], self.at[path]["$ref"])
        if not fragment.startswith("/"):
            return self._named.get((resource, fragment))
        start = self._named.get((resource, ""))
        if start is None or start + from_pointer(fragment) not in self.at:
            return None
        return start + from_pointer(fragment)

    def _index(self, path: Path, schema: dict[str, Any]) -> None:
        names = {}
        if "$id" in schema:
            self._bases[path], _ = _resolve(self._bases[path], schema["$id"])
            names["$id"] = ""
        if "$anchor" in schema:
            names["$anchor"] = schema["$anchor"]
        for keyword, name in names.items():
            if self._named.setdefault((self._bases[path], name), path) != path:
                self.named_twice.append((*path, keyword))
        for steps, _ in children(schema):
            self._bases[path + steps] = self._bases[path]


def _resolve(base: str, reference: str) -> tuple[str, str]:
    address, _, fragment = reference.partition("#")
    try:
        return urldefrag(urljoin(base, address)).url if address else base, unquote(fragment)
    except ValueError:
        return address, fragment
