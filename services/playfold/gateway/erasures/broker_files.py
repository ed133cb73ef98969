"""Getting erased data out of the brokers' files, and working out when that will be.

Kafka never compacts or deletes a partition's newest file, and starts a new one only when a record
is appended. So until an erasure's deadline, the gateways:

- lower `max.compaction.lag.ms` on the compacted topics, and `segment.ms` on the history;
- append a tombstone to the quiet topics now and then;
- trim the history again, once it has started a new file.

A setting that an operator has given the topic is left as it is, and the deadline follows from it.
"""

import asyncio
import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from playfold.engine.catalog.commands import CloseErasure, EraseEvents
from playfold.engine.catalog.erasures import Erasure, pack_offsets
from playfold.engine.catalog.model import RECALL, Playbook
from playfold.engine.events.outgoing import structured
from playfold.engine.events.times import format_time
from playfold.gateway.context import GatewayContext, stamp
from playfold.platform.clock import now_ms
from playfold.platform.kafka import KafkaDown, ProducerRecord, Writer
from playfold.platform.kafka.topic_settings import COMPACTION_LAG
from playfold.platform.kafka.topics import Names

log = logging.getLogger(__name__)

_ROLL = "segment.ms"
_TICK_KEY = "@tick"
# Brokers' settings, which no client of Playfold's may read. These allow for their defaults.
_CLEANER_MS = 60_000
_RETENTION_CHECK_MS = 300_000
_NEVER_MS = 366 * 86_400_000

_may_have_changes = re.compile(r"\bchanges[\"']?\s*:").search


class Deadlines(NamedTuple):
    """Each is in milliseconds from the erasure's end."""

    roll: int
    """From then on, an append starts a new file of the history."""
    ticks: int
    """Until then, the compacted topics need appends."""
    clean: int | None
    """None if some topic has no limit on its compaction, or may not be used."""


class BrokerFiles:
    def __init__(self, context: GatewayContext, writer: Writer, playbook: Playbook) -> None:
        self._context = context
        self._cluster = cluster = context.state.cluster
        self._names = names = cluster.names
        self._writer = writer
        self._playbook = playbook
        self._tick_ms = cluster.settings.erasure_seconds * 250
        self._lag = str(cluster.settings.erasure_seconds * 1000)
        self._history = names.history(playbook.id)
        self._changes = changes_topics(names, playbook)
        self._shared = [names.views, names.segments, names.jobs, names.runs]

    async def tend(self, erasures: Sequence[Erasure]) -> None:
        """Does what is due for erasures that have ended, and then waits for the next tick."""
        playbook, deadlines = self._playbook, await self.hurry(erasures[-1])
        for erasure in erasures:
            assert erasure.ended
            ended_at = erasure.ended.time
            trimmed_again = any(step.time > ended_at for step in erasure.steps)
            if playbook.trims and not (playbook.deletion or trimmed_again):
                if now_ms() > ended_at + deadlines.roll:
                    await self._trim_again(erasure, ended_at)
            elif now_ms() > ended_at + deadlines.ticks:
                await self._relax(erasure)
                stamped = stamp(erasure.began.caller, playbook.id)
                await self._context.submit(CloseErasure(**stamped, erasure=erasure.id))
        await asyncio.sleep(self._tick_ms / 1000)

    async def hurry(self, erasure: Erasure) -> Deadlines:
        """Lowers the settings and appends to each topic."""
        history = {_ROLL: "0"}
        if await self._cluster.describe_one(self._history):
            history = await self._cluster.setup.lower(self._history, _ROLL, self._lag)
        roll = int(history.get(_ROLL, _NEVER_MS))
        ticked, waits = [0], [roll + self._tick_ms + _RETENTION_CHECK_MS + _delete_delay(history)]
        for topic in (*self._shared, self._names.erasures, *self._changes):
            try:
                settings = await self._hurry(topic, erasure)
            except KafkaDown as problem:
                if not problem.denied:
                    raise
                log.warning("Erased data may stay in the files of %s. %s", topic, problem)
                waits.append(_NEVER_MS)
                continue
            if settings is None:
                continue
            if "compact" in settings.get("cleanup.policy", "compact"):
                ticked.append(self._compacted_within(topic, settings))
                waits.append(ticked[-1] + _delete_delay(settings))
            elif self._playbook.deletion or any(step.runs for step in erasure.steps):
                kept = sum(int(settings.get(key, _NEVER_MS)) for key in ("retention.ms", _ROLL))
                waits.append(kept + _RETENTION_CHECK_MS + _delete_delay(settings))
        ticks = max(wait for wait in ticked if wait < _NEVER_MS)
        return Deadlines(roll, ticks, max(waits) if max(waits) < _NEVER_MS else None)

    async def _trim_again(self, erasure: Erasure, ended_at: int) -> None:
        """Appends an event, which starts a new file, and has the topic trimmed up to that."""
        playbook, id, caller = self._playbook, erasure.id, erasure.began.caller
        attributes = {"id": id, "source": f"/erasures/{id}", "type": "erasure_ended"}
        event = structured(attributes | {"time": format_time(ended_at), "caller": caller})
        await self._context.append(playbook, [event])
        end = await self._context.history_end(playbook)
        await self._context.submit(
            EraseEvents(
                **stamp(caller, playbook.id),
                erasure=id,
                expected_revision=playbook.revision,
                searched_to=end,
                offsets=pack_offsets([]),
            )
        )

    async def _relax(self, erasure: Erasure) -> None:
        """Takes back the lowered settings that no other erasure needs."""
        playbooks = self._context.state.replica.catalog.playbooks.values()
        others = (e for p in playbooks for e in p.erasures.by_id.values() if e is not erasure)
        busy = {other.began.playbook for other in others if not other.closed}
        if self._playbook.id in busy:
            return
        lowered = dict.fromkeys([*self._changes, *(() if busy else self._shared)], COMPACTION_LAG)
        for topic, key in (lowered | {self._history: _ROLL}).items():
            with suppress(KafkaDown):
                if await self._cluster.describe_one(topic):
                    await self._cluster.setup.reset(topic, key, self._lag)

    async def _hurry(self, topic: str, erasure: Erasure) -> Mapping[str, str] | None:
        """Gives the topic's settings, or None if there is no such topic."""
        if (described := await self._cluster.describe_one(topic)) is None:
            return None
        settings = await self._cluster.setup.lower(topic, COMPACTION_LAG, self._lag)
        if topic != self._names.views:  # Only folders write there, and they do so every second.
            # A changes topic may have any key, but none with the erasure's id.
            key = _TICK_KEY if topic in self._names.own_topics() else f"{_TICK_KEY}/{erasure.id}"
            for partition in range(described.partitions):
                await self._writer.append([ProducerRecord(topic, None, (), key, partition)])
        return settings

    def _compacted_within(self, topic: str, settings: Mapping[str, str]) -> int:
        """Where a record's key may be the erased value, its tombstone has to go too."""
        one_pass = int(settings.get(COMPACTION_LAG, _NEVER_MS)) + self._tick_ms + _CLEANER_MS
        if topic in (self._names.segments, self._names.erasures):
            return one_pass
        return 2 * one_pass + int(settings.get("delete.retention.ms", _NEVER_MS))


def changes_topics(names: Names, playbook: Playbook) -> list[str]:
    """Those that the playbook may have, even of versions that are long gone."""
    return [
        names.changes(playbook.id, one.name)
        for one in playbook.definitions.values()
        if one.type == RECALL and any(_may_have_changes(version.source) for version in one.versions)
    ]


def _delete_delay(settings: Mapping[str, str]) -> int:
    return int(settings.get("file.delete.delay.ms", 60_000))
