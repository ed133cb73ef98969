"""What an owner is shown of an erasure: a preview before it, and a receipt after."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from playfold.engine.catalog.commands import Replacement
from playfold.engine.catalog.erasures import Erasure
from playfold.engine.catalog.model import Playbook
from playfold.engine.events.terms import Terms
from playfold.engine.events.times import format_time
from playfold.engine.history.directory import between
from playfold.gateway.context import GatewayContext
from playfold.gateway.erasures.progress import waiting_for
from playfold.gateway.erasures.runs import RunEraser
from playfold.gateway.erasures.search import ViewSearch, find_records
from playfold.platform.problems import Conflict

PREVIEW_SECONDS = 300
_SUBJECTS_SHOWN = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class Taken:
    events: int
    unreadable: int
    runs: int
    rebuilt: list[str]
    """The views that are rebuilt from the history."""
    continued: list[str]
    """The views that cannot be. They keep their state, and lose the erased keys."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Preview(Taken):
    position: int
    """The history's end. Its topic would be trimmed up to there."""
    segments: int
    """How many of those that are sealed would be rewritten."""
    subjects: list[str]
    """The first 20 of the events' subjects."""


@dataclass(frozen=True, slots=True)
class NotCleaned:
    what: str
    why: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Receipt(Taken):
    id: str
    status: Literal["erasing", "erased"]
    """`erased` once no route shows the data, apart from what is `not_cleaned`."""
    waiting_for: str | None
    position: int | None
    """Producers' events from here on came after the request, and stay. Null for a deletion."""
    requested_at: str
    requested_by: str
    erased_at: str | None
    files_clean_by: str | None
    """For the brokers' files. Null while it is `erasing`, or if Kafka's settings give no limit."""
    not_cleaned: list[NotCleaned]


async def preview(context: GatewayContext, playbook: Playbook, terms: Terms) -> Preview:
    try:
        async with asyncio.timeout(PREVIEW_SECONDS):
            return await _preview(context, playbook, terms)
    except TimeoutError:
        detail = f"The search took over {PREVIEW_SECONDS} s, which is the limit for a preview."
        raise Conflict("limit", f"{detail} An erasure itself has none.") from None


async def _preview(context: GatewayContext, playbook: Playbook, terms: Terms) -> Preview:
    history, search = await context.history(playbook), ViewSearch(context, playbook, terms)
    position, events, unreadable = history.start, 0, 0
    views, subjects, segments = list[Replacement](), set[str](), set[int]()
    while True:
        found = await find_records(
            context, playbook, terms, range(position, history.end), history.end
        )
        views += await search.replacements(history, found, search_state=position == history.start)
        position, events = found.end, events + found.events
        unreadable += found.unreadable
        subjects = set(sorted(subjects | found.subjects)[:_SUBJECTS_SHOWN])
        segments |= {e.start for p in found.pages for e in between(history.sealed, p.start, p.end)}
        if position >= history.end:
            break
    return Preview(
        events=events,
        unreadable=unreadable,
        runs=len(await RunEraser(context).find(playbook.id, terms.all)),
        **_by_treatment(views),
        position=history.end,
        segments=len(segments),
        subjects=sorted(subjects),
    )


def receipt(
    context: GatewayContext, playbook: Playbook, erasure: Erasure, error: str | None
) -> Receipt:
    """`error` is why this gateway could not take the next step, if it could not."""
    steps, ended = erasure.steps, erasure.ended
    waiting = None
    if not ended and playbook.erasures.under_way[0] is not erasure:
        waiting = "An earlier erasure is under way."
    elif not ended:
        for_folder = waiting_for(playbook, erasure, context.state.checkpoints)
        waiting = for_folder or error or "The history and the runs are being searched."
    return Receipt(
        id=erasure.id,
        status="erased" if ended else "erasing",
        waiting_for=waiting,
        position=erasure.history_end.start if erasure.history_end else None,
        events=sum(step.events for step in steps),
        unreadable=sum(step.unreadable for step in steps),
        runs=sum(step.runs for step in steps),
        **_by_treatment(view for step in steps for view in step.views),
        requested_at=format_time(erasure.began.time),
        requested_by=erasure.began.caller,
        erased_at=format_time(ended.time) if ended else None,
        files_clean_by=format_time(ended.clean_by) if ended and ended.clean_by else None,
        not_cleaned=[NotCleaned(one.what, one.why) for one in ended.remnants] if ended else [],
    )


def _by_treatment(views: Iterable[Replacement]) -> dict[str, list[str]]:
    continues = {view.name: view.continues for view in views}
    return {
        "rebuilt": sorted(name for name in continues if not continues[name]),
        "continued": sorted(name for name in continues if continues[name]),
    }
