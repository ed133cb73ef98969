"""The metrics of an ingest process, with a series for each topic that it copies to a playbook."""

from dataclasses import dataclass

from prometheus_client import Counter, Gauge, Histogram
from prometheus_client.registry import CollectorRegistry

from playfold.engine.sources.route import Route
from playfold.platform.metrics import SECONDS


@dataclass(slots=True)
class Progress:
    """The progress of one route in this process, for its metrics and its source's standing."""

    records: Counter
    unreadable: Counter
    commit_seconds: Histogram
    active: bool = False
    lag: int | None = None
    copied: int | None = None
    """The total of records copied by all processes, from the cursor."""
    stopped: str | None = None
    """Why copying has stopped, if it needs an operator or a readable record to go on."""
    waiting: str | None = None
    """Why copying is waiting, if it is retrying a request to the Schema Registry."""


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        labels = ("playbook", "topic")

        def gauge(name: str, help: str) -> Gauge:
            return Gauge(f"playfold_ingest_{name}", help, labels, registry=registry)

        def counter(name: str, help: str) -> Counter:
            return Counter(f"playfold_ingest_{name}", help, labels, registry=registry)

        self._active = gauge("active", "1 while this process is the one that copies")
        self._lag = gauge("lag_records", "Offsets of the topic that are not yet copied")
        self._records = counter("records", "Records copied by this process")
        self._unreadable = counter("unreadable_records", "Those of them that are not events")
        self._commit_seconds = Histogram(
            "playfold_ingest_commit_seconds",
            "Time to commit a transaction",
            labels,
            buckets=SECONDS,
            registry=registry,
        )

    def track(self, route: Route) -> Progress:
        labels = route.playbook, route.topic
        progress = Progress(
            self._records.labels(*labels),
            self._unreadable.labels(*labels),
            self._commit_seconds.labels(*labels),
        )
        self._active.labels(*labels).set_function(lambda: progress.active)
        self._lag.labels(*labels).set_function(lambda: progress.lag or 0)
        return progress

    def forget(self, route: Route) -> None:
        gauges, counters = (self._active, self._lag), (self._records, self._unreadable)
        for family in (*gauges, *counters, self._commit_seconds):
            family.remove(route.playbook, route.topic)
