"""A playbook's bots in an archive: the commands that were applied, and the texts still in use."""

from msgspec import Struct
from msgspec.structs import replace

from playfold.agents.bots.commands import COMMANDS, TEXTS, Command, Fingerprint, RecordEdit, Text
from playfold.agents.bots.fold import Bots
from playfold.agents.bots.replicas import TextReplica
from playfold.cli.archive.format import KeyedRecord
from playfold.cli.archive.replicas import catch_up, following
from playfold.platform.kafka import Cluster
from playfold.platform.kafka.command_log import CommandLog
from playfold.platform.kafka.topics import bots_partition

_TEXT_FIELDS = ("instructions", "text", "why")


async def read_bots(cluster: Cluster, playbook: str) -> tuple[list[Command], list[KeyedRecord]]:
    bots, applied, partition = Bots(), list[Command](), bots_partition(playbook)
    if await cluster.describe_one(cluster.names.bots) is None:
        return [], []

    def apply(command: Command) -> None:
        if command.playbook == playbook:
            bots.apply(command)
            applied.append(command)

    def missing() -> set[str]:
        own = bots.playbooks[playbook].values()
        return {key for bot in own for key in bot.texts() - texts.of(playbook, bot.name).keys()}

    commands = CommandLog(cluster, cluster.names.bots, COMMANDS, apply)
    async with following(commands), following(TextReplica(cluster)) as texts:
        # A text is stored before the command that names it, and erased after the one that drops it.
        # So one that is still missing after both topics were read again is lost.
        await catch_up(cluster, commands, partition)
        lost = None
        while lost is None or missing() - lost:
            awaited = missing()
            await catch_up(cluster, texts, partition)
            gone = awaited & missing()
            await catch_up(cluster, commands, partition)
            lost = gone
        records = []
        for bot in bots.playbooks[playbook].values():
            stored = texts.of(playbook, bot.name)
            kept = dict[str, Text | Fingerprint](texts.fingerprints(playbook, bot.name))
            kept |= {key: Text(stored[key]) for key in sorted(bot.texts() & stored.keys())}
            for key, record in kept.items():
                records.append(KeyedRecord(key.partition("/")[2], TEXTS.encode(record)))
        return list(applied), records


def renamed(command: Command, playbook: str) -> Command:
    """For a playbook with another id, with which the keys of its texts begin."""

    def moved_texts(record: Struct) -> dict[str, str]:
        keys = {name: getattr(record, name, None) for name in _TEXT_FIELDS}
        return {name: f"{playbook}/{key.partition('/')[2]}" for name, key in keys.items() if key}

    if isinstance(command, RecordEdit):
        cards = tuple(replace(card, **moved_texts(card)) for card in command.cards)
        command = replace(command, cards=cards)
    return replace(command, playbook=playbook, **moved_texts(command))
