"""Checks the histories that Playfold trims, whose older events are only in segments."""

import asyncio
from collections.abc import Collection, Iterator, Mapping
from contextlib import aclosing
from dataclasses import dataclass

from playfold.cli.doctor.report import Finding, Report
from playfold.cli.doctor.topic_rules import losses, rebuilds
from playfold.engine.catalog.model import RECALL, Playbook
from playfold.engine.documents.durations import retention_text
from playfold.engine.history.directory import SegmentEntry, between, consecutive, earliest
from playfold.engine.history.segments import location_of
from playfold.engine.views.checkpoints import Checkpoints
from playfold.platform.clock import now_ms
from playfold.platform.kafka import Cluster, KafkaDown, Reader
from playfold.platform.kafka.probes import Topic

_SECONDS = 15


@dataclass(frozen=True, slots=True)
class TrimmedHistory:
    playbook: Playbook
    topic: Topic
    start: int
    """The topic's start offset. It is read before the views topic, so that the entries of all the
    segments before it are seen: a folder commits those before it trims."""
    drops_events: bool
    """Whether it has ever had `keep_events`, so that its first segments may be gone on purpose."""


async def check_trimming(
    cluster: Cluster,
    histories: Mapping[str, TrimmedHistory],
    checkpoints: Checkpoints,
    read_partitions: Collection[int],
    segments: Topic,
    report: Report,
) -> None:
    """Reports lost events, and trimming that is overdue.

    `checkpoints` is complete only for the `read_partitions` of the views topic.
    """
    unread: list[str] = []
    only_copies: dict[str, list[SegmentEntry]] = {}
    for name, history in histories.items():
        playbook = history.playbook
        report.notes.append(f"{name}: {_retention(history)}")
        if playbook.partition not in read_partitions:
            unread.append(playbook.id)
        elif history.start and playbook.id not in checkpoints.retention:
            report.unchecked.append(
                f"Whether {playbook.id} has lost events: no folder has listed its segments yet."
            )
        else:
            listed = checkpoints.segments.get(playbook.id, {}).values()
            entries = consecutive(one for one in listed if one.history_id == history.topic.id)
            report.findings += _losses(name, history, entries, checkpoints)
            report.findings += _delays(name, playbook, entries, checkpoints)
            wanted = max(_accepted(history), earliest(entries, history.topic.id, history.start))
            if wanted < history.start:
                only_copies[name] = between(entries, wanted, history.start)
    if unread:
        report.unchecked.append(
            f"Whether {', '.join(unread)} lost events in being trimmed: {cluster.names.views} may "
            "not be read, or was not read to its end."
        )
    await _check_segments(cluster, histories, only_copies, segments, report)


def _retention(history: TrimmedHistory) -> str:
    playbook = history.playbook
    records, events = map(retention_text, (playbook.keep_records_ms, playbook.keep_events_ms))
    trimmed = f" Playfold has trimmed it to offset {history.start}." if history.start else ""
    return f"It has --keep-records {records} and --keep-events {events}.{trimmed}"


def _accepted(history: TrimmedHistory) -> int:
    """The earliest origin of any view. An operator has accepted the loss of events before it."""
    playbook = history.playbook
    origins = [build.origin for build in playbook.builds()] or [playbook.origin]
    return min(one.start if one.history_id == history.topic.id else 0 for one in origins)


def _losses(
    name: str, history: TrimmedHistory, entries: list[SegmentEntry], checkpoints: Checkpoints
) -> Iterator[Finding]:
    playbook, start = history.playbook, earliest(entries, history.topic.id, history.start)
    has_gap = bool(entries) and entries[0].start < start
    is_loss = (has_gap or not history.drops_events) and start > _accepted(history)
    if found := list(losses(name, history.topic, start if is_loss else 0, playbook)):
        yield from found
        return
    # A folder drops no segment that a view has yet to read.
    heads = {build.name: checkpoints.of(build) for build in playbook.builds()}
    if behind := [view for view, head in heads.items() if head and head.position < start]:
        detail = f"Its records before offset {start} are gone, and some were never folded."
        yield Finding("trimmed", name, detail, rebuilds(playbook, behind))


def _delays(
    name: str, playbook: Playbook, entries: list[SegmentEntry], checkpoints: Checkpoints
) -> Iterator[Finding]:
    if (status := checkpoints.retention.get(playbook.id)) and status.error:
        detail = f"The folder cannot trim it, so it keeps records too long. {status.error}"
        yield Finding("trimming", name, detail, "playfold doctor --service folder")
    if not playbook.keep_events_ms:
        return
    old = [one for one in entries if one.last_time <= now_ms() - playbook.keep_events_ms]
    for definition in playbook.active(RECALL) if old else ():
        heads = filter(None, map(checkpoints.of, definition.lineage))
        stalled_at = (head.position for head in heads if head.state == "stalled")
        if any(old[0].start <= position < old[-1].end for position in stalled_at):
            detail = (
                f"It keeps events for longer than --keep-events, as the view {definition.name} "
                "has stalled before reading them. Mend that view, or retire it."
            )
            remedy = f"playfold standing {playbook.id} {definition.name}"
            yield Finding("trimming", name, detail, remedy)


async def _check_segments(
    cluster: Cluster,
    histories: Mapping[str, TrimmedHistory],
    only_copies: Mapping[str, list[SegmentEntry]],
    segments: Topic,
    report: Report,
) -> None:
    topic, left = cluster.names.segments, list(only_copies)
    why = "may not be read"
    if left and (segments.readable or segments.exists is False):
        try:
            async with asyncio.timeout(_SECONDS):
                ranges = await cluster.ranges(topic, range(segments.partitions))
                for name, entries in only_copies.items():
                    if lost := await _lost(cluster, entries, ranges):
                        report.findings.append(_lost_finding(name, topic, histories[name], lost))
                    left.remove(name)
        except (KafkaDown, TimeoutError):
            why = f"did not give them in {_SECONDS} s"
    if left:
        report.unchecked.append(f"The segments of {', '.join(left)}: {topic} {why}.")


async def _lost(
    cluster: Cluster, entries: list[SegmentEntry], ranges: Mapping[int, range]
) -> list[SegmentEntry]:
    """The entries whose segments are missing from the segments topic.

    A recreated topic may have grown past the same offsets again. So if every offset exists, this
    also reads the oldest segment and compares its checksum.
    """
    located = {entry.location: entry for entry in entries if entry.location}
    if outside := [e for at, e in located.items() if at.offset not in ranges.get(at.partition, ())]:
        return outside
    first, values = min(located, key=lambda at: at.offset), []
    partition = cluster.names.segments, first.partition
    with Reader(cluster.clients, small=True) as reader:
        async with aclosing(reader.between(partition, first.offset, first.offset + 1)) as batches:
            async for batch in batches:
                values += [message.value() or b"" for message in batch.messages]
    found = [location_of(value, first.partition, first.offset) for value in values]
    return [] if found == [first] else [located[first]]


def _lost_finding(
    name: str, topic: str, history: TrimmedHistory, lost: list[SegmentEntry]
) -> Finding:
    id = history.playbook.id
    detail = (
        f"{topic} has lost the only copy of its events from offset {lost[0].start} to at least "
        f"{lost[-1].end - 1}, so no view can be rebuilt whole. Import an export of the playbook, "
        "or accept the loss by rebuilding its views with --from-earliest."
    )
    return Finding("segments", name, detail, f"playfold import FILE --as {id[:44]}-new")
