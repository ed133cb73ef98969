"""The event triggers of one partition's playbooks: starting and stopping them, and their commits.

Jobs commit apart from the views' checkpoints, so a jobs topic that cannot be written stops no view.
"""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from typing import NoReturn

from msgspec.structs import replace

from playfold.agents.runs.records import Job
from playfold.agents.triggers.limits import max_running, triggered_by_events
from playfold.agents.triggers.positions import first_cursor
from playfold.engine.views.checkpoints import Write
from playfold.engine.views.records import trigger_key
from playfold.engine.views.trigger_cursor import TriggerCursor
from playfold.folder.announcements import Commit
from playfold.folder.context import FolderContext
from playfold.folder.playbook import PlaybookFolder
from playfold.folder.trigger import EventTrigger
from playfold.platform.kafka import Aborted, KafkaDown
from playfold.platform.signals import Signal
from playfold.platform.topic_metadata import TopicMetadata

_COMMIT_BYTES = 4 << 20
_DESCRIBE_SECONDS = 1.0


class Triggers:
    def __init__(
        self,
        context: FolderContext,
        committed: Mapping[str, TriggerCursor],
        on_jobs: Callable[[], None],
    ) -> None:
        """`committed` is the partition's own index of cursors, which each commit updates."""
        self._context = context
        self._topic = context.jobs_topic
        self._committed = committed
        self._on_jobs = on_jobs
        self._triggers: dict[str, EventTrigger] = {}
        self._not_started: tuple[str, ...] = ()
        """The key prefixes of playbooks that are still being restored, whose cursors stay."""
        self._reconciled = Signal()

    def reconcile(self, folders: Iterable[PlaybookFolder]) -> None:
        """Call after the catalog changes. A trigger that goes drops the events that still wait."""
        old, self._triggers, self._not_started = self._triggers, {}, ()
        for folder in folders:
            if not folder.ready:
                self._not_started += (trigger_key(folder.playbook.id, ""),)
                continue
            limit = max_running(folder.playbook)
            for definition in triggered_by_events(folder.playbook):
                key = trigger_key(folder.playbook.id, definition.name)
                cursor = first_cursor(definition.reacting(definition.current)[0])
                if key in old and old[key].cursor.first_version == cursor.first_version:
                    trigger = old.pop(key)
                else:
                    cursor = self._committed_like(key, cursor) or cursor
                    trigger = EventTrigger(folder, definition, cursor, self._context, self._on_jobs)
                trigger.max_running = limit
                self._triggers[key] = trigger
        for trigger in old.values():
            trigger.stop()
        self._reconciled.fire()

    def stop(self) -> list[asyncio.Task[None]]:
        return [trigger.stop() for trigger in self._triggers.values()]

    def folders(self) -> set[PlaybookFolder]:
        return {trigger.folder for trigger in self._triggers.values()}

    def observe(self, histories: Mapping[str, TopicMetadata | None]) -> None:
        for trigger in self._triggers.values():
            if trigger.folder.topic in histories:
                trigger.observe(histories[trigger.folder.topic])

    async def watch(self) -> NoReturn:
        """Refreshes the jobs topic's metadata, so that no commit has to wait for it."""
        while True:
            await self._reconciled.until(lambda: self._triggers)
            await self._topic.describe()
            await asyncio.sleep(_DESCRIBE_SECONDS)

    async def commit_jobs(self, write: Commit) -> None:
        """Commits any jobs with their cursors."""
        if not self._topic.writable:
            return
        taken: dict[EventTrigger, int] = {}
        cursors, jobs, size = list[Write](), list[Job](), 0
        for key, trigger in self._triggers.items():
            if trigger.jobs and size > _COMMIT_BYTES:
                self._on_jobs()
            elif trigger.jobs:
                taken[trigger] = len(trigger.jobs)
                cursors.append((key, replace(trigger.cursor, error=trigger.error)))
                jobs += trigger.jobs
                size += sum(len(job.input) for job in trigger.jobs)
        if not jobs:
            return
        began = time.monotonic()
        try:
            await write(cursors, self._topic.records(jobs))
        except KafkaDown as problem:
            self._topic.failed(problem, time.monotonic() - began)
            if not isinstance(problem, Aborted):
                raise
        else:
            self._topic.worked()
            for trigger, count in taken.items():
                trigger.committed(count)

    def progress(self) -> list[Write]:
        """The changes to cursors that come with no job, which wait for a heartbeat's commit."""
        gone = self._committed.keys() - self._triggers
        writes: list[Write] = [(key, None) for key in gone if not key.startswith(self._not_started)]
        for key, trigger in self._triggers.items():
            cursor, error = trigger.cursor, trigger.error
            if trigger.jobs or not self._topic.metadata:
                error = error or self._topic.error
            if trigger.jobs:  # Its position must not pass them, so only the error is news.
                cursor = self._committed_like(key, cursor) or trigger.began_at
            if (cursor := replace(cursor, error=error)) != self._committed.get(key):
                writes.append((key, cursor))
        return writes

    def _committed_like(self, key: str, cursor: TriggerCursor) -> TriggerCursor | None:
        """The committed cursor, unless it is that of an earlier trigger with the same name."""
        committed = self._committed.get(key)
        return committed if committed and committed.first_version == cursor.first_version else None
