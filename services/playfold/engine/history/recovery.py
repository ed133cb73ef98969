"""Making a directory again from the segments topic, for segments that are the only copy.

That is needed after an import, when the views topic was recreated, and when a folder died between
rewriting a segment and committing its new location.
"""

from collections.abc import AsyncGenerator, Collection, Iterable
from contextlib import aclosing, suppress
from operator import attrgetter

from msgspec.structs import replace

from playfold.engine.events.page import Page
from playfold.engine.history.directory import SegmentEntry
from playfold.engine.history.segments import SEGMENTS, entry_of, location_of
from playfold.platform.formats import ForeignRecord
from playfold.platform.kafka import Cluster, KafkaDown, Message, Reader


async def stored_records(
    cluster: Cluster, partitions: Collection[int], playbook: str
) -> AsyncGenerator[tuple[str, Message]]:
    """The playbook's records in these partitions, each with what its key has after the playbook."""
    topic, prefix = cluster.names.segments, f"{playbook}/".encode()
    # One broker's metadata can be stale, and finding nothing would make every segment lost.
    if not (ranges := await cluster.ranges(topic, partitions)):
        raise KafkaDown(f"read {topic}", "it does not exist")
    with Reader(cluster.clients) as reader:
        for partition, held in ranges.items():
            async with aclosing(reader.between((topic, partition), held.start, held.stop)) as read:
                async for batch in read:
                    for message in batch.messages:
                        if (key := message.key() or b"").startswith(prefix):
                            yield key.removeprefix(prefix).decode(errors="replace"), message
            reader.leave((topic, partition))


async def find_segments(
    cluster: Cluster, partitions: Collection[int], playbook: str
) -> dict[int, SegmentEntry]:
    """An entry, with no series, for the latest segment at each start."""
    found: dict[int, SegmentEntry] = {}
    async with aclosing(stored_records(cluster, partitions, playbook)) as records:
        async for name, message in records:
            if not name.isdecimal():
                continue
            if (value := message.value()) is None:
                found.pop(int(name), None)
                continue
            with suppress(ForeignRecord):
                segment = SEGMENTS.decode(value)
                page = Page(segment.start, segment.end, segment.records())
                entry = entry_of(page, segment.history_id, "", segment.count)
                at = location_of(value, message.partition() or 0, message.offset() or 0)
                found[int(name)] = replace(entry, location=at)
    return found


def with_gaps_filled(entries: Iterable[SegmentEntry], series: str) -> list[SegmentEntry]:
    """Consecutive entries. One with no location stands for each stretch that is lost."""
    filled: list[SegmentEntry] = []
    for entry in sorted(entries, key=attrgetter("start")):
        if filled and entry.start < filled[-1].end:
            continue
        if filled and entry.start > (last := filled[-1]).end:
            filled.append(replace(last, start=last.end, end=entry.start, location=None))
        filled.append(replace(entry, series=series))
    return filled
