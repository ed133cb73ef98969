"""Folding a document without saving it."""

import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from msgspec import Raw

from playfold.clock import now_ms
from playfold.documents import RecallDocument
from playfold.history.engine import Engine, check_input
from playfold.history.folding import Folding
from playfold.views.checkpoints import Checkpoint
from playfold.views.standing import Stalled


@dataclass(frozen=True, slots=True)
class Tried:
    output: Any
    """Null if the view stalled, or if no input was given and the function needs one."""
    view: Any
    folded: int
    stalled: Stalled | None
    position: int
    duplicates: int
    unreadable: int


class Trial:
    def __init__(self, folding: Folding, engine: Engine, input: bytes | None) -> None:
        self.folding = folding
        self._engine = engine
        self._input = input

    async def result(self) -> Tried:
        document, checkpoint = self.folding.document, self.folding.checkpoint
        head, output, schema = checkpoint.head, None, document.input_schema
        answerable = self._input is not None or not (schema and schema.mismatches(b"{}"))
        if answerable and not head.stall:
            output, _ = await self._engine.answer(
                self.folding.key, document, checkpoint.view, self._input or b"{}", now_ms()
            )
        return Tried(
            output=None if output is None else Raw(output),
            view=Raw(checkpoint.view),
            folded=head.folded,
            stalled=Stalled.of(head),
            position=head.position,
            duplicates=head.duplicates,
            unreadable=head.unreadable,
        )


@asynccontextmanager
async def trial(
    engine: Engine,
    document: RecallDocument,
    start: Checkpoint,
    input: bytes | None,
    *,
    name: str,
    skip: frozenset[int] = frozenset(),
) -> AsyncIterator[Trial]:
    if input is not None:
        await check_input(document, input)
    key = f"trial/{uuid.uuid4()}"
    try:
        yield Trial(Folding(engine, key, document, start, name=name, skip=skip), engine, input)
    finally:
        engine.sandboxes.release(key)
