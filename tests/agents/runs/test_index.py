from contextlib import closing
from itertools import combinations, permutations

import pytest

from playfold.agents.runs.record_keys import RunKey, run_hash
from playfold.agents.runs.records import (
    Cancel,
    Claim,
    Erased,
    Job,
    Journalled,
    Reclaim,
    Started,
    Trigger,
    ending,
)
from playfold.agents.runs.store.index import Extent, Index
from playfold.agents.runs.store.rows import KEPT_MS, RecordAddress
from playfold.platform.problems import Conflict, Unavailable
from playfold.platform.store.key_value import KeyValueStore

RUN = RunKey("shop", run_hash("shop", "r"))
EXTENTS = {("jobs", 0): Extent("j", 0, 1000), ("runs", 0): Extent("r", 0, 1000)}


def job(run_id="r", id="j", time=0, type="workflow", digest=b"same", **fields):
    return Job(id, time, "ada", "shop", run_id, type, "flow", 1, b"{}", digest, **fields)


def opened(store, **changed):
    index = Index()
    index.open(store, EXTENTS | {(topic, 0): extent for topic, extent in changed.items()})
    return index


@pytest.fixture
def store(tmp_path):
    with closing(KeyValueStore(tmp_path)) as store:
        yield store


@pytest.fixture(params=["running", "resumed"])
def index_of(request, store):
    """Every rule holds both for the index that applied the records and for one that resumed."""

    def make(*records, run_id=None):
        store.write({}, erase=[(b"", b"\xff")])
        index = filled(store, *records, run_id=run_id)
        return opened(store) if request.param == "resumed" else index

    return make


def filled(store, *records, run_id=None):
    index = opened(store)
    for offset, record in enumerate(records):
        topic = "jobs" if isinstance(record, Job | Claim | Cancel) else "runs"
        id = run_id or getattr(record, "job", record).run_id
        index.apply(RunKey("shop", run_hash("shop", id)), record, RecordAddress(topic, 0, offset))
    return index


def test_every_interleaving_of_the_two_topics_comes_to_the_same_run(index_of):
    jobs = [job(), job(id="retry"), job(id="rival", digest=b"other")]
    runs = [Started(job(), 0), Journalled(0, ()), ending(job(), b"1", {}, 5)]
    for places in combinations(range(6), 3):
        first, second = iter(jobs), iter(runs)
        index = index_of(*(next(first if n in places else second) for n in range(6)), run_id="r")

        row = index.find("shop", "r")
        assert (row.id, row.stage, row.topic, row.ended_at) == ("j", "succeeded", "runs", 5)
        assert index.unfinished(0, "queued") == index.journal(row) == []


def test_only_a_recall_run_that_was_unavailable_gets_a_second_ending(index_of):
    for type, problem, stage in [
        ("recall", Unavailable("rebuilding", ""), "succeeded"),
        ("recall", Conflict("stalled", ""), "rejected"),
        ("workflow", Unavailable("model", ""), "rejected"),
    ]:
        endings = [ending(job(type=type), outcome, {}, 1) for outcome in (problem, b"1")]
        assert index_of(*endings).find("shop", "r").stage == stage


def test_lists_leave_out_claims_and_unlisted_work_and_page_through_equal_times(index_of):
    jobs = [job(f"r{n}") for n in range(9)]
    hidden = [Claim("c", 0, "shop", "claimed", b""), job("quiet", listed=False)]
    index = index_of(*hidden, *jobs, *(Started(one, 0) for one in jobs[::2]))

    seen, before = [], None
    while rows := index.newest("shop", 2, status="started", before=before):
        seen += [row.run_id for row in rows]
        before = rows[-1].time, rows[-1].key

    assert sorted(seen) == [one.run_id for one in jobs]
    assert index.newest("other", 10) == []


def test_runs_are_forgotten_after_thirty_days_but_not_before_they_are_ended(index_of):
    old = [ending(job(f"r{n}"), b"1", {}, 1) for n in range(600)]
    index = index_of(*old, Started(job("open"), 0), job("new", time=2))

    assert len(list(index.expire(KEPT_MS + 1))) == 2  # It pauses after each page.
    assert [row.run_id for row in index.newest("shop", 10)] == ["new", "open"]


def test_an_id_that_is_used_again_after_thirty_days_names_the_later_run(index_of):
    old, new = job(), job(id="again", time=KEPT_MS + 1)
    runs = [Started(old, 0), Journalled(0, ()), ending(old, b"1", {}, 5)]
    for later, stage in [([], "queued"), ([Started(new, 0), Journalled(0, ())], "started")]:
        for place in range(len(runs + later) + 1):
            records = runs + later
            records.insert(place, new)
            index = index_of(*records, run_id="r")
            list(index.expire(KEPT_MS + 2))

            (row,) = index.unfinished(0, stage)
            assert (row.id, len(index.journal(row))) == ("again", len(later) // 2)


def test_the_oldest_job_that_no_runner_has_started_is_known(index_of):
    jobs = [job(f"r{time}", time=time) for time in (1, 2, 3)]
    assert index_of(*jobs, Started(jobs[0], 0)).oldest_queued() == {"shop": 2}


def test_only_a_playbooks_latest_recall_runs_are_kept(index_of, monkeypatch):
    monkeypatch.setattr("playfold.agents.runs.store.index.MAX_RECALL_RUNS", 2)
    jobs = [job(f"{t}-{n}", time=n, type=t) for t in ("recall", "workflow") for n in range(4)]
    index = index_of(*(ending(one, b"1", {}, 9) for one in jobs))

    list(index.expire(10))

    assert [row.time for row in index.newest("shop", 10, type="recall")] == [3, 2]
    assert len(index.newest("shop", 10, type="workflow")) == 4


def test_queued_jobs_and_attempts_expire_and_leave_no_keys_behind(index_of, store):
    claims = Claim("c", 0, "shop", "c", b""), Reclaim("again", 1, "shop", "c", b"", 1)
    index = index_of(job(), *claims, Started(job("e"), 0), ending(job("e"), b"1", {}, 1))
    assert (index.count_unended("shop"), index.last_attempt(index.find("shop", "c")).id) == (
        1,
        "again",
    )

    list(index.expire(KEPT_MS + 2))

    assert index.count_unended("shop") == 0
    assert {key[:1] for key, _ in store.items((b"", b"\xff"))} == {b"f", b"p"}


RECORDS = job("queued"), job(), Started(job(), 0), ending(job(), b"1", {}, 5)


def test_an_index_resumes_after_the_last_record_of_each_partition(store):
    filled(store, *RECORDS)

    index = opened(store, jobs=Extent("j", 0, 2), runs=Extent("r", 4, 4))

    assert index.resume_from == {("jobs", 0): 2, ("runs", 0): 4}
    assert [row.run_id for row in index.newest("shop", 10, name="flow", status="succeeded")] == [
        "r"
    ]


@pytest.mark.parametrize(
    "changed",
    [
        pytest.param({"jobs": Extent("other", 0, 9)}, id="jobs recreated"),
        pytest.param({"runs": Extent("other", 0, 9)}, id="runs recreated"),
        pytest.param({"runs": Extent("r", 0, 3)}, id="cut short"),
        pytest.param({"runs": Extent("r", 5, 9)}, id="retention passed the position"),
        pytest.param({"jobs": Extent("j", 1, 9)}, id="a waiting job was deleted"),
    ],
)
def test_the_whole_index_is_discarded_if_either_topic_no_longer_matches_it(store, changed):
    filled(store, *RECORDS)

    index = opened(store, **changed)

    assert (index.resume_from, index.newest("shop", 10), index.find("shop", "r")) == ({}, [], None)
    assert opened(store).resume_from == {}


def test_a_run_that_was_set_aside_is_read_again_by_a_release_with_other_formats(store, monkeypatch):
    opened(store).set_aside(RUN, 0, RecordAddress("jobs", 0, 7), job=True)
    assert [row.offset for row in opened(store).unfinished(0, "unreadable")] == [7]

    monkeypatch.setattr("playfold.agents.runs.store.index._KNOWN_FORMATS", b"newer")
    upgraded = opened(store)

    assert (upgraded.resume_from, upgraded.find("shop", "r")) == ({}, None)


def test_a_cancel_waits_for_its_run_to_end_whichever_is_read_first(index_of):
    cancel, ended = Cancel("j", 1, "ada"), ending(job(), b"1", {}, 2)

    assert index_of(job(), cancel, run_id="r").cancels == {RUN.hash: cancel}
    assert index_of(cancel, Started(job(), 0), run_id="r").cancels == {RUN.hash: cancel}
    assert index_of(job(), cancel, ended, run_id="r").cancels == {}
    assert index_of(ended, job(), cancel, run_id="r").cancels == {}


def test_an_erased_run_is_neither_shown_nor_work_whatever_is_read_before_or_after(index_of):
    records = job(), Started(job(), 0), Cancel("j", 1, "ada"), ending(job(), b"1", {}, 2), Erased(3)
    for order in permutations(records):
        index = index_of(*order, job(id="again", time=4), run_id="r")
        assert (index.row(RUN.hash).stage, index.row(RUN.hash).run_id) == ("erased", "")
        assert (index.newest("shop", 9), index.all_unfinished(), index.cancels) == ([], [], {})


def test_the_id_of_an_erased_run_is_free_again_once_the_erasure_has_expired(index_of):
    later = job(id="later", time=KEPT_MS + 3)
    for order in permutations([Erased(3), later]):
        assert index_of(*order, run_id="r").find("shop", "r").id == "later"


def test_a_cancel_whose_run_never_ends_expires(index_of):
    index = index_of(Cancel("j", 1, "ada"), run_id="r")
    list(index.expire(KEPT_MS + 2))
    assert index.cancels == opened(index.store).cancels == {}


def test_triggered_runs_take_none_of_the_room_that_callers_have(index_of):
    first, second = job("a", depth=1), job("b", depth=1)
    index = index_of(job(), first, second, Started(first, 0), ending(second, b"1", {}, 1))
    assert index.count_unended("shop") == 1


def test_the_end_of_a_timed_run_is_known_after_the_run_has_expired(index_of):
    timed = job(trigger=Trigger("cron", "due"))
    others = job("manual"), job("event", trigger=Trigger("event", "e"))
    assert not index_of(*others).timed_run_after("shop", "flow", 1)
    assert index_of(Started(timed, 0)).timed_run_after("shop", "flow", KEPT_MS)

    index = index_of(Started(timed, 0), ending(timed, b"1", {}, 500))
    list(index.expire(KEPT_MS + 1))

    assert index.find("shop", "r") is None
    assert [index.timed_run_after("shop", "flow", time) for time in (500, 501)] == [True, False]
