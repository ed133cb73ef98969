"""Answering many callers' inputs in one batch, where an input that fails affects no other."""

from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple, TypeVar

from playfold.engine.views.serving.answers import HeldViews, Output
from playfold.platform.problems import Problem

T = TypeVar("T")


class Outcome(NamedTuple):
    result: Output | Problem
    key: str | None = None
    """The key that the input named, if it got that far."""
    reads_clock: bool = False


class Blamed(Problem):
    """A batch failed because of this input. Pass the class as `blame` to `Answers.begin`."""

    def __init__(self, input: bytes, problem: Problem) -> None:
        super().__init__(problem.detail)
        self.input = input
        self.problem = problem


async def answer_each(views: HeldViews, inputs: Iterable[bytes]) -> dict[bytes, Outcome]:
    keys, refused = await _isolating(list(set(inputs)), views.keys)
    outputs, failed = await _isolating(
        list(keys), lambda batch: views.outputs_at(batch, [keys[input][0] for input in batch])
    )
    outcomes = {input: Outcome(problem) for input, problem in refused.items()}
    for input, (key, timeless) in keys.items():
        if output := outputs.get(input):
            outcomes[input] = Outcome(output, key, not (timeless and output.answer.timeless))
        else:
            outcomes[input] = Outcome(failed[input], key)
    return outcomes


async def _isolating(
    inputs: list[bytes], work: Callable[[list[bytes]], Awaitable[list[T]]]
) -> tuple[dict[bytes, T], dict[bytes, Problem]]:
    """Splits a batch that fails: at the input to blame, or in half if that is not known."""
    results: dict[bytes, T] = {}
    problems: dict[bytes, Problem] = {}
    batches = [inputs]
    while batches:
        if not (batch := batches.pop()):
            continue
        try:
            results.update(zip(batch, await work(batch), strict=True))
        except Blamed as blamed:
            problems[blamed.input], at = blamed.problem, batch.index(blamed.input)
            batches += batch[:at], batch[at + 1 :]
        except Problem as problem:
            if len(batch) == 1 or problem.kind == "sandbox":
                # A looked-up view raises one problem for all, whose traceback would grow each time.
                problems |= dict.fromkeys(batch, problem.with_traceback(None))
            else:
                batches += batch[: len(batch) // 2], batch[len(batch) // 2 :]
    return results, problems
