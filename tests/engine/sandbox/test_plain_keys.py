import json

import pytest

from playfold.engine.documents.source_events import Expression
from playfold.engine.sandbox.plain_keys import key_at_path
from tests.harness.keyed import keyed

INPUTS = [
    {"a": "key", "b": {"c": "é", "length": "own"}},
    {"a": "", "b": {"c": "x" * 256}},
    {"a": "é" * 129, "b": "text"},
    {"a": "\ud83d", "b": {"c": None}},
    {"a": 7, "b": ["c"], "__proto__": "own"},
    [],
]


@pytest.mark.parametrize("path", ["a", "b.c", "b?.c", "b.length", "__proto__", "a + 1"])
def test_a_key_found_without_a_sandbox_is_the_one_that_a_sandbox_gives(engine, path):
    source = keyed("return view;").replace("$input.key", f"$input.{path}")
    assert f"$input.{path}" in source
    program, _ = engine.compile(source)
    found = {
        text: key_at_path(Expression(f"$input.{path}", 1, 1), text)
        for text in map(str.encode, map(json.dumps, INPUTS))
    }
    for text, key in found.items():
        if key is not None:
            assert (
                json.loads(engine.run(engine.fast.answer("k", program, None, text, 0)).output)
                == key
            )
    assert any(found.values()) == ("+" not in path)
