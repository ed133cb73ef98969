"""Generated folds, on which the fast scheme, the plain one and JavaScript itself must agree."""

import json
from collections import Counter
from pathlib import Path
from random import Random

import pytest

from playfold.engine.documents.schema import Schema
from playfold.engine.sandbox.process import DenoProcess
from tests.engine.rounds import ROUNDS
from tests.engine.sandbox import generated
from tests.engine.sandbox.engine import events_of, recall
from tests.engine.sandbox.generated import VIEW

WRITES = 24
LARGEST = 1_500


def schema_of_the_view(random):
    while Schema(schema := generated.schema(random)).mismatches(json.dumps(VIEW).encode()):
        pass
    return schema


def pages(engine, sandboxes, program, events, sizes):
    """Each page's result. It passes over stalls, and starts afresh when the view gets dull."""
    view = initial = json.dumps(VIEW).encode()
    for size in sizes:
        page, events = events[:size], events[size:]
        while page:
            result = engine.run(sandboxes.fold("view", program, view, page, b"\1" * len(page)))
            assert result.stall or result.consumed
            view, page = result.view, page[result.consumed + bool(result.stall) :]
            yield result
        if not 30 < len(view) < LARGEST:
            view = initial


def summary(results):
    """What must not depend on where a sandbox chose to end a page."""
    results = list(results)
    stalls, consumed = [], 0
    for result in results:
        consumed += result.consumed
        if result.stall:
            stalls.append((consumed, result.stall, result.view))
    return stalls, results[-1].view, sum(result.steps for result in results)


@pytest.mark.parametrize("with_schema", [False, True])
@pytest.mark.parametrize("batch", range(2 * ROUNDS))
def test_the_fast_scheme_gives_the_views_stalls_and_steps_of_the_plain_one(
    engine, batch, with_schema
):
    seen = Counter()
    for seed in range(batch * 15, batch * 15 + 15):
        random = Random(f"{seed} {with_schema}")
        body = generated.typed(generated.fold_body(random, WRITES))
        source = recall(body, schema=schema_of_the_view(random) if with_schema else None)
        program, _ = engine.compile(source)
        sizes = [random.choice([1, 2, 5, 12]) for _ in range(20)]
        events = events_of(generated.event_data(random, WRITES) for _ in range(sum(sizes)))

        fast = list(pages(engine, engine.fast, program, events, sizes))
        plain = pages(engine, engine.plain, program, events, sizes)
        assert summary(fast) == summary(plain), f"seed {seed}:\n{source}"
        for result in fast:
            seen["vouched for"] += result.folded - result.full_checks
            seen[result.stall and result.stall.kind] += 1
    assert seen["vouched for"] > 200
    assert seen["unfit"] > 5
    assert seen["schema" if with_schema else "raised"] > 5


@pytest.mark.parametrize("batch", range(ROUNDS))
def test_parts_that_are_moved_shared_and_nested_settle_as_a_round_trip_would(engine, batch):
    program, _ = engine.compile(recall(generated.SHUFFLE))
    random = Random(batch)
    events = events_of(random.randrange(1, 2**31) for _ in range(20_000))
    sizes = [500] * 40
    fast = list(pages(engine, engine.fast, program, events, sizes))
    assert summary(fast) == summary(pages(engine, engine.plain, program, events, sizes))
    assert [(page.stall, page.full_checks) for page in fast] == [(None, 0)] * len(fast)


@pytest.mark.parametrize("batch", range(2 * ROUNDS))
def test_instrumented_code_does_what_the_same_javascript_does(engine, batch):
    script = Path(__file__).with_name("untransformed.ts")
    javascript = engine.run(DenoProcess.start(script, heap_mib=64))
    # JavaScript would find an inherited `constructor`, and call an array's `toJSON`.
    keys = [key for key in generated.KEYS if key not in ("toJSON", "constructor")]
    compared = 0
    try:
        for seed in range(batch * 15, batch * 15 + 15):
            random = Random(seed)
            body = generated.fold_body(random, WRITES)
            program, _ = engine.compile(recall(generated.typed(body)))
            view = initial = json.dumps(VIEW).encode()
            for event in events_of(generated.event_data(random, WRITES, keys) for _ in range(60)):
                ours = engine.run(engine.fast.fold("view", program, view, [event], b"\1"))
                theirs = engine.run(
                    javascript.request(generated.untyped(body).encode(), view, event)
                )
                if ours.stall is None or ours.stall.kind == "raised":
                    assert theirs == ([] if ours.stall else [ours.view]), (seed, event, ours)
                    compared += 1
                view = ours.view if 30 < len(ours.view) < LARGEST else initial
    finally:
        engine.run(javascript.close())
    assert compared > 400


@pytest.mark.parametrize("batch", range(2 * ROUNDS))
def test_the_sandbox_and_the_check_on_save_agree_on_what_a_schema_admits(engine, batch):
    scalars = [scalar for scalar in generated.SCALARS if scalar != "\ud83d"]
    verdicts = Counter()
    for seed in range(batch * 25, batch * 25 + 25):
        random = Random(seed)
        raw = generated.schema(random)
        schema = Schema(raw)
        program, view = engine.compile(recall("return d;", schema=raw))
        for _ in range(40):
            value = generated.value(random, 3, scalars=scalars)
            result = engine.run(engine.fast.fold("view", program, view, events_of([value]), b"\1"))
            refused = bool(schema.mismatches(json.dumps(value).encode()))
            assert bool(result.stall) == refused, (raw, value, result.stall)
            verdicts[refused] += 1
    assert min(verdicts[True], verdicts[False]) > 50
