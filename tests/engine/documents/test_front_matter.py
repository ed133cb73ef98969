import json

import pytest

from playfold.engine.documents.recall import parse_recall
from tests.engine.documents.writing import document, only_flaw


def initial(text):
    return document(f"view:\n  initial: {text}")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[yes, no, on, off, y]", ["yes", "no", "on", "off", "y"]),
        ("[2026-03-01, 2026-03-01T10:00:00Z]", ["2026-03-01", "2026-03-01T10:00:00Z"]),
        ("[12:30, 1_000, 0b11, =]", ["12:30", "1_000", "0b11", "="]),
        ("[010, 0o10, 0x1F, +3, 1e3, .5, -0.0]", [10, 8, 31, 3, 1000, 0.5, 0]),
        ("[~, Null, TRUE, 'true', '1']", [None, None, True, "true", "1"]),
        (r'"\ud83d\ude00"', "😀"),
        ("[&a { k: [1] }, *a]", [{"k": [1]}, {"k": [1]}]),
        ("[&a 1, &a 2, *a]", [1, 2, 2]),
        ("{ __proto__: 1, '<<': 2, '3': 3 }", {"__proto__": 1, "<<": 2, "3": 3}),
        (">-\n    one\n    two", "one two"),
    ],
)
def test_values_follow_the_core_schema_of_yaml_1_2(text, value):
    compact = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    assert parse_recall(initial(text)).initial == compact.encode()


@pytest.mark.parametrize(
    ("text", "line", "column", "words"),
    [
        (".nan", 5, 12, "can't carry the number"),
        ("-.inf", 5, 12, "can't carry the number"),
        ("1e999", 5, 12, "can't carry the number"),
        pytest.param("9" * 5000, 5, 12, "can't carry the number", id="long"),
        pytest.param("0x" + "f" * 5000, 5, 12, "can't carry the number", id="long-hex"),
        ("{ 404: gone }", 5, 14, "key must be text"),
        ("{ [a]: 1 }", 5, 14, "key must be text"),
        ("{ a: 1,\n    'a': 2 }", 6, 5, "also on line 5"),
        ("{ <<: { a: 1 } }", 5, 14, "merge key"),
        ("!!binary aGk=", 5, 12, "no tags"),
        ("!!set { a }", 5, 12, "no tags"),
        ("!!python/name:os.getcwd", 5, 12, "no tags"),
        (r'"\ud83d"', 5, 12, "half of a surrogate pair"),
        (r'"\UFFFFFFFF"', 5, 3, "out of range"),
        ("*nothing", 5, 12, "needs a finished `&nothing`"),
        ("&self [*self]", 5, 19, "needs a finished `&self`"),
        ("'never closed\n\n", 5, 12, "that begins here"),
        ("[1,\n    2", 5, 12, "that begins here"),
        ("note: this", 5, 16, "quote text that has `: `"),
        ("\n\t- 1", 6, 1, "not tabs"),
        ("a\x07", 5, 13, "U+0007"),
        ("1\n--- 2", 6, 1, "one YAML document"),
    ],
)
def test_yaml_that_is_broken_or_is_not_json_is_refused(text, line, column, words):
    flaw = only_flaw(initial(text))

    assert (flaw.line, flaw.column) == (line, column)
    assert words in flaw.message


@pytest.mark.parametrize("seed", ["x", "[]", "''"])
def test_aliases_are_counted_before_they_are_expanded(seed):
    levels = [f"&a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(30)]
    assert "Aliases expand" in only_flaw(initial(f"[&a0 {seed}, {', '.join(levels)}]")).message


@pytest.mark.parametrize("opening", ["[", "{a: ", "- "])
def test_nesting_is_refused_where_it_passes_the_limit(opening):
    assert "more than 520 deep" in only_flaw(initial("\n    " + opening * 15_000)).message


def test_nesting_by_alias_counts_too():
    levels = ", ".join(f"&a{n + 1} [[[[[*a{n}]]]]]" for n in range(120))
    assert "more than 520 deep" in only_flaw(initial(f"[&a0 1, {levels}]")).message


def test_only_line_feeds_and_returns_end_a_line():
    flaw = only_flaw(document("description: 'a\u2028b\x85c'\rtitle: x"))
    assert (flaw.line, flaw.column) == (5, 1)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("view:\xa0{}", (4, 6)),
        ("view:\n\u3000initial: 1", (5, 1)),
        ("view:\n\xa0\xa0initial:\xa01\n\xa0\xa0schema:\xa0{type:\xa0number}", (5, 1)),
        ("description: 10\xa0kr\nview: {initial: 1,\xa0schema: true}", (5, 19)),
        ("view: {initial: \xa01}", (4, 17)),
        ("view: {initial: {a: 1,\xa0b: 2}}", (4, 23)),
    ],
    ids=range(6),
)
def test_characters_that_only_look_like_spaces_get_one_message_that_names_them(text, place):
    flaw = only_flaw(document(text))
    assert (flaw.line, flaw.column) == place
    assert "looks like a space" in flaw.message


def test_such_a_character_hides_no_other_mistake_and_stops_no_stored_document():
    assert "`vew` is not a key" in only_flaw(document("description: 10\xa0kr\nvew: 1")).message
    assert (
        parse_recall(document("view: {initial: \xa01}"), stored=True).initial == '"\xa01"'.encode()
    )


def test_such_a_character_is_welcome_inside_text():
    assert parse_recall(document("description: |-\n  \xa0a")).description == "\xa0a"
