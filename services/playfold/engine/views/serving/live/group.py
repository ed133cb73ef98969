"""The watchers of one view with the same freshness, and the task that keeps them current.

The task works in rounds: one after each checkpoint, and at least one a second. A round holds the
view as a request would, and answers only the watchers that are due:

- those that depend on a key that was written or has expired, here or in a view that is looked up;
- all of them, if any of those views has a new version or build, or has begun or ceased to refuse;
- those that are new, or that waited for the view to reach their position;
- once a second, those whose answer read the clock;
- every few seconds, those whose answer failed, since what it read is then not known.

A batch whose answers are slow must not keep the others waiting. So each of its watchers is moved to
an isolated group of its own, and is moved back once its own answer is quick.
"""

import asyncio
import time
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress

from playfold.engine.sandbox.key_state import EXPIRY, expiry_of, has_expired
from playfold.engine.views.records import ExpiringHead, build_key
from playfold.engine.views.serving.answers import Answers, HeldViews
from playfold.engine.views.serving.live.dependents import Dependents
from playfold.engine.views.serving.live.outcomes import Blamed, Outcome, answer_each
from playfold.engine.views.serving.live.watcher import Watcher, refusal_identity
from playfold.engine.views.serving.snapshots import Freshness, Snapshot
from playfold.platform.problems import Problem

BATCH = 100
TICK_SECONDS = 1.0
RETRY_SECONDS = 5.0
PATIENCE_SECONDS = 1.0
_RETRY_SHARE = 0.1
"""Answers that keep failing slowly get at most this share of the task's time."""


class WatchGroup:
    def __init__(
        self,
        answers: Answers,
        playbook: str,
        name: str,
        freshness: Freshness,
        hand_over: Callable[[Watcher], None],
        *,
        isolated: bool,
    ) -> None:
        """`hand_over` moves a slow watcher to an `isolated` group, or a quick one back from it."""
        self.watchers: set[Watcher] = set()
        self._answers = answers
        self._playbook, self._name, self._freshness = playbook, name, freshness
        self._hand_over = hand_over
        self._isolated = isolated
        self._abandoned: set[asyncio.Task[dict[bytes, Outcome]]] = set()
        self._wake = asyncio.Event()
        self._basis: Hashable = None
        """What all the answers depend on: the builds and versions that serve, or the refusal."""
        self._dependents: dict[str, Dependents[Watcher]] = {}
        """By build, for the view itself and for those that it looks up."""
        self._state_position = 0
        self._new: set[Watcher] = set()
        self._ahead: set[Watcher] = set()
        self._nearest_ahead = 0
        """No watcher that is ahead of the view waits for a lower position."""
        self._timed: set[Watcher] = set()
        self._failed: set[Watcher] = set()
        self._tick_at = self._retry_at = 0.0

    def add(self, watcher: Watcher) -> None:
        self.watchers.add(watcher)
        self._new.add(watcher)
        self._wake.set()

    def remove(self, watcher: Watcher) -> None:
        for watchers in (self.watchers, self._new, self._ahead, self._timed, self._failed):
            watchers.discard(watcher)
        for dependents in self._dependents.values():
            dependents.depend(watcher, ())
        watcher.stop_waiting()

    def note_change(self, build: str, keys: Collection[bytes]) -> None:
        """Takes the state store's report of a change to any build of the playbook."""
        if not keys:
            self._wake.set()
        elif dependents := self._dependents.get(build):
            dependents.note_written(keys)

    async def run(self) -> None:
        """Runs rounds until the group has no watchers."""
        while self.watchers:
            self._wake.clear()
            await self._round()
            await asyncio.sleep(0)
            with suppress(TimeoutError):
                async with asyncio.timeout(self._tick_at - time.monotonic()):
                    await self._wake.wait()

    async def _round(self) -> None:
        # Changes are taken before the views are held. So none is missed, and any that comes in
        # between is merely looked at again in the next round.
        began, due = time.monotonic(), self._new
        self._new = set()
        for dependents in self._dependents.values():
            due |= dependents.take_written()
        if began >= self._tick_at:
            due |= self._timed
            self._tick_at = began + TICK_SECONDS
        if retrying := began >= self._retry_at:
            due |= self._failed
        try:
            views = await self._answers.begin(self._playbook, self._name, self._freshness, Blamed)
            await self._update(views, due)
        except Problem as problem:
            self._refuse(due, problem)
        if retrying:
            took = time.monotonic() - began if self._failed else 0
            self._retry_at = began + max(RETRY_SECONDS, took / _RETRY_SHARE)

    async def _update(self, views: HeldViews, due: set[Watcher]) -> None:
        if self._change_basis(_basis(views)):
            # These builds' changes are noted only from now on, so the next round must answer.
            self._dependents = {build_key(view.build): Dependents() for view in _held(views)}
            self._new |= self.watchers
            return self._wake.set()
        waiting = list(due | self._due_in(views))
        for start in range(0, len(waiting), BATCH):
            if start:
                await asyncio.sleep(0)
            await self._answer(views, waiting[start : start + BATCH])

    def _change_basis(self, basis: Hashable) -> bool:
        """Sets the basis. If it differs, forgets what each answer read, and returns True."""
        if basis == self._basis:
            return False
        self._basis, self._dependents = basis, {}
        self._ahead, self._timed, self._failed = set(), set(), set()
        return True

    def _refuse(self, due: set[Watcher], problem: Problem) -> None:
        if self._change_basis(refusal_identity(problem)):
            # A watcher that joined during this round may know of a save that the round did not.
            due = self.watchers - self._new
        for watcher in due:
            watcher.refuse(problem)

    def _due_in(self, views: HeldViews) -> set[Watcher]:
        """The watchers that are due for reasons that only the held views show."""
        due: set[Watcher] = set()
        for view in _held(views):
            due |= self._dependents[build_key(view.build)].take_expired(view.expired_by)
        state_position = views.view.head.state_position
        if not views.view.document.keying and state_position != self._state_position:
            self._state_position = state_position
            due |= self.watchers
        if self._ahead and views.provenance()["position"] >= self._nearest_ahead:
            due |= self._ahead
            self._ahead = set()
        return due

    async def _answer(self, views: HeldViews, watchers: list[Watcher]) -> None:
        provenance, view = views.provenance(), views.view
        inputs: dict[Watcher, bytes] = {}
        for watcher in filter(self.watchers.__contains__, watchers):
            if not watcher.accepts(view.head.history_id, provenance["position"]):
                nearest = self._nearest_ahead if self._ahead else watcher.position
                self._nearest_ahead = min(nearest, watcher.position)
                self._ahead.add(watcher)
                continue
            try:
                inputs[watcher] = watcher.input(provenance["version"], view.document)
            except Problem as problem:
                watcher.refuse(problem)
        if not inputs:
            return None
        work = asyncio.create_task(answer_each(views, inputs.values()))
        quick, _ = await asyncio.wait([work], timeout=PATIENCE_SECONDS)
        if not (quick or self._isolated):
            # Cancelling it would kill a sandbox that other views use.
            self._abandoned.add(work)
            work.add_done_callback(self._abandoned.discard)
            return self._let_go(inputs)
        outcomes = await work
        for watcher in filter(self.watchers.__contains__, inputs):
            outcome = outcomes[inputs[watcher]]
            if isinstance(outcome.result, Problem):
                watcher.refuse(outcome.result)
            else:
                watcher.answer(outcome.result, provenance)
            self._note_reads(views, watcher, outcome)
        if quick and self._isolated:
            self._let_go(inputs)

    def _let_go(self, watchers: Collection[Watcher]) -> None:
        for watcher in self.watchers.intersection(watchers):
            self.remove(watcher)
            self._hand_over(watcher)

    def _note_reads(self, views: HeldViews, watcher: Watcher, outcome: Outcome) -> None:
        """Records what would change the watcher's answer."""
        result, key, reads_clock = outcome
        (self._timed.add if reads_clock else self._timed.discard)(watcher)
        (self._failed.add if isinstance(result, Problem) else self._failed.discard)(watcher)
        reads = [] if isinstance(result, Problem) else list(result.answer.lookups)
        if key is not None and views.view.document.keying:
            reads.append((self._name, key))
        for view in _held(views):
            keys = list({key for name, key in reads if name == view.build.name})
            dependents = self._dependents[build_key(view.build)]
            dependents.depend(watcher, {key.encode() for key in keys})
            if isinstance(view.head, ExpiringHead):
                for key in keys:
                    dependents.note_expiry(key.encode(), _pending_expiry(view, key))


def _held(views: HeldViews) -> list[Snapshot]:
    return [views.view, *views.lookups.snapshots]


def _basis(views: HeldViews) -> Hashable:
    builds = [(view.build.id, view.build.version.number, view.resets) for view in _held(views)]
    return *builds, *map(refusal_identity, views.lookups.refusals)


def _pending_expiry(view: Snapshot, key: str) -> bytes | None:
    (state,) = view.states([key])
    expires = expiry_of(state) is not None and not has_expired(state, view.expired_by)
    return state[EXPIRY] if expires else None
