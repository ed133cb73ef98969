"""Sending events at a steady rate, and how late each is seen."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from statistics import quantiles

from benchmarks.events import Event
from benchmarks.plan import Failed

PER_SECOND = 1000
GRACE_SECONDS = 60


@dataclass(frozen=True)
class Schedule:
    """When each event is due. Delays count from then, so a slow producer cannot hide them."""

    began: float
    events: int

    def play(self, events: Iterator[Event], send: Callable[[list[Event]], None]) -> None:
        sent = 0
        while sent < self.events:
            time.sleep(max(0, self.due(sent) - time.perf_counter()))
            due = min(self.events, int((time.perf_counter() - self.began) * PER_SECOND) + 1)
            send(list(islice(events, due - sent)))
            sent = due

    def delays(self, visible: Callable[[], int]) -> list[float]:
        """Each event's delay in ms. `visible` waits for a change, and counts the events seen."""
        delays: list[float] = []
        while len(delays) < self.events:
            seen, now = visible(), time.perf_counter()
            delays += [1000 * (now - self.due(n)) for n in range(len(delays), seen)]
            if now > self.due(self.events) + GRACE_SECONDS:
                raise Failed(f"Only {seen:,} of {self.events:,} events became visible.")
        return delays

    def due(self, number: int) -> float:
        return self.began + number / PER_SECOND


def percentile(delays: list[float], percent: int) -> float:
    return quantiles(delays, n=100)[percent - 1]
