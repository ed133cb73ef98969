"""What the gateway's operations share."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypedDict

from prometheus_client.core import GaugeMetricFamily, Metric

from playfold.agents.runs.store.run_store import RunStore
from playfold.engine.catalog.commands import Command, Origin
from playfold.engine.catalog.model import Playbook
from playfold.engine.events.outgoing import Outgoing
from playfold.engine.history.history import History
from playfold.engine.history.source import HistorySource
from playfold.engine.sandbox.checker import Checker
from playfold.engine.sandbox.engine import Engine
from playfold.engine.sources.standing import ReportsReader
from playfold.engine.views.serving.answers import Answers
from playfold.engine.views.serving.state import ServedState
from playfold.gateway.bots.store import BotStore
from playfold.gateway.sampler import Sampler
from playfold.platform.clock import now_ms
from playfold.platform.kafka import KafkaDown, ProducerRecord, Writer
from playfold.platform.names import new_id
from playfold.platform.problems import Unavailable

MAX_SCANS = 8


class Stamp(TypedDict):
    id: str
    time: int
    caller: str
    playbook: str


def stamp(caller: str, playbook: str) -> Stamp:
    """The fields that every command begins with."""
    return Stamp(id=new_id(), time=now_ms(), caller=caller, playbook=playbook)


@dataclass(frozen=True, slots=True)
class GatewayContext:
    state: ServedState
    answers: Answers
    engine: Engine
    checker: Checker
    writer: Writer
    bots: BotStore
    run_store: RunStore
    sampler: Sampler
    sources: ReportsReader
    readers: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_SCANS))

    async def submit(self, command: Command) -> None:
        await self.state.replica.submit(command, self.writer)

    async def append(self, playbook: Playbook, records: list[Outgoing]) -> int:
        """Stores records in the history, and gives the position after the last."""
        history = self.state.history(playbook)
        produced = [ProducerRecord(history[0], record.value, record.headers) for record in records]
        position = await self.writer.append(produced) if produced else None
        return await self.state.cluster.end(history) if position is None else position

    def collect_job_waits(self) -> Iterator[Metric]:
        """A gateway reports these, so that the series outlive every runner."""
        help = "The age of its oldest job that no runner has started"
        waits = GaugeMetricFamily("playfold_job_wait_seconds", help, labels=["playbook"])
        if self.run_store.ready:
            oldest, now = self.run_store.index.oldest_queued(), now_ms()
            for id, playbook in self.state.replica.catalog.playbooks.items():
                if not playbook.retired:
                    waits.add_metric([id], max(0, now - oldest.get(id, now)) / 1000)
        yield waits

    def collect_sources(self) -> Iterator[Metric]:
        """A gateway reports these, so that the series outlive every ingest service."""
        help = "1 while a source has stopped, or no ingest service runs it"
        labels = ["playbook", "source", "topic"]
        stopped = GaugeMetricFamily("playfold_source_stopped", help, labels=labels)
        for source in self.state.replica.catalog.sources() if self.sources.ready else ():
            state = self.sources.standing(source, now_ms()).state
            stopped.add_metric([source.playbook, source.name, source.topic], state == "stopped")
        yield stopped

    async def history(self, playbook: Playbook) -> History:
        state, checkpoints = self.state, self.state.checkpoints
        topic, _ = state.history(playbook)
        extent = await state.cluster.extent(topic)
        if extent[1]:
            # Whatever let the topic be trimmed was committed before that.
            await asyncio.gather(state.replica.sync(), state.views.sync(playbook.partition))
            if playbook.trims and playbook.id not in checkpoints.retention:
                raise Unavailable("starting", "No folder has listed the playbook's segments yet.")
        recorded = checkpoints.schemas.get(playbook.id, {})
        source = HistorySource.of(state.cluster, playbook, recorded, self.readers)
        return History(source, playbook, extent, checkpoints.segments.get(playbook.id, {}).values())

    async def history_end(self, playbook: Playbook) -> Origin:
        """The position after every record so far, even those of a transaction that is open."""
        topic, _ = self.state.history(playbook)
        described = (await self.state.cluster.inspect([topic]))[topic]
        if described is None or described.end is None:
            raise KafkaDown(f"find the end of {topic}", "it does not exist, or has no leader")
        return Origin(described.id, described.end)
