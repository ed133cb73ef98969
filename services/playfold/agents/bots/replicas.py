"""A service's copy, in memory, of the bots and their texts, kept current from Kafka."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping

from playfold.agents.bots import commands as bot_commands
from playfold.agents.bots.commands import TEXTS, TICK_KEY, Fingerprint, Text
from playfold.agents.bots.fold import Bots
from playfold.agents.bots.model import Bot, Line
from playfold.agents.bots.redaction import Redactor
from playfold.agents.bots.transaction import Author, BotTransaction
from playfold.platform.clock import now_ms
from playfold.platform.formats import UnknownFormat
from playfold.platform.kafka import Cluster, Message
from playfold.platform.kafka.changelog import ChangelogReader
from playfold.platform.kafka.command_log import CommandLog
from playfold.platform.kafka.topics import bots_partition
from playfold.platform.names import new_id
from playfold.platform.problems import quoted
from playfold.platform.signals import alongside

log = logging.getLogger(__name__)

_TEXT_SECONDS = 1.0


class BotReplica(CommandLog[bot_commands.Command]):
    def __init__(
        self, cluster: Cluster, on_public: Callable[[Line], None] = lambda _: None
    ) -> None:
        self.bots = Bots(on_public)
        super().__init__(cluster, cluster.names.bots, bot_commands.COMMANDS, self.bots.apply)


class TextReplica(ChangelogReader):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, cluster.names.texts, self._keep)
        self._texts: dict[tuple[str, str], dict[str, str]] = {}
        self._fingerprints: dict[tuple[str, str], dict[str, Fingerprint]] = {}
        self.written_at: dict[int, float] = {}
        """By partition, when its latest record was read, by the monotonic clock."""

    def bots(self) -> list[tuple[str, str]]:
        """Each playbook and name that has had a record."""
        return list(self._texts)

    def of(self, playbook: str, bot: str) -> Mapping[str, str]:
        return self._texts.get((playbook, bot), {})

    def fingerprints(self, playbook: str, bot: str) -> Mapping[str, Fingerprint]:
        return self._fingerprints.get((playbook, bot), {})

    def _keep(self, message: Message) -> None:
        key, value = (message.key() or b"").decode(errors="replace"), message.value()
        self.written_at[message.partition() or 0] = time.monotonic()
        match key.split("/"):
            case [playbook, bot, sequence, _] if sequence.isdecimal():
                self._put((playbook, bot), key, None if value is None else TEXTS.decode(value))
            case _ if key != TICK_KEY and value is not None:
                TEXTS.decode(value)  # Only a record that Playfold wrote can be a newer one.
                raise UnknownFormat(f"its key ({quoted(key)}) is newer than this release")

    def _put(self, bot: tuple[str, str], key: str, record: Text | Fingerprint | None) -> None:
        texts = self._texts.setdefault(bot, {})
        fingerprints = self._fingerprints.setdefault(bot, {})
        match record:
            case Text():
                texts[key] = record.text
            case Fingerprint():
                fingerprints[key] = record
            case None:
                texts.pop(key, None)
                fingerprints.pop(key, None)


class BotReader:
    """Follows the bots and texts topics, and joins a bot with its texts."""

    def __init__(self, cluster: Cluster) -> None:
        self.commands = BotReplica(cluster)
        self.texts = TextReplica(cluster)
        self.bots = self.commands.bots
        self._lost: set[str] = set()

    async def run(self) -> None:
        async with alongside(self.commands.run(), self.texts.run()):
            await asyncio.Future()

    async def transaction(self, bot: Bot, author: Author) -> BotTransaction:
        """Starts a transaction on the bot. Waits for its texts, whose topic may be behind."""

        def missing() -> set[str]:
            bot.require_present()
            return bot.texts() - self.texts.of(bot.playbook, bot.name).keys() - self._lost

        while not await self.texts.changed.until(lambda: not missing(), _TEXT_SECONDS):
            awaited = missing()
            await self.texts.sync(bots_partition(bot.playbook))
            await self.commands.sync(bots_partition(bot.playbook))
            if lost := awaited & missing():
                log.error("%d texts of %s/%s are not in Kafka.", len(lost), bot.playbook, bot.name)
                self._lost |= lost
        stored = self.texts.of(bot.playbook, bot.name)
        texts = {key: stored[key] for key in bot.texts() if key in stored}
        erased = self.texts.fingerprints(bot.playbook, bot.name)
        return BotTransaction(bot, texts, author, now_ms(), new_id, erased)

    async def sync(self, playbook: str) -> None:
        """Waits for every change of the playbook's bots that was acknowledged before this call."""
        partition = bots_partition(playbook)
        await asyncio.gather(self.commands.sync(partition), self.texts.sync(partition))

    async def redactor(self, transaction: BotTransaction) -> Redactor:
        """A redactor for the bot's records, which knows every erasure before the last `sync`."""
        in_use = [transaction.read(key) for key in transaction.bot.memories.values()]
        erased = list(transaction.erased.values())
        return await asyncio.to_thread(Redactor, transaction.memory_texts(), in_use, erased)
