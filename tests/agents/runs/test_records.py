import json

import msgspec
import pytest

from playfold.agents.runs.record_keys import RunKey, read_key, run_hash
from playfold.agents.runs.records import (
    JOBS,
    RUNS,
    Job,
    digest_of,
    ending,
    partition_of,
    problem_of,
)
from playfold.agents.runs.run_events import end_event
from playfold.platform.problems import Cause, Conflict, InvalidInput, Problem, Unavailable
from tests.platform.test_formats import golden

JOB = Job("j", 0, "ada", "shop", "r", "reasoning", "advise", 1, b"{}", b"")


def test_every_release_must_place_and_compare_requests_alike():
    stored = JOBS.decode(bytes.fromhex(golden("jobs.v1.jsonl")[0]["hex"]))
    assert digest_of("workflow", "restock", {"sku": "é"}) == stored.digest
    assert [partition_of(f"shop/r{n}", 6) for n in range(6)] == [2, 2, 2, 3, 4, 0]


def test_only_a_runs_own_keys_are_read():
    run = RunKey("shop", run_hash("shop", "a:1"))
    assert run.erased_key == "shop/#f02b06f196e8461ebf629be44c5d9bf0/erased"
    assert {read_key(key.encode()) for key in ("shop/a:1", run.own_key(), run.erased_key)} == {run}
    for key in (None, b"", b"@bot/shop/a", b"shop/", b"shop/a/b", b"shop/\xff"):
        assert read_key(key) is None


@pytest.mark.parametrize(
    "problem",
    [
        InvalidInput("Half of a pair: \ud83d", [Cause("wrong", "/a")]),
        Conflict("unworkable", "No.", [Cause("wrong", line=3)]),
        Unavailable("model", "Later."),
        Problem("It failed."),
    ],
)
def test_a_problem_comes_back_from_its_record_with_the_runs_id(problem):
    ended = RUNS.decode(RUNS.encode(ending(JOB, problem, {}, 1)))

    assert problem_of(ended).as_json() == problem.as_json() | {"run_id": "r"}
    told = json.loads(end_event(ended).value)
    assert told["type"] == ("run_failed" if problem.status == 500 else "run_rejected")
    assert told["data"].keys() <= {"reason", "kind"}


def test_an_ending_always_fits_in_a_record():
    large = json.dumps("x" * (5 << 20)).encode()

    noted = ending(JOB, b"1", {"prompt": "x" * (5 << 20)}, 1)
    refused = ending(msgspec.structs.replace(JOB, input=large), large, {}, 1)

    assert (noted.result, json.loads(noted.details).keys()) == (b"1", {"details_bytes"})
    assert problem_of(refused).kind == "unworkable"
    assert len(RUNS.encode(refused)) < 1000
