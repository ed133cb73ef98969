"""How sandboxes are shared out and ended."""

import asyncio
import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from playfold.engine.documents.recall import parse_recall
from playfold.engine.sandbox import compilation
from playfold.engine.sandbox.compilation import Compiler
from playfold.engine.sandbox.pool import Sandboxes
from playfold.platform.signals import stop
from tests.engine.sandbox.engine import ENDLESS_MATCH, events_of, recall
from tests.harness.waiting import until
from tests.paths import CHECKOUT

APPEND = recall(
    f"if (d === 'spin') {ENDLESS_MATCH}; v.push(d);",
    [],
    more="export function answer(v, input) { return [v, input]; }",
)


@pytest.fixture
def append(engine):
    program, _ = engine.compile(APPEND)

    async def fold(sandboxes, key, value, view=b"[]"):
        return (await sandboxes.fold(key, program, view, events_of([value]), b"\1")).view

    return fold


def running(workers):
    return [psutil.pid_exists(worker.process.pid) for worker in workers]


def test_many_busy_views_share_a_few_processes_and_keep_to_their_own_values(
    engine, pool, workers, append
):
    sandboxes = pool(limit=8, patience=60, spread=1)

    async def busy(number):
        view = b"[]"
        for _ in range(3):
            view = await append(sandboxes, f"view-{number}", number, view)
        return json.loads(view)

    async def scenario():
        return await asyncio.gather(*map(busy, range(100)))

    assert engine.run(scenario()) == [[number] * 3 for number in range(100)]
    assert len(workers) == 2


@pytest.mark.parametrize(("limit", "processes"), [(8, 3), (1, 1)])
def test_large_views_are_spread_out_or_else_sent_again(
    engine, pool, workers, append, limit, processes
):
    sandboxes, large = pool(limit=limit, patience=60), "x" * 400_000
    views = {key: json.dumps([large]).encode() for key in "abcdef"}
    for number in range(3):
        for key in views:
            views[key] = engine.run(append(sandboxes, key, f"{key}{number}", views[key]))
    assert {key: json.loads(view)[1:] for key, view in views.items()} == {
        key: [f"{key}0", f"{key}1", f"{key}2"] for key in views
    }
    assert len(workers) == processes


def test_a_fold_that_kills_its_process_stalls_no_view_that_shared_it(engine, pool, append):
    sandboxes = pool(limit=1)
    hog, _ = engine.compile(recall("for (;;) v.push('x'.repeat(1e5).split(''));", []))

    async def scenario():
        view = await append(sandboxes, "innocent", 1)
        killing = sandboxes.fold("hog", hog, b"[]", events_of([0]), b"\1")
        return await asyncio.gather(killing, append(sandboxes, "innocent", 2, view))

    killed, view = engine.run(scenario())
    assert (killed.stall.kind, view) == ("memory", b"[1,2]")


def test_a_loaded_view_is_checked_in_full_at_its_first_fold_whatever_ran_between(
    engine, pool, append
):
    sandboxes = pool(limit=1)
    rule = {"type": "object", "properties": {"n": {"maximum": 1}}}
    program, _ = engine.compile(recall("if (d) v.other = d;", schema=rule))
    engine.run(append(sandboxes, "other", 1))
    view = engine.run(sandboxes.fold("k", program, b'{"n":2}', events_of([0]), b"\0")).view
    engine.run(append(sandboxes, "other", 1))
    assert (
        engine.run(sandboxes.fold("k", program, view, events_of([1]), b"\1")).stall.kind == "schema"
    )


def test_views_that_are_busy_together_spread_over_a_few_processes(engine, pool, append):
    sandboxes = pool(patience=60, spread=3)

    async def scenario():
        async with asyncio.timeout(60):
            while len(sandboxes) < 3:
                await asyncio.gather(*(append(sandboxes, key, 0) for key in "abcdef"))
        for _ in range(50):
            await asyncio.gather(*(append(sandboxes, key, 0) for key in "abcdef"))

    engine.run(scenario())
    assert len(sandboxes) == 3


def test_a_stuck_call_holds_up_neither_its_own_key_nor_another(engine, pool, append):
    sandboxes = pool(time_limit=600)

    async def scenario():
        for key in ("stuck", "other"):
            await append(sandboxes, key, 0)
        stuck = asyncio.create_task(append(sandboxes, "stuck", "spin"))
        await asyncio.sleep(0)
        views = await asyncio.gather(append(sandboxes, "stuck", 1), append(sandboxes, "other", 2))
        assert not stuck.done()
        await stop(stuck)
        return views

    assert engine.run(scenario()) == [b"[1]", b"[2]"]


def test_slow_rebuilds_leave_the_live_views_their_process(engine, pool, workers, append):
    sandboxes, (program, _) = pool(limit=2, time_limit=600, patience=0.01), engine.compile(APPEND)

    async def scenario():
        await append(sandboxes, "live", 1)
        folds = (
            sandboxes.fold(k, program, b"[]", events_of(["spin"]), b"\1", background=True)
            for k in "ab"
        )
        stuck = list(map(asyncio.create_task, folds))
        await until(
            lambda: (
                len(workers) == 2 and psutil.Process(workers[1].process.pid).cpu_times().user > 0.3
            )
        )
        view = await append(sandboxes, "live", 2, b"[1]")
        await stop(*stuck)
        return view, len(workers)

    assert engine.run(scenario()) == (b"[1,2]", 2)


def test_the_callers_of_one_key_leave_processes_for_the_others(engine, pool, append):
    sandboxes = pool(limit=8, time_limit=600)

    async def scenario():
        stuck = [asyncio.create_task(append(sandboxes, "stuck", "spin")) for _ in range(20)]
        await until(lambda: len(sandboxes) == 2)
        view = await append(sandboxes, "other", 1)
        await stop(*stuck)
        return view

    assert engine.run(scenario()) == b"[1]"


def test_callers_wait_their_turn_when_every_sandbox_is_busy(engine, pool, append):
    sandboxes, order = pool(limit=1), []

    async def caller(key):
        for _ in range(2):
            assert await append(sandboxes, key, key) == f'["{key}"]'.encode()
            assert len(sandboxes) == 1
            order.append(key)

    async def scenario():
        await asyncio.gather(*map(caller, "abc"))

    engine.run(scenario())
    assert order == list("abcabc")


def test_concurrent_calls_on_one_key_share_a_process_and_keep_to_their_own_views(
    engine, pool, workers
):
    sandboxes, (program, _) = pool(patience=60), engine.compile(APPEND)

    async def scenario():
        calls = [sandboxes.answer("k", program, b"[%d]" % (n % 3), b"%d" % n, 0) for n in range(30)]
        return [answer.output for answer in await asyncio.gather(*calls)]

    assert engine.run(scenario()) == [b"[[%d],%d]" % (n % 3, n) for n in range(30)]
    assert len(workers) == 1


def test_a_view_other_than_the_last_one_returned_is_loaded_afresh(engine, append):
    first = engine.run(append(engine.fast, "k", 1))
    assert engine.run(append(engine.fast, "k", 2, first)) == b"[1,2]"
    assert engine.run(append(engine.fast, "k", 3, first)) == b"[1,3]"


def test_an_idle_sandbox_is_closed(engine, pool, workers, append):
    sandboxes = pool(idle_seconds=0.01)
    engine.run(append(sandboxes, "k", 0))
    engine.run(until(lambda: running(workers) == [False]))
    assert len(sandboxes) == 0


def test_a_key_released_during_a_call_finishes_it_and_leaves_its_process_to_the_next(
    engine, pool, workers, append
):
    sandboxes = pool()

    async def scenario():
        call = asyncio.create_task(append(sandboxes, "k", 1))
        await until(lambda: len(sandboxes))
        sandboxes.release("k")
        assert await call == b"[1]"
        sandboxes.release("k")
        assert await append(sandboxes, "next", 2) == b"[2]"
        assert await append(sandboxes, "k", 3, b"[1]") == b"[1,3]"

    engine.run(scenario())
    assert len(workers) == 1


@pytest.mark.parametrize("started", [False, True])
def test_a_cancelled_call_leaves_its_key_and_its_place_usable(
    engine, pool, workers, append, started
):
    sandboxes = pool(limit=1)

    async def scenario():
        call = asyncio.create_task(append(sandboxes, "k", "spin"))
        await until(lambda: workers if started else len(sandboxes))
        call.cancel()
        await asyncio.wait([call])
        return await append(sandboxes, "k", 1)

    assert engine.run(scenario()) == b"[1]"
    assert running(workers).count(True) == 1


def test_masks_must_match_events(engine):
    program, view = engine.compile(APPEND)
    with pytest.raises(ValueError, match="2 events and 1 masks"):
        engine.run(engine.fast.fold("k", program, view, events_of([1, 2]), b"\1"))


def test_the_compiler_closes_when_idle_and_keeps_a_bounded_cache(monkeypatch):
    monkeypatch.setattr(compilation, "CACHED_PROGRAMS", 1)
    first, second = (parse_recall(recall(body)) for body in ("", "v = 1;"))
    before = set(psutil.Process().children())

    async def scenario():
        compiler = Compiler(idle_seconds=0.01)
        program = await compiler.compile(first)
        await until(lambda: set(psutil.Process().children()) <= before)
        assert await compiler.compile(first) is program
        await compiler.compile(second)
        again = await compiler.compile(first)
        await compiler.close()
        assert again == program
        assert again is not program

    asyncio.run(scenario())


def test_a_sandbox_runs_where_its_cache_cannot_be_written(engine, append, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    sandboxes = Sandboxes()
    assert engine.run(append(sandboxes, "k", 1)) == b"[1]"
    engine.run(sandboxes.close())


@pytest.fixture
def spinning_parent():
    """A Python process, and its children once one of them is deep in a fold."""
    command = [sys.executable, "-m", "tests.engine.sandbox.spinning_parent"]
    root = CHECKOUT
    with psutil.Popen(command, cwd=root, stdout=subprocess.PIPE, start_new_session=True) as parent:
        assert parent.stdout.readline() == b"spinning\n"
        yield parent, parent.children()
        if parent.poll() is None:
            parent.kill()


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_no_child_outlives_a_parent_that_is_killed(spinning_parent):
    parent, children = spinning_parent
    assert "deno" in [child.name() for child in children]
    parent.kill()
    asyncio.run(until(lambda: not any(map(alive, children))))


def test_a_ctrl_c_reaches_the_parent_alone(spinning_parent):
    parent, children = spinning_parent
    os.killpg(parent.pid, signal.SIGINT)
    assert parent.stdout.readline() == b"interrupted\n"
    assert all(map(alive, children))


def test_background_work_gives_way_and_the_same_key_gets_its_share_back(engine, pool, workers):
    sandboxes, (program, _) = pool(limit=2), engine.compile(APPEND)
    view, niceness = b"[]", []
    for background in (True, False):
        folding = sandboxes.fold("a", program, view, events_of([1]), b"\1", background=background)
        view = engine.run(folding).view
        niceness.append(psutil.Process(workers[-1].process.pid).nice())
    assert view == b"[1,1]"
    assert niceness[0] > niceness[1] == psutil.Process().nice()
