"""Expiry, ranks and rows, through sandboxes and caches, with the times under the test's control."""

import json
import shutil
from collections import Counter
from contextlib import ExitStack
from random import Random

import pytest

from playfold.engine.sandbox import key_views
from playfold.engine.sandbox.key_state import rank_of, view_of
from playfold.engine.views import expiry, folding
from playfold.engine.views.indexes import AFTER_KEYS
from playfold.platform.store import key_value
from tests.engine.rounds import ROUNDS
from tests.engine.views.simulated import NAME, Folder, Replica, history_of
from tests.harness.keyed import keyed
from tests.harness.tallies import (
    ORDERS,
    random_data,
    random_range,
    sorted_apart,
    tallies,
    worked_out,
)
from tests.harness.waiting import eventually

START = 1_800_000_000_000
LISTS = keyed("return [...view, 1];", key="$event.data", view="expires: PT10S")


@pytest.fixture
def start(engine, tmp_path):
    """Starts a folder or a replica, on the cache of that name."""
    with ExitStack() as started:
        yield lambda kind, source, topic, cache, **more: started.enter_context(
            kind(engine, source, topic, tmp_path / cache, **more)
        )


def stored(process):
    """Every key's state in its cache, and the entries of its index."""
    entries = process.store.scan(NAME, (AFTER_KEYS, b"\xff")).forwards()
    return dict(process.store.items(NAME)), list(entries)


@pytest.mark.parametrize("seed", range(8 * ROUNDS))
def test_a_view_is_the_same_live_rebuilt_and_restarted_and_its_rows_equal_a_sort_done_apart(
    engine, start, tmp_path, monkeypatch, seed
):
    random, time, timed = Random(seed), START, []
    for n in range(300):
        time += random.choice([0, 0, 1, 250, 250, 500, 1000, -250, 4750 * (n % 10 == 0)])
        timed.append((time, random_data(random, n)))
    history, topic, seen = history_of(timed), [], Counter()
    source = tallies("PT5S", random.choice(["$view.sum", "[$view.sum, $view.seen = 0][0]"]))
    monkeypatch.setattr(key_views, "PAGE_VIEW_BYTES", random.choice([1, 300, 1 << 20]))
    monkeypatch.setattr(folding, "BATCH_KEYS", 0)

    running = {kind: start(kind, source, topic, kind.__name__) for kind in (Folder, Replica)}
    while (folder := running[Folder]).head.position < len(history):
        folder.fold(history, random.choice([1, 1, 3, 10, 40]))
        if random.random() < 0.4 and (unread := timed[folder.head.position :]):
            # As an idle folder does, up to a time before which no event is still to come.
            folder.expiry.sweep(min(time for time, _ in unread), random.choice([0, 1, 100]))
        random.choice([folder.seal, folder.commit, folder.commit, folder.save])()
        if random.random() < 0.2:
            kind = random.choice([Folder, Replica])
            running[kind].__exit__()
            if random.random() < 0.5:
                shutil.rmtree(tmp_path / kind.__name__, ignore_errors=True)
            running[kind] = start(kind, source, topic, kind.__name__)
            seen["restarts"] += 1
        (replica := running[Replica]).catch_up()
        if random.random() < 0.3:
            replica.save()
        if head := replica.head:
            now = max(head.clock, head.removed_until) + random.choice([0, 0, 1000, 4999, 5000])
            views = worked_out(timed[: head.position], 5000, now)
            for order in ORDERS:
                keys = random_range(random)
                rows = replica.rows(now, order, random.choice([1, 2, 7, 1000]), **keys)
                assert rows == sorted_apart(views, order, **keys), (order, keys)
                seen["rows"] += len(rows)

    rebuilt = start(Folder, source, [], "rebuilt", sandboxes=engine.plain).fold(history)
    for one in (folder.commit(), rebuilt):
        assert not one.expiry.sweep()
        one.commit()
    replica.catch_up()
    assert stored(folder) == stored(rebuilt)
    assert stored(replica) == stored(start(Replica, source, rebuilt.topic, "replica"))
    states, views = stored(folder)[0], worked_out(timed, 5000, folder.head.clock)
    assert {key: json.loads(view_of(state)) for key, state in states.items()} == views
    for head in (folder.head, rebuilt.head):
        assert (head.stall, head.keys) == (None, len(states))
        assert head.view_bytes == sum(len(view_of(state)) for state in states.values())
        assert head.folded == sum(any(k is not None for k in data["keys"]) for _, data in timed)
    assert seen["restarts"] > 1
    assert seen["rows"] > 50


def test_a_key_expires_exactly_that_long_after_the_last_event_folded_into_it(start):
    history = history_of([(START, "a"), (START, "b"), (START + 9_999, "a"), (START + 10_000, "b")])
    folder = start(Folder, LISTS, [], "folder").fold(history).commit()
    replica = start(Replica, LISTS, folder.topic, "replica")

    assert replica.rows(START + 19_998) == [("a", [1, 1]), ("b", [1])]
    assert replica.rows(START + 19_999) == [("b", [1])]
    assert replica.snapshot(START + 19_999).views(["a", "b"]) == [b"", b"[1]"]


def test_a_fold_that_changes_nothing_still_keeps_its_key(start):
    source = keyed("return [1];", key="$event.data", view="expires: PT10S")
    history = history_of([(START, "a"), (START + 8_000, "a"), (START + 16_000, "b")])
    folder = start(Folder, source, [], "folder")

    for _ in history:
        folder.fold(history, 1).commit()

    assert list(stored(folder)[0]) == ["a", "b"]


def test_a_rebuild_writes_no_key_that_came_and_went_between_two_commits(start):
    history = history_of((START + 1000 * n, f"k{n}") for n in range(500))

    folder = start(Folder, LISTS, [], "folder").fold(history).commit()

    assert (folder.head.keys, folder.head.writes, len(folder.topic)) == (10, 10, 11)


def test_many_keys_that_expire_together_go_in_batches_and_leave_nothing_behind(start):
    folder = start(Folder, LISTS, [], "folder")
    folder.fold(history_of((START, f"k{n}") for n in range(25))).commit()

    more = [(folder.expiry.sweep(START + 10_000, 10), folder.head.keys) for _ in range(3)]

    assert more == [(True, 15), (True, 5), (False, 0)]
    assert (stored(folder.commit()), folder.head.view_bytes) == (({}, []), 0)


@pytest.mark.parametrize(
    ("late", "after", "stalls"),
    [
        ((START + 9_999, "a"), "nothing", True),
        ((START + 10_000, "a"), "nothing", False),
        ((START + 9_999, "other"), "nothing", False),
        ((START + 9_999, "other"), "a restart", True),
        ((START + 9_999, "other"), "too many to remember", True),
    ],
)
def test_an_event_for_a_key_that_was_removed_too_early_stalls_the_view(
    start, monkeypatch, late, after, stalls
):
    if after == "too many to remember":
        monkeypatch.setattr(expiry, "_REMEMBERED_KEYS", 0)
    history = history_of([(START, "a"), late])
    folder = start(Folder, LISTS, [], "folder").fold(history, 1)
    folder.expiry.sweep(START + 60_000)  # By a clock that is far ahead of the broker's.
    if after == "a restart":
        folder = start(Folder, LISTS, folder.commit().topic, "next")

    head = folder.fold(history).head

    assert (head.stall and head.stall.kind, head.position) == (
        ("clock", 1) if stalls else (None, 2)
    )


def test_ranks_sort_as_numbers_and_come_back_exactly(start):
    ranks = [-1.7e308, -2, -1.5, -5e-324, 0, 5e-324, 0.1, 1, 2, 10, 2**53, 1.7e308]
    source = keyed("return [+event.data];", key="$event.data", view="rank: '${ $view[0] * 1 }'")
    keys = [*map(str, ranks), "-0"]
    history = history_of((START, key) for key in Random(1).sample(keys, len(keys)))
    replica = start(
        Replica, source, start(Folder, source, [], "f").fold(history).commit().topic, "r"
    )

    assert [view[0] for _, view in replica.rows(order="rank")] == sorted([*ranks, 0])
    assert [key for key, view in replica.rows(order="-rank") if view == [0]] == ["-0", "0"]
    assert list(map(rank_of, replica.store.views(NAME, keys))) == [*ranks, 0]


@pytest.mark.parametrize(
    ("keys", "most_steps"),
    [({}, 11), ({"prefix": "new/"}, 11), ({"prefix": "new/01"}, 300), ({"prefix": "ol"}, 11)],
)
def test_a_top_ten_reads_few_entries_however_many_other_keys_outrank_it(
    start, monkeypatch, keys, most_steps
):
    source = keyed("return event.data[1];", key="$event.data[0]", view="rank: '${ $view }'")
    data = [
        [f"{day}/{n:04}", n + base] for day, base in (("old", 1e6), ("new", 1)) for n in range(2000)
    ]
    folder = start(Folder, source, [], "folder").fold(history_of((START, one) for one in data))
    replica, steps = start(Replica, source, folder.commit().topic, "replica"), []
    walk = key_value.KeyValueStore._walk
    counted = lambda *given: (steps.append(item) or item for item in walk(*given))  # noqa: E731
    monkeypatch.setattr(key_value.KeyValueStore, "_walk", counted)

    rows = replica.page(order="-rank", limit=10, **keys).items

    wanted = [one for one in data if one[0].startswith(keys.get("prefix", ""))]
    assert [row.key for row in rows] == [key for key, _ in sorted(wanted, key=lambda r: -r[1])][:10]
    assert len(steps) <= most_steps


def test_a_snapshot_stays_at_its_position_while_later_checkpoints_are_applied(start):
    history = history_of([(START, "a"), (START, "a"), (START, "b")])
    folder = start(Folder, LISTS, [], "folder").fold(history, 1).commit()
    replica = start(Replica, LISTS, folder.topic, "replica")
    snapshot = replica.snapshot()
    scan = snapshot.scan((b"", AFTER_KEYS))

    folder.fold(history).commit()
    replica.catch_up()

    assert snapshot.views(["a", "b"]) == [b"[1]", b""]
    assert [(key, view_of(state)) for key, state in scan.forwards()] == [(b"a", b"[1]")]
    assert replica.rows() == [("a", [1, 1]), ("b", [1])]


def test_a_span_that_is_slow_to_scan_is_compacted(tmp_path, monkeypatch):
    monkeypatch.setattr(key_value, "_SLOW_STEP_SECONDS", -1)
    monkeypatch.setattr(key_value, "_SLOW_SECONDS", -1)
    store = key_value.KeyValueStore(tmp_path)
    store.write({b"a": b"1", b"b": b"2"})
    store.write({b"a": b""})
    assert store.size() == 0

    assert list(store.items((b"", b"z"))) == [(b"b", b"2")]

    eventually(store.size)
    store.close()
