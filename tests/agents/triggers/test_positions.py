from msgspec.structs import replace

from playfold.agents.triggers.positions import first_cursor, in_force, repositioned
from playfold.engine.catalog.commands import Origin
from playfold.engine.catalog.model import Version
from playfold.platform.topic_metadata import TopicMetadata


def saved_at(*ends):
    return [Version(number, "", 0, "ada", Origin(*end)) for number, end in enumerate(ends, 1)]


def at(versions, position):
    return replace(first_cursor(versions[0]), position=position, endings_position=50, running=3)


def test_each_offset_is_judged_by_the_last_version_that_was_saved_before_it():
    versions = saved_at(("a", 10), ("a", 20), ("a", 20), ("b", 0))
    judges = [in_force(at(versions, position), versions) for position in (10, 19, 20, 99)]
    assert [(one.number, until) for one, until in judges] == [(1, 20)] * 2 + [(3, None)] * 2


def test_a_history_that_has_the_cursors_place_or_does_not_say_moves_nothing():
    versions = saved_at(("a", 10))
    for history in (TopicMetadata("a", 1, 30, 50), TopicMetadata("b", 1)):
        assert repositioned(at(versions, 30), 50, history, versions) is None


def test_in_a_new_history_a_version_that_was_saved_there_says_where_to_begin():
    versions = saved_at(("a", 10), ("b", 4), ("b", 8))
    moved = repositioned(at(versions, 30), 50, TopicMetadata("b", 1, 0, 9), versions)
    assert (moved.history_id, moved.position, moved.version, moved.lost) == ("b", 4, 2, 4)
    assert (moved.running, moved.endings_position) == (0, 4)


def test_in_a_history_that_was_cut_short_the_latest_version_goes_on_from_its_end():
    versions = saved_at(("a", 10), ("a", 40))
    moved = repositioned(at(versions, 30), 50, TopicMetadata("a", 1, 0, 20), versions)
    assert (moved.position, moved.endings_position, moved.running) == (20, 20, 0)
    assert in_force(moved, versions) == (versions[1], None)


def test_trimming_forgets_the_running_runs_only_if_their_endings_may_be_gone():
    versions = saved_at(("a", 10))
    moved = [
        repositioned(at(versions, 30), 50, TopicMetadata("a", 1, start, 70), versions)
        for start in (40, 60)
    ]
    assert [(one.position, one.lost, one.running) for one in moved] == [(40, 10, 3), (60, 30, 0)]
