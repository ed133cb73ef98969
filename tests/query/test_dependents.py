"""Which watchers a write or an expiry makes due."""

from playfold.engine.sandbox.key_state import as_expiry
from playfold.engine.views.serving.live.dependents import MAX_CHANGED_KEYS, Dependents


def depending(**keys):
    dependents = Dependents()
    for watcher, read in keys.items():
        dependents.depend(watcher, read)
    return dependents


def test_only_the_watchers_of_a_written_key_are_due_and_only_once():
    dependents = depending(ann={b"a"}, both={b"a", b"b"}, bo={b"b"})

    dependents.note_written([b"a", b"unwatched"])

    assert dependents.take_written() == {"ann", "both"}
    assert dependents.take_written() == set()


def test_a_write_counts_for_an_answer_that_was_running_and_not_for_keys_it_has_left():
    dependents = depending(ann={b"a"}, bo={b"b"})

    dependents.note_written([b"b", b"c"])
    dependents.depend("ann", {b"c"})
    dependents.depend("bo", {b"a"})

    assert dependents.take_written() == {"ann"}


def test_after_too_many_writes_every_watcher_is_due():
    dependents = depending(ann={b"a"}, gone={b"b"})
    dependents.depend("gone", ())

    dependents.note_written([b"%d" % n for n in range(MAX_CHANGED_KEYS + 1)])

    assert dependents.take_written() == {"ann"}


def test_a_key_is_due_at_its_latest_expiry_unless_its_watchers_have_left():
    dependents = depending(ann={b"a"}, bo={b"b"}, gone={b"c"})
    dependents.note_expiry(b"b", as_expiry(5))
    dependents.note_expiry(b"c", as_expiry(5))
    for time in range(1, 101):
        dependents.note_expiry(b"a", as_expiry(time))
    dependents.depend("gone", ())

    due = [dependents.take_expired(as_expiry(time)) for time in (4, 99, 100, 101)]

    assert due == [set(), {"bo"}, {"ann"}, set()]
