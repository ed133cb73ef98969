"""Which topic settings Playfold insists on, and which it does without. No I/O.

Managed clusters refuse some settings, and do not report others. A setting is one of three kinds:

- tuning is offered when a topic is created, and an operator may change it later;
- an erasure setting is kept right wherever the cluster allows it;
- any other is needed, and a service does not use a topic that has another value.
"""

from collections.abc import Mapping

POLICY = "cleanup.policy"
IN_SYNC = "min.insync.replicas"
COMPACTION_LAG = "max.compaction.lag.ms"

TUNING = frozenset(
    {"segment.bytes", "segment.ms", "min.cleanable.dirty.ratio", "delete.retention.ms"}
)
ERASURE = frozenset({COMPACTION_LAG, "file.delete.delay.ms", "compression.type"})

# A topic that expires need not be compacted too: an erased record then stays until it expires.
_ALSO_RIGHT = {(POLICY, "compact,delete"): ("delete,compact", "delete")}

_HOUR_MS = 3_600_000
_LONGER_LAGS = (6 * _HOUR_MS, 24 * _HOUR_MS, 7 * 24 * _HOUR_MS)


def needed(config: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in config.items() if key not in TUNING | ERASURE}


def choices(key: str, wanted: str, actual: str | None = None) -> list[str]:
    """The values to offer for an optional setting, best first, that improve on the `actual` one.

    Without a compaction lag, an erased text has no deadline. So a longer one is better than none.
    """
    if key != COMPACTION_LAG:
        return [wanted]
    longer = (lag for lag in _LONGER_LAGS if lag > int(wanted))
    return [wanted, *(str(lag) for lag in longer if actual is None or lag < int(actual))]


def differing(
    wanted: Mapping[str, str], actual: Mapping[str, str], replicas: int
) -> dict[str, str]:
    """The right value of each setting that the brokers report with another, apart from tuning."""
    right = {
        key: value
        for key, value in wanted.items()
        if key not in TUNING
        and actual.get(key, value) not in (value, *_ALSO_RIGHT.get((key, value), ()))
    }
    if IN_SYNC in actual and int(actual[IN_SYNC]) < min(2, replicas):
        right[IN_SYNC] = "2"
    return right


def unreported(wanted: Mapping[str, str], actual: Mapping[str, str]) -> list[str]:
    """The settings that cannot be checked, apart from tuning."""
    return [key for key in wanted if key not in TUNING and key not in actual]


def listed(config: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in config.items())
