"""Folds that end their process, and processes that end for other reasons."""

import asyncio
import os
import signal

import psutil
import pytest

from playfold.engine.sandbox import process
from playfold.engine.sandbox.process import SandboxUnavailable
from playfold.engine.sandbox.worker import Worker
from tests.engine.sandbox.engine import BODY_LINE, ENDLESS_MATCH, events_of, recall
from tests.harness.waiting import until


def failing_on_three(code):
    return recall(f"v.push(d);\nif (d === 3) {{\n{code};\n}}", [])


@pytest.mark.parametrize(
    "code",
    [
        "for (const all = [];;) all.push(new Array(1e5).fill(0))",
        "new Array(1e9).fill(0)",
        "'x'.repeat(5e8).split('x')",
        "Array.from({ length: 50 }, (_, n) => ('é€' + n).repeat(2e7).toUpperCase())",
    ],
)
def test_a_fold_that_eats_memory_stalls_on_its_event_and_line(engine, pool, code):
    ending = engine.replay(pool(), failing_on_three(code), events_of([1, 2, 3, 4]))
    assert (ending.kind, ending.consumed, ending.value) == ("memory", 2, [1, 2])
    assert ending.stall.line == BODY_LINE + 2


def test_a_fold_that_runs_too_long_stalls_on_its_event_and_line(engine, pool):
    events = events_of([1, 2, 3, 4])
    ending = engine.replay(pool(time_limit=1), failing_on_three(ENDLESS_MATCH), events)
    assert (ending.kind, ending.consumed, ending.value) == ("time", 2, [1, 2])
    assert (ending.stall.line, ending.stall.error) == (
        BODY_LINE + 2,
        "The code ran for more than 1 s",
    )


def test_most_runaway_patterns_end_by_themselves(engine):
    assert engine.fold(recall("return /^(a*)*b/.test('a'.repeat(200));")).value is False


def killing(monkeypatch, times):
    """Kills the process of each of the next folds as it begins."""
    fold, left = Worker.fold, iter(range(times))

    async def sabotaged(self, *args):
        if next(left, None) is not None:
            os.kill(self.process.pid, signal.SIGKILL)
        return await fold(self, *args)

    monkeypatch.setattr(Worker, "fold", sabotaged)


@pytest.mark.parametrize(("deaths", "kind"), [(1, None), (3, None), (4, "crash")])
def test_an_event_is_blamed_only_after_three_fresh_processes_have_died_on_it(
    engine, pool, workers, monkeypatch, deaths, kind
):
    killing(monkeypatch, deaths)
    ending = engine.replay(pool(), recall("v.push(d);", []), events_of([1]))
    assert (ending.kind, ending.value) == (kind, [] if kind else [1])
    assert len({worker.process.pid for worker in workers}) == min(deaths + 1, 4)


def test_a_sandbox_that_was_killed_while_idle_loses_nothing(engine, pool, workers):
    sandboxes = pool()
    program, view = engine.compile(recall("v.push(d);", []))
    view = engine.run(sandboxes.fold("k", program, view, events_of([1]), b"\1")).view
    os.kill(workers[0].process.pid, signal.SIGKILL)
    assert engine.run(sandboxes.fold("k", program, view, events_of([2]), b"\1")).view == b"[1,2]"


@pytest.mark.parametrize(
    ("code", "kind"), [(ENDLESS_MATCH, "time"), ("'x'.repeat(5e8).split('x')", "memory")]
)
def test_an_answer_that_ends_its_process_is_a_fault_and_the_next_one_works(
    engine, pool, code, kind
):
    sandboxes = pool(time_limit=1 if kind == "time" else 10)
    answer = f"export function answer(v, input) {{ return input ? {code} : v; }}"
    program, view = engine.compile(recall("", [7], more=answer))
    assert engine.run(sandboxes.answer("k", program, view, b"true", 0)).kind == kind
    assert engine.run(sandboxes.answer("k", program, view, b"false", 0)).output == view


def test_the_view_with_the_most_containers_can_be_folded(engine, pool):
    body = """
      const nest = (it) => { for (let n = 0; n < 500; n++) it = [it]; return it; };
      return d ? Array.from({ length: 523 }, () => nest(0)) : v;
    """
    ending = engine.replay(pool(), recall(body), events_of([1, 0, 0]), page=1)
    assert (ending.stall, ending.folded, len(ending.view)) == (None, 3, 524_047)


def test_slices_of_large_events_do_not_keep_the_events_in_memory(engine, pool, workers):
    events = events_of(["x" * 1_000_000]) * 120
    ending = engine.replay(pool(), recall("v.push(d.slice(0, 20));", []), events, page=4)
    assert (ending.value, len(workers)) == (["x" * 20] * 120, 1)


def test_a_page_that_takes_long_is_returned_in_part(engine):
    program, view = engine.compile(recall("for (let n = 0; n < 4e6; n++) v = n % 7;"))
    events = events_of([0] * 5_000)
    result = engine.run(engine.fast.fold("view", program, view, events, b"\1" * 5_000))
    assert result.stall is None
    assert 1 <= result.consumed < 5_000


def test_deno_failing_to_start_is_an_error_and_not_a_stall(engine, pool, monkeypatch, tmp_path):
    program, view = engine.compile(recall(""))
    for broken in (tmp_path / "absent", "false"):
        monkeypatch.setattr(process.deno, "find_deno_bin", lambda broken=broken: broken)
        with pytest.raises(SandboxUnavailable, match="Deno could not"):
            engine.run(pool().fold("k", program, view, events_of([0]), b"\1"))


def test_closing_under_a_running_fold_is_an_error_and_not_a_stall(engine, pool, workers):
    sandboxes = pool()
    program, view = engine.compile(recall(ENDLESS_MATCH))

    async def scenario():
        call = asyncio.create_task(sandboxes.fold("k", program, view, events_of([0]), b"\1"))
        await until(lambda: workers)
        await sandboxes.close()
        assert not psutil.pid_exists(workers[0].process.pid)
        with pytest.raises(SandboxUnavailable, match="closed"):
            await call

    engine.run(scenario())
