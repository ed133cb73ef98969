"""How fast a keyed view is rebuilt: the last 20 events of each of very many keys."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec.json import decode

from benchmarks.deployment import Playbook
from benchmarks.events import failed_payments
from benchmarks.findings import Finding, Target
from benchmarks.peers.job import latest_by_key
from benchmarks.peers.streaming import kafka_streams, quix_streams
from benchmarks.plan import Failed, Plan, document
from benchmarks.rows.race import Rival, Workload, race
from playfold.engine.views.records import decode_key
from playfold.platform.kafka.topics import Names

_ASKED = 200
_RIVALS = (
    Rival("Quix Streams", partial(quix_streams, "keyed"), Target("at least", 1.5)),
    Rival("Kafka Streams", partial(kafka_streams, "keyed"), Target("at least", 1.1)),
)


def hundred_thousand(plan: Plan) -> Iterator[Finding]:
    return last_20(plan, plan.scaled(100_000), plan.scaled(600_000), _RIVALS)


def million(plan: Plan) -> Iterator[Finding]:
    return last_20(plan, plan.scaled(1_000_000), plan.scaled(1_500_000), _RIVALS)


def last_20(plan: Plan, keys: int, size: int, rivals: Sequence[Rival]) -> Iterator[Finding]:
    """Uses one mode, to save time. Each contender folds the whole topic, so it has every key."""
    workload = Workload(
        f"Last 20 per key, {keys:,} keys",
        document("last-20-per-key"),
        partial(failed_payments, keys, size),
        size,
        size,
        partial(_committed_view, keys),
    )
    return race(replace(plan, modes=plan.modes[:1]), workload, rivals)


def _committed_view(keys: int, playbook: Playbook, name: str) -> dict[str, Any]:
    """Reads the view from its checkpoints, and checks a sample of its keys over HTTP."""
    deployment, view = playbook.deployment, {}
    # A deployment's first playbook has the first partition.
    stored = latest_by_key(deployment.plan.bootstrap, Names(deployment.prefix).views)
    for key, value in stored.items():
        build, _, customer = key.decode().partition("/state/")
        if customer and build.startswith(f"{playbook.id}/{name}/"):
            view[customer] = decode(decode_key(value))
    if len(view) != keys:
        raise Failed(f"Playfold committed {len(view):,} keys, and not {keys:,}.")
    for customer in list(view)[:: max(1, keys // _ASKED)]:
        if playbook.answer(name, customer=customer) != view[customer]:
            raise Failed(f"Playfold's answer for {customer} is not what it committed.")
    return view
