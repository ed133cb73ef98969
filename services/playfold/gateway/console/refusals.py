"""An operation's refusal in a person's words.

The API names operations, parameters and JSON pointers, for programs. A page names the field that
the visitor filled in.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

from playfold.platform.access import ALLOWED, Caller, Role
from playfold.platform.json_pointer import from_pointer

TITLES = {401: "Not signed in", 403: "Not allowed", 413: "Too large", 422: "Not valid"}
"""Page titles for the statuses whose HTTP phrase says little to a person."""

_LABELS = {
    "from": "Back from offset",
    "prefix": "Keys that begin with",
    "run_id": "Run",
    "_input": "Input",
}
"""Labels for the parameters whose form field does not use their own name."""

_OLD_LINK = "This link to a further page no longer works. Start again from the first page."
_OLD_FORM = "The form is incomplete. Reload the page and try again."
_HIDDEN = {"cursor": _OLD_LINK, "digest": _OLD_FORM, "expected_revision": _OLD_FORM}
"""What to say of the parameters that a page fills in itself."""

_FOR_PROGRAMS = re.compile(
    r"/|In the request, |The parameter |The argument |The input does not match "
)
"""Matches the start of an error message that names a parameter or a JSON pointer."""
_ADVICE_FOR_PROGRAMS = re.compile(
    r" (?:To accept that, give a larger `_max_age`|Give `--continue`).*"
)
_LONG_URL = "The arguments need a URL"
_NO_KEY = re.compile(r"The input names no key: input\.key, which is (.*), gave none\.")
_MISSING = re.compile(r'an object with .+? lacks the required property (".*")')

# What pydantic, a JSON Schema or an operation says of a value, and what follows the field's label
# instead. The first that matches is used.
_RULES = [
    (re.compile(said), worded)
    for said, worded in {
        r'Input should be a valid integer.*|.* is not of type "integer"': "must be a whole number",
        r'Input should be a \w+ number.*|.* is not of type "number"': "must be a number",
        r'Input should be a valid string.*|.* is not of type "string"': "must be text",
        r'Input should be a valid boolean.*|.* is not of type "boolean"': "must be true or false",
        r'Input should be a valid list.*|.* is not of type "array"': "must be a list, as in [1, 2]",
        r'.* is not of type "object"': 'must be a JSON object, as in {"a": 1}',
        r"Input should be greater than or equal to (.*)": r"must be at least \1",
        r"Input should be less than or equal to (.*)": r"must be at most \1",
        r"Input should be less than \d{10,}": "is too large",
        r".* is less than the minimum of (.*)": r"must be at least \1",
        r".* is greater than the maximum of (.*)": r"must be at most \1",
        r".* the `minLength` of (.*)": r"is too short: the fewest characters it may have is \1",
        r".* the `maxLength` of (.*)": r"may have at most \1 characters",
        r".* the `minItems` of (.*)": r"has too few items: the fewest it may have is \1",
        r".* the `maxItems` of (.*)": r"may have at most \1 items",
        r'.* is not of type \["integer", "null"\]': "must be a whole number, or empty",
        r'.* is not of type \["number", "null"\]': "must be a number, or empty",
        r".* (?:is not of type .*|alternative.* `(?:any|one)Of`)": "is not of a kind that fits",
        r".* doesn't match the pattern .*": "is not in the right form",
        r".* is not one of \[(.*)\]": r"must be one of \1",
        r"(?:String|List) should have at most (\d+ \w+).*": r"may have at most \1",
        r"String should match pattern.*": "is not in the right form",
        r"(?:Input|String|List) should (.*)": r"must \1",
        r"Field required|it is required": "is required",
        r"Extra inputs are not permitted|.* is not allowed here": "is not expected here",
        r"give it as a name, with no slash": "is not a valid name",
        r"((?:is|must) .*)": r"\1",
    }.items()
]


def worded(problem: Mapping[str, Any], *, of_input: bool = False) -> str:
    """Rewords a problem. With `of_input`, its pointers name fields of a function's input."""
    detail: str = problem["detail"]
    causes = [cause for cause in problem.get("errors", ()) if "pointer" in cause]
    if not of_input:
        for cause in causes:
            if hidden := _HIDDEN.get(cause["pointer"][1:]):
                return hidden
    if no_key := _NO_KEY.fullmatch(detail):
        return f"This view answers for one key at a time. Give an input that has {no_key[1]}."
    if detail.startswith(_LONG_URL):
        return "What you typed is too long to send."
    if not (causes and _FOR_PROGRAMS.match(detail)):
        return _ADVICE_FOR_PROGRAMS.sub("", detail)
    sentences = (_sentence(c["pointer"], c["detail"], of_input=of_input) for c in causes)
    return " ".join(dict.fromkeys(sentences))


def lacking_role(caller: Caller, operation: str) -> str:
    if caller.anonymous:
        return "This is for a bot's owner. Sign in with what `playfold token local` prints."
    *others, last = (role for role in Role if role in ALLOWED[operation])
    needed = f"{', '.join(others)} or {last}" if others else last
    return f"This needs the role {needed}, which your token {caller.name!r} does not have."


def _sentence(pointer: str, said: str, *, of_input: bool) -> str:
    steps = list(from_pointer(pointer))
    if missing := _MISSING.fullmatch(said):
        steps, said = [*steps, _unquoted(missing[1])], "is required"
    label = _label(steps, of_input=of_input)
    for pattern, rule in _RULES:
        if match := pattern.fullmatch(said):
            return f"“{label}” {match.expand(rule).rstrip('.')}."
    return f"“{label}”: {said.removeprefix('Value error, ').rstrip('.')}."


def _label(steps: list[str], *, of_input: bool) -> str:
    field, *inside = steps or ["_input"]
    if field == "_input" or not of_input:
        field = _LABELS.get(field, field.replace("_", " ").capitalize())
    return ", ".join([field, *(f"item {int(s) + 1}" if _is_index(s) else s for s in inside)])


def _is_index(step: str) -> bool:
    return step.isdecimal() and len(step) < 10


def _unquoted(name: str) -> str:
    try:
        return str(json.loads(name))
    except ValueError:  # A long name is cut short.
        return name
