"""A query string as a recall function's input, and as the freshness that the caller needs."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote

from playfold.engine.documents.recall import RecallDocument
from playfold.engine.views.serving.snapshots import Freshness
from playfold.platform.json_pointer import from_pointer, to_pointer
from playfold.platform.problems import BadRequest, Cause, InvalidInput, quoted
from playfold.platform.strict_json import BadJson, dump_json, load_json

_FRESHNESS = ("_after", "_previous", "_min_version", "_max_age")
_RESERVED = ("_input", *_FRESHNESS)
_COUNT = re.compile(r"[0-9]{1,18}")
_TYPES: dict[type, tuple[str, ...]] = {
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("number", "integer"),
    str: ("string",),
    list: ("array",),
    dict: ("object",),
    type(None): ("null",),
}


class Parameters:
    def __init__(self, query: bytes) -> None:
        self._fields: dict[str, list[str]] = {}
        try:
            pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
        except UnicodeError:
            raise BadRequest("The query string is not UTF-8.") from None
        for name, text in pairs:
            self._fields.setdefault(name, []).append(text)
        self._reserved = {n: _only(n, self._fields.pop(n)) for n in _RESERVED if n in self._fields}

    def freshness(self) -> Freshness:
        given = self._reserved
        previous = given.get("_previous", "false")
        if previous not in ("true", "false"):
            raise _invalid("_previous", "must be true or false")
        return Freshness(
            after=_after(given.get("_after")),
            previous=previous == "true",
            min_version=_count("_min_version", given.get("_min_version", "0"), "a version"),
            max_age_seconds=_seconds(given["_max_age"]) if "_max_age" in given else None,
        )

    def only_freshness(self, *others: str) -> Freshness:
        """Like `freshness`, but refuses any other parameter that is not among `others`."""
        known = *others, *_FRESHNESS
        for name in (*self._fields, *self._reserved):
            if name not in known:
                raise _invalid(name, f"is not known. Those that are: {', '.join(known)}")
        return self.freshness()

    def input_for(self, document: RecallDocument) -> bytes:
        if "_input" in self._reserved:
            if self._fields:
                raise _invalid("_input", "gives the whole input, so it goes with no other field")
            try:
                return dump_json(load_json(self._reserved["_input"].encode()))
            except BadJson as error:
                raise _invalid("_input", f"is not JSON: {error}") from None
        root = document.input_schema.raw if document.input_schema else {}
        input = {}
        for name, texts in self._fields.items():
            schemas = _members(root, [root], name)
            if name.startswith("_") and not any(
                name in s.get("properties", ()) for s in _all(root, [root])
            ):
                raise _invalid(name, f"is not known. Those that are: {', '.join(_RESERVED)}")
            input[name] = _typed(root, schemas, name, texts)
        return dump_json(input)


def resumed_position(last_event_id: str | None) -> int:
    """The position in a `Last-Event-ID` header, or 0 without one."""
    if last_event_id and not _COUNT.fullmatch(last_event_id):
        raise BadRequest("Last-Event-ID must be a position: the `id` of a message.")
    return int(last_event_id or 0)


def _typed(root: Any, schemas: list[Any], name: str, texts: list[str]) -> Any:
    types = _types(root, schemas)
    if "array" in types and not (len(texts) == 1 and ("string" in types or texts[0][:1] == "[")):
        items = [schema["items"] for schema in _all(root, schemas) if "items" in schema]
        return [_value(_types(root, items), text) for text in texts]
    return _value(types, _only(name, texts))


def _value(types: set[str], text: str) -> Any:
    """Text stays text wherever the schema allows text, or says nothing."""
    if "string" in types or not types:
        return text
    try:
        return load_json(text.encode())
    except BadJson:
        return text  # The schema's own refusal says what was expected.


def _members(root: Any, schemas: list[Any], name: str) -> list[Any]:
    objects = list(_all(root, schemas))
    named = [s["properties"][name] for s in objects if name in s.get("properties", ())]
    return named or [s["additionalProperties"] for s in objects if "additionalProperties" in s]


def _types(root: Any, schemas: list[Any]) -> set[str]:
    types: set[str] = set()
    for schema in _all(root, schemas):
        declared = schema.get("type", [])
        types.update([declared] if isinstance(declared, str) else declared)
        for value in [schema["const"]] if "const" in schema else schema.get("enum", ()):
            types.update(_TYPES[type(value)])
    return types


def _all(root: Any, schemas: list[Any]) -> Iterator[Mapping[str, Any]]:
    """The schemas, and those that they refer to or combine."""
    pending, seen = list(schemas), set()
    while pending:
        schema = pending.pop()
        if isinstance(schema, dict) and id(schema) not in seen:
            seen.add(id(schema))
            yield schema
            for keyword in ("allOf", "anyOf", "oneOf"):
                pending += schema.get(keyword, ())
            if schema.get("$ref", "").startswith("#/"):
                pending.append(_follow(root, schema["$ref"]))


def _follow(schema: Any, reference: str) -> Any:
    for key in from_pointer(unquote(reference)):
        schema = schema.get(key) if isinstance(schema, dict) else None
    return schema


def _after(text: str | None) -> int | Literal["now"] | None:
    if text is None:
        return None
    return "now" if text == "now" else _count("_after", text, "a position or now")


def _count(name: str, text: str, what: str) -> int:
    if not _COUNT.fullmatch(text):
        raise _invalid(name, f"must be {what}")
    return int(text)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise _invalid("_max_age", "must be a number of seconds")
    return seconds


def _only(name: str, texts: list[str]) -> str:
    if len(texts) > 1:
        raise _invalid(name, "is given more than once")
    return texts[0]


def _invalid(name: str, rule: str) -> InvalidInput:
    return InvalidInput(f"The parameter {quoted(name)} {rule}.", [Cause(rule, to_pointer([name]))])
