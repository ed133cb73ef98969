"""Writes the standing of an ingest service's sources to the sources topic, for gateways."""

import asyncio
import logging
from collections.abc import Callable, Collection, Mapping
from typing import NoReturn

from msgspec.structs import replace

from playfold.engine.catalog.commands import AddSource
from playfold.engine.sources.route import Route
from playfold.engine.sources.standing import (
    REPORT_SECONDS,
    REPORTS,
    ReportsReader,
    SourceReport,
    route_of,
)
from playfold.ingest.catalog_reader import CatalogReader
from playfold.ingest.metrics import Progress
from playfold.platform.clock import now_ms
from playfold.platform.kafka import Cluster, Membership, ProducerRecord, Writer
from playfold.platform.kafka.supervisor import FailureStreak
from playfold.platform.problems import Unavailable

log = logging.getLogger(__name__)

_PACE_SECONDS = 1


class Reporter:
    def __init__(
        self,
        cluster: Cluster,
        replica: CatalogReader,
        stored: ReportsReader,
        membership: Membership,
        writer: Writer,
    ) -> None:
        self._topic = cluster.names.sources
        self._replica = replica
        self._stored = stored
        self._membership = membership
        self._writer = writer
        self._written: dict[AddSource, SourceReport] = {}

    async def run(
        self, running: Mapping[AddSource, Progress], failures: Mapping[AddSource, FailureStreak]
    ) -> NoReturn:
        """Reports for ever. The caller updates both mappings as sources are assigned or revoked."""
        while True:
            now = now_ms()
            reports = {
                source: SourceReport(
                    *(source.id, now, progress.lag, progress.copied),
                    progress.stopped or progress.waiting or failures[source].lasting_cause,
                )
                for source, progress in running.items()
            }
            try:
                await self._report(reports)
            except Unavailable as problem:
                log.info("%s", problem)
            await asyncio.sleep(_PACE_SECONDS)

    async def delete_leftovers(self, assigned: Callable[[], Collection[int]]) -> NoReturn:
        """Deletes the reports of removed sources, whichever service wrote them, and whenever."""
        while True:
            try:
                if leftovers := self._leftovers(assigned()):
                    await self._replica.sync()  # Another service may have seen a source first.
                    for route in leftovers & self._leftovers(assigned()):
                        await self._write(route, None)
            except Unavailable as problem:
                log.info("%s", problem)
            await asyncio.sleep(_PACE_SECONDS)

    def _leftovers(self, partitions: Collection[int]) -> set[Route]:
        current = {route_of(source).key for source in self._replica.catalog.sources()}
        keys = (key.split("/", 1) for key in self._stored.by_route.keys() - current if "/" in key)
        routes = (Route(playbook, topic) for playbook, topic in keys)
        return {route for route in routes if route.partition in partitions}

    async def _report(self, reports: Mapping[AddSource, SourceReport]) -> None:
        for source in self._written.keys() - reports.keys():
            del self._written[source]
        positions = {}
        for source, report in reports.items():
            if _is_due(report, self._written.get(source)):
                route = route_of(source)
                if position := await self._write(route, REPORTS.encode(report)):
                    positions[self._topic, route.partition] = position
                self._written[source] = report
        if positions:  # Nothing reads these offsets, but lag tools would show the group as behind.
            await self._membership.commit(positions)

    async def _write(self, route: Route, value: bytes | None) -> int | None:
        record = ProducerRecord(self._topic, value, key=route.key, partition=route.partition)
        return await self._writer.append([record])


def _is_due(report: SourceReport, last: SourceReport | None) -> bool:
    if last is None or report.time - last.time >= REPORT_SECONDS * 1000:
        return True
    return replace(last, time=report.time) != report
