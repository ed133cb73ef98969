"""A history's recent end offsets, which tell when a view of it was last current."""

from collections import deque
from typing import NamedTuple

_KEPT = 600


class _Reading(NamedTuple):
    time: int
    end: int


class EndOffsets:
    """A view whose position has reached the end offset of some moment was current at that moment.

    These are high watermarks. They count the records in and behind an open transaction, which no
    view can read yet, so a view that waits for one is not current.
    """

    def __init__(self) -> None:
        self.asked_at = 0
        """When the end was last asked for, whether or not Kafka answered."""
        self._readings: deque[_Reading] = deque(maxlen=_KEPT)

    @property
    def latest(self) -> int | None:
        return self._readings[-1].end if self._readings else None

    def add(self, asked_at: int, end: int | None) -> None:
        self.asked_at = asked_at
        if end is not None:
            while self._readings and self._readings[-1].end >= end:
                self._readings.pop()
            self._readings.append(_Reading(asked_at, end))

    def current_at(self, position: int) -> int:
        """The latest time at which the history is known to have ended by `position`, or 0."""
        return next((time for time, end in reversed(self._readings) if end <= position), 0)
