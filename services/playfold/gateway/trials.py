"""Trying a recall function on real history, saving nothing."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from functools import partial
from typing import Any

from msgspec.structs import replace
from pydantic import Field

from playfold.agents.definitions import require_lookups, require_sound
from playfold.engine.catalog.model import Build, Playbook
from playfold.engine.documents.keying import MAX_KEY_BYTES
from playfold.engine.events.event import Unreadable
from playfold.engine.events.times import parse_time
from playfold.engine.history.history import History
from playfold.engine.views.folding import Folding
from playfold.engine.views.history_checks import history_stall
from playfold.engine.views.records import Head, KeyedHead, build_key
from playfold.engine.views.serving.lookups import Lookups
from playfold.engine.views.serving.snapshots import Freshness
from playfold.engine.views.trial import TrialCheckpoint, TrialOptions, Tried, trial
from playfold.gateway.context import GatewayContext
from playfold.gateway.definitions import Position
from playfold.platform.http.bodies import Body
from playfold.platform.problems import Conflict, InvalidInput, Unavailable, quoted
from playfold.platform.strict_json import dump_json

MAX_TRIALS = 2
TRIAL_SECONDS = 60

# A trial from a stall may have other filters than the stalled view, so it resets their counts.
_NO_FILTER_ERRORS: dict[str, Any] = {
    "filter_errors": 0,
    "filter_given": (),
    "filter_threw": (),
    "last_filter_error": None,
    "mismatched": 0,
    "last_mismatch": None,
}


class NewTrial(Body):
    source: str
    input: Any = None
    until: Position | None = Field(None, description="Fold only the events before this position")
    from_stall: bool | str = Field(
        False, description="Start where a view stalled: its name, or true if `name` gives that"
    )
    name: str | None = Field(None, max_length=48, description="The name it would be saved under")
    now: str | None = Field(
        None, max_length=64, description="The time of the answer and of expiry, in RFC 3339"
    )
    trace: bool = Field(False, description="Give what each event changed. It is far slower")
    key: str | None = Field(None, max_length=MAX_KEY_BYTES, description="Trace only this key")

    def options(self) -> TrialOptions:
        try:
            now = None if self.now is None else parse_time(self.now)
        except Unreadable as error:
            raise InvalidInput.at("/now", f"In `now`, {error.cause}.") from None
        input = None if self.input is None else dump_json(self.input)
        return TrialOptions(input, now, self.trace, self.key)


class Trials:
    def __init__(self, context: GatewayContext) -> None:
        self._context = context
        self._state = context.state
        self._running = 0

    async def run(self, id: str, new: NewTrial) -> Tried:
        playbook = await self._state.playbook(id)
        if self._running >= MAX_TRIALS:
            raise Unavailable("busy", f"This gateway is already running {MAX_TRIALS} trials.")
        self._running += 1
        try:
            return await self._run(playbook, new)
        finally:
            self._running -= 1

    async def _run(self, playbook: Playbook, new: NewTrial) -> Tried:
        await require_sound(self._context.checker, new.source)
        engine = self._context.engine
        document = await engine.document(new.source)
        await require_lookups(engine, playbook, new.name or "", new.source)
        history = await self._context.history(playbook)
        end = history.end if new.until is None else min(new.until, history.end)
        name, origin, skip = new.name or "", history.origin, frozenset[int]()
        start = TrialCheckpoint.first(document, origin, end)
        if new.from_stall:
            wanted = new.from_stall if isinstance(new.from_stall, str) else new.name
            build, head = self._stalled(playbook, wanted)
            if stall := history_stall(build, head.position, history.topic, trims=playbook.trims):
                raise Conflict("stalled", stall.error)
            head = replace(head, state="rebuilding", stall=None, **_NO_FILTER_ERRORS)
            if type(head) is not type(start.head):
                keyed = isinstance(head, KeyedHead) and document.keying
                has = "`view.expires`" if keyed else "keys"
                detail = f"Only one of this document and the stalled {build.name!r} has {has}."
                raise InvalidInput.at("/from_stall", detail)
            if isinstance(head, KeyedHead):
                head = replace(head, stalled_key=None)
            name, origin, skip = build.name, build.origin, build.skip
            start = TrialCheckpoint(head, partial(self._stalled_views, playbook, build))
        async with trial(
            engine,
            document,
            start,
            new.options(),
            name=name,
            playbook=playbook.id,
            former_ids=playbook.former_ids,
            skip=skip,
        ) as attempt:
            await self._fold(history, attempt.folding, end)
            if end == history.end or new.now:
                attempt.catch_up_with_the_time()
            snapshots = self._context.answers.snapshots
            lookups = await Lookups.take(snapshots, playbook.id, document, Freshness(after=end))
            partial_lookups = any(view.build.partial for view in lookups.snapshots)
            return await attempt.result(
                lookups, partial=playbook.is_partial(origin) or partial_lookups
            )

    async def _fold(self, history: History, folding: Folding, end: int) -> None:
        try:
            async with (
                asyncio.timeout(TRIAL_SECONDS),
                aclosing(history.scan(folding.checkpoint.head.position, end)) as pages,
            ):
                while folding.checkpoint.head.position < end and not folding.checkpoint.head.stall:
                    await folding.take(await anext(pages))
        except TimeoutError:
            raise Conflict(
                "limit",
                f"The trial reached position {folding.checkpoint.head.position} of {end} in "
                f"{TRIAL_SECONDS} s, which is the limit. Give `until` to fold less.",
            ) from None

    def _stalled_views(self, playbook: Playbook, build: Build, keys: Sequence[str]) -> list[bytes]:
        if self._state.checkpoints.of(build) is None:
            raise Conflict("stale", f"The stalled view of {build.name!r} has been replaced.")
        return self._state.store(playbook).views(build_key(build), keys)

    def _stalled(self, playbook: Playbook, name: str | None) -> tuple[Build, Head]:
        stalled = {
            build.name: (build, head)
            for build in playbook.builds()
            if (head := self._state.checkpoints.of(build)) and head.stall
        }
        if name is None and len(stalled) == 1:
            (name,) = stalled
        if name is None or name not in stalled:
            wrong = f"{quoted(name)} has not stalled." if name else "Name the view to start from."
            detail = f"{wrong} The stalled views are: {', '.join(stalled) or 'none'}."
            raise InvalidInput.at("/from_stall", detail)
        build, head = stalled[name]
        if not (head.stall and head.stall.event) and not self._state.checkpoints.has_state(build):
            detail = f"{name!r} stalled before it had all of the state that it continues."
            raise InvalidInput.at("/from_stall", detail)
        return build, head
