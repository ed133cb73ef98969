"""Reads and changes bots, with optimistic concurrency between gateways. A change has five steps:

1. Catch up with the bots and their runs, so that whatever any gateway has acknowledged is seen.
2. Decide, from the bot and its texts.
3. Store the new texts and fingerprints, and then the amendment that names them.
4. If another amendment came first, start again.
5. Erase the texts that the bot no longer has.
"""

import asyncio
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar, TypeVarTuple
from weakref import WeakValueDictionary

from prometheus_client.core import GaugeMetricFamily, Metric

from playfold.agents.bots.cards import MAX_BOTS
from playfold.agents.bots.commands import Amendment, Command
from playfold.agents.bots.fold import Overtaken
from playfold.agents.bots.model import Bot
from playfold.agents.bots.replicas import BotReader
from playfold.agents.bots.runs import RUN_COMMANDS
from playfold.agents.bots.transaction import Author, BotTransaction
from playfold.engine.views.serving.state import ServedState
from playfold.gateway.bots.text_writer import TextWriter
from playfold.platform.kafka import BEGINNING, Writer, topics
from playfold.platform.kafka.changelog import not_ready
from playfold.platform.kafka.command_log import CommandLog
from playfold.platform.problems import Unavailable
from playfold.platform.signals import alongside

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_ATTEMPTS = 20


class BotRequest(NamedTuple):
    playbook: str
    bot: str
    author: Author


class BotStore:
    def __init__(self, state: ServedState, writer: Writer) -> None:
        self._state = state
        self._writer = writer
        self.reader = BotReader(state.cluster)
        self.replica = self.reader.commands
        self.bots = self.replica.bots
        cluster, fold = state.cluster, self.bots.apply_to_runs
        self._runs = CommandLog(cluster, cluster.names.bot_runs, RUN_COMMANDS, fold, BEGINNING)
        self.changed = self._runs.changed = self.replica.changed
        self._texts = TextWriter(state.cluster, writer, self.reader)
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    def not_ready(self) -> str | None:
        return not_ready(self.replica, self._runs, self.reader.texts)

    def collect_pending(self) -> Iterator[Metric]:
        labels = ["playbook", "bot"]
        held = GaugeMetricFamily("playfold_held_memories", "Changes held back", labels=labels)
        cards = GaugeMetricFamily("playfold_open_cards", "Cards with no verdict", labels=labels)
        for bots in self.bots.playbooks.values() if self.replica.ready else ():
            for bot in bots.values():
                held.add_metric([bot.playbook, bot.name], len(bot.held))
                cards.add_metric([bot.playbook, bot.name], len(bot.open_cards()))
        yield from (held, cards)

    async def run(self) -> None:
        async with alongside(self.reader.run(), self._runs.run()):
            await self._texts.erase_for_ever()

    async def sync(self, playbook: str) -> None:
        if reason := self.not_ready():
            raise Unavailable("starting", f"This replica is not ready. {reason}")
        partition = topics.bots_partition(playbook)
        await asyncio.gather(self.replica.sync(partition), self._runs.sync(partition))

    async def bot(self, playbook: str, name: str) -> Bot:
        await self._state.playbook(playbook)
        await self.sync(playbook)
        return self.bots.bot(playbook, name)

    async def read(self, request: BotRequest, *, sync: bool = True) -> BotTransaction:
        """Pass `sync=False` if this request has caught up already, as `change` does."""
        playbook, name, author = request
        bot = await self.bot(playbook, name) if sync else self.bots.bot(playbook, name)
        return await self.reader.transaction(bot, author)

    async def change(
        self,
        request: BotRequest,
        decide: Callable[[BotTransaction, *Arguments], T],
        *arguments: *Arguments,
        creating: bool = False,
        erasing: bool = False,
        with_erasures: bool = False,
    ) -> T:
        """Calls `decide`, stores its amendment, and returns its result.

        Only `erasing` is allowed in a retired playbook. `with_erasures` also catches up with the
        fingerprints, for a decision that reads them.
        """
        playbook, name, author = request
        found = await self._state.playbook(playbook)
        if not erasing:
            found.require_active()
        async with self._locks.setdefault((playbook, name), asyncio.Lock()):
            for _ in range(_ATTEMPTS):
                await self.sync(playbook)
                if with_erasures:
                    await self.reader.texts.sync(topics.bots_partition(playbook))
                if creating and not self.bots.find(playbook, name):
                    # Checked early, as nothing would erase the text of a bot that was refused.
                    self.bots.require_room(playbook, MAX_BOTS)
                bot = (self.bots.find_or_blank if creating else self.bots.bot)(playbook, name)
                transaction = await self.reader.transaction(bot, author)
                outcome = decide(transaction, *arguments)
                if transaction.amendment is None:
                    return outcome
                await self._texts.store(transaction)
                try:
                    await self.submit(transaction.amendment)
                except Overtaken:
                    continue
                await self._texts.sweep(playbook, name)
                return outcome
        raise Unavailable("busy", f"Other requests keep changing the bot {name!r}.")

    async def submit(self, command: Command) -> None:
        commands = self.replica if isinstance(command, Amendment) else self._runs
        await commands.append(command, self._writer, topics.bots_partition(command.playbook))
