"""The other views that one request's answers may read with `lookup`."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Self

from xxhash import xxh3_128, xxh3_128_digest

from playfold.engine.documents.recall import RecallDocument
from playfold.engine.views.serving.snapshots import Freshness, Snapshot, Snapshots
from playfold.platform.problems import Conflict, Problem

# Hashing lets other requests run after this many bytes, counting some for each lookup.
_WORK_PER_TURN, _LOOKUP_WORK = 2 << 20, 2 << 10


class Lookups:
    """A snapshot of each view. One that was refused fails only the answers that look it up."""

    def __init__(self, views: Mapping[str, Snapshot | Problem]) -> None:
        self._views = views
        self._hashes: dict[tuple[str, str], bytes] = {}
        self._work = 0
        self.snapshots = [view for view in views.values() if isinstance(view, Snapshot)]
        self.refusals = [view for view in views.values() if isinstance(view, Problem)]

    @classmethod
    async def take(
        cls, snapshots: Snapshots, playbook: str, document: RecallDocument, freshness: Freshness
    ) -> Self:
        """Takes each view at the caller's freshness, apart from its `min_version`."""

        async def one(name: str) -> Snapshot | Problem:
            try:
                view = await snapshots.take(playbook, name, replace(freshness, min_version=0))
                if view.document.keying is None:
                    raise Conflict(
                        "unworkable", f"Version {view.build.version.number} has no keys."
                    )
                return view
            except Problem as problem:
                problem.detail = f"The answer's lookup in {name!r} was refused. {problem.detail}"
                return problem

        names = [lookup.name for lookup in document.lookups]
        return cls(dict(zip(names, await asyncio.gather(*map(one, names)), strict=True)))

    def __call__(self, name: str, key: str) -> bytes:
        if isinstance(view := self._views[name], Problem):
            raise view
        return view.views([key])[0] or view.document.initial

    async def digest(self, made: Iterable[tuple[str, str]]) -> int | None:
        """A hash of what these lookups give, or None if one of them is refused."""
        whole = xxh3_128()
        for lookup in made:
            if lookup not in self._hashes:
                if isinstance(self._views[lookup[0]], Problem):
                    return None
                self._hashes[lookup] = xxh3_128_digest(view := self(*lookup))
                self._work += len(view)
            whole.update(self._hashes[lookup])
            self._work += _LOOKUP_WORK
            if self._work > _WORK_PER_TURN:
                self._work = 0
                await asyncio.sleep(0)
        return whole.intdigest()
