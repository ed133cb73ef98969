"""The topics' names and settings. `topic_settings` says which of those are optional."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass

from playfold.platform.kafka.clients import MAX_RECORD_BYTES
from playfold.platform.settings import Settings

_FOR_EVER = {
    "cleanup.policy": "delete",
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "max.message.bytes": str(MAX_RECORD_BYTES),
}

CATALOG = _FOR_EVER
HISTORY = _FOR_EVER | {"message.timestamp.type": "LogAppendTime"}

# The newest segment is never compacted, and every starting service reads all of it.
_SMALL_SEGMENTS = {
    "segment.bytes": str(32 << 20),
    "segment.ms": str(3_600_000),
    "min.cleanable.dirty.ratio": "0.2",
}
# Its records are compressed already, and few are ever replaced.
SEGMENTS = {"cleanup.policy": "compact", "max.message.bytes": str(MAX_RECORD_BYTES)}
_COMPACTED = SEGMENTS | _SMALL_SEGMENTS
# Each key that expires leaves a tombstone. A reader that has missed one finds out, and reads again.
VIEWS = _COMPACTED | {"delete.retention.ms": str(3_600_000)}

BOTS = _FOR_EVER
BOTS_PARTITIONS = 4
"""Of the bots' three topics. A playbook's partition is a hash modulo this, so it never changes."""
# Not compressed, so that an audit can search the brokers' files for a text.
TEXTS = _COMPACTED | {"compression.type": "uncompressed", "file.delete.delay.ms": "1000"}

BOT_RUNS = _FOR_EVER | {"retention.ms": str(30 * 86_400_000), "segment.ms": str(86_400_000)}
# No record replaces another, so they are compacted only while an erasure lowers their compaction
# lag. Compaction joins old segments, which then expire with the newest of them, so those are small.
JOBS = BOT_RUNS | {
    "cleanup.policy": "compact,delete",
    "min.cleanable.dirty.ratio": "1.0",
    "segment.bytes": str(64 << 20),
}
RUNS = JOBS

SOURCES_PARTITIONS = 8
"""The most ingest services that share the work. A source's partition is a hash modulo this."""


@dataclass(frozen=True, slots=True)
class TopicSpec:
    """One of Playfold's own topics."""

    name: str
    partitions: int | None
    """When it is created; None for a topic whose order needs it to have exactly one."""
    config: Mapping[str, str]


class Names:
    """The names of a deployment's topics, consumer groups and transactional ids."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.catalog = f"{prefix}catalog"
        self.views = f"{prefix}views"
        self.segments = f"{prefix}segments"
        self.bots = f"{prefix}bots"
        self.bot_runs = f"{prefix}bot-runs"
        self.texts = f"{prefix}texts"
        self.jobs = f"{prefix}jobs"
        self.runs = f"{prefix}runs"
        self.cursors = f"{prefix}cursors"
        self.sources = f"{prefix}sources"
        self.erasures = f"{prefix}erasures"
        self.ingest_group = f"{prefix}ingest.sources"
        self.folder_group = f"{prefix}folder"
        self.runner_group = f"{prefix}runner"

    def own_topics(self) -> set[str]:
        """Every name above but the prefix and the groups, so that a new one cannot be left out."""
        names = (getattr(self, at) for at in dir(self) if not at.endswith(("__", "_group")))
        return {name for name in names if isinstance(name, str)} - {self.prefix}

    def history(self, playbook: str) -> str:
        return f"{self.prefix}playbook.{playbook}"

    def changes(self, *playbook_and_name: str) -> str:
        """A function's changes topic. With no arguments, how the names of all of them begin."""
        return f"{self.prefix}changes.{'.'.join(playbook_and_name)}"

    def ingest(self, playbook: str, topic: str) -> str:
        """Both the group and the transactional id of those that copy a topic to a playbook."""
        return f"{self.prefix}ingest.{playbook}.{topic}"


def for_gateway(settings: Settings) -> list[TopicSpec]:
    return for_views(settings) + for_bots(settings) + for_runs(settings) + for_sources(settings)


def for_views(settings: Settings) -> list[TopicSpec]:
    names = Names(settings.topic_prefix)
    return [
        TopicSpec(names.catalog, None, CATALOG),
        TopicSpec(names.views, settings.views_partitions, VIEWS),
        *for_segments(settings),
    ]


def for_segments(settings: Settings) -> list[TopicSpec]:
    return [TopicSpec(Names(settings.topic_prefix).segments, settings.views_partitions, SEGMENTS)]


def changes_topic(name: str) -> TopicSpec:
    return TopicSpec(name, None, _COMPACTED)


def for_bots(settings: Settings) -> list[TopicSpec]:
    names = Names(settings.topic_prefix)
    return [
        TopicSpec(names.bots, BOTS_PARTITIONS, BOTS),
        TopicSpec(names.texts, BOTS_PARTITIONS, _erasable(settings)),
        TopicSpec(names.bot_runs, BOTS_PARTITIONS, BOT_RUNS),
    ]


def _erasable(settings: Settings) -> dict[str, str]:
    return TEXTS | {"max.compaction.lag.ms": str(settings.erasure_seconds * 1000)}


def bots_partition(playbook: str) -> int:
    return zlib.crc32(playbook.encode(errors="replace")) % BOTS_PARTITIONS


def for_ingest(settings: Settings) -> list[TopicSpec]:
    return [TopicSpec(Names(settings.topic_prefix).cursors, None, _COMPACTED)]


def for_sources(settings: Settings) -> list[TopicSpec]:
    return [TopicSpec(Names(settings.topic_prefix).sources, SOURCES_PARTITIONS, _COMPACTED)]


def for_erasures(settings: Settings) -> list[TopicSpec]:
    """The first erasure creates it, so a deployment that never erases needs no ACL for it."""
    return [TopicSpec(Names(settings.topic_prefix).erasures, None, _erasable(settings))]


def for_runs(settings: Settings) -> list[TopicSpec]:
    names, partitions = Names(settings.topic_prefix), settings.jobs_partitions
    return [TopicSpec(names.jobs, partitions, JOBS), TopicSpec(names.runs, partitions, RUNS)]
