"""Whether the jobs and runs topics are compacted, which decides the keys of their new records."""

import asyncio
import logging

from playfold.agents.runs.record_keys import is_shared
from playfold.agents.runs.store.rows import KEPT_MS
from playfold.platform.clock import now_ms
from playfold.platform.kafka import Cluster, Message
from playfold.platform.kafka.probes import Probes
from playfold.platform.kafka.topic_settings import POLICY

log = logging.getLogger(__name__)

_DELAY = "min.compaction.lag.ms"


class Compaction:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._uncompacted: set[str] = set()
        self._harms_shared_keys = False

    async def look_up(self) -> None:
        names, clients = self._cluster.names, self._cluster.clients
        found = await asyncio.to_thread(lambda: Probes(clients).settings([names.jobs, names.runs]))
        self._uncompacted = {name for name, one in found.items() if one.get(POLICY) == "delete"}
        runs = found.get(names.runs, {})
        delay = int(runs.get(_DELAY, 0))
        self._harms_shared_keys = "compact" in runs.get(POLICY, "") and delay < KEPT_MS

    def needs_own_keys(self, topic: str) -> bool:
        """True unless the topic is known not to be compacted, since own keys are safe in both."""
        return topic not in self._uncompacted

    def check(self, message: Message) -> None:
        """Logs once if the runs topic was switched to compaction while it had shared keys."""
        if not (self._harms_shared_keys and message.topic() == self._cluster.names.runs):
            return
        if is_shared(message.key() or b"") and message.timestamp()[1] > now_ms() - KEPT_MS:
            self._harms_shared_keys = False
            log.error(
                "%s is compacted, but has runs from before that, whose records share a key. "
                "Compaction destroys their journals. Set %s=%d on it and on %s for 31 days.",
                *(message.topic(), _DELAY, KEPT_MS, self._cluster.names.jobs),
            )
