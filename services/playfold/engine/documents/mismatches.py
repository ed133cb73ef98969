"""Finds where a value breaks a schema, and says how.

The libraries' own reports explain every branch of every `anyOf`, which takes exponential time under
a recursive schema: 12 seconds for a value of 33 bytes. This search only asks whether a subschema
matches, and descends only into those that fail.
"""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from playfold.engine.documents.flaws import shorten
from playfold.engine.documents.subschemas import Path
from playfold.engine.documents.validators import Validators

MAX_STEPS = 256
"""Each step revalidates everything below it, so after this many a coarser place is reported."""

_MESSAGES = {
    "type": "is not of type {}",
    "const": "is not {}",
    "enum": "is not one of {}",
    "minimum": "is less than the minimum of {}",
    "maximum": "is greater than the maximum of {}",
    "exclusiveMinimum": "is not greater than {}",
    "exclusiveMaximum": "is not less than {}",
    "multipleOf": "is not a multiple of {}",
    "minLength": "is shorter than the `minLength` of {}",
    "maxLength": "is longer than the `maxLength` of {}",
    "pattern": "doesn't match the pattern {}",
    "format": "doesn't have the format {}",
    "minItems": "is shorter than the `minItems` of {}",
    "maxItems": "is longer than the `maxItems` of {}",
    "uniqueItems": "repeats an item",
    "minProperties": "is smaller than the `minProperties` of {}",
    "maxProperties": "is larger than the `maxProperties` of {}",
}


class _Pair(NamedTuple):
    """A subschema, and the part of the value that it applies to."""

    path: Path
    steps: Path
    value: Any

    def beside(self, *more: str) -> "_Pair":
        """A child of the subschema that applies to the same value, as a branch of `allOf` does."""
        return self._replace(path=self.path + more)

    def below(self, step: str | int, *more: str) -> "_Pair":
        """A child of the subschema that applies to the member or item at `step`."""
        return _Pair(self.path + more, (*self.steps, str(step)), self.value[step])


def locate(validators: Validators, value: Any) -> Iterator[tuple[Path, str]]:
    """Yields the path of each part of the value that is wrong, and a message."""
    search = _Search(validators)
    seen = set()
    pending = [iter([_Pair((), (), value)])]
    while pending:
        pair = next(pending[-1], None)
        if pair is None:
            pending.pop()
        elif search.fails(pair) and (pair.path, pair.steps) not in seen:
            seen.add((pair.path, pair.steps))
            if len(seen) > MAX_STEPS:
                yield pair.steps, f"{_subject(pair.value)} doesn't match its schema"
                return
            complaints, deeper = search.explain(pair)
            yield from ((pair.steps, f"{_subject(pair.value)} {text}") for text in complaints)
            pending.append(deeper)


class _Search:
    def __init__(self, validators: Validators) -> None:
        self._validators = validators
        self._schemas = validators.subschemas

    def fails(self, pair: _Pair) -> bool:
        return not self._validators.accepts(pair.path, pair.value)

    def explain(self, pair: _Pair) -> tuple[list[str], Iterator[_Pair]]:
        """The errors of a failing pair itself, and the pairs below it to search next."""
        schema = self._schemas.at[pair.path]
        if schema is False:
            return ["is not allowed here"], iter(())
        complaints = [*self._assertions(pair, schema), *self._counts(pair, schema)]
        if not complaints and not any(map(self.fails, self._applied(pair, schema))):
            # These depend on what all the others accepted, so they are found by elimination.
            keyword = (
                "unevaluatedItems" if isinstance(pair.value, list) else "unevaluatedProperties"
            )
            complaints = [f"holds something that `{keyword}` refuses"]
        return complaints, self._applied(pair, schema)

    def _assertions(self, pair: _Pair, schema: dict[str, Any]) -> Iterator[str]:
        value = pair.value
        for keyword, argument in schema.items():
            if keyword in _MESSAGES and not self._validators.keyword_accepts(
                keyword, argument, value
            ):
                yield _MESSAGES[keyword].format(_quoted(argument))
        if isinstance(value, dict):
            required = list(schema.get("required", ()))
            for name, others in schema.get("dependentRequired", {}).items():
                required += others if name in value else ()
            missing = (name for name in dict.fromkeys(required) if name not in value)
            yield from (f"lacks the required property {_quoted(name)}" for name in missing)
            for name in value if "propertyNames" in schema else ():
                if self.fails(pair.beside("propertyNames")._replace(value=name)):
                    yield f"has the key {_quoted(name)}, which `propertyNames` refuses"

    def _counts(self, pair: _Pair, schema: dict[str, Any]) -> Iterator[str]:
        """Errors from the keywords that count how many subschemas, or items, match."""
        if "not" in schema and not self.fails(pair.beside("not")):
            yield "matches what `not` forbids"
        for keyword in ("anyOf", "oneOf"):
            branches = self._branches(pair, schema, keyword)
            matched = sum(not self.fails(branch) for branch in branches)
            if keyword in schema and not matched and len(branches) != 1:
                yield f"matches no alternative of `{keyword}`"
            elif keyword == "oneOf" and matched > 1:
                yield f"matches {matched} alternatives of `oneOf`, not one"
        if "contains" in schema and isinstance(pair.value, list):
            items = (pair.below(index, "contains") for index in range(len(pair.value)))
            matched = sum(not self.fails(item) for item in items)
            if not schema.get("minContains", 1) <= matched <= schema.get("maxContains", matched):
                yield f"has the wrong number of items that match `contains`: {matched}"

    def _branches(self, pair: _Pair, schema: dict[str, Any], keyword: str) -> list[_Pair]:
        """The alternatives whose `type` fits. If there is just one, its errors are reported."""
        return [
            pair.beside(keyword, str(index))
            for index, branch in enumerate(schema.get(keyword, ()))
            if not isinstance(branch, dict)
            or "type" not in branch
            or self._validators.keyword_accepts("type", branch["type"], pair.value)
        ]

    def _applied(self, pair: _Pair, schema: dict[str, Any]) -> Iterator[_Pair]:
        """The pairs that must all match for this one to."""
        if "$ref" in schema and (target := self._schemas.target(pair.path)) is not None:
            yield pair._replace(path=target)
        yield from (pair.beside("allOf", str(at)) for at in range(len(schema.get("allOf", ()))))
        for keyword in ("anyOf", "oneOf"):
            if len(branches := self._branches(pair, schema, keyword)) == 1:
                yield branches[0]
        if (
            "if" in schema
            and (arm := "else" if self.fails(pair.beside("if")) else "then") in schema
        ):
            yield pair.beside(arm)
        if isinstance(pair.value, list):
            for index in range(len(pair.value)):
                if index < len(schema.get("prefixItems", ())):
                    yield pair.below(index, "prefixItems", str(index))
                elif "items" in schema:
                    yield pair.below(index, "items")
        elif isinstance(pair.value, dict):
            for name in pair.value:
                yield from self._applied_for_property(pair, schema, name)

    def _applied_for_property(
        self, pair: _Pair, schema: dict[str, Any], name: str
    ) -> Iterator[_Pair]:
        if name in schema.get("dependentSchemas", ()):
            yield pair.beside("dependentSchemas", name)
        claims = [("properties", name)] if name in schema.get("properties", ()) else []
        for pattern in schema.get("patternProperties", ()):
            if self._validators.keyword_accepts("pattern", pattern, name):
                claims.append(("patternProperties", pattern))
        yield from (pair.below(name, *claim) for claim in claims)
        if not claims and "additionalProperties" in schema:
            yield pair.below(name, "additionalProperties")


def _subject(value: Any) -> str:
    if isinstance(value, list):
        return f"an array of length {len(value):,}"
    if isinstance(value, dict):
        return f"an object with {len(value):,} {'key' if len(value) == 1 else 'keys'}"
    return _quoted(value)


def _quoted(value: Any) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), 100)
