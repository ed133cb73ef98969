"""The views of one playbook: starting and stopping them, and collecting what to commit."""

import asyncio
from collections.abc import Callable, Container, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from playfold.engine.catalog.model import RECALL, Build, Definition, Playbook
from playfold.engine.history.source import HistorySource
from playfold.engine.views import rebuild_queue as queue
from playfold.engine.views.checkpoints import Write, tombstones
from playfold.engine.views.end_offsets import EndOffsets
from playfold.engine.views.history_checks import history_stall
from playfold.engine.views.pending import PendingCheckpoint
from playfold.engine.views.records import Head, Stall, build_key, changes_key, head_key, schema_key
from playfold.engine.views.standing import Standing, function_standing
from playfold.engine.views.state_store import StateStore
from playfold.folder.adoption import Adoption
from playfold.folder.changes import ChangesMirror, Target
from playfold.folder.context import FolderContext
from playfold.folder.feed import Feed
from playfold.folder.retention import Retention
from playfold.folder.sealer import Sealer
from playfold.folder.segment_writer import SegmentWriter
from playfold.folder.view import View
from playfold.platform.topic_metadata import TopicMetadata


class ChangedView(NamedTuple):
    """A view whose pending checkpoint differs from its committed one."""

    folder: "PlaybookFolder"
    definition: Definition
    build: Build
    key: str
    pending: PendingCheckpoint
    committed: Head | None


class PlaybookFolder:
    def __init__(
        self,
        playbook: Playbook,
        store: StateStore,
        context: FolderContext,
        segment_writer: SegmentWriter,
        on_progress: Callable[[], None],
    ) -> None:
        self.playbook = playbook
        self.topic = context.cluster.names.history(playbook.id)
        self.views: dict[str, View] = {}
        self.mirrors: dict[str, ChangesMirror] = {}
        """By function, for those that have a changes topic or may have."""
        self._committed = store.checkpoints
        self._store = store
        self._context = context
        self._ends = EndOffsets()
        self._on_progress = on_progress
        self._recorded = self._committed.schemas.setdefault(playbook.id, {})
        source = HistorySource.of(context.cluster, playbook, self._recorded, context.readers)
        self._schemas = source.schemas
        directory = self._committed.segments.setdefault(playbook.id, {})
        self.sealer = Sealer(playbook.id, directory, segment_writer, on_progress)
        self.feed = Feed(playbook, source, self.sealer, context)
        self.retention = Retention(
            playbook, self._committed, context, self.feed, self.sealer, on_progress
        )
        self.adoption = Adoption(
            playbook, self._committed, context.cluster, segment_writer, on_progress
        )
        self._obsolete: list[str] = []
        self._tasks: list[asyncio.Task[None]] = []

    def start(self, group: asyncio.TaskGroup, reconcile: Callable[[], None]) -> None:
        """`reconcile` is called when the directory of segments has been restored."""
        self._tasks = [
            group.create_task(self.sealer.run()),
            group.create_task(self._adopt_and_retain(reconcile)),
        ]

    @property
    def ready(self) -> bool:
        """Until then, nothing may read its history or append to it."""
        return self.adoption.done and self.retention.restored

    async def _adopt_and_retain(self, reconcile: Callable[[], None]) -> None:
        if not self.adoption.done:
            await self.adoption.run()
            self._schemas.resolved |= self._recorded
            reconcile()
        await self.retention.run(reconcile)

    def reconcile(self) -> None:
        """Starts and stops views. Call after the catalog changes, or a committed `state` does."""
        if not self.ready:
            return
        slots = self._context.cluster.settings.max_rebuilds
        due = {build.id for build in queue.due(self.playbook, self._committed, slots)}
        wanted, replaces = {}, {}
        for definition in self.playbook.active(RECALL):
            latest, serving = definition.builds[-1], self._committed.serving(definition)
            if latest.id in due or self._committed.of(latest):
                wanted[build_key(latest)] = latest
            if serving is not latest:
                wanted[build_key(serving)] = serving
                replaces[build_key(latest)] = build_key(serving)
        for key in self.views.keys() - wanted.keys():
            self.views.pop(key).stop()
        for key, build in wanted.items():
            if key not in self.views:
                self.views[key] = View(
                    build,
                    self._store,
                    self._context,
                    feed=self.feed,
                    ends=self._ends,
                    heartbeat=self._heartbeat,
                    on_progress=self._on_progress,
                )
            self.views[key].update(build, replaces.get(key))
        if not self.positions():
            self.feed.sleep_when_unread()
        self._obsolete = queue.obsolete(self.playbook, self._committed)
        self._reconcile_mirrors()
        self._on_progress()

    def _reconcile_mirrors(self) -> None:
        id = self.playbook.id
        for (type, name), definition in self.playbook.definitions.items():
            if type != RECALL:
                continue
            target, old = (
                Target.of(self.playbook, definition, self._committed),
                self.mirrors.get(name),
            )
            if old and old.target == target:
                continue
            if old:
                old.stop()
            if old or target.source or changes_key(id, name) in self._committed.changes:
                self.mirrors[name] = ChangesMirror(
                    id, name, target, self._store, self._context, self._on_progress
                )

    def stop(self) -> list[asyncio.Task[None]]:
        workers: list[View | ChangesMirror] = [*self.views.values(), *self.mirrors.values()]
        for task in self._tasks:
            task.cancel()
        return [worker.stop() for worker in workers] + self.feed.sleep()

    def changed(self, *, everything: bool) -> Iterator[ChangedView]:
        """The views to commit now.

        A rebuild's progress waits until `everything` is asked for, or its pending changes are full.
        """
        held_back = self._hand_over(everything=everything)
        for key, view in self.views.items():
            old, pending = self._committed.heads.get(key), view.pending
            if pending is None or key in held_back or (new := pending.head) == old:
                continue
            if (
                everything
                or not old
                or pending.full
                or old.state != new.state
                or (new.state == "live" and old.position != new.position)
            ):
                definition = self.playbook.definition(RECALL, view.build.name)
                yield ChangedView(self, definition, view.build, key, pending, old)

    def _hand_over(self, *, everything: bool) -> set[str]:
        """Makes rolling builds live, and gives the builds that must not commit yet.

        One goes live only at or past the committed position of the build that it replaces, which
        then commits no more. So no caller sees an earlier position. While the new one is close
        behind, the old commits only with the heartbeat, or under load it might always be ahead.
        """
        held_back = set()
        for view in self.views.values():
            if old := view.replaces:
                took_over = view.go_live(self._committed.heads[old].position)
                if took_over or (view.nearly_current and not everything):
                    held_back.add(old)
                if view.emits_too_soon:
                    held_back.add(view.key)
        return held_back

    def mark_behind(self, postponed: Iterable[Build], included: Container[str]) -> list[Write]:
        """Heads to commit with a heartbeat, for the live builds that it must not call current.

        Those are the builds whose commit is postponed, and those that are served but not folded.
        One that the commit has `included` keeps its new head, even if it was superseded meanwhile.
        """
        unfolded = [
            build
            for definition in self.playbook.active(RECALL)
            for build in definition.builds
            if self._committed.of(build)
            and not (build_key(build) in self.views or build_key(build) in self._obsolete)
        ]
        writes: list[Write] = []
        for build in (*postponed, *unfolded):
            old = self._committed.of(build)
            if (
                old
                and old.state == "live"
                and not (old.behind_since or build_key(build) in included)
            ):
                head = replace(old, behind_since=self._heartbeat or build.time)
                writes.append((head_key(build_key(build)), head))
        return writes

    def housekeeping(self) -> list[Write]:
        """New registry schemas, tombstones of obsolete builds, and changes to the segments."""
        writes: list[Write] = [
            (schema_key(self.playbook.id, schema_id), schema)
            for schema_id, schema in self._schemas.resolved.items()
            if self._recorded.get(schema_id) is not schema
        ]
        for key in self._obsolete:
            if key in self._committed.heads:
                writes += tombstones(key)
        return writes + self.sealer.writes() + self.retention.writes()

    def positions(self) -> dict[str, int]:
        """The committed position of each view that is still reading."""
        positions = {}
        for key, view in self.views.items():
            committed = self._committed.heads.get(key)
            if view.build.continues and not self._committed.has_state(view.build):
                continue
            if committed is None:
                positions[key] = view.build.origin.start
            elif committed.state != "stalled":
                positions[key] = committed.position
        return positions

    def note_end(self, asked_at: int, history: TopicMetadata | None) -> None:
        self._ends.add(asked_at, history.end if history else None)
        for view in self.views.values():
            if view.pending and view.pending.head.state != "stalled":
                view.update_age()

    def check_history(
        self, history: TopicMetadata | None, positions: dict[str, int]
    ) -> dict[str, Stall]:
        """The views that cannot go on in this history. Take `positions` before describing it."""
        history, trims = self.retention.as_views_see(history), self.playbook.trims
        return {
            key: stall
            for key, position in positions.items()
            if (view := self.views.get(key))
            and (stall := history_stall(view.build, position, history, trims=trims))
        }

    def standings(self, age_ms: int, now: int) -> list[Standing]:
        playbook, end = self.playbook, self._ends.latest or 0
        return [
            function_standing(playbook, one, self._committed, end=end, age_ms=age_ms, now=now)
            for one in playbook.active(RECALL)
        ]

    def halt(self, key: str, stall: Stall) -> None:
        if view := self.views.get(key):
            view.halt(stall)

    @property
    def _heartbeat(self) -> int:
        return self._committed.heartbeats.get(self.playbook.partition, 0)
