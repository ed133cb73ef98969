"""A filter that throws is no match, and each page counts it once for each event it consumed."""

from random import Random

import pytest

from playfold.engine.sandbox import key_views
from playfold.engine.sandbox.key_views import KeyViews
from playfold.engine.sandbox.results import Fault, FilterCounts, FilterFault
from playfold.engine.sandbox.worker import Died, Worker
from tests.engine.sandbox.engine import events_of

# The first takes `{"a": {"ok": true}}` and throws without `a`. The third does the same with `b`.
DOCUMENT = """---
language: typescript
source:
  events:
    - {type: t, data: '${ $data.a.ok }'}
    - {type: t, data: {k: equal}}
    - {type: t, data: '${ $data.b.ok }'}
    - {type: t}
view: {initial: 0VIEW_KEY}
INPUT_KEY
---
export function fold(view: any, event: any): any {
  if (event.data.stall) throw new Error('stall');
  if (event.data.die) new Array(1e9).fill(0);
  return view + 1;
}
"""
NO_OK = "TypeError: Cannot read properties of undefined (reading 'ok')"
TAKEN = {"k": "ann", "a": {"ok": True}}
TAKEN_AFTER_A_THROW = {"k": "bo", "b": {"ok": True}}
THROWS_TWICE = {"k": "cy"}

both_kinds_of_view = pytest.mark.parametrize("keyed", [False, True], ids=["unkeyed", "keyed"])


def start(engine, keyed, source=DOCUMENT):
    """The program and its first view."""
    source = source.replace("VIEW_KEY", ", key: '${ $event.data.k }'" if keyed else "")
    source = source.replace("INPUT_KEY", "input: {key: '${ $input.k }'}" if keyed else "")
    program, initial = engine.compile(source)
    return program, KeyViews(lambda keys: [b""] * len(keys)) if keyed else initial


def one_page(engine, keyed, data, source=DOCUMENT, sandboxes=None):
    program, view = start(engine, keyed, source)
    sandboxes = engine.fast if sandboxes is None else sandboxes
    return engine.run(sandboxes.fold("view", program, view, events_of(data), b"\7" * len(data)))


@both_kinds_of_view
def test_a_page_counts_what_each_filter_was_given_and_threw_and_keeps_the_last_error(engine, keyed):
    page = one_page(engine, keyed, [TAKEN_AFTER_A_THROW, {"k": "equal"}, THROWS_TWICE, TAKEN])

    assert (page.consumed, page.folded, page.stall) == (4, 3, None)
    assert page.filters == FilterCounts(
        given=(4, 3, 2, 0),
        threw=(3, 0, 1, 0),
        errors=3,
        last=FilterFault(index=2, filter=2, error=NO_OK, line=7),
    )


@both_kinds_of_view
@pytest.mark.parametrize("events", [0, 2])
def test_a_page_with_no_errors_still_has_a_number_for_each_filter(engine, keyed, events):
    page = one_page(engine, keyed, [TAKEN] * events)

    assert page.filters == FilterCounts((events, 0, 0, 0), (0, 0, 0, 0), 0, None)


def test_the_error_of_a_filter_is_cut_like_that_of_a_stall(engine):
    source = DOCUMENT.replace("$data.a.ok", "(() => { throw new Error($data.text); })()")

    page = one_page(engine, False, [TAKEN_AFTER_A_THROW | {"text": "\ud83d" * 9_000}], source)

    assert page.filters.last == FilterFault(0, 0, "Error: " + "\ufffd" * 992 + "…", 5)


@both_kinds_of_view
@pytest.mark.parametrize(("ending", "kind"), [("stall", "raised"), ("die", "memory")])
def test_neither_the_event_that_stalls_nor_any_after_it_is_counted(
    engine, pool, keyed, ending, kind
):
    data = [TAKEN, TAKEN_AFTER_A_THROW, TAKEN_AFTER_A_THROW | {ending: True}, THROWS_TWICE]

    page = one_page(engine, keyed, data, sandboxes=pool())

    assert (page.consumed, page.stall.kind) == (2, kind)
    assert page.filters == FilterCounts((2, 1, 1, 0), (1, 0, 0, 0), 1, FilterFault(1, 0, NO_OK, 5))


@both_kinds_of_view
def test_an_event_that_succeeds_alone_after_its_process_died_is_counted_once(
    engine, pool, monkeypatch, keyed
):
    fold = Worker.fold

    async def dies_on_the_third_event(self, key, program, view, page, seconds):
        if len(page.events) > 2:
            self.process.kill()
            raise Died(Fault("crash", "The sandbox ended"), event=2)
        return await fold(self, key, program, view, page, seconds)

    monkeypatch.setattr(Worker, "fold", dies_on_the_third_event)

    data = [THROWS_TWICE, TAKEN, TAKEN_AFTER_A_THROW, THROWS_TWICE]
    page = one_page(engine, keyed, data, sandboxes=pool())

    assert (page.consumed, page.stall) == (3, None)
    assert page.filters == FilterCounts((3, 2, 2, 0), (2, 0, 1, 0), 2, FilterFault(2, 0, NO_OK, 5))


def counted_in_python(data, masks):
    given, threw, errors, last = [0] * 4, [0] * 4, set(), None
    for index, (value, mask) in enumerate(zip(data, masks, strict=True)):
        if value.get("stall"):
            continue
        for number, member in enumerate(["a", None, "b"]):
            if not mask >> number & 1:
                continue
            given[number] += 1
            if member is not None and member not in value:
                threw[number] += 1
                errors.add(index)
                last = FilterFault(index, number, NO_OK, 5 + number)
            elif value[member]["ok"] if member else value == {"k": "equal"}:
                break
    return FilterCounts(tuple(given), tuple(threw), len(errors), last)


@both_kinds_of_view
@pytest.mark.parametrize("size", [1, 7, 300])
def test_the_totals_are_the_same_in_pages_of_any_size(engine, monkeypatch, keyed, size):
    # A keyed page then ends early, before events that it has already filtered.
    monkeypatch.setattr(key_views, "PAGE_VIEW_BYTES", 2)
    random = Random(0)
    kinds = [TAKEN, TAKEN_AFTER_A_THROW, THROWS_TWICE, {"k": "equal"}, {"a": {"ok": False}}]
    data = random.choices([*kinds, {"k": "di", "stall": True}], [5, 5, 5, 5, 5, 1], k=300)
    masks = bytes(15 if "stall" in value else random.randrange(16) for value in data)
    events, (program, view) = events_of(data), start(engine, keyed)

    total, at = FilterCounts(), 0
    while at < len(events):
        taken = slice(at, at + size)
        page = engine.run(engine.fast.fold("view", program, view, events[taken], masks[taken]))
        total, view = total.followed_by(page.filters, at), page.view
        at += page.consumed + (page.stall is not None)

    assert total == counted_in_python(data, masks)
    assert total.errors > 100
