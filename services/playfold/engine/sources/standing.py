"""A source's standing (its status), which ingest services write to Kafka and gateways read."""

from typing import Literal, NamedTuple

from msgspec import Struct

from playfold.engine.catalog.commands import AddSource
from playfold.engine.sources.route import Route
from playfold.platform.formats import Formats
from playfold.platform.kafka import Cluster, Message
from playfold.platform.kafka.changelog import ChangelogReader

State = Literal["starting", "copying", "stopped", "removed"]

REPORT_SECONDS = 5
"""The longest that an ingest service lets pass between two reports."""
_SILENT_MS = 20_000
_NO_SERVICE = "No ingest service is running it. Start `playfold serve ingest`."


class SourceReport(Struct, frozen=True):
    source_id: str
    time: int
    lag: int | None
    copied: int | None
    cause: str | None


REPORTS: Formats[SourceReport] = Formats("sources", [SourceReport])


class SourceStanding(NamedTuple):
    state: State
    lag: int | None = None
    copied: int | None = None
    cause: str | None = None


def route_of(source: AddSource) -> Route:
    return Route(source.playbook, source.topic, source.options)


def standing_of(source: AddSource, report: SourceReport | None, now: int) -> SourceStanding:
    """`report` is the route's latest. It is ignored if it is from an earlier, removed source."""
    if report is None or report.source_id != source.id:
        report = SourceReport(source.id, source.time, None, None, None)
    if now - report.time > _SILENT_MS:
        return SourceStanding("stopped", None, report.copied, _NO_SERVICE)
    if report.cause:
        return SourceStanding("stopped", report.lag, report.copied, report.cause)
    return SourceStanding(
        "starting" if report.lag is None else "copying", report.lag, report.copied
    )


class ReportsReader(ChangelogReader):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, cluster.names.sources, self._apply_report)
        self.by_route: dict[str, SourceReport] = {}

    def standing(self, source: AddSource, now: int) -> SourceStanding:
        return standing_of(source, self.by_route.get(route_of(source).key), now)

    def copied(self, source: AddSource) -> int | None:
        report = self.by_route.get(route_of(source).key)
        return report.copied if report and report.source_id == source.id else None

    def _apply_report(self, message: Message) -> None:
        key = (message.key() or b"").decode(errors="replace")
        if (value := message.value()) is None:
            self.by_route.pop(key, None)
        else:
            self.by_route[key] = REPORTS.decode(value)
