"""Checks a JSON Schema before it is saved. Every keyword must be one that is enforced."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any

import jsonschema_rs

from playfold.engine.documents import subschemas
from playfold.engine.documents.flaws import MAX_FLAWS, Flaw, suggestion
from playfold.engine.documents.nodes import Node
from playfold.engine.documents.patterns import pattern_problem
from playfold.engine.documents.schema import Schema
from playfold.engine.documents.subschemas import IN_PLACE, Path, Subschemas, children, walk

DIALECT = "https://json-schema.org/draft/2020-12/schema"
FORMATS = ("date", "date-time", "time", "email", "uri", "uuid")
MAX_SCHEMA_DEPTH = 64
MAX_SUBSCHEMAS = 2_000
MAX_CHAIN = 32
"""The longest chain of subschemas on one value. Only this bounds a validator's recursion."""

KEYWORDS = frozenset().union(
    subschemas.HOLD_ONE,
    subschemas.HOLD_A_LIST,
    subschemas.HOLD_A_MAP,
    ("$schema", "$id", "$anchor", "$ref", "type", "enum", "const"),
    ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    ("minLength", "maxLength", "pattern", "format"),
    ("minItems", "maxItems", "uniqueItems", "minContains", "maxContains"),
    ("minProperties", "maxProperties", "required", "dependentRequired"),
    # Annotations, which promise nothing about a value.
    ("title", "description", "$comment", "default", "examples"),
    ("deprecated", "readOnly", "writeOnly"),
)
_NEEDS = {"then": "if", "else": "if", "minContains": "contains", "maxContains": "contains"}
_INSTEAD = {
    "definitions": "`$defs`",
    "dependencies": "`dependentRequired` or `dependentSchemas`",
    "additionalItems": "`items` after `prefixItems`",
    "nullable": "a list of types, such as `type: [string, 'null']`",
    "$dynamicRef": "`$ref`",
    "$dynamicAnchor": "`$anchor`",
}
_META = jsonschema_rs.Draft202012Validator({"$ref": DIALECT}, offline=True)


def schema_flaws(node: Node) -> list[Flaw]:
    # Each stage relies on the ones before it.
    for stage in (_bounds, _keywords, _references, _compilation):
        if flaws := list(islice(stage(node), MAX_FLAWS)):
            return flaws
    return []


def _bounds(node: Node) -> Iterator[Flaw]:
    if node.height > MAX_SCHEMA_DEPTH:
        yield node.flaw(f"This schema nests more than {MAX_SCHEMA_DEPTH} deep.")
    elif next(islice(walk(node.value), MAX_SUBSCHEMAS, None), None):
        yield node.flaw(f"This schema has more than {MAX_SUBSCHEMAS:,} subschemas.")


def _keywords(root: Node) -> Iterator[Flaw]:
    for path, schema in walk(root.value):
        node = root.at(path)
        if isinstance(schema, dict):
            for keyword in schema:
                yield from _keyword(node, keyword)
        elif isinstance(schema, list) and path[-1:] == ("items",):
            yield node.flaw("`items` takes one schema. For a tuple, use `prefixItems`.")
        elif not isinstance(schema, bool):
            yield node.flaw("A schema is a mapping, such as `{ type: string }`, or true or false.")


def _keyword(schema: Node, keyword: str) -> Iterator[Flaw]:
    key, node = schema.keys[keyword], schema.children[keyword]
    if keyword not in KEYWORDS:
        hint = f" Use {_INSTEAD[keyword]}." if keyword in _INSTEAD else ""
        hint = hint or suggestion(keyword, KEYWORDS)
        yield key.flaw(f"`{keyword}` is not a schema keyword that Playfold enforces.{hint}")
    elif keyword in _NEEDS and _NEEDS[keyword] not in schema.keys:
        yield key.flaw(f"`{keyword}` has no effect without `{_NEEDS[keyword]}` beside it.")
    elif problem := _value_problem(keyword, node.value):
        yield node.flaw(problem)
    elif keyword in ("pattern", "patternProperties"):
        for pattern in [node] if keyword == "pattern" else node.keys.values():
            if problem := pattern_problem(pattern.value):
                yield pattern.flaw(f"`{keyword}` can't be enforced: {problem}.")


def _value_problem(keyword: str, value: Any) -> str | None:
    if keyword == "$schema" and value not in (DIALECT, f"{DIALECT}#"):
        return f"`$schema` must be {DIALECT}, or absent."
    if keyword == "format" and value not in FORMATS:
        return f"This `format` is not enforced. Use a `pattern`, or one of {', '.join(FORMATS)}."
    # Subschemas are checked separately, so only their container is checked here.
    if keyword in subschemas.HOLD_ONE:
        return None
    if keyword in subschemas.HOLD_A_LIST:
        fits = isinstance(value, list) and value
        return None if fits else f"`{keyword}` takes a list of one or more schemas."
    if keyword in subschemas.HOLD_A_MAP:
        return None if isinstance(value, dict) else f"`{keyword}` takes a mapping of schemas."
    error = next(_META.iter_errors({keyword: value}), None)
    if error and keyword == "type":
        names = "object, array, string, number, integer, boolean or 'null' (in quotes)"
        return f"`type` takes {names}, or a list of different ones."
    if error and keyword == "required" and isinstance(value, bool):
        return "`required` is a list of names, written beside `properties`."
    return f"`{keyword}` is not valid: {error.message}." if error else None


def _references(root: Node) -> Iterator[Flaw]:
    index = Subschemas(root.value)
    for path in index.named_twice:
        yield root.at(path).flaw(f"Another subschema has this `{path[-1]}`.")

    applies: dict[Path, list[Path]] = {}
    for path, schema in index.at.items():
        applies[path] = [path + steps for steps, _ in children(schema) if steps[0] in IN_PLACE]
        if isinstance(schema, dict) and "$ref" in schema:
            if (target := index.target(path)) is not None:
                applies[path].append(target)
            else:
                yield root.at((*path, "$ref")).flaw(
                    "`$ref` must lead to a subschema of this schema, such as '#/$defs/name' "
                    "(in quotes). Nothing is ever fetched."
                )
    yield from _chains(root, applies)


def _chains(root: Node, applies: dict[Path, list[Path]]) -> Iterator[Flaw]:
    """Bounds the work on one value, given the subschemas that each applies to the same value."""
    try:
        order = list(TopologicalSorter(applies).static_order())
    except CycleError as error:
        node = next(root.at(path) for path in error.args[1] if "$ref" in root.at(path).keys)
        message = "This `$ref` leads back to itself without entering a property or an item."
        yield node.children["$ref"].flaw(message)
        return
    count: dict[Path, int] = {}
    length: dict[Path, int] = {}
    for path in order:
        count[path] = 1 + sum(count[other] for other in applies[path])
        length[path] = 1 + max((length[other] for other in applies[path]), default=0)
        if count[path] > MAX_SUBSCHEMAS or length[path] > MAX_CHAIN:
            yield root.at(path).flaw(
                "Through `$ref`, `allOf` and the like, too many subschemas apply to one value: "
                f"the limit is {MAX_SUBSCHEMAS:,}, in chains of up to {MAX_CHAIN}."
            )
            return


def _compilation(node: Node) -> Iterator[Flaw]:
    try:
        Schema(node.value).mismatches(b"null")
    except jsonschema_rs.ValidationError as error:
        yield node.at(error.instance_path).flaw(f"This schema can't be enforced: {error.message}.")
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        yield node.flaw(f"This schema can't be enforced: {error}.")
