"""The metrics that code updates as it runs. Those of views are read off when they are scraped.

A label's values are names from the catalog or from the code, never text from an event.
"""

from collections.abc import Callable, Iterable

from prometheus_client import Counter, Gauge, Histogram, Info, Metric, disable_created_metrics

disable_created_metrics()

Collect = Callable[[], Iterable[Metric]]
"""Gives metrics that are worked out at each scrape."""

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)

BUILD = Info("playfold_build", "The release")
READY = Gauge("playfold_ready", "1 while the service is ready, as /readyz says")
SANDBOXES = Gauge("playfold_sandboxes", "Sandbox processes that are running")
KEY_CACHE_BYTES = Gauge("playfold_key_cache_bytes", "What the cache of keyed views takes on disk")
WATCHERS = Gauge("playfold_watchers", "Streams of live answers that are open")
REQUEST_SECONDS = Histogram(
    "playfold_request_seconds", "Time to reply", ["operation", "status"], buckets=SECONDS
)
STRAY_RECORDS = Counter(
    "playfold_stray_records", "Records on its own topics that Playfold did not write", ["topic"]
)
PUBLISHED = Counter("playfold_published_events", "Events stored by this gateway", ["playbook"])
