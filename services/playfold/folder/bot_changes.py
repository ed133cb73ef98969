"""The changes of bots that are announced in histories, without keeping them all in memory."""

import math
from collections import Counter, defaultdict, deque

from cachetools import TTLCache

from playfold.agents.bots.model import Line
from playfold.agents.bots.replicas import BotReplica
from playfold.platform.kafka import Cluster
from playfold.platform.signals import Signal, alongside

RECENT_CHANGES = 200
"""How many changes stay in memory for each playbook. Older ones are read from Kafka again."""
BACKLOG_SECONDS = 300
"""How long changes that were read again are kept, in case their playbook has moved away."""


class BotChanges:
    """Each playbook's changes are numbered from 0, in the order of the bots' topic."""

    def __init__(self, cluster: Cluster) -> None:
        self.replica = BotReplica(cluster, self._add)
        self._cluster = cluster
        self._counts: Counter[str] = Counter()
        self._recent: dict[str, deque[Line]] = defaultdict(lambda: deque(maxlen=RECENT_CHANGES))
        self._backlogs: TTLCache[str, dict[int, Line]] = TTLCache(math.inf, BACKLOG_SECONDS)
        self._wanted: dict[str, int] = {}
        """By playbook, the number from which changes must be read again."""
        self._asked = Signal()

    def since(self, playbook: str, number: int, limit: int) -> list[Line]:
        """The changes from that number on. There are none while they are being read again."""
        self._backlogs.expire()
        missing = self._counts[playbook] - number
        if missing <= len(recent := self._recent[playbook]):
            self._backlogs.pop(playbook, None)
            return list(recent)[-missing:][:limit] if missing > 0 else []
        backlog = self._backlogs.get(playbook, {})
        if number not in backlog:
            self._wanted[playbook] = number
            self._asked.fire()
            return []
        return [backlog[n] for n in range(number, number + limit) if n in backlog]

    async def run(self) -> None:
        async with alongside(self.replica.run()):
            while True:
                await self._asked.until(lambda: self._wanted)
                await self._read_backlogs(dict(self._wanted))
                self._wanted.clear()

    def _add(self, line: Line) -> None:
        self._counts[line.command.playbook] += 1
        self._recent[line.command.playbook].append(line)

    async def _read_backlogs(self, wanted: dict[str, int]) -> None:
        backlogs: dict[str, dict[int, Line]] = {playbook: {} for playbook in wanted}
        counts: Counter[str] = Counter()

        def collect(line: Line) -> None:
            playbook = line.command.playbook
            if playbook in wanted and counts[playbook] >= wanted[playbook]:
                backlogs[playbook][counts[playbook]] = line
            counts[playbook] += 1

        replica = BotReplica(self._cluster, collect)
        async with alongside(replica.run()):
            await replica.changed.until(lambda: replica.ready or replica.halted_at)
        self._backlogs.update(backlogs)
