"""Reads Playfold's own topics, to find the records that its services cannot use."""

import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from playfold.agents.bots.commands import TICK_KEY
from playfold.cli.doctor.report import Finding, Remedies, Report
from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.records import RECORDS, IndexedKeyState, KeyState
from playfold.platform.clock import now_ms
from playfold.platform.formats import ForeignRecord, UnknownFormat, read_fields
from playfold.platform.kafka.cluster import Cluster
from playfold.platform.kafka.reader import BEGINNING, Message, Reader
from playfold.platform.kafka.topics import TopicSpec

_SECONDS = 15
_LISTED = 10
# Nothing can remove a stray record from a permanent log, so an old one is no longer a finding.
_RECENT_MS = 7 * 86_400_000


@dataclass(slots=True)
class _Occurrences:
    count: int = 0
    first: list[str] = field(default_factory=list)
    latest_time: int = 0

    def add(self, message: Message) -> None:
        self.count += 1
        self.latest_time = max(self.latest_time, message.timestamp()[1])
        if len(self.first) < _LISTED:
            self.first.append(f"offset {message.offset()} of partition {message.partition()}")

    def __str__(self) -> str:
        more = self.count - len(self.first)
        return ", ".join(self.first) + (f", and {more:,} more" if more else "")


async def check_records(
    cluster: Cluster,
    partitions: Mapping[str, int],
    specs: Mapping[str, TopicSpec],
    checkpoints: Checkpoints,
    report: Report,
) -> set[int]:
    """Adds what it finds to the report. `partitions` has the topics that may be read.

    Gives the partitions of the views topic that it has read into `checkpoints` to their ends.
    """
    strays: dict[str, _Occurrences] = defaultdict(_Occurrences)
    newer: dict[str, _Occurrences] = defaultdict(_Occurrences)
    places = [(name, n) for name, count in partitions.items() for n in range(count)]
    unread, deadline = await cluster.stable_ends(places), time.monotonic() + _SECONDS
    unanswered = {place for place in places if place not in unread}
    unread = {place: end for place, end in unread.items() if end}
    with Reader(cluster.clients) as reader:
        for place in unread:
            reader.follow(place, BEGINNING)
        while unread and time.monotonic() < deadline:
            for place, batch in (await reader.read()).items():
                for message in batch.messages:
                    try:
                        _read(cluster, specs[place[0]], message, checkpoints)
                    except ForeignRecord:
                        strays[place[0]].add(message)
                    except UnknownFormat:
                        newer[place[0]].add(message)
                if batch.end >= unread[place]:
                    del unread[place]
                    reader.leave(place)
    _report(strays, newer, specs, Remedies(cluster.settings), report)
    if names := sorted({name for name, _ in (*unread, *unanswered)}):
        report.unchecked.append(
            f"Whether {', '.join(names)} hold stray records beyond those read in {_SECONDS} s. "
            "The services count them all, in playfold_stray_records_total."
        )
    read = set(places) - unread.keys() - unanswered
    return {number for name, number in read if name == cluster.names.views and name not in newer}


def _read(cluster: Cluster, spec: TopicSpec, message: Message, checkpoints: Checkpoints) -> None:
    names, value = cluster.names, message.value()
    key = (message.key() or b"").decode(errors="replace")
    if spec.name == names.texts and key == TICK_KEY:
        return
    if value is None and "compact" in spec.config["cleanup.policy"]:
        if spec.name == names.views:
            checkpoints.apply(0, key, None)
        return
    schemas = "ingest" if spec.name == names.cursors else spec.name.removeprefix(names.prefix)
    record, _ = read_fields(schemas, value or b"")
    # A known record under an unknown key is a newer format too.
    if spec.name == names.views and record not in (KeyState.__name__, IndexedKeyState.__name__):
        checkpoints.apply(0, key, RECORDS.decode(value or b""))


def _report(
    strays: Mapping[str, _Occurrences],
    newer: Mapping[str, _Occurrences],
    specs: Mapping[str, TopicSpec],
    remedies: Remedies,
    report: Report,
) -> None:
    for name, seen in strays.items():
        detail = f"Stray records, which Playfold did not write, are passed over at {seen}."
        if seen.latest_time < now_ms() - _RECENT_MS:
            report.notes.append(f"{name}: {detail}")
        else:
            if specs[name].config["cleanup.policy"] == "compact":
                detail += " One that has the key of a real record replaces it at compaction."
            detail += " Let only Playfold's services write to this topic."
            report.findings.append(Finding("stray", name, detail, remedies.list_permissions(name)))
    for name, seen in newer.items():
        detail = f"A newer release wrote records at {seen}. Upgrade the services that read it."
        report.findings.append(Finding("newer", name, detail, "playfold --version"))
