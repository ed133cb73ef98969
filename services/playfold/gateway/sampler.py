"""Samples the rate and lag of every view in the background, and keeps the samples in memory."""

import asyncio
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from playfold.engine.catalog.model import RECALL, Build
from playfold.engine.events.times import format_time
from playfold.engine.views.records import build_key
from playfold.engine.views.serving.state import ServedState
from playfold.platform.clock import now_ms

INTERVAL_MS = 5000
WINDOW_MS = 300_000
MAX_GAP_MS = INTERVAL_MS * 3 // 2
"""Two samples that are further apart have a missed one between them."""


@dataclass(frozen=True, slots=True)
class Sample:
    time: str
    rate: float | None
    """Events folded per second since the sample before. None for the first, and after a gap."""
    lag: int


class _Reading(NamedTuple):
    time: int
    folded: int
    lag: int


class Samples:
    def __init__(self) -> None:
        self._readings: deque[_Reading] = deque(maxlen=WINDOW_MS // INTERVAL_MS + 1)

    def add(self, now: int, folded: int, lag: int) -> None:
        if self._readings and now <= self._readings[-1].time:  # The clock was set back.
            self._readings.clear()
        self._readings.append(_Reading(now, folded, lag))

    def recent(self, now: int) -> list[Sample]:
        """Oldest first."""
        return [
            Sample(format_time(reading.time), _rate(before, reading), reading.lag)
            for before, reading in zip([None, *self._readings], self._readings, strict=False)
            if now - reading.time <= WINDOW_MS
        ]


def _rate(before: _Reading | None, after: _Reading) -> float | None:
    if before is None or after.time - before.time > MAX_GAP_MS or after.folded < before.folded:
        return None
    return round(1000 * (after.folded - before.folded) / (after.time - before.time), 2)


class Sampler:
    """Samples belong to a build, so a view that is rebuilt starts with none."""

    def __init__(self, state: ServedState) -> None:
        self._state = state
        self._samples: dict[str, Samples] = {}

    def recent(self, build: Build) -> list[Sample]:
        return self._samples.get(build_key(build), Samples()).recent(now_ms())

    async def run(self) -> NoReturn:
        while True:
            await asyncio.sleep(INTERVAL_MS / 1000)
            # A replica that is not reading its topics would record old figures as new.
            if self._state.not_ready() is None:
                await self._sample()

    async def _sample(self) -> None:
        state = self._state
        playbooks, serving = state.replica.catalog.playbooks.values(), state.checkpoints.serving
        current = (serving(one) for playbook in playbooks for one in playbook.active(RECALL))
        self._samples = {
            key: self._samples.get(key) or Samples() for key in map(build_key, current)
        }
        for playbook in await state.refresh_ends([p for p in playbooks if p.active(RECALL)]):
            # The view's checkpoint is too old to say what its folder has done since.
            if state.age_ms(playbook) > INTERVAL_MS:
                continue
            for definition in playbook.active(RECALL):
                if state.checkpoints.of(build := serving(definition)):
                    standing = state.standing(playbook, definition)
                    samples = self._samples.setdefault(build_key(build), Samples())
                    samples.add(now_ms(), standing.folded, standing.lag)
            await asyncio.sleep(0)  # Answers are served on this thread too.
