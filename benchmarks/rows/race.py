"""One history, folded in turn by Playfold and its rivals, who must all reach the same view."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

from msgspec.json import encode

from benchmarks.deployment import Deployment, Playbook
from benchmarks.events import Event, Mode, campaign_names, verdicts
from benchmarks.findings import PLAYFOLD, RATE, Figure, Finding, Target
from benchmarks.peers.job import Job, Peer
from benchmarks.plan import Failed, Plan, note


@dataclass(frozen=True)
class Workload:
    title: str
    source: str
    events: Callable[[], Iterator[Event]]
    size: int
    folded: int
    read_view: Callable[[Playbook, str], Any] = Playbook.answer


@dataclass(frozen=True)
class Rival:
    name: str
    peer: Peer
    target: Target
    timed: int | None = None
    """A slow rival is timed on only this many events, which follow its lead."""
    lead: int = 0
    """How many events it folds before its clock starts."""
    first_read: Mapping[Mode, Target] | None = None
    """Targets for Playfold's first read. If given, every round has one, and not only the first."""


def campaign_workload(plan: Plan, campaigns: int, size: int) -> Workload:
    def read_view(playbook: Playbook, name: str) -> dict[str, Any]:
        kept = {c: playbook.answer(name, campaign=c, last=20) for c in campaign_names(campaigns)}
        return {campaign: verdicts for campaign, verdicts in kept.items() if verdicts}

    title = f"Campaign fold, {campaigns} campaigns"
    return Workload(title, plan.campaign_fold, lambda: verdicts(campaigns), size, size, read_view)


def race(plan: Plan, workload: Workload, rivals: Sequence[Rival]) -> Iterator[Finding]:
    with Deployment(plan) as deployment:
        for mode in plan.modes:
            yield from _race(deployment, workload, rivals, mode)


def _race(
    deployment: Deployment, workload: Workload, rivals: Sequence[Rival], mode: Mode
) -> list[Finding]:
    def published(id: str) -> Playbook:
        note(f"{workload.title}: publishing {workload.size:,} events in {mode} mode")
        playbook = deployment.playbook(id)
        playbook.publish(islice(workload.events(), workload.size), mode)
        return playbook

    def view_of(playbook: Playbook, figure: Figure) -> Any:
        name, seconds = playbook.rebuild(workload.source, workload.folded)
        _record(figure, workload.size / seconds)
        view = workload.read_view(playbook, name)
        playbook.retire(name)
        deployment.settle()
        return view

    playbook = published(mode)
    jobs = [_job(playbook, workload, rival) for rival in rivals]
    first, ours = Figure(f"{PLAYFOLD}, first read", RATE), Figure(PLAYFOLD, RATE)
    theirs = [Figure(rival.name, RATE) for rival in rivals]
    view_at = cache(lambda position: playbook.view_at(workload.source, position))
    with ExitStack() as peers:
        runs = [peers.enter_context(r.peer(job)) for r, job in zip(rivals, jobs, strict=True)]
        # They take turns, so that a time when the machine is slow affects them all.
        for round in range(deployment.plan.repeats):
            if round == 0:
                stored = deployment.segment_bytes()
                view = view_of(playbook, first)
                stored = deployment.segment_bytes() - stored
            elif any(rival.first_read for rival in rivals):
                # A history is read for the first time only once.
                _require_equal(view_of(published(f"{mode}-{round}"), first), view, first, workload)
            _require_equal(view_of(playbook, ours), view, ours, workload)
            for figure, job, run in zip(theirs, jobs, runs, strict=True):
                seconds, reached = run()
                _record(figure, (job.until - job.lead) / seconds)
                if reached is not None:
                    expected = view if job.until == workload.size else view_at(job.until)
                    _require_equal(reached, expected, figure, workload)
    remark = _remark(workload, view, stored, rivals, jobs)
    pairs = list(zip(rivals, theirs, strict=True))
    main, its = next(((r, figure) for r, figure in pairs if r.first_read), pairs[-1])
    target = main.first_read and main.first_read[mode]
    return [
        *(Finding(workload.title, ours, f, r.target, mode, remark) for r, f in pairs),
        Finding(workload.title, first, its, target, f"{mode}, first read", remark),
    ]


def _require_equal(view: Any, expected: Any, contender: Figure, workload: Workload) -> None:
    if view != expected:
        raise Failed(f"In '{workload.title}', {contender.name} reached a view of its own.")


def _job(playbook: Playbook, workload: Workload, rival: Rival) -> Job:
    until = workload.size if rival.timed is None else rival.lead + rival.timed
    return Job(
        playbook.deployment, playbook.topic, workload.source, rival.lead, min(until, workload.size)
    )


def _record(figure: Figure, rate: float) -> None:
    figure.samples.append(rate)
    note(f"  {figure.name}: {rate:,.0f} {figure.unit}")


def _remark(
    workload: Workload, view: Any, stored: float, rivals: Sequence[Rival], jobs: Sequence[Job]
) -> str:
    shorter = "".join(
        f" {rival.name} is timed on events {job.lead + 1:,} to {job.until:,}."
        for rival, job in zip(rivals, jobs, strict=True)
        if job.until - job.lead < workload.size
    )
    kilobytes = len(encode(view)) / 1000
    size = f"{kilobytes:.0f} KB" if kilobytes < 2000 else f"{kilobytes / 1000:.0f} MB"
    segments = f"segments of {stored / 1e6:.0f} MB"
    return f"{workload.size:,} events, {segments}, and a view of {size}.{shorter}"
