import itertools

import pytest
from msgspec.structs import asdict

from playfold.engine.catalog.commands import (
    CreatePlaybook,
    Origin,
    RebuildView,
    RetireDefinition,
    RetirePlaybook,
    ReviseDefinition,
    SaveDefinition,
    SetRetention,
)
from playfold.engine.catalog.fold import Catalog
from playfold.engine.views import rebuild_queue as queue
from playfold.engine.views.checkpoints import Checkpoints, tombstones
from playfold.engine.views.history_checks import history_stall
from playfold.engine.views.pending import PendingCheckpoint
from playfold.engine.views.records import Head, State, build_key, head_key, state_key
from playfold.platform.formats import UnknownFormat
from playfold.platform.problems import Problem
from playfold.platform.topic_metadata import TopicMetadata

ids = (f"c{n}" for n in itertools.count())


def save(name, source="one", expected=0, limit=32, semantics=1):
    return SaveDefinition(
        next(ids), 0, "owner", "shop", "recall", name, source, semantics, expected, limit
    )


def rebuild(name, expected=1, skip=(), origin=None):
    return RebuildView(next(ids), 0, "owner", "shop", name, expected, skip, origin)


def shop(*commands):
    catalog = Catalog()
    for command in [CreatePlaybook("c", 0, "owner", "shop", "", "", "topic-1", 0, None), *commands]:
        catalog.apply(command)
    return catalog, catalog.playbook("shop")


def checkpoint(state, position=5, live_at=None):
    return Head(state, "topic-1", position, 9, position, 1, live_at=live_at)


def commit(checkpoints, build, head):
    key = build_key(build)
    for write in Checkpoints().writes(key, head, [{"": b"1"}])[1] if head else tombstones(key):
        checkpoints.apply(0, *write)


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        (save("kept", "two"), "taken"),
        (save("kept", "two", expected=2), "stale"),
        (rebuild("kept", expected=2), "stale"),
        (save("gone", "two"), "retired"),
        (save("gone", "two", expected=1), "retired"),
        (save("more", limit=1), "limit"),
        (save("never", expected=1), None),
    ],
)
def test_a_refused_command_changes_nothing(command, kind):
    retire = RetireDefinition("r", 0, "owner", "shop", "recall", "gone")
    catalog, playbook = shop(save("kept"), save("gone"), retire)
    before = repr(playbook)

    with pytest.raises(Problem) as refusal:
        catalog.apply(command)

    assert (refusal.value.kind, repr(playbook)) == (kind, before)


def test_two_changes_of_retention_that_race_do_not_undo_each_other():
    ages = [(1000, 9000), (None, 0), (2000, None)]
    _, playbook = shop(*(SetRetention(next(ids), 0, "owner", "shop", *two) for two in ages))
    assert (playbook.keep_records_ms, playbook.keep_events_ms) == (2000, None)


def test_newer_semantics_stop_the_reader_rather_than_being_skipped():
    with pytest.raises(UnknownFormat):
        shop(save("sum", semantics=2))


def test_skips_add_up_within_a_version_and_an_accepted_loss_outlasts_it():
    trimmed = Origin("topic-1", 4)
    catalog, playbook = shop(
        save("sum"), rebuild("sum", skip=(7,)), rebuild("sum", skip=(9,), origin=trimmed)
    )
    assert (playbook.builds()[0].skip, playbook.builds()[0].partial) == ({7, 9}, True)

    catalog.apply(save("sum", "two", expected=1))
    catalog.apply(save("new"))
    assert [(build.skip, build.origin) for build in playbook.builds()] == [(set(), trimmed)] * 2


@pytest.mark.parametrize("rebuilt_meanwhile", [False, True])
def test_a_save_returns_to_an_earlier_build_only_from_the_builds_that_it_saw(rebuilt_meanwhile):
    def revise(expected, view, abandons=()):
        fields = asdict(save("sum", f"after {expected}", expected))
        return ReviseDefinition(**fields, view=view, abandons=abandons)

    first, second = save("sum"), revise(1, "roll")
    third = revise(2, "keep", (second.id,))
    others = [rebuild("sum", expected=2)] if rebuilt_meanwhile else []

    [build] = shop(first, second, *others, third)[1].builds()

    kept = (third.id, True) if rebuilt_meanwhile else (first.id, False)
    assert (build.id, build.rolling, build.version.number) == (*kept, 3)


def test_skips_do_not_carry_over_to_a_recreated_history():
    _, playbook = shop(
        save("sum"), rebuild("sum", skip=(7,)), rebuild("sum", origin=Origin("topic-2", 0))
    )
    assert playbook.builds()[0].skip == set()


def test_only_rebuilding_views_hold_slots_and_the_rest_wait_in_the_order_saved():
    _, playbook = shop(*(save(f"view-{n}") for n in (5, 4, 3, 2, 1)))
    builds, checkpoints = playbook.builds(), Checkpoints()
    for build, state in zip(builds, ["live", "stalled", "rebuilding"], strict=False):
        commit(checkpoints, build, checkpoint(state))

    assert [build.name for build in queue.waiting(playbook, checkpoints)] == ["view-2", "view-1"]
    assert [queue.due(playbook, checkpoints, slots) for slots in (1, 2)] == [[], [builds[3]]]


def test_the_last_live_build_is_kept_until_its_successor_is_live():
    catalog, playbook = shop(save("sum"), save("sum", "two", 1), save("sum", "three", 2))
    first, second, third = playbook.definition("recall", "sum").builds
    checkpoints = Checkpoints()
    commit(checkpoints, first, checkpoint("live", live_at=1))
    commit(checkpoints, second, checkpoint("rebuilding"))
    assert queue.obsolete(playbook, checkpoints) == [build_key(second)]

    commit(checkpoints, second, None)
    commit(checkpoints, third, checkpoint("live", live_at=2))
    assert queue.obsolete(playbook, checkpoints) == [build_key(first)]

    catalog.apply(RetirePlaybook("r", 0, "owner", "shop"))
    assert queue.obsolete(playbook, checkpoints) == [build_key(first), build_key(third)]


def test_a_head_is_only_ever_paired_with_its_own_state():
    old, new, checkpoints = checkpoint("live", 5), checkpoint("live", 8), Checkpoints()

    checkpoints.apply(0, head_key("a/b/c"), old)  # Compaction has taken its state.
    checkpoints.apply(0, state_key("a/b/c"), State(8, b"2"))
    assert (checkpoints.heads, checkpoints.unkeyed_views) == ({}, {})

    checkpoints.apply(0, head_key("a/b/c"), new)
    checkpoints.apply(0, state_key("a/b/c"), State(9, b"3"))
    assert (checkpoints.heads, checkpoints.unkeyed_views) == ({"a/b/c": new}, {"a/b/c": b"2"})


def test_events_that_change_nothing_rewrite_only_the_head():
    pending = PendingCheckpoint(checkpoint("live"))
    moved = Head("live", "topic-1", 50, 9, pending.head.state_position, 1)

    pending.end_page(moved, {})

    writes = Checkpoints().writes("a/b/c", pending.head, pending.seal())
    assert writes == ([], [(head_key("a/b/c"), moved)])


@pytest.mark.parametrize(
    ("history", "trusted"),
    [
        (TopicMetadata("topic-1", 1, 0, 150_000), True),
        (TopicMetadata("topic-1", 1, 50_000, 150_000), True),
        (TopicMetadata("topic-1", 1, 50_001, 150_000), False),
        (TopicMetadata("topic-1", 1, 0, 149_999), False),
        (TopicMetadata("topic-1", 2), False),
        (TopicMetadata("topic-2", 1), False),
        (None, False),
    ],
)
def test_a_view_trusts_a_history_that_still_holds_its_retry_window(history, trusted):
    (build,) = shop(save("sum"))[1].builds()
    assert (history_stall(build, 150_000, history) is None) == trusted


@pytest.mark.parametrize("key", ["a/b/c/state/key", "a/b/c/other", "a/@announced/other", ""])
def test_a_key_of_a_later_release_stops_the_reader_and_a_tombstone_for_it_does_not(key):
    checkpoints = Checkpoints()
    checkpoints.apply(0, key, None)
    assert not checkpoints.heads
    with pytest.raises(UnknownFormat):
        checkpoints.apply(0, key, State(1, b"1"))
