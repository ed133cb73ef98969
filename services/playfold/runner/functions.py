"""Running a reasoning function, and a recall function that a workflow calls."""

import asyncio
from dataclasses import asdict

from playfold.agents.reasoning.models.results import Tally
from playfold.engine.views.serving.snapshots import Freshness
from playfold.runner.context import JobContext
from playfold.runner.model_slots import count_tokens
from playfold.runner.open_run import OpenRun, retrying


async def run_reasoning(context: JobContext, run: OpenRun) -> bytes:
    job = run.job
    function = await context.documents.reasoning(await context.source_of(job))
    # A small input can make a large prompt, so none is rendered until its run has a slot.
    async with context.model_slots.playbook_slot(job.playbook):
        async with context.model_slots.rendering[job.playbook]:
            prompt = await asyncio.to_thread(function.prompt, job.input, job.time)
        run.details |= {"prompt": asdict(prompt), "model": function.model}
        tally = Tally()
        try:
            async with context.model_slots.shared_slot(function.model):
                completion = await context.models.ask(function, prompt, tally)
        finally:
            count_tokens(function.model, tally.usage)
            if tally.finish_reason:
                run.details |= {"usage": asdict(tally.usage), "finish_reason": tally.finish_reason}
    run.details["model"] = completion.model
    return completion.output


async def run_recall(context: JobContext, run: OpenRun) -> bytes:
    """Answers after this run's `run_started`, so the view has every event its workflow emitted."""
    job, freshness = run.job, Freshness(run.position or "now")
    answered = await retrying(
        lambda: context.answers.answer(job.playbook, job.name, lambda _: job.input, freshness)
    )
    run.details |= {"version": answered.version, **answered.details()}
    return answered.output
