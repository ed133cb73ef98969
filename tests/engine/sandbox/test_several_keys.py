"""Folding one event into several keys, and ranking each."""

from collections import Counter

import pytest

from tests.engine.sandbox.test_keyed import BODY_LINE, KEY_LINE, Keyed, history_of
from tests.harness.keyed import keyed


def with_data(*data):
    return history_of((None, one) for one in data)


def test_an_event_is_folded_once_into_each_distinct_key_and_each_fold_has_its_own_copy(engine):
    source = keyed("return [...view, [key, event.data.pop()]];", keys="$event.data")

    view = Keyed(engine, source).take(with_data(["a", None, "a", "b"], [], None, [None], ["b"]))

    assert view.values() == {"a": [["a", "b"]], "b": [["b", "b"], ["b", "b"]]}
    assert (view.head.folded, view.head.position) == (2, 5)


@pytest.mark.parametrize("earlier", [0, 1, 9])
@pytest.mark.parametrize(
    ("fault", "kind"),
    [("throw 1", "raised"), ("for (const all = [];;) all.push(Array(1e5).fill(0))", "memory")],
)
def test_an_event_that_fails_on_one_key_changes_none(engine, earlier, fault, kind):
    source = keyed(
        f"view.push(1); if (key === 'bad') {{ {fault} }} return view;", keys="$event.data"
    )

    view = Keyed(engine, source).take(
        with_data(*[["a", "b"]] * earlier, ["a", "c", "bad", "b"], ["a"])
    )

    assert (view.head.stall.kind, view.head.stall.line) == (kind, BODY_LINE)
    assert (view.head.position, view.head.folded) == (earlier, earlier)
    assert view.head.stalled_key == ("bad" if kind == "raised" else None)
    assert view.values() == (dict.fromkeys("ab", [1] * earlier) if earlier else {})


@pytest.mark.parametrize(
    ("keys", "kind", "words"),
    [
        ("k", "unfit", "view.keys gave a string, and not an array"),
        (["a", 7], "unfit", "Item 1 of view.keys is a number"),
        ([["a"]], "unfit", "Item 0 of view.keys is an array"),
        (["é" * 129], "size", "more than 256 bytes"),
        (list(map(str, range(1001))), "size", "more than 1,000 keys"),
    ],
    ids=range(5),
)
def test_keys_that_cannot_be_had_stall_the_view_at_their_expression(engine, keys, kind, words):
    source = keyed("return [1];", keys="$event.data")

    view = Keyed(engine, source).take(with_data(list(map(str, range(1000))), keys))

    assert (view.head.stall.kind, view.head.stall.line) == (kind, KEY_LINE)
    assert words in view.head.stall.error
    assert (view.head.position, len(view.values())) == (1, 1000)


def test_an_event_may_have_more_large_views_than_a_sandbox_holds_up_to_a_stated_total(
    engine, workers
):
    source = keyed(
        "return view + 'é'.repeat(event.data.add);", keys="$event.data.keys", initial="''"
    )
    many = list(map(str, range(40)))
    events = with_data(
        {"keys": ["0"], "add": 1},
        *({"keys": many, "add": add} for add in (100_000, 100_000)),
        {"keys": ["small"], "add": 1},
        {"keys": many, "add": 20_000},
    )

    view = Keyed(engine, source).take(events)

    assert (view.head.position, view.head.folded, view.head.stall.kind) == (4, 4, "size")
    assert "more than 16 MiB together" in view.head.stall.error
    assert Counter(map(len, view.values().values())) == {200_000: 39, 200_001: 1, 1: 1}
    assert len(workers) <= 1


@pytest.mark.parametrize("page", [1, 9])
@pytest.mark.parametrize(
    ("rank", "kind", "words"),
    [
        ("$view.n", "unfit", "view.rank gave a string"),
        ("$view.n * 1", "unfit", "view.rank gave NaN"),
        ("$view.n.toFixed().length", "raised", "TypeError"),
    ],
)
def test_a_rank_that_cannot_be_had_stalls_at_that_event_in_a_page_of_any_size(
    engine, page, rank, kind, words
):
    source = keyed("return { n: event.data };", view=f"rank: '${{ {rank} }}'")
    events, view = history_of([("ann", n) for n in (1, 2, 3, 4, "five", 6)]), Keyed(engine, source)

    while not (head := view.head).stall:
        view.take(events[head.position : head.position + page])

    assert (head.stall.kind, head.stall.line, head.stalled_key) == (kind, KEY_LINE, "ann")
    assert words in head.stall.error
    assert view.values() == {"ann": {"n": 4}}


@pytest.mark.parametrize("page", [1, 9])
def test_a_member_that_json_drops_is_no_rank(engine, page):
    source = keyed("return Object.assign([1], { n: 5 });", view="rank: '${ $view.n }'")

    (state,) = Keyed(engine, source).take(history_of([("ann", 1)] * page)).commit().values()

    assert state == b"#" + b"f" * 28 + b"[1]"


def test_a_view_with_neither_rank_nor_expiry_keeps_bare_json_and_an_unkeyed_fold_gets_no_key(
    engine,
):
    several = Keyed(engine, keyed("return [key];", keys="$event.data")).take(with_data(["a"]))
    unkeyed = "---\nlanguage: typescript\nsource: {events: [{type: t}]}\n---\n"
    unkeyed += "export function fold(...given: any[]) { return given.length; }"

    assert several.commit() == {"a": b'["a"]'}
    assert engine.fold(unkeyed).value == 2
