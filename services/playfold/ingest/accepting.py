"""`playfold ingest --from-earliest`: moving a cursor past a loss, as an operator has agreed.

It must fence the route's writer first. A stopped source does the same each time that it tries
again, and so may fence this command before it has committed. The command then starts again, without
repeating its search of the history, which can take longer than the source waits between tries.
"""

import logging

from playfold.ingest.copier import SourceCopier
from playfold.ingest.cursor import accepted, loss
from playfold.ingest.recovery import Recovered, recover
from playfold.platform.kafka import KafkaDown, Transactions

log = logging.getLogger(__name__)

_RETRIES = 4


class LossAcceptance:
    def __init__(self, copier: SourceCopier) -> None:
        self._copier = copier
        self._recovered: Recovered | None = None
        """What the search found. It holds while there is no cursor, as copies commit with one."""

    async def run(self) -> str:
        """Moves the cursor to what the topic still holds, and says what it did."""
        async with self._copier.cursors.following():
            for _ in range(_RETRIES):
                try:
                    return await self._attempt()
                except KafkaDown as problem:
                    log.info("%s Trying again.", problem)
            return await self._attempt()

    async def _attempt(self) -> str:
        copier, route = self._copier, self._copier.route
        async with Transactions(copier.cluster.clients, copier.name) as transactions:
            cursor, is_unsure = await copier.last_cursor(), False
            watermarks = await copier.watermarks()
            if cursor is None:
                self._recovered = self._recovered or await recover(copier, watermarks)
                cursor, objection, is_assumed = self._recovered
                # An ingest service also reads the source's reports, and may refuse what is only
                # assumed here. So commit a cursor in that case too.
                is_unsure = bool(objection) or is_assumed
            if not is_unsure and not loss(route, cursor, watermarks):
                return (
                    f"{route.topic} has lost nothing that {route.playbook} needs. Nothing changed."
                )
            cursor = accepted(cursor, watermarks)
            await copier.commit(transactions, cursor)
        return (
            f"The cursor is moved, with {watermarks.lag(cursor):,} offsets to copy. A source goes "
            "on by itself. Start any other ingest again, without --from-earliest."
        )
