"""Checking and parsing a document of any type: recall, reasoning or workflow."""

import asyncio
from dataclasses import dataclass

from playfold.agents.reasoning.document import ReasoningFunction, read_reasoning
from playfold.agents.workflows.document import read_workflow
from playfold.agents.workflows.expressions import check_workflow
from playfold.agents.workflows.model import Workflow
from playfold.engine.catalog.model import REASONING, RECALL, WORKFLOW, Playbook
from playfold.engine.documents.flaws import Flaw, Flawed
from playfold.engine.documents.lookups import lookup_flaws
from playfold.engine.documents.recall import RecallDocument, parse_recall
from playfold.engine.sandbox.checker import Checker
from playfold.engine.sandbox.engine import DocumentCache, Engine
from playfold.platform.problems import Cause, InvalidInput


@dataclass(frozen=True, slots=True)
class DocumentError:
    detail: str
    line: int
    column: int


@dataclass(frozen=True, slots=True)
class Checked:
    errors: list[DocumentError]


async def check_document(checker: Checker, source: str, type: str = RECALL) -> Checked:
    flaws = await _flaws(checker, source, type)
    return Checked([DocumentError(flaw.message, flaw.line, flaw.column) for flaw in flaws])


async def require_sound(checker: Checker, source: str, type: str = RECALL) -> None:
    refuse_if_flawed(await _flaws(checker, source, type))


async def require_lookups(engine: Engine, playbook: Playbook, name: str, source: str) -> None:
    """Refuses a sound recall document if it looks up what the playbook cannot give."""
    if lookups := (await engine.document(source)).lookups:
        keyed = {
            other.name: bool((await engine.document(other.current.source)).keying)
            for other in playbook.active(RECALL)
        }
        refuse_if_flawed(lookup_flaws(lookups, name, keyed))


def reacts_to_events(document: RecallDocument | ReasoningFunction | Workflow) -> bool:
    """Whether events that come after its save can make it emit, or start its runs."""
    if isinstance(document, Workflow):
        return bool(document.schedule and document.schedule.filters)
    return isinstance(document, RecallDocument) and bool(document.emit)


def refuse_if_flawed(flaws: list[Flaw]) -> None:
    if flaws:
        count = "a problem" if len(flaws) == 1 else f"{len(flaws)} problems, the first"
        raise InvalidInput(
            f"The document has {count} at line {flaws[0].line}: {flaws[0].message}",
            [Cause(flaw.message, line=flaw.line, column=flaw.column) for flaw in flaws],
        )


async def _flaws(checker: Checker, source: str, type: str) -> list[Flaw]:
    if type == WORKFLOW:
        return await check_workflow(checker, source)
    if type != REASONING:
        return await checker.check(source)
    try:
        await asyncio.to_thread(read_reasoning, source)
    except Flawed as refusal:
        return refusal.flaws
    return []


def parse_stored(type: str, source: str) -> RecallDocument | ReasoningFunction | Workflow:
    """Parses a document that some release accepted, whether or not this one would."""
    if type == WORKFLOW:
        return read_workflow(source, stored=True)
    return (read_reasoning if type == REASONING else parse_recall)(source, stored=True)


class Documents:
    """As `parse_stored`, but cached, and in a thread."""

    def __init__(self, engine: Engine) -> None:
        self.recall = engine.document
        self.reasoning = DocumentCache(read_reasoning)
        self.workflow = DocumentCache(read_workflow)

    async def of(self, type: str, source: str) -> RecallDocument | ReasoningFunction | Workflow:
        if type == WORKFLOW:
            return await self.workflow(source)
        return await (self.reasoning(source) if type == REASONING else self.recall(source))
