from contextlib import contextmanager, nullcontext
from itertools import islice

import pytest

from benchmarks.events import Mode, failed_payments
from benchmarks.findings import Target
from benchmarks.peers.engines import quickjs_round_trip, v8_unchecked
from benchmarks.peers.job import Outcome
from benchmarks.plan import Failed, Plan, document
from benchmarks.rows.keyed import last_20
from benchmarks.rows.race import Rival, campaign_workload, race
from playfold.engine.events.times import canonical_time

ANY = Target("over", 0)


@pytest.fixture
def plan(bootstrap, tmp_path):
    return Plan(bootstrap, tmp_path, document("campaign-verdicts"), (Mode.BINARY,), 1, 1.0)


@pytest.mark.parametrize("peer", [v8_unchecked, quickjs_round_trip])
@pytest.mark.slow
def test_an_engine_reaches_playfolds_view_on_a_history_and_on_its_prefix(plan, peer):
    if peer is quickjs_round_trip:
        pytest.importorskip("quickjs", reason="`make bench` installs QuickJS")
    rivals = [Rival("whole", peer, ANY), Rival("prefix", peer, ANY, timed=100, lead=150)]
    whole, prefix, first_read = race(plan, campaign_workload(plan, 100, 400), rivals)
    assert whole.met
    assert first_read.mode == "binary, first read"
    assert "prefix is timed on events 151 to 250" in prefix.remark


@pytest.mark.slow
def test_a_peer_that_misses_one_event_fails_the_row(plan):
    @contextmanager
    def careless(job):
        with v8_unchecked(job) as run:
            seconds, view = run()
        view["campaign-007"].pop()
        yield lambda: Outcome(seconds, view)

    with pytest.raises(Failed, match="careless reached a view of its own"):
        list(race(plan, campaign_workload(plan, 50, 200), [Rival("careless", careless, ANY)]))


@pytest.mark.slow
def test_a_keyed_view_is_compared_key_by_key(plan):
    view = {}
    for attributes, data in islice(failed_payments(50, 400), 400):
        kept = view.get(attributes["subject"], [])
        view[attributes["subject"]] = [*kept, {"at": canonical_time(attributes["time"]), **data}][
            -20:
        ]
    assert (len(view), max(map(len, view.values()))) == (50, 20)
    rivals = [
        Rival("careful", lambda _: nullcontext(lambda: Outcome(1, view)), ANY),
        Rival("careless", lambda _: nullcontext(lambda: Outcome(1, view | {"c-0": []})), ANY),
    ]
    with pytest.raises(Failed, match="careless reached a view of its own"):
        list(last_20(plan, 50, 400, rivals))
