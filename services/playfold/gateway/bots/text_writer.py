"""Writing to the texts topic, and erasing from it."""

import asyncio
import logging
import time
from collections.abc import Mapping
from typing import NoReturn

from playfold.agents.bots.commands import TEXTS, TICK_KEY, Fingerprint, Text
from playfold.agents.bots.erasure import expired
from playfold.agents.bots.replicas import BotReader
from playfold.agents.bots.texts import unwanted
from playfold.agents.bots.transaction import BotTransaction
from playfold.platform.clock import now_ms
from playfold.platform.kafka import Cluster, KafkaDown, ProducerRecord, Writer
from playfold.platform.kafka.topics import bots_partition

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 60


class TextWriter:
    def __init__(self, cluster: Cluster, writer: Writer, reader: BotReader) -> None:
        self._topic = cluster.names.texts
        self._sweep_seconds = min(_SWEEP_SECONDS, cluster.settings.erasure_seconds / 4)
        self._writer = writer
        self._bots = reader.bots
        self._texts = reader.texts

    async def store(self, transaction: BotTransaction) -> None:
        """Writes a transaction's texts and fingerprints, which must precede its amendment."""
        texts = {key: Text(text) for key, text in transaction.written.items()}
        await self._write(transaction.bot.playbook, {**texts, **transaction.fingerprints})

    async def sweep(self, playbook: str, name: str) -> None:
        """Erases what the bot no longer has. If that fails now, any gateway does it later."""
        bot = self._bots.find_or_blank(playbook, name)
        keys = unwanted(bot, self._texts.of(playbook, name))
        keys += expired(bot, self._texts.fingerprints(playbook, name), now_ms())
        try:
            await self._write(playbook, dict.fromkeys(keys))
        except KafkaDown as problem:
            log.warning("Texts of %s/%s are yet to be erased. %s", playbook, name, problem)

    async def erase_for_ever(self) -> NoReturn:
        """Sweeps every bot. Also writes to idle partitions, or Kafka would not compact them."""
        while True:
            await asyncio.sleep(self._sweep_seconds)
            for playbook, name in self._texts.bots():
                await self.sweep(playbook, name)
            since = time.monotonic() - self._sweep_seconds
            quiet = [partition for partition, at in self._texts.written_at.items() if at < since]
            try:
                for partition in quiet:
                    await self._append(partition, {TICK_KEY: b""})
            except KafkaDown as problem:
                log.warning("%s", problem)

    async def _write(self, playbook: str, records: Mapping[str, Text | Fingerprint | None]) -> None:
        values = {key: TEXTS.encode(one) if one else None for key, one in records.items()}
        if values:
            await self._append(bots_partition(playbook), values)

    async def _append(self, partition: int, values: Mapping[str, bytes | None]) -> None:
        records = [ProducerRecord(self._topic, v, (), key, partition) for key, v in values.items()]
        await self._writer.append(records)
