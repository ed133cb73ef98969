"""`python -m benchmarks.million`: what Playfold promises of a view with a million keys.

It prints each figure beside its bound, and exits 1 if any is missed.
"""

import random
import shutil
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated, Any

import httpx
import typer
from confluent_kafka import Consumer, TopicPartition

from benchmarks.deployment import CACHE, PATIENCE_SECONDS, Deployment, Playbook
from benchmarks.events import Event, Mode
from benchmarks.footprint import key_cache_megabytes, peak_memory
from benchmarks.plan import Failed, Plan, document, note
from playfold.cli.local.broker import LocalKafka
from playfold.platform.problems import CannotStart

FEW = 1000
ASKED = 1000
MAX_MEGABYTES = 1000

# Apart from the gateway's and the folder's, so that it can be deleted while they run.
_QUERY_CACHE = "query-cache"
_SOURCE = document("wide-keys")
_SUCCESSOR = _SOURCE.replace("$event.subject", "$event.data.number < 10 ? $event.subject : null")

Verdict = tuple[str, bool]


def customers(count: int) -> Iterator[Event]:
    for number in random.Random(3).sample(range(count), count):
        attributes = {"specversion": "1.0", "id": str(number), "source": "/shop"}
        about = {"type": "customer.seen", "subject": f"customer-{number}"}
        yield Event(attributes | about, {"number": number})


def expected(number: int) -> list[dict[str, Any]]:
    return [
        {
            "order": f"order-{(number * 7919 + at * 104729) % 1_000_000_007}",
            "cents": (number * 31 + at * 977) % 100_000,
            "status": "declined",
        }
        for at in range(15, 20)
    ]


class Run:
    def __init__(self, deployment: Deployment, keys: int) -> None:
        self._deployment = deployment
        self._keys = keys
        self._http = httpx.Client(trust_env=False, timeout=30)
        self._few, self._many = deployment.playbook("few"), deployment.playbook("many")
        self._names: dict[str, str] = {}

    def verdicts(self) -> Iterator[Verdict]:
        self._deployment.start("query", cache=_QUERY_CACHE)
        note("Publishing")
        self._few.publish(customers(FEW))
        self._many.publish(customers(self._keys))
        yield from self._measured("while the view is built and asked", self._build())
        yield from self._restart("with its cache")
        self._deployment.services["query"].stop()
        shutil.rmtree(self._deployment.plan.scratch / _QUERY_CACHE)
        yield from self._restart("with no cache")
        self._deployment.start("folder")
        yield from self._measured("from a restart until the keys are gone", self._replace())

    def _measured(self, when: str, work: Iterator[Verdict]) -> Iterator[Verdict]:
        services = self._deployment.services
        with (
            peak_memory(services["folder"], 0.5) as folder,
            peak_memory(services["query"], 0.5) as query,
        ):
            yield from work
        for name, peak in (("folder", folder), ("query service", query)):
            figure = f"The {name} peaked at {peak.megabytes:,.0f} MB {when}"
            yield figure, peak.megabytes < MAX_MEGABYTES

    def _build(self) -> Iterator[Verdict]:
        self._names["few"], _ = self._few.rebuild(_SOURCE, FEW)
        self._names["many"], seconds = self._many.rebuild(_SOURCE, self._keys)
        (standing,) = self._many.standings()
        size = f"{standing['keys']:,} keys, {standing['view_bytes'] / 1e6:,.0f} MB of JSON"
        yield f"{size}, were live in {seconds:.1f} s", standing["keys"] == self._keys
        _until(lambda: self._ask(self._many, 0).is_success)
        # The views take turns, so that both see the same load. No key is asked for twice.
        many, few = [], []
        for small, large in enumerate(random.Random(4).sample(range(self._keys), ASKED)):
            few.append(self._timed(self._few, small))
            many.append(self._timed(self._many, large))
        slow, quick = statistics.median(many), statistics.median(few)
        figure = f"An answer took {slow:.2f} ms, beside {quick:.2f} ms with {FEW:,} keys (medians)"
        yield figure, slow <= 2 * quick

    def _restart(self, how: str) -> Iterator[Verdict]:
        """Queries a service as it starts. Each reply must be 503 `starting` or the right answer."""
        deployment, refusals = self._deployment, 0
        deployment.services["query"].stop()
        began = time.monotonic()
        service = deployment.launch("query", _QUERY_CACHE)

        def answered() -> bool:
            nonlocal refusals
            with suppress(httpx.TransportError):
                reply = self._ask(self._many, random.randrange(self._keys))
                refusals += reply.status_code == 503
                if not reply.is_success and reply.json().get("kind") != "starting":
                    raise Failed(f"A starting query service said {reply.text}")
                return reply.is_success
            return False

        with peak_memory(service, 0.5) as peak:
            _until(answered)
        figure = (
            f"A query service {how} answered rightly after {time.monotonic() - began:.1f} s and "
            f"{refusals} refusals as `starting`, and peaked at {peak.megabytes:,.0f} MB"
        )
        yield figure, peak.megabytes < MAX_MEGABYTES

    def _replace(self) -> Iterator[Verdict]:
        name, before = self._names["many"], self._cached_megabytes()
        path = f"/many/definitions/recall/{name}"
        self._deployment.ask("PUT", path, json={"source": _SUCCESSOR})
        self._many.wait_until(name, "live")
        began, left = time.monotonic(), _LiveKeys(self._deployment, f"many/{name}/")
        _until(lambda: left.count() == 10)
        seconds = time.monotonic() - began
        figure = (
            f"{left.most:,} keys had tombstones {seconds:.1f} s after the next version was live"
        )
        yield figure, left.most >= self._keys
        _until(lambda: self._cached_megabytes() < max(10, before / 20))
        yield (
            f"The three caches went from {before:,.0f} MB to {self._cached_megabytes():,.0f} MB",
            True,
        )

    def _ask(self, playbook: Playbook, number: int) -> httpx.Response:
        server, name = self._deployment.services["query"].url, self._names[playbook.id]
        url = f"{server}/v1/playbooks/{playbook.id}/views/{name}/answer?customer=customer-{number}"
        reply = self._http.get(url)
        if reply.is_success and reply.json() != expected(number):
            raise Failed(f"{url} was answered {reply.text}")
        return reply

    def _timed(self, playbook: Playbook, number: int) -> float:
        return self._ask(playbook, number).raise_for_status().elapsed.total_seconds() * 1000

    def _cached_megabytes(self) -> float:
        scratch = self._deployment.plan.scratch
        return sum(key_cache_megabytes(scratch / cache) for cache in (CACHE, _QUERY_CACHE))


class _LiveKeys:
    """Uses a plain consumer to find the view's keys that compaction would keep."""

    def __init__(self, deployment: Deployment, view: str) -> None:
        topic, self._prefix = f"{deployment.prefix}views", view.encode()
        self._consumer = Consumer({"bootstrap.servers": deployment.plan.bootstrap, "group.id": "-"})
        partitions = deployment.admin.list_topics(topic, 30).topics[topic].partitions
        self._consumer.assign([TopicPartition(topic, partition, 0) for partition in partitions])
        self._live: set[bytes] = set()
        self.most = 0

    def count(self) -> int:
        while len(records := self._consumer.consume(5000, 0.5)) > 0:
            for record in records:
                key = record.key()
                if key.startswith(self._prefix) and b"/state/" in key:
                    (self._live.discard if record.value() is None else self._live.add)(key)
                    self.most = max(self.most, len(self._live))
            if len(records) < 5000:
                break
        return len(self._live)


def _until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise Failed(f"After {PATIENCE_SECONDS} s, it was still waiting.")
        time.sleep(0.1)


def main(
    keys: Annotated[int, typer.Option(min=ASKED)] = 1_000_000,
    bootstrap: Annotated[str | None, typer.Option(help="Use this Kafka, not a local one.")] = None,
) -> None:
    """Build, ask, restart and replace a view of a million keys."""
    # So that the services are stopped in order, and their topics deleted.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="playfold-bench-")))
        bootstrap = bootstrap or stack.enter_context(LocalKafka(scratch / "kafka")).bootstrap
        plan = Plan(bootstrap, scratch, "", (Mode.STRUCTURED,), 1, 1)
        run, met = Run(stack.enter_context(Deployment(plan)), keys), True
        for figure, within in run.verdicts():
            print("met   " if within else "MISSED", figure, flush=True)
            met &= within
    raise typer.Exit(0 if met else 1)


if __name__ == "__main__":
    try:
        typer.run(main)
    except (Failed, CannotStart) as problem:
        sys.exit(str(problem))
