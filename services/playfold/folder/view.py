"""Keeping one build of a view folded, from the pages of its playbook's feed."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import aclosing
from functools import cached_property, partial

from playfold.engine.catalog.model import Build
from playfold.engine.events.selector import Selection, Selector
from playfold.engine.views.continuing import CannotContinue, remove_keys
from playfold.engine.views.emitting import Emitter, start_of_rules
from playfold.engine.views.end_offsets import EndOffsets
from playfold.engine.views.expiry import GRACE_MS, Expiry
from playfold.engine.views.folding import Folding
from playfold.engine.views.pending import PendingCheckpoint
from playfold.engine.views.records import ExpiringHead, Head, KeyedHead, Stall, build_key, emit_key
from playfold.engine.views.standing import newly_failing, unfit_to_replace
from playfold.engine.views.state_store import StateStore
from playfold.folder.backlog import Backlog
from playfold.folder.context import FolderContext
from playfold.folder.continuation import state_copy, watch_history
from playfold.folder.feed import Feed
from playfold.folder.metrics import FOLD_SECONDS
from playfold.platform.clock import now_ms
from playfold.platform.problems import Unavailable
from playfold.platform.signals import alongside

log = logging.getLogger(__name__)

_NO_FILTERS = Selector([], "")
_SWEEP_SECONDS = 1.0
_NEARLY_CURRENT_MS = 3000


class View:
    def __init__(
        self,
        build: Build,
        store: StateStore,
        context: FolderContext,
        *,
        feed: Feed,
        ends: EndOffsets,
        heartbeat: int,
        on_progress: Callable[[], None],
    ) -> None:
        """`heartbeat` is the time of the partition's last committed heartbeat."""
        self.build = build
        self.key = build_key(build)
        self.replaces: str | None = None
        """The key of the build that stays live until this one takes over from it."""
        self._store = store
        self._read_committed = partial(store.views, self.key)
        self._context = context
        self._feed = feed
        self._ends = ends
        self._on_progress = on_progress
        self._folding: Folding | None = None
        self.pending = self._from_committed()
        """None until the build has begun."""
        self._copying = build.continues is not None and not store.checkpoints.has_state(build)
        """Whether it has yet to get all of the state that it continues."""
        self._current_at = 0
        """The latest time at which it is known to have folded all that the history then held."""
        if self.pending:
            head = self.pending.head
            self._current_at = head.behind_since or (heartbeat if head.state == "live" else 0)
        self._task = asyncio.create_task(self._run_with_retries(), name=self.key)

    def stop(self) -> asyncio.Task[None]:
        self._task.cancel()
        return self._task

    def update(self, build: Build, replaces: str | None) -> None:
        """Takes the catalog's current build. After a save that keeps the view, reloads the fold.

        The code is equivalent, but its line numbers, which stalls report, may have changed.
        """
        if build is not self.build:
            self.build, self._folding = build, None
        was_waiting, self.replaces = self.replaces, replaces
        if was_waiting and not replaces:
            self.go_live(0)

    def go_live(self, position: int) -> bool:
        """Goes live if it has reached both its target and this position. Says whether it has."""
        if self.pending is None or self._copying:
            return False
        head = self._head
        if head.state == "rebuilding" and head.position >= max(head.target, position):
            self.pending.amend(state="live", live_at=now_ms())
            self.update_age()
        return self._head.live_at is not None

    @property
    def nearly_current(self) -> bool:
        if self.pending is None or self._copying or self._head.stall:
            return False
        is_recent = now_ms() - self._current_at < _NEARLY_CURRENT_MS
        return is_recent and self._head.position >= self._head.target

    @property
    def emits_too_soon(self) -> bool:
        """Whether this rolling build's commit must wait, as it would emit ahead of the live build.

        It may never take over. It commits anyway once its pending changes are full, unless one of
        its filters is newly failing.
        """
        if self._copying or not (self.replaces and self.build.emits_from and self.pending):
            return False
        head, live = self._head, self._store.checkpoints.heads[self.replaces]
        if head.state != "rebuilding" or head.position <= self._start_of_rules():
            return False
        return not self.pending.full or bool(newly_failing(head, live))

    def halt(self, stall: Stall) -> None:
        """Stalls at the committed checkpoint: what was folded since may be another history's."""
        self.stop()
        self.pending = self._from_committed() or PendingCheckpoint.first(None, self.build.origin, 0)
        live_at = now_ms() if self._head.state == "live" else self._head.live_at
        self.pending.amend(state="stalled", stall=stall, live_at=live_at)
        self._on_progress()

    def update_age(self, appended_at: int | None = None) -> None:
        """Sets `behind_since`: when it was last current, or None if the next heartbeat tells that.

        `appended_at` is a record's append time. Everything appended before it has been folded.
        """
        live = self._head.state == "live"
        self._current_at = max(
            self._current_at,
            self._ends.current_at(self._head.position),
            min(appended_at or 0, now_ms()),
            self.build.time if live else 0,  # Its target was the history's end after that time.
        )
        is_current = live and self._current_at >= self._ends.asked_at
        self._begun.amend(behind_since=None if is_current else self._current_at or None)

    def _from_committed(self) -> PendingCheckpoint | None:
        head = self._store.checkpoints.heads.get(self.key)
        return PendingCheckpoint(head, self._read_committed) if head else None

    async def _run_with_retries(self) -> None:
        """Retries after any exception. Those are not the fold's fault, so they never stall it."""
        try:
            while True:
                try:
                    return await self._run()
                except Unavailable as problem:
                    log.warning("%s: %s", self.key, problem)
                except Exception:
                    log.exception("%s failed, and goes on from its last checkpoint", self.key)
                await asyncio.sleep(1)
        finally:
            self._context.engine.sandboxes.release(self.key)

    async def _run(self) -> None:
        if self._copying and not (self.pending and self._head.stall):
            await self._continue()
        elif self.pending is None:
            self.pending = await self._first_checkpoint()
            self._progressed(None)
        if self._head.state == "stalled":
            return
        backlog = Backlog()
        async with alongside(self._select_into(backlog)):
            while not self._head.stall:
                if selection := await backlog.take(await self._remove_expired()):
                    await self._fold(selection)

    async def _first_checkpoint(self) -> PendingCheckpoint:
        end = await self._context.cluster.end(self._feed.source.partition)
        document = await self._context.engine.document(self.build.version.source)
        return PendingCheckpoint.first(document, self.build.origin, end, self._read_committed)

    async def _continue(self) -> None:
        """Takes over the state and position of the build that it continues, or stalls."""
        checkpoint = self.pending or await self._first_checkpoint()
        # An unkeyed view is copied in one step, which its first commit must have: readers take
        # two states at one position for the same.
        if is_keyed := isinstance(checkpoint.head, KeyedHead):
            self.pending = checkpoint
            self._progressed(None)
        try:
            async with alongside(watch_history(self.build, self._context)):
                await self._copy_into(checkpoint)
        except CannotContinue as failure:
            checkpoint.amend(state="stalled", stall=failure.stall)
            if is_keyed:
                checkpoint.amend(stalled_key=failure.key)
            self.pending = checkpoint
        self._progressed(None)

    async def _copy_into(self, checkpoint: PendingCheckpoint) -> None:
        if isinstance(checkpoint.head, KeyedHead) and checkpoint.head.keys:
            await remove_keys(checkpoint, self._store.items(self.key), self._on_progress)
        build = self.build
        copy = await state_copy(build, self._store, self._context)
        try:
            await copy.into(checkpoint, self._on_progress)
        except CannotContinue:
            if build is self.build:
                raise
            await self._copy_into(checkpoint)  # Again, for the new version's line numbers.
        self.pending, self._copying = checkpoint, False

    async def _remove_expired(self) -> float | None:
        """Removes some expired keys, and gives the seconds until it should look again, if ever."""
        if not isinstance(self._head, ExpiringHead):
            return None
        await self._begun.room()
        head = self._head
        more = self._expiry.sweep(self._current_at - GRACE_MS if head.state == "live" else 0)
        if self._head is not head:
            self._on_progress()
        return 0 if more else _SWEEP_SECONDS

    async def _select_into(self, backlog: Backlog) -> None:
        pages = self._feed.pages(self.build.origin.history_id, self._head.position)
        async with aclosing(pages):
            async for page in pages:
                # A view that is merely idle never has to load its document.
                selector = (await self._load_fold()).selector if len(page.records) else _NO_FILTERS
                await backlog.add(selector.select(page))

    async def _fold(self, selection: Selection) -> None:
        if selection.last_time is None:
            self._begun.amend(position=selection.end)
            return self._progressed(None)
        self.update_age(selection.first_time)
        folding = await self._load_fold()
        with FOLD_SECONDS.time():
            await folding.fold(selection, lambda: self._progressed(selection.first_time))
        self._progressed(selection.first_time if self._head.stall else selection.last_time)

    def _progressed(self, appended_at: int | None) -> None:
        """Goes live on reaching its target, and asks for a commit."""
        if self.replaces is None:
            self.go_live(0)
        elif stall := unfit_to_replace(self._head, self._store.checkpoints.heads[self.replaces]):
            self._begun.amend(state="stalled", stall=stall)
        if self._head.state == "live" or self._head.live_at is not None:
            self._begun.amend(live_at=now_ms())
        self.update_age(appended_at)
        self._on_progress()

    async def _load_fold(self) -> Folding:
        while self._folding is None:
            build = self.build
            document = await self._context.engine.document(build.version.source)
            if build is not self.build:  # A save that keeps the view came meanwhile.
                continue
            version, start = build.version.number, self._start_of_rules
            self._folding = Folding(
                self._context.engine,
                self.key,
                document,
                self._begun,
                emitter=Emitter(build.playbook, build.name, version, start, build.former_ids),
                skip=build.skip,
                low_priority=True,
                expiry=self._expiry,
            )
        return self._folding

    def _start_of_rules(self) -> int:
        build = self.build
        assert build.emits_from
        cursor = self._store.checkpoints.emits.get(emit_key(build.playbook, build.name))
        return start_of_rules(build.emits_from, cursor, self._head)

    @cached_property
    def _expiry(self) -> Expiry:
        return Expiry(self._begun, partial(self._store.expiring, self.key))

    @property
    def _begun(self) -> PendingCheckpoint:
        assert self.pending
        return self.pending

    @property
    def _head(self) -> Head:
        return self._begun.head
