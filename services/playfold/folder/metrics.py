"""A folder's metrics. A view's series exist only while this folder owns it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product

from prometheus_client import Counter, Gauge, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import CollectorRegistry

from playfold.engine.documents.recall import MAX_VIEW_BYTES
from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.standing import Standing
from playfold.platform.metrics import SECONDS

# Apart from the default registry, so that no other service shows these as zero.
REGISTRY = CollectorRegistry()

FOLD_SECONDS = Histogram(
    "playfold_fold_seconds", "Time to fold a page of events", buckets=SECONDS, registry=REGISTRY
)
COMMIT_SECONDS = Histogram(
    "playfold_commit_seconds", "Time to commit a transaction", buckets=SECONDS, registry=REGISTRY
)
KEY_WRITES = Counter(
    "playfold_key_writes", "Keys committed, tombstones included", registry=REGISTRY
)
SEGMENT_BYTES_WRITTEN = Counter(
    "playfold_segment_bytes", "Bytes of segments stored", registry=REGISTRY
)
PARTITIONS = Gauge("playfold_folder_partitions", "Partitions that it owns", registry=REGISTRY)
STALLS = Counter("playfold_stalls", "Views that stalled here", ["kind"], registry=REGISTRY)
_OF_THE_FOLD = ("raised", "work", "unfit", "size", "schema", "time", "memory", "crash")
for _kind in (*_OF_THE_FOLD, "history", "clock", "filter"):
    STALLS.labels(_kind)  # A counter that first appears at 1 shows no increase.

_STATES = ("waiting", "rebuilding", "live", "stalled")


@dataclass(frozen=True, slots=True)
class _Series:
    name: str
    help: str
    value: Callable[[Standing], float | None]
    family: type[GaugeMetricFamily | CounterMetricFamily] = GaugeMetricFamily


_PER_VIEW = [
    _Series("version", "The definition's version", lambda s: s.version),
    _Series("position", "Offsets read", lambda s: s.position),
    _Series("lag_records", "Offsets not yet read", lambda s: s.lag),
    _Series(
        "lag_seconds", "How long the oldest unread record has waited", lambda s: s.lag_ms / 1e3
    ),
    _Series("age_seconds", "Time since it was known to be current", lambda s: s.age_ms / 1e3),
    _Series("bytes", "The size of its JSON, or of all its keys' together", lambda s: s.view_bytes),
    _Series(
        "bytes_limit",
        "The size past which it stalls. A keyed view has none as a whole",
        lambda s: MAX_VIEW_BYTES if s.keys is None else None,
    ),
    _Series("keys", "The keys of a keyed view", lambda s: s.keys),
    _Series("folded", "Events folded in this build", lambda s: s.folded, CounterMetricFamily),
    _Series("duplicates", "Duplicates passed over", lambda s: s.duplicates, CounterMetricFamily),
    _Series(
        "reused_ids",
        "Events with the identity of an earlier one, and other data",
        lambda s: s.reused_ids,
        CounterMetricFamily,
    ),
    _Series(
        "filter_errors",
        "Events on which a filter threw",
        lambda s: s.filter_errors,
        CounterMetricFamily,
    ),
    _Series(
        "filter_error_line",
        "The line of the document at which a filter last threw, or 0",
        lambda s: s.last_filter_error.line if s.last_filter_error else 0,
    ),
    _Series(
        "mismatched",
        "Events whose data breaks a filter's schema",
        lambda s: s.mismatched,
        CounterMetricFamily,
    ),
    _Series(
        "emitted", "Events emitted, by every version", lambda s: s.emitted, CounterMetricFamily
    ),
    _Series(
        "too_deep",
        "Events that were not emitted, as their chain was too deep",
        lambda s: s.too_deep,
        CounterMetricFamily,
    ),
    _Series(
        "failing_filters",
        "Filters that failed on every event they were given",
        lambda s: len(s.failing_filters),
    ),
]


def collect_standings(playbooks: list[tuple[str, list[Standing]]]) -> Iterator[Metric]:
    views = [(id, standing) for id, standings in playbooks for standing in standings]
    labels = ["playbook", "view"]
    for series in _PER_VIEW:
        family = series.family(f"playfold_view_{series.name}", series.help, labels=labels)
        for id, standing in views:
            if (value := series.value(standing)) is not None:
                family.add_metric([id, standing.name], value)
        yield family

    states = _gauge("view_state", "1 for the state that it is in", *labels, "state")
    stalled = _gauge("view_stalled", "Present while it is stalled", *labels, "kind")
    rolling = _gauge("view_rolling", "Present while a build is to replace it", *labels, "state")
    for id, standing in views:
        if standing.rolling:
            rolling.add_metric([id, standing.name, standing.rolling.state], 1)
        for state in _STATES:
            states.add_metric([id, standing.name, state], standing.state == state)
        if standing.stalled:
            stalled.add_metric([id, standing.name, standing.stalled.kind], 1)

    rebuilds = _gauge("playbook_rebuilds", "Builds that are not live", "playbook", "state")
    unreadable = _gauge("playbook_unreadable_records", "Records that are not events", "playbook")
    for id, standings in playbooks:
        latest = [(s.rolling or s).state for s in standings]
        rebuilds.add_metric([id, "running"], latest.count("rebuilding"))
        rebuilds.add_metric([id, "waiting"], latest.count("waiting"))
        # A rebuild meets old records again, which would look like new ones.
        if counts := [s.unreadable for s in standings if s.state == "live"]:
            unreadable.add_metric([id], max(counts))
    yield from (states, stalled, rolling, rebuilds, unreadable)


def collect_outputs(partitions: Iterable[tuple[Iterable[str], Checkpoints]]) -> Metric:
    """Takes each partition's playbooks, with its checkpoints."""
    help = "Changes topics and event triggers that cannot go on"
    family = _gauge("playbook_failing_outputs", help, "playbook", "kind")
    for playbooks, checkpoints in partitions:
        failing = {
            "changes": [key for key, cursor in checkpoints.changes.items() if cursor.error],
            "trigger": [key for key, cursor in checkpoints.triggers.items() if cursor.error],
        }
        for id, (kind, keys) in product(playbooks, failing.items()):
            family.add_metric([id, kind], sum(key.startswith(f"{id}/") for key in keys))
    return family


def _gauge(name: str, help: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"playfold_{name}", help, labels=labels)
