"""The compiler's process: shared by callers, bounded, replaced and ended."""

import asyncio

import psutil
import pytest
import uvloop

from playfold.engine.documents.sections import Section
from playfold.engine.documents.source_events import Expression
from playfold.engine.sandbox.checker import Checker, TypedExpression
from playfold.engine.sandbox.process import SandboxUnavailable
from tests.engine.documents.writing import FOLD, document
from tests.harness.waiting import until

# Each alias makes the compiler spell out 90,000 strings, and keep them.
COSTLY = document(
    module="type D = 0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9;\n"
    + "".join(f"type T{n} = `{n}${{Exclude<D, 0>}}${{D}}${{D}}${{D}}${{D}}`;\n" for n in range(900))
    + FOLD
)

# Those of other tests' fixtures, which may outlive their tests.
EARLIER = set()


def compilers():
    """A process that has been killed, but not yet reaped, has no command line."""
    children = psutil.process_iter(["ppid", "cmdline"])
    return [
        child
        for child in children
        if child not in EARLIER
        and child.info["ppid"] == psutil.Process().pid
        and any(word.endswith("check/main.ts") for word in child.info["cmdline"] or ())
    ]


def run(scenario, **limits):
    async def closing():
        checker = Checker(**limits)
        try:
            await scenario(checker)
        finally:
            await checker.close()

    EARLIER.update(compilers())
    uvloop.run(closing())
    assert compilers() == []


async def under_way(checker):
    """A long check that the compiler has begun."""
    assert await checker.check(document()) == []
    (compiler,) = compilers()
    before = compiler.cpu_times().user
    task = asyncio.create_task(checker.check(COSTLY))
    await until(lambda: compiler.cpu_times().user >= before + 0.2)
    return task


def test_concurrent_callers_share_one_process_and_each_get_their_own_flaws():
    async def scenario(checker):
        assert await checker.check("") != []
        assert compilers() == []

        sources = [document(module="\n" * n + "const a = 1;\n" + FOLD) for n in range(8)]
        results = await asyncio.gather(*map(checker.check, sources))

        assert [flaw.line for (flaw,) in results] == list(range(6, 14))
        assert len(compilers()) == 1

    run(scenario)


@pytest.mark.parametrize(
    ("limits", "words"),
    [({"time_limit": 1.5}, "1.5 seconds"), ({"heap_mib": 64, "time_limit": 100}, "64 MiB")],
    ids=["time", "memory"],
)
def test_types_that_cost_too_much_are_refused_and_the_next_check_works(limits, words):
    async def scenario(checker):
        (flaw,) = await checker.check(COSTLY)

        assert flaw.line == 6
        assert words in flaw.message
        assert await checker.check(document()) == []

    run(scenario, **limits)


def test_a_cancelled_check_gives_its_turn_to_the_next():
    async def scenario(checker):
        task = await under_way(checker)
        waiting = asyncio.create_task(checker.check(document()))
        task.cancel()

        assert await waiting == []
        assert task.cancelled()

    run(scenario)


def test_a_compiler_killed_from_outside_is_replaced():
    async def scenario(checker):
        await checker.check(document())
        compilers()[0].kill()

        assert await checker.check(document()) == []

    run(scenario)


def test_closing_ends_a_check_under_way_without_blaming_its_document():
    async def scenario(checker):
        task = await under_way(checker)
        await checker.close()

        for check in (task, checker.check(document())):
            with pytest.raises(SandboxUnavailable, match="closed"):
                await check

    run(scenario)


def expressions_on_lines(*texts, **typing):
    typed = [TypedExpression(Expression(t, n, 1), **typing) for n, t in enumerate(texts, 1)]
    return typed, Section("".join(f"{text}\n" for text in texts), 1)


def test_expressions_are_checked_alone_with_their_own_variables_and_noun():
    async def scenario(checker):
        variables = {"$view": "{ name: string; sold: number }", "$n": "number"}
        texts = ["$view.name + $n"] * 8 + ["$view.sold", "$view.nme", "1) + (2", "Math.random()"]
        typed = expressions_on_lines(*texts, variables=variables, noun="A tag", gives="key")

        flaws = await checker.check_expressions(*typed)

        assert [(flaw.line, flaw.column) for flaw in flaws] == [(9, 1), (10, 7), (11, 1), (12, 6)]
        assert flaws[0].message.startswith("A tag is a string, but this is `number`.")
        assert flaws[2].message == "A tag must be a single expression."
        assert flaws[3].message == "The sandbox has no `random`."

    run(scenario)


def test_checking_expressions_ends_at_the_first_batch_that_the_compiler_gives_up_on():
    async def scenario(checker):
        texts = ["[" * 3_000 + "]" * 3_000] * 20
        typed = expressions_on_lines(*texts, variables={}, noun="This")

        (flaw,) = await checker.check_expressions(*typed)

        assert (flaw.line, flaw.column) == (1, 1)
        assert "too deep" in flaw.message

    run(scenario)
