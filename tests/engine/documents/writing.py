"""Builds recall documents around the one part that a test is about."""

import json

import pytest

from playfold.engine.documents.flaws import Flawed
from playfold.engine.documents.recall import parse_recall

HEAD = "language: typescript\nsource: { events: [{ type: t }] }\n"
FOLD = "export function fold(view: View, event: Event): View {\n  return view;\n}\n"


def document(more="", module=FOLD, head=HEAD):
    """With the usual head, `more` begins on line 4."""
    return f"---\n{head}{more}\n---\n{module}"


def with_filter(text):
    """The filter begins on line 5, at column 7."""
    return document(f"    - {text}", head="language: typescript\nsource:\n  events:\n")


def with_schema(schema):
    """The schema, as YAML text or as a value, begins on line 5, at column 11."""
    text = schema if isinstance(schema, str) else json.dumps(schema, separators=(",", ":"))
    return document(f"input:\n  schema: {text}")


def saved_schema(schema):
    return parse_recall(with_schema(schema)).input_schema


def flaws_of(source):
    with pytest.raises(Flawed) as refusal:
        parse_recall(source)
    return refusal.value.flaws


def only_flaw(source):
    (flaw,) = flaws_of(source)
    return flaw
