"""From a plain producer's send to a watcher's message, with 5,000 watchers and with one."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import httptools
import msgspec
import uvloop

from benchmarks.deployment import Deployment, Playbook
from benchmarks.events import Event, Publisher, watched_payments
from benchmarks.findings import PLAYFOLD, Figure, Finding, Target
from benchmarks.footprint import peak_memory
from benchmarks.plan import Failed, Plan, document, note
from benchmarks.schedule import GRACE_SECONDS, PER_SECOND, Schedule, percentile
from playfold.platform.children import LOOPBACK

WATCHERS = 5000
ONE_IN = 10
"""The first customer gets one event in this many, so that one watcher has enough for a p99."""

_CONNECTING_AT_ONCE = 100


class _Watcher(asyncio.Protocol):
    """The lightest client there is, since it shares the cores with what it measures."""

    def __init__(self, route: str, delays: list[float]) -> None:
        self.answer: Any = None
        self.faults: list[str] = []
        self.unseen: deque[tuple[int, float]] = deque()
        """For each event that no answer has shown yet: the key's count with it, and its time."""
        self._route, self._delays = route, delays
        self._parser = httptools.HttpResponseParser(self)
        self._unread, self._position = b"", 0

    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        head = f"GET {self._route} HTTP/1.1\r\nHost: {LOOPBACK}\r\nAccept: text/event-stream"
        transport.write(f"{head}\r\n\r\n".encode())

    def connection_lost(self, error: Exception | None) -> None:
        self.faults.append(f"its connection ended ({error})")

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, body: bytes) -> None:
        if self._parser.get_status_code() != 200:
            return self.faults.append(f"it was refused: {body.decode()}")
        *events, self._unread = (self._unread + body).split(b"\n\n")
        for event in events:
            fields = dict(line.split(b": ", 1) for line in event.split(b"\n"))
            if fields.get(b"event") == b"refusal":
                self.faults.append(f"it was refused: {fields[b'data'].decode()}")
            elif b"id" in fields:
                self._take(msgspec.json.decode(fields[b"data"]), int(fields[b"id"]))

    def _take(self, answer: Any, position: int) -> None:
        if position < self._position:
            self.faults.append(f"it went back from position {self._position} to {position}")
        self.answer, self._position, now = answer, position, time.perf_counter()
        while self.unseen and self.unseen[0][0] <= answer["failures"]:
            self._delays.append(1000 * (now - self.unseen.popleft()[1]))


class _Load:
    """One stream of events for all rounds, and the answers that follow from those sent so far."""

    def __init__(self, playbook: Playbook, customers: list[str]) -> None:
        self._playbook = playbook
        self._name, _ = playbook.rebuild(document("failure-totals"), 0)
        self._events = watched_payments(customers, ONE_IN)
        self._totals: dict[str, dict[str, int]] = defaultdict(lambda: {"failures": 0, "cents": 0})
        self._publisher = Publisher(playbook.deployment.plan.bootstrap)
        self._publisher.producer.list_topics(playbook.topic, timeout=30)

    async def delays(self, watched: list[str], count: int) -> list[float]:
        """Sends events, and gives the delay in ms of each one for a customer that is watched."""
        delays: list[float] = []
        watchers = await self._connect(watched, delays)
        events = list(islice(self._events, count))
        schedule = Schedule(time.perf_counter() + 1, count)
        for number, (attributes, data) in enumerate(events):
            totals = self._totals[customer := attributes["subject"]]
            totals["failures"] += 1
            totals["cents"] += data["cents"]
            if customer in watchers:
                watchers[customer].unseen.append((totals["failures"], schedule.due(number)))
        await asyncio.to_thread(schedule.play, iter(events), self._send)
        await asyncio.to_thread(self._publisher.producer.flush)
        await _until(watchers, lambda watcher: not watcher.unseen, "did not see all its events")
        for customer, watcher in watchers.items():
            if watcher.answer != (right := {"customer": customer, **self._totals[customer]}):
                raise Failed(f"A watcher ended with {watcher.answer}, and not with {right}.")
            watcher.transport.close()
        return delays

    async def _connect(self, customers: list[str], delays: list[float]) -> dict[str, _Watcher]:
        port, loop = self._playbook.deployment.services["query"].port, asyncio.get_running_loop()
        route = f"/v1/playbooks/{self._playbook.id}/views/{self._name}/answer?customer="
        watchers: dict[str, _Watcher] = {}
        for start in range(0, len(customers), _CONNECTING_AT_ONCE):
            some = customers[start : start + _CONNECTING_AT_ONCE]
            new = {customer: _Watcher(route + customer, delays) for customer in some}
            for watcher in new.values():
                await loop.create_connection(lambda one=watcher: one, LOOPBACK, port)
            await _until(new, lambda watcher: watcher.answer, "got no first answer")
            watchers |= new
        return watchers

    def _send(self, events: list[Event]) -> None:
        for event in events:
            self._publisher.send(self._playbook.topic, event)


async def _until(
    watchers: dict[str, _Watcher], done: Callable[[_Watcher], object], otherwise: str
) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    for customer, watcher in watchers.items():
        while not (watcher.faults or done(watcher)):
            if time.monotonic() > deadline:
                raise Failed(f"The watcher of {customer} {otherwise}.")
            await asyncio.sleep(0.01)
    for customer, watcher in watchers.items():
        if watcher.faults:
            raise Failed(f"The watcher of {customer} failed: {watcher.faults[0]}.")


def watchers(plan: Plan) -> Iterator[Finding]:
    """`--scale` shortens the rounds, and leaves the watchers and the rate as they are."""
    events = plan.scaled(30, least=2) * PER_SECOND
    customers = [f"c-{number * 2654435761 % 2**32:08x}" for number in range(WATCHERS)]
    crowds = {PLAYFOLD: customers, "One watcher": customers[:1]}
    rounds: dict[str, list[list[float]]] = {name: [] for name in crowds}
    memory = Figure(PLAYFOLD, "MB")
    note(f"{WATCHERS:,} watchers")
    with Deployment(plan) as deployment:
        deployment.start("query")
        load = _Load(deployment.playbook("watchers"), customers)
        uvloop.run(load.delays(customers[:1], 5 * PER_SECOND))  # Warms the services up.
        for _ in range(plan.repeats):
            with peak_memory(deployment.services["query"], 1) as peak:
                for name, watched in reversed(crowds.items()):
                    deployment.settle()
                    rounds[name].append(delays := uvloop.run(load.delays(watched, events)))
                    note(f"  {len(watched):,} watching: p99 of {percentile(delays, 99):.0f} ms")
            memory.samples.append(peak.megabytes)

    def figures(percent: int) -> list[Figure]:
        return [Figure(n, "ms", [percentile(d, percent) for d in rounds[n]]) for n in rounds]

    remark = (
        f"{events:,} events at {PER_SECOND:,} a second over {WATCHERS:,} keys, each with its own "
        "watcher on one query service. Every answer runs in the sandbox, and every watcher's last "
        f"answer is checked. One key gets one event in {ONE_IN}, so that the single watcher, "
        "which watches that key, has enough samples."
    )
    title = f"{WATCHERS:,} watchers"
    yield Finding(f"{title}: p99 delay", *figures(99), Target("at most", 2), remark=remark)
    yield Finding(f"{title}: median delay", *figures(50), None)
    yield Finding(f"{title}: query service's memory", memory, None, Target("under", 1000, "figure"))
