"""A service's parser, compiler and sandboxes for recall functions, behind one object."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, Self, TypeVar

from cachetools import LRUCache

from playfold.engine.documents.recall import RecallDocument, parse_recall
from playfold.engine.sandbox.compilation import Compiler
from playfold.engine.sandbox.pool import Sandboxes
from playfold.platform.metrics import SANDBOXES

T = TypeVar("T")

_CACHED_DOCUMENTS = 2048


class DocumentCache(Generic[T]):
    """Parses each source once, in a thread. The source is stored, or has passed the checker."""

    def __init__(self, parse: Callable[..., T]) -> None:
        self._parse = parse
        self._parsed: LRUCache[str, T] = LRUCache(_CACHED_DOCUMENTS)
        self._lock = asyncio.Lock()

    async def __call__(self, source: str) -> T:
        if source not in self._parsed:
            # A thousand runs may start at once, and only the first needs to parse.
            async with self._lock:
                if source not in self._parsed:
                    self._parsed[source] = await asyncio.to_thread(self._parse, source, stored=True)
        return self._parsed[source]


@dataclass(frozen=True, slots=True)
class Engine:
    """Its processes start on demand, and end with the `async with` block."""

    compiler: Compiler
    sandboxes: Sandboxes
    document: DocumentCache[RecallDocument] = field(
        default_factory=lambda: DocumentCache(parse_recall)
    )

    @classmethod
    def of(cls, sandboxes: int) -> Self:
        """An engine with up to this many sandbox processes."""
        return cls(Compiler(), Sandboxes(limit=sandboxes))

    async def __aenter__(self) -> Self:
        SANDBOXES.set_function(lambda: len(self.sandboxes))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.sandboxes.close()
        await self.compiler.close()

    async def folds_alike(self, earlier: str, later: str) -> bool:
        """Whether a later version of a document can keep the earlier version's view.

        It can if both fold any history alike, and the later has no new or changed `migrate`.
        """
        old, new = await self.document(earlier), await self.document(later)
        if await self.compiler.fold_outline(old) != await self.compiler.fold_outline(new):
            return False
        migrate = await self.migrate_outline(later)
        return not migrate or migrate == await self.migrate_outline(earlier)

    async def migrate_outline(self, source: str) -> list[str]:
        return await self.compiler.migrate_outline(await self.document(source))
