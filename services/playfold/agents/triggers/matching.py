"""Decides which events start runs of one version of a workflow, and counts those that do not."""

import json
from collections.abc import Sequence

from msgspec.structs import replace

from playfold.agents.runs.records import Job
from playfold.agents.runs.run_events import CALL_CHAIN
from playfold.agents.triggers.jobs import Candidate, event_job
from playfold.agents.workflows.limits import MAX_DATA_BYTES
from playfold.agents.workflows.model import Schedule
from playfold.engine.catalog.model import WORKFLOW, Version
from playfold.engine.events.chains import MAX_DEPTH
from playfold.engine.events.json_text import as_text
from playfold.engine.events.page import Page
from playfold.engine.events.selector import Selector
from playfold.engine.sandbox.engine import Engine
from playfold.engine.sandbox.results import Fault, FilterFault, Folded
from playfold.engine.views.trigger_cursor import FilterFailure, TriggerCursor


def sandbox_key(playbook: str, name: str) -> str:
    return f"trigger:{playbook}/{name}"


class Matcher:
    def __init__(
        self, engine: Engine, playbook: str, name: str, version: Version, schedule: Schedule
    ) -> None:
        self.version = version
        self._engine = engine
        self._playbook = playbook
        self._name = name
        self._schedule = schedule
        self._selector = Selector(schedule.filters, f"{WORKFLOW}/{name}")

    def candidates(self, page: Page) -> list[Candidate]:
        """Leaves out duplicates, and whatever the workflow's own runs and their calls wrote."""
        found = self._selector.select(page)
        selected = map(Candidate, found.events, found.masks, found.offsets.tolist())
        return [one for one in selected if not self._is_own(one)]

    async def judge(
        self, candidates: Sequence[Candidate], cursor: TriggerCursor
    ) -> tuple[int, list[Job], TriggerCursor]:
        """Applies the filters' `data` conditions to the first candidates, at least one of them.

        Returns how many it took, the jobs of those that matched, and the cursor moved past them.
        """
        judged, matched = len(candidates), candidates
        if any(self._schedule.data_filters) or any(self._schedule.data_schemas):
            result = await self._filter(candidates)
            judged = result.consumed + bool(result.stall)
            matched = [candidates[index] for index in json.loads(result.view)]
            cursor = _with_failures(cursor, result, candidates)
        shallow = [one for one in matched if one.depth < MAX_DEPTH]
        jobs = [
            event_job(self._playbook, self._name, self.version, one)
            for one in shallow
            if len(one.event) + len(b"[]") <= MAX_DATA_BYTES
        ]
        moved = replace(
            cursor,
            position=candidates[judged - 1].offset + 1,
            started=cursor.started + len(jobs),
            too_deep=cursor.too_deep + len(matched) - len(shallow),
            too_large=cursor.too_large + len(shallow) - len(jobs),
        )
        return judged, jobs, moved

    def _is_own(self, candidate: Candidate) -> bool:
        if CALL_CHAIN.encode() not in candidate.event:
            return False
        chain = candidate.members.get(CALL_CHAIN)
        return chain is not None and self._name in as_text(bytes(chain)).split(",")

    async def _filter(self, candidates: Sequence[Candidate]) -> Folded[bytes]:
        program = await self._engine.compiler.compile(self._schedule.as_fold(self.version.source))
        numbered = [
            b'%b,"@index":%d}' % (one.event.rstrip().removesuffix(b"}"), index)
            for index, one in enumerate(candidates)
        ]
        key, masks = sandbox_key(self._playbook, self._name), bytes(one.mask for one in candidates)
        return await self._engine.sandboxes.fold(key, program, b"[]", numbered, masks)


def _with_failures(
    cursor: TriggerCursor, result: Folded[bytes], candidates: Sequence[Candidate]
) -> TriggerCursor:
    """Counts the filters' failures. Exceeding a sandbox limit, which stalls a view, is one."""

    def failure(fault: Fault | FilterFault | None) -> FilterFailure | None:
        if fault is None:
            return None
        index = fault.index if isinstance(fault, FilterFault) else result.consumed
        return FilterFailure(candidates[index].offset, fault.error, fault.line)

    counts = result.filters
    return replace(
        cursor,
        filter_errors=cursor.filter_errors + counts.errors + bool(result.stall),
        last_filter_error=failure(result.stall or counts.last) or cursor.last_filter_error,
        mismatched=cursor.mismatched + counts.mismatched,
        last_mismatch=failure(counts.last_mismatch) or cursor.last_mismatch,
    )
