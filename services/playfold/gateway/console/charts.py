"""Where a chart's marks go, in hundredths of its width and height. `charts.html` draws them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from playfold.gateway.sampler import MAX_GAP_MS, WINDOW_MS


@dataclass(frozen=True, slots=True)
class Scale:
    """Always includes zero, so that a bar's length is its value."""

    low: float
    high: float

    @classmethod
    def of(cls, values: Iterable[float | None]) -> Self:
        given = [0, *(value for value in values if value is not None)]
        low, high = min(given), max(given)
        return cls(low, high) if low < high else cls(0, 1)

    def at(self, value: float) -> float:
        # Divide first, since `high - low` can overflow a float.
        unit = max(-self.low, self.high)
        low, high = self.low / unit, self.high / unit
        return round(100 * (value / unit - low) / (high - low), 2)

    def bar(self, value: float) -> tuple[float, float]:
        """Where the bar from zero to the value starts, and its length."""
        start, end = sorted((self.at(0), self.at(value)))
        return start, round(end - start, 2)


@dataclass(frozen=True, slots=True)
class Line:
    scale: Scale
    path: str
    """An SVG path, broken wherever a value or a sample is missing."""
    seconds: int
    """How long before `now` the left edge is."""
    latest: float | None
    """None if the newest sample has no value, or is overdue."""
    peak: float


def line_of(samples: Sequence[Mapping[str, Any]], field: str, now: datetime) -> Line | None:
    """One field of a view's samples over time, up to `now`. None if no sample has it."""
    points = [
        (max(0, (now - datetime.fromisoformat(sample["time"])).total_seconds()), sample[field])
        for sample in samples
        if sample[field] is not None
    ]
    if not points:
        return None
    oldest = (now - datetime.fromisoformat(samples[0]["time"])).total_seconds()
    seconds = min(60 * max(1, math.ceil(oldest / 60)), WINDOW_MS // 1000)
    scale, gap = Scale.of(value for _, value in points), MAX_GAP_MS / 1000
    strokes, before = [], None
    for age, value in points:
        point = f"{100 - 100 * age / seconds:.2f} {100 - scale.at(value):.2f}"
        # A stroke of no length shows as a dot, so a sample with no neighbour can be seen.
        strokes.append(f"M{point}h0" if before is None or before - age > gap else f"L{point}")
        before = age
    age, last = points[-1]
    peak = max(value for _, value in points)
    return Line(scale, "".join(strokes), seconds, last if age <= gap else None, peak)


def short_number(value: float) -> str:
    """For an axis or a bar, where there is room for a dozen characters."""
    if abs(value) >= 1e12 or 0 < abs(value) < 1:
        return f"{value:.3g}"
    return f"{value:,.2f}".rstrip("0").rstrip(".")
