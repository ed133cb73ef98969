"""How long jobs have waited, as a gateway sees it. A runner's series end with the runner."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from playfold.catalog import Catalog
from playfold.clock import now_ms
from playfold.ledger.ledger import Ledger


class Queues(Collector):
    def __init__(self, ledger: Ledger, catalog: Catalog) -> None:
        self._ledger = ledger
        self._catalog = catalog

    def collect(self) -> Iterator[Metric]:
        waits = GaugeMetricFamily(
            "playfold_job_wait_seconds",
            "The age of its oldest job that no runner has started",
            labels=["playbook"],
        )
        if self._ledger.ready:
            oldest, now = self._ledger.index.oldest_queued(), now_ms()
            for id, playbook in self._catalog.playbooks.items():
                if not playbook.retired:
                    waits.add_metric([id], max(0, now - oldest.get(id, now)) / 1000)
        yield waits
