"""A filter's `schema`: the types that it gives, and the events that it leaves out."""

import json

import pytest

from tests.engine.documents.writing import document
from tests.engine.sandbox.test_keyed import Keyed, history_of
from tests.harness.keyed import keyed

CENTS = {"type": "object", "required": ["cents"], "properties": {"cents": {"type": "integer"}}}
HEAD = f"""language: typescript
source:
  events:
    - {{ type: paid, schema: {json.dumps(CENTS)}, data: '${{ $data.cents > 0 }}' }}
    - {{ type: named, schema: {{ type: string }} }}
    - {{ type: other, schema: v2 }}
"""
KEYS = "view: { key: '${ $event.type === \"named\" ? $event.data : null }' }\n"
KEYS += "input: { key: '${ $input.k }' }"
FOLD = """export function fold(view: View, event: Event): View {
  if (event.type === 'paid') return event.data.cents + event.time.length;
  return event.type === 'named' ? event.data.trim() : event.data ?? null;
}
"""
SOUND = document(KEYS, FOLD, HEAD)


def test_the_data_has_its_type_in_the_fold_the_key_and_the_filter_narrowed_by_the_type(check):
    assert check(SOUND) == []


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("event.data.cents", "event.data.‸cnts", "'cnts' does not exist"),
        ("$data.cents", "$data.‸cnts", "'cnts' does not exist"),
        ("? $event.data :", "? $event.data.‸id :", "'id' does not exist"),
        ("event.type === 'paid'", "‸event.type === 'payed'", "no overlap"),
        ("{ type: string }", "{ ‸typ: string }", "`typ`"),
    ],
)
def test_a_mistake_about_the_data_is_refused_where_it_is(refused, right, wrong, words):
    assert words in refused(SOUND.replace(right, wrong))


@pytest.mark.parametrize("page", [1, 2, 9])
def test_an_event_that_fits_no_schema_is_counted_and_one_that_fits_any_is_not(engine, page):
    filters = [
        {"type": "t", "schema": CENTS, "data": "${ $data.cents > 0 }"},
        {"type": "t", "schema": {"type": "string"}},
    ]
    source = keyed("return [...view, event.data];", filters=json.dumps(filters))
    data = [{"cents": 1}, "text", {"cents": 0}, None, {"cents": "1"}, {"cents": 2}]
    events, view = history_of(("ann", one) for one in data), Keyed(engine, source)

    for start in range(0, len(events), page):
        view.take(events[start : start + page])

    head = view.head
    assert view.values() == {"ann": [{"cents": 1}, "text", {"cents": 2}]}
    assert (head.mismatched, head.filter_errors, head.folded) == (2, 0, 3)
    assert (head.filter_given, head.filter_threw) == ((5, 3), (2, 2))
    assert (head.last_mismatch.event.offset, head.last_mismatch.line) == (4, 3)
