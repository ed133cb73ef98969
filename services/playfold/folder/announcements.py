"""Appending changes of definitions and bots to their playbook's history, so that folds see them."""

import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping

import msgspec

from playfold.agents.bots.model import Line
from playfold.engine.catalog.model import Change, Playbook
from playfold.engine.events.outgoing import Outgoing, structured
from playfold.engine.events.times import format_time
from playfold.engine.views.checkpoints import Write
from playfold.engine.views.records import Announced, announced_key
from playfold.folder.bot_changes import BotChanges
from playfold.platform.backoff import Backoff
from playfold.platform.kafka import Aborted, Cluster, KafkaDown, ProducerRecord
from playfold.platform.topic_metadata import unwritable

log = logging.getLogger(__name__)

Commit = Callable[[list[Write], list[ProducerRecord]], Awaitable[None]]

_PER_COMMIT = 500
_RETRY_SECONDS = 3.0


class Announcer:
    """Each playbook gets its own transaction, so one unwritable history fails no other commit."""

    def __init__(self, cluster: Cluster, bot_changes: BotChanges) -> None:
        self._cluster = cluster
        self._bot_changes = bot_changes
        self._backoffs: dict[str, Backoff] = defaultdict(
            lambda: Backoff(_RETRY_SECONDS, _RETRY_SECONDS)
        )

    async def announce(
        self, playbook: Playbook, announced: Mapping[str, int], commit: Commit
    ) -> None:
        """`announced` has the committed counts, which move in one transaction with the events."""
        if playbook.deletion or not self._backoffs[playbook.id].due:
            return
        id, bots = playbook.id, f"{playbook.id}/bots"
        changes = playbook.changes[announced.get(id, 0) :][:_PER_COMMIT]
        lines = self._bot_changes.since(id, announced.get(bots, 0), _PER_COMMIT)
        if events := [*map(_of_definition, changes), *map(_of_bot, lines)]:
            counts: list[Write] = [
                (announced_key(subject), Announced(announced.get(subject, 0) + added))
                for subject, added in ((id, len(changes)), (bots, len(lines)))
                if added
            ]
            await self._append(id, counts, events, commit)

    async def _append(
        self, id: str, counts: list[Write], events: list[Outgoing], commit: Commit
    ) -> None:
        topic, began, stored = self._cluster.names.history(id), time.monotonic(), False
        try:
            if await self._writable(topic):
                await commit(counts, [ProducerRecord(topic, e.value, e.headers) for e in events])
                stored = True
        except Aborted as problem:
            log.warning("%s was not told of its playbook's changes. %s", topic, problem)
        finally:
            if not stored:
                self._backoffs[id].failed(blocked_seconds=time.monotonic() - began)

    async def _writable(self, topic: str) -> bool:
        try:
            history = await self._cluster.describe_one(topic)
        except KafkaDown as problem:
            log.warning("%s", problem)
            return False
        return not unwritable(history)


def _of_definition(change: Change) -> Outgoing:
    subject = f"{change.definition.type}/{change.definition.name}"
    return structured(
        {
            "id": change.command.id,
            "source": f"/definitions/{subject}",
            "type": change.event_type,
            "subject": subject,
            "time": format_time(change.command.time),
            "definitionversion": change.version,
            "caller": change.command.caller,
        }
    )


def _of_bot(line: Line) -> Outgoing:
    """A bot's change, with ids and no text: a history is kept for ever, and agents read it."""
    command = line.command
    about = {"bot": command.bot, "memory": line.memory, "card": line.card, "change": line.change}
    return structured(
        {
            "id": f"{command.id}/{line.kind}",
            "source": f"/bots/{command.bot}",
            "type": line.kind,
            "subject": f"bots/{command.bot}",
            "time": format_time(command.time),
            "caller": command.caller,
        },
        msgspec.json.encode({name: value for name, value in about.items() if value}),
    )
