"""Emit rules in real sandboxes, with no broker."""

import json
from random import Random

import pytest

from playfold.engine.catalog.commands import Origin
from playfold.engine.documents.flaws import Flawed
from playfold.engine.documents.recall import parse_recall
from playfold.engine.events.structured_mode import unpack_structured
from playfold.engine.sandbox.engine import Engine
from playfold.engine.views.emitting import Emitted, Emitter, advance, start_of_rules
from playfold.engine.views.folding import Folding
from playfold.engine.views.records import EmitCursor, Head
from tests.engine.events.records import Stored, page_of
from tests.engine.views.simulated import NeverFull
from tests.harness.keyed import keyed
from tests.harness.playbook import event, recall

ADD = "return view + event.data;"
TENS = "Math.floor($before / 10) < Math.floor($view / 10)"


def rules(when=TENS, data="[$before, $view]", type="ten"):
    rule = {"type": type, "when": f"${{ {when} }}"} | ({"data": f"${{ {data} }}"} if data else {})
    return f"emit: [{json.dumps(rule)}]\n"


@pytest.fixture
def fold(engine):
    """Gives the head, and what was emitted: each event, or None where its cause was too deep."""

    def fold(source, events, *, start=0, cuts=(), times=None):
        document = parse_recall(source, stored=True)
        pending = NeverFull.first(document, Origin("h", 0), 0)
        emitter = Emitter("shop", "sums", 3, lambda: start)
        sandboxes = Engine(engine.compiler, engine.fast)
        folding = Folding(sandboxes, "view", document, pending, emitter=emitter)
        records = [
            Stored(None, json.dumps(one).encode(), at, times[at] if times else 0)
            for at, one in enumerate(events)
        ]
        for end in (*cuts, len(events)):
            if not pending.head.stall:
                engine.run(folding.take(page_of(records[:end])))
        pending.seal()
        return pending.head, [e.event and json.loads(e.event.value) for e in pending.sealed_emitted]

    return fold


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("by_key", [False, True])
def test_every_crossing_from_the_start_on_is_emitted_wherever_pages_end(fold, seed, by_key):
    random = Random(seed)
    events = [
        event(random.randint(-4, 7), id=f"e{n}", to=" ".join(random.sample("abcd", 2)))
        for n in range(300)
    ]
    start, cuts = random.randrange(150), sorted(random.sample(range(1, 300), 5))
    source = recall(ADD, front=rules())
    if by_key:
        source = keyed(ADD, keys='$event.to.split(" ")', initial="0", front=rules())
    sums, expected = {}, []
    for at, one in enumerate(events):
        for key in one["to"].split() if by_key else [None]:
            before = sums.get(key, 0)
            sums[key] = before + one["data"]
            if at >= start and before // 10 < sums[key] // 10:
                expected.append((one["id"], key, [before, sums[key]]))

    _, emitted = fold(source, events, start=start, cuts=cuts)

    assert [(e["causationid"], e.get("subject"), e["data"]) for e in emitted] == expected
    assert len({e["id"] for e in emitted}) == len(expected) > 10
    assert fold(source, events, start=start)[1] == emitted


def test_an_emitted_event_names_its_cause_and_can_be_read(fold):
    source = keyed(ADD, initial="0", front=rules("true", '[$key, $event.id, "\\ud800"]'))
    cause = event(1, id="e", subject="a\n\0é", time="2027-01-01T00:00:00Z", correlationid="c")

    _, [emitted] = fold(source, [cause | {"depth": 2}])

    envelope, _ = unpack_structured(json.dumps(emitted).encode(), None)
    assert envelope.id == emitted["id"]
    assert emitted.pop("id")
    assert emitted == {
        "specversion": "1.0",
        "source": "/playbooks/shop/views/sums",
        "type": "ten",
        "subject": "a\n\0é",
        "time": "2027-01-01T00:00:00.000Z",
        "causationid": "e",
        "correlationid": "c",
        "definitionversion": 3,
        "depth": 3,
        "data": ["a\n\0é", "e", "\ud800"],
    }


@pytest.mark.parametrize("make", [recall, keyed])
def test_rules_get_copies_and_see_a_view_as_it_was_before_a_fold_in_place(fold, make):
    when = "$view.push(0) > $before.push(0) && ($event.data = 0) === 0"
    source = make("view.push(event.data); return view;", initial="[]", front=rules(when, "$view"))

    _, emitted = fold(source, [event(n, subject="a") for n in range(1, 7)])

    assert [one["data"] for one in emitted] == [list(range(1, n + 1)) for n in range(1, 7)]


def test_a_key_that_has_expired_is_initial_before_its_next_fold(fold):
    source = keyed(ADD, initial="0", view="expires: PT1S", front=rules("true"))

    _, emitted = fold(source, [event(1, subject="a") for _ in range(3)], times=[0, 999, 5000])

    assert [one["data"] for one in emitted] == [[0, 1], [1, 2], [0, 1]]


def test_a_function_never_folds_its_own_events_but_does_fold_their_look_alikes(fold):
    own = "/playbooks/shop/views/sums"
    events = [
        event(1, source=own, depth=1),
        event(10, source=own),
        event(100, source="/playbooks/other/views/sums", depth=1, about=own),
    ]

    head, emitted = fold(recall(ADD, front=rules("true", "$view")), events)

    assert (head.folded, [one["data"] for one in emitted]) == (2, [10, 110])


def test_nothing_is_emitted_past_a_depth_of_eight(fold):
    events = [event(1, depth=depth) for depth in (7, 8, 9, "x")]

    head, emitted = fold(recall(ADD, front=rules("true", None)), events)

    assert (head.folded, [one and one["depth"] for one in emitted]) == (4, [8, None, None, 1])
    assert "data" not in emitted[0]


@pytest.mark.parametrize(
    ("when", "data", "kind", "words"),
    [
        ("$view < 3 || $view.a.b", "1", "raised", "TypeError"),
        ("$view < 3 || 1", "1", "unfit", "when gave a number, and not true or false"),
        ("true", "$view < 3 ? 1 : undefined", "unfit", "The data to emit is undefined"),
        ("true", '"x".repeat($view < 3 ? 1 : 3e5)', "size", "more than 262,144 bytes"),
    ],
)
@pytest.mark.parametrize("make", [recall, keyed])
def test_a_rule_that_fails_stalls_the_view_before_that_event(fold, make, when, data, kind, words):
    source = make(ADD, initial="0", front=rules(when, data))

    head, emitted = fold(source, [event(1, subject="a") for _ in range(5)])

    assert (head.position, head.folded, len(emitted), head.stall.kind) == (2, 2, 2, kind)
    assert words in head.stall.error
    assert source.splitlines()[head.stall.line - 1].startswith("emit:")


def test_an_event_emits_for_all_of_its_keys_or_for_none(fold):
    front = rules('$key !== "c" || $view.a.b', "1")
    source = keyed("return 1;", keys="$event.data", front=front)

    head, emitted = fold(source, [event(["a"]), event(["b", "c"])])

    assert ([one["subject"] for one in emitted], head.keys, head.stalled_key) == (["a"], 1, "c")


@pytest.mark.parametrize("make", [recall, keyed])
def test_more_emissions_than_one_call_to_a_sandbox_holds_are_all_kept(fold, make):
    source = make(ADD, initial="0", front=rules("true", '[$view, "x".repeat(2000)]'))

    _, emitted = fold(source, [event(1, subject="a") for _ in range(2000)])

    assert [one["data"][0] for one in emitted] == list(range(1, 2001))


def test_an_event_with_large_views_emits_for_each_key_once(fold):
    source = keyed("return 'x'.repeat(4e5);", keys="$event.data", front=rules("true", "$key"))

    _, emitted = fold(source, [event(["a"]), event(list("bcdefghi")), event(["j"])])

    assert [one["data"] for one in emitted] == list("abcdefghij")


def test_what_one_event_emits_has_a_limit(fold):
    source = keyed("return 1;", keys="$event.data", front=rules("true", '"x".repeat(2e5)'))

    head, emitted = fold(source, [event([str(n) for n in range(30)])])

    assert (head.stall.kind, emitted) == ("size", [])
    assert "4 MiB together" in head.stall.error


def test_the_events_before_one_that_kills_the_sandbox_keep_their_emissions(fold):
    hog = "const all = []; while (event.data === 0) all.push('x'.repeat(1e6).split(''));"
    source = recall(hog + ADD, front=rules("true", "$view"))

    head, emitted = fold(source, [event(1), event(2), event(0), event(4)])

    assert (head.stall.kind, [one["data"] for one in emitted]) == ("memory", [1, 3])


def head_at(position, history="h", target=0):
    return Head("live", history, position, target, position, 0)


def test_two_builds_share_a_cursor_and_neither_repeats_the_other():
    saved, emitted = Origin("h", 5), [Emitted(at, at) for at in (4, 6, 9)] + [Emitted(11, None)]

    first, of_first = advance(saved, None, head_at(8), emitted[:2])
    behind, of_behind = advance(saved, first, head_at(7), emitted[:2])
    ahead, of_ahead = advance(saved, behind, head_at(12), emitted)

    assert (of_first, of_behind, of_ahead) == ([6], [], [9])
    assert (behind, ahead) == (first, EmitCursor("h", 12, emitted=2, too_deep=1))


def test_the_old_events_of_a_recreated_history_emit_nothing():
    cursor = EmitCursor("h", 900)

    assert start_of_rules(Origin("h", 5), cursor, head_at(0, "new", target=40)) == 40
    assert start_of_rules(Origin("h", 5), EmitCursor("new", 30), head_at(0, "new", 40)) == 30


@pytest.mark.parametrize(
    ("front", "message"),
    [
        ("emit: {type: a}", "`emit` is a list of up to 8 rules."),
        ("emit: [a]", "Write a rule of `emit` as a mapping."),
        ("emit: [{type: a}]", "A rule of `emit` needs `when`."),
        ("emit: [{when: '${ true }'}]", "A rule of `emit` needs `type`."),
        ("emit: [{type: a, when: true}]", "`when` is an expression"),
        ("emit: [{type: a, when: '${ true }', data: {a: 1}}]", "`data` is an expression"),
        ("emit: [{type: a, when: '${ true }', date: 1}]", "Did you mean `data`"),
        ("emit: [{type: '', when: '${ true }'}]", "`type` is text"),
        ("emit: [{type: '${ $key }', when: '${ true }'}]", "`type` takes no expression"),
        ("emit: [{type: run_failed, when: '${ true }'}]", "Only Playfold itself"),
        ("emit: [{type: memory_saved, when: '${ true }'}]", "Only Playfold itself"),
        ("changes: yes please", "`changes` is `true` or `false`."),
    ],
)
def test_a_malformed_rule_is_refused_on_its_line(front, message):
    with pytest.raises(Flawed) as refusal:
        parse_recall(recall(ADD, front=front + "\n"))

    [flaw] = refusal.value.flaws
    assert message in flaw.message
    assert flaw.line == 5
