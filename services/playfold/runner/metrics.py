"""A runner's metrics. No label holds a run's id, a model's name or anything from an input."""

from prometheus_client import Counter, Gauge, Histogram
from prometheus_client.registry import CollectorRegistry

from playfold.agents.runs.store.rows import ENDINGS
from playfold.engine.catalog.model import TYPES
from playfold.platform.metrics import SECONDS

# Not the default registry, where every other service would show these as zero.
REGISTRY = CollectorRegistry()


def _gauge(name: str, help: str) -> Gauge:
    return Gauge(f"playfold_{name}", help, registry=REGISTRY)


PARTITIONS = _gauge("runner_partitions", "Partitions of the jobs topic that it owns")
QUEUED = _gauge("jobs_queued", "Jobs of its partitions whose runs have not started")
OPEN = _gauge("runs_open", "Runs that it has taken and not ended")
WAITING = _gauge("runs_waiting", "Workflows in a `wait`, or between two attempts")
UNWRITABLE = _gauge("runner_unwritable_histories", "Histories that are holding up their runs")
MODEL_CALLS_OPEN = _gauge("model_calls_open", "Calls that wait for a model, or for their turn")

ENDED = Counter("playfold_runs", "Runs that ended here", ["type", "status"], registry=REGISTRY)
for _type in TYPES:
    for _status in ENDINGS:
        ENDED.labels(_type, _status)  # A counter that first appears at 1 shows no increase.

COMMIT_SECONDS = Histogram(
    "playfold_runner_commit_seconds", "Time to commit", buckets=SECONDS, registry=REGISTRY
)
MODEL_SECONDS = Histogram(
    "playfold_model_call_seconds",
    "Time for a model to answer a run, retries included",
    ["provider", "outcome"],
    buckets=(0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300),
    registry=REGISTRY,
)
MODEL_TOKENS = Counter(
    "playfold_model_tokens", "As providers count them", ["provider", "direction"], registry=REGISTRY
)
