"""Keyed folding, from pages of events to changed keys and their head."""

import json
from collections import Counter
from random import Random

import pytest

from playfold.engine.catalog.commands import Origin
from playfold.engine.documents.recall import parse_recall
from playfold.engine.sandbox import key_views
from playfold.engine.sandbox.engine import Engine
from playfold.engine.sandbox.key_state import view_of
from playfold.engine.views.folding import Folding
from tests.engine.events.records import Event, Stored, page_of
from tests.engine.rounds import ROUNDS
from tests.engine.sandbox import generated
from tests.engine.sandbox.engine import ENDLESS_MATCH, events_of
from tests.engine.sandbox.generated import VIEW
from tests.engine.views.simulated import NeverFull
from tests.harness.keyed import LISTS, keyed
from tests.harness.playbook import recall

KEY_LINE, BODY_LINE = 4, 8


class Keyed:
    """A keyed view over a dictionary, which stands for what is committed."""

    def __init__(self, engine, source, sandboxes=None):
        self.run, self.stored = engine.run, {}
        document = parse_recall(source, stored=True)
        self.pending = NeverFull.first(
            document, Origin("", 0), 0, lambda keys: [self.stored.get(key, b"") for key in keys]
        )
        sandboxes = engine.fast if sandboxes is None else sandboxes
        self.folding = Folding(Engine(engine.compiler, sandboxes), "view", document, self.pending)
        self.written = 0

    @property
    def head(self):
        return self.folding.checkpoint.head

    def take(self, events):
        self.run(self.folding.take(page_of([Stored(None, e.json, e.offset) for e in events])))
        return self

    def pass_over_the_stall(self):
        self.pending.amend(state="live", stall=None, position=self.head.position + 1)

    def commit(self):
        for changes in self.pending.seal():
            self.stored |= changes
            self.written += len(changes)
        self.pending.committed()
        views = {key: view for key, view in self.stored.items() if view}
        counts = (len(views), sum(len(view_of(v)) for v in views.values()), self.written)
        assert (self.head.keys, self.head.view_bytes, self.head.writes) == counts
        return views

    def values(self):
        return {key: json.loads(view_of(view)) for key, view in self.commit().items()}


def history_of(pairs):
    events = []
    keys, data = zip(*pairs, strict=True)
    for offset, (key, text) in enumerate(zip(keys, events_of(data), strict=True)):
        event = json.loads(text) | ({} if key is None else {"subject": key})
        whole = json.dumps(event).encode()
        events.append(Event(offset, event["id"], "t", "/s", key, event["time"], whole))
    return events


def folded_alone(engine, source, events):
    """Each key's events through an unkeyed view, under the plain scheme, passing over stalls."""
    program, initial = engine.compile(source)
    views, stalls = {}, []
    for event in events:
        if event.subject is not None:
            view = views.get(event.subject, initial)
            result = engine.run(engine.plain.fold("view", program, view, [event.json], b"\1"))
            views[event.subject] = result.view
            if same(result.view, initial):
                del views[event.subject]
            if stall := result.stall:
                stalls.append((event.offset, event.subject, stall.kind, stall.error, dict(views)))
    return views, stalls


def same(*texts):
    return len({json.dumps(json.loads(text), sort_keys=True) for text in texts}) == 1


@pytest.mark.parametrize("batch", range(2 * ROUNDS))
def test_a_keyed_view_equals_folding_each_keys_events_alone(engine, monkeypatch, batch):
    seen = Counter()
    for seed in range(batch * 8, batch * 8 + 8):
        random = Random(seed)
        backwards = json.dumps(dict(reversed(VIEW.items())))
        body = (
            f"let v = view; const d = event.data; if (d === 'clear') return {backwards};\n"
            f"{generated.typed(generated.fold_body(random, 24))}\nreturn v;"
        )
        schema = f"schema: {json.dumps(generated.schema(random))}" if seed % 2 else ""
        parts = {"initial": json.dumps(VIEW), "view": schema}
        names = [None, "", "__proto__", "é/😀", *map(str, range(random.choice([1, 5, 30])))]
        events = history_of(
            (
                random.choice(names),
                "clear" if random.random() < 0.1 else generated.event_data(random, 24),
            )
            for _ in range(150)
        )
        views, stalls = folded_alone(engine, recall(body, **parts), events)

        monkeypatch.setattr(key_views, "PAGE_VIEW_BYTES", random.choice([1, 500, 1 << 20]))
        view, met = Keyed(engine, keyed(body, **parts)), []
        while (position := view.head.position) < len(events):
            head = view.take(events[position : position + random.choice([1, 3, 20, 150])]).head
            if stall := head.stall:
                met.append(
                    (head.position, head.stalled_key, stall.kind, stall.error, view.commit())
                )
                view.pass_over_the_stall()
            elif random.random() < 0.3:
                view.pending.seal()

        assert (view.commit(), met) == (views, stalls), f"seed {seed}"
        assert view.head.folded == sum(e.subject is not None for e in events) - len(stalls)
        seen.update(folded=view.head.folded, stalls=len(stalls), keys=len(views))
    assert min(seen["folded"] / 10, seen["stalls"], seen["keys"]) > 20


@pytest.mark.parametrize(
    ("key", "kind", "words"),
    [
        ("$event.data.a.b", "raised", "TypeError"),
        ("$event.data", "unfit", "view.key gave a number"),
        ("[$event.data]", "unfit", "view.key gave an array"),
        ('"é".repeat(128) + "e"', "size", "more than 256 bytes"),
        ('"😀"[0]', "unfit", "surrogate"),
        ("(() => { for (;;); })()", "work", "steps"),
    ],
)
def test_a_key_that_cannot_be_had_stalls_the_view_at_its_expression(engine, key, kind, words):
    source = keyed("return [event.data];", key=f"$event.subject ?? {key}")

    view = Keyed(engine, source).take(history_of([("é" * 128, 1), (None, 2), ("bo", 3)]))

    stall = view.head.stall
    assert (stall.kind, stall.line, stall.event.offset) == (kind, KEY_LINE, 1)
    assert words in stall.error
    assert (view.head.stalled_key, view.values()) == (None, {"é" * 128: [1]})


def test_what_a_key_expression_changes_never_reaches_the_fold(engine):
    source = keyed("return event.data;", key="$event.data.pop()")

    assert Keyed(engine, source).take(history_of([(None, ["a", "b"])])).values() == {
        "b": ["a", "b"]
    }


@pytest.mark.parametrize("page", [1, 9])
def test_a_member_that_json_drops_satisfies_no_schema_in_a_page_of_any_size(engine, page):
    body = "return (function (..._: number[]) { return arguments; })(1);"
    source = keyed(body, view="schema: {required: [length]}")

    view = Keyed(engine, source).take(history_of([("ann", 1)] * page))

    assert view.head.stall.kind == "schema"


def test_the_size_bound_is_each_keys_own_and_a_page_of_large_views_fits_a_sandbox(engine, workers):
    source = keyed("return view + 'x'.repeat(event.data);", initial="''")
    events = [(str(key), size) for size in (300_000, 200_000) for key in range(150)]

    view = Keyed(engine, source).take(history_of([*events, ("7", 24_286), ("8", 24_287)]))

    assert (view.head.stall.kind, view.head.stalled_key) == ("size", "8")
    assert Counter(map(len, view.commit().values())) == {500_002: 149, 524_288: 1}
    assert len(workers) <= 1


@pytest.mark.parametrize(
    ("code", "kind"),
    [("for (const all = [];;) all.push(Array(1e5).fill(0))", "memory"), (ENDLESS_MATCH, "time")],
)
def test_a_fold_that_ends_its_sandbox_names_its_key_and_keeps_the_others(engine, pool, code, kind):
    source = keyed(f"if (event.data === 4) {code};\nreturn [...view, event.data];")
    events = history_of([("ann", 1), ("bo", 2), ("bo", 3), ("bo", 4), ("cy", 5)])

    view = Keyed(engine, source, pool(time_limit=1 if kind == "time" else 10)).take(events)

    assert (view.head.stall.kind, view.head.stall.line) == (kind, BODY_LINE)
    assert (view.head.stalled_key, view.values()) == ("bo", {"ann": [1], "bo": [2, 3]})


def test_a_key_that_changes_many_times_between_commits_is_written_once(engine):
    events = history_of([("ann", n) for n in range(50)])

    view = Keyed(engine, LISTS).take(events[:20]).take(events[20:])

    assert (view.head.writes, view.values()) == (1, {"ann": list(range(50))})


def test_a_store_that_fails_in_the_middle_of_a_page_spoils_no_later_one(engine):
    view, events = Keyed(engine, LISTS), history_of([("ann", 1), ("ann", 2)])
    stored, view.stored = view.stored, None
    with pytest.raises(AttributeError):
        view.take(events)

    view.stored = stored

    assert view.take(events).values() == {"ann": [1, 2]}
