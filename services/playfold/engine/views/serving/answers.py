"""Answering one input or a batch of them, from the cache or by running `answer`."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from cachetools import LRUCache
from msgspec import Raw
from xxhash import xxh3_128_intdigest

from playfold.engine.documents.recall import RecallDocument
from playfold.engine.sandbox.answering import Answering, Blame, as_it_is, require_few_bytes
from playfold.engine.sandbox.engine import Engine
from playfold.engine.sandbox.key_views import KeyViews
from playfold.engine.sandbox.results import Answer, Question
from playfold.engine.views.records import ONLY_KEY, build_key
from playfold.engine.views.serving.lookups import Lookups
from playfold.engine.views.serving.snapshots import Freshness, Provenance, Snapshot, Snapshots
from playfold.engine.views.serving.state import ServedState
from playfold.engine.views.serving.values import metrics_sandbox_key
from playfold.platform.clock import now_ms
from playfold.platform.problems import Cause, Problem

CACHE_BYTES = 64 << 20

_ENTRY_OVERHEAD = 450
_LOOKUP_OVERHEAD = 500


class _CacheKey(NamedTuple):
    build: tuple[str, int]
    """Its `build_key` and version. An id would not do, as an imported copy has the same ids."""
    input: bytes
    key: str | None = None
    view: int | None = None
    """A keyed view's hash, or an unkeyed one's position. None if the entry caches `input.key`."""


class _Cached(NamedTuple):
    answer: Answer
    digest: int | None
    """A hash of what its lookups gave, to tell whether the answer still holds."""
    size: int


class Output(NamedTuple):
    answer: Answer
    unknown_key: str | None
    """The key that the input named, if the view lacks it."""


@dataclass(frozen=True, slots=True)
class Answered(Provenance):
    output: bytes
    unknown_key: str | None = None
    """The key that the input named, if the view lacks it and so answered from `view.initial`."""

    def details(self) -> dict[str, int | str]:
        """What a run's record says of the view that answered."""
        unknown = {} if self.unknown_key is None else {"unknown_key": self.unknown_key}
        return {
            "position": self.position,
            "age_ms": self.age_ms,
            "partial": self.partial,
            **unknown,
        }


@dataclass(frozen=True, slots=True)
class AnsweredBatch(Provenance):
    outputs: list[Any]
    """In the order of the inputs."""


class Answers:
    def __init__(self, state: ServedState, engine: Engine) -> None:
        self.snapshots = Snapshots(state, engine)
        self._engine = engine
        self._cache = LRUCache[_CacheKey, _Cached](CACHE_BYTES, lambda cached: cached.size)
        self._checkpoints = state.checkpoints
        state.views.listeners.append(self._forget_dropped)
        # Any view's entries may have the value, in their inputs or from a lookup.
        state.on_erasure.append(self._cache.clear)

    async def answer(
        self, id: str, name: str, input_for: Callable[[RecallDocument], bytes], freshness: Freshness
    ) -> Answered:
        """`input_for` gives the input as JSON, for whichever version turns out to answer."""
        request = await self.begin(id, name, freshness, as_it_is)
        ((answer, unknown_key),) = await request.outputs([input_for(request.view.document)])
        return Answered(answer.output, unknown_key, **request.provenance())

    async def batch(
        self, id: str, name: str, inputs: list[bytes], freshness: Freshness
    ) -> AnsweredBatch:
        """Answers every input at one position. If one input is refused, the whole batch is."""

        def blame(input: bytes, problem: Problem) -> Problem:
            at = f"/inputs/{inputs.index(input)}"
            problem.detail = f"At {at}: {problem.detail}"
            causes = problem.errors or [Cause(problem.detail)]
            problem.errors = tuple(replace(one, pointer=at + (one.pointer or "")) for one in causes)
            return problem

        request = await self.begin(id, name, freshness, blame)
        outputs = [Raw(answer.output) for answer, _ in await request.outputs(inputs)]
        return AnsweredBatch(outputs, **request.provenance())

    async def begin(self, id: str, name: str, freshness: Freshness, blame: Blame) -> "HeldViews":
        """Holds the view, and those that it looks up, so that inputs can be answered from them."""
        started, view = now_ms(), await self.snapshots.take(id, name, freshness)
        lookups = _NO_LOOKUPS
        if view.document.lookups:
            freshness = replace(freshness, after=view.after)
            lookups = await Lookups.take(self.snapshots, id, view.document, freshness)
        sandbox_key = build_key(view.build)
        answering = Answering(self._engine, sandbox_key, view.document, started, lookups, blame)
        return HeldViews(view, lookups, answering, self._cache)

    def _forget_dropped(self, build: str, keys: Collection[bytes]) -> None:
        if keys or build in self._checkpoints.heads:
            return
        for entry in [entry for entry in self._cache if entry.build[0] == build]:
            del self._cache[entry]
        for sandbox_key in (build, metrics_sandbox_key(build)):
            self._engine.sandboxes.release(sandbox_key)


_NO_LOOKUPS = Lookups({})


@dataclass(frozen=True, slots=True)
class HeldViews:
    """Snapshots of a view and of those that it looks up, from which inputs are answered."""

    view: Snapshot
    lookups: Lookups
    answering: Answering
    cache: LRUCache[_CacheKey, _Cached]
    """Holds only answers whose input passed its check, and which did not read the clock."""

    def provenance(self) -> dict[str, Any]:
        return self.view.provenance(*self.lookups.snapshots)

    async def outputs(self, inputs: Sequence[bytes]) -> list[Output]:
        return await self.outputs_at(inputs, [key for key, _ in await self.keys(inputs)])

    async def outputs_at(self, inputs: Sequence[bytes], keys: Sequence[str]) -> list[Output]:
        """Like `outputs`, for inputs whose keys the method `keys` has already found."""
        results: list[Output] = []
        # Views can be large, so they are read a few megabytes at a time.
        while (done := len(results)) < len(inputs):
            if done:
                await asyncio.sleep(0)
            views = KeyViews(self.view.views).first(keys[done:])
            answers = await self._answer(inputs[done:], keys[done:], views)
            unknown = (None if view else key for key, view in zip(keys[done:], views, strict=False))
            results += map(Output, answers, unknown)
            require_few_bytes(sum(len(answer.output) for answer, _ in results))
        return results

    async def keys(self, inputs: Sequence[bytes]) -> list[tuple[str, bool]]:
        """The key that each input names, and whether that is independent of the time."""
        if not self.view.document.keying:
            return [(ONLY_KEY, True)] * len(inputs)
        entries = [_CacheKey(self._build, input) for input in inputs]
        keys = {
            entry: (cached.answer.output.decode(), True)
            for entry in entries
            if (cached := self.cache.get(entry))
        }
        if missing := [entry for entry in entries if entry not in keys]:
            await self.answering.check(asked := [entry.input for entry in missing])
            for entry, found in zip(missing, await self.answering.keys(asked), strict=True):
                key, timeless = keys[entry] = found
                await self._remember(entry, Answer(key.encode(), timeless))
        return [keys[entry] for entry in entries]

    @property
    def _build(self) -> tuple[str, int]:
        return build_key(self.view.build), self.view.build.version.number

    async def _answer(
        self, inputs: Sequence[bytes], keys: Sequence[str], views: Sequence[bytes]
    ) -> list[Answer]:
        """Answers as many of the inputs as there are views."""
        build, document = self._build, self.view.document
        entries: list[_CacheKey] = []
        outputs: dict[_CacheKey, Answer] = {}
        missing: dict[_CacheKey, Question] = {}
        for input, key, view in zip(inputs, keys, views, strict=False):
            if document.keying:
                entry = _CacheKey(build, input, key, xxh3_128_intdigest(view))
            else:  # An unkeyed view can be large, and its head already tells when it changed.
                entry = _CacheKey(build, input, None, self.view.head.state_position)
            entries.append(entry)
            if entry in outputs or entry in missing:
                continue
            cached = self.cache.get(entry)
            if cached and not (cached.answer.lookups and await self._outdated(cached)):
                outputs[entry] = cached.answer
            else:
                missing[entry] = Question(input, view or document.initial, entry.key)
        if missing:
            if not document.keying:  # Else they were checked before their keys were found.
                await self.answering.check([entry.input for entry in missing])
            answers = await self.answering.answers(list(missing.values()))
            for entry, answer in zip(missing, answers, strict=True):
                outputs[entry] = answer
                await self._remember(entry, answer)
        return [outputs[entry] for entry in entries]

    async def _outdated(self, cached: _Cached) -> bool:
        return await self.lookups.digest(cached.answer.lookups) != cached.digest

    async def _remember(self, entry: _CacheKey, answer: Answer) -> None:
        if answer.timeless:
            output, made = answer.output, answer.lookups
            size = len(entry.input) + len(output) + _ENTRY_OVERHEAD + len(made) * _LOOKUP_OVERHEAD
            digest = await self.lookups.digest(made) if made else None
            self.cache[entry] = _Cached(answer, digest, size)
