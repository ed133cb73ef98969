"""The due times of `cron` and `every`. All times are milliseconds since 1970."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import ClassVar, Literal, TypeAlias
from zoneinfo import ZoneInfo

from cronsim import CronSim

_SECOND, _MINUTE = timedelta(seconds=1), timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class Every:
    """Due at each multiple of an interval after `since`."""

    kind: ClassVar[Literal["every"]] = "every"
    ms: int

    def latest(self, since: int, now: int) -> int | None:
        """The last due time after `since` that is not after `now`."""
        due = now - (now - since) % self.ms
        return due if due > since else None

    def next(self, since: int, now: int) -> int | None:
        """The first due time after both `since` and `now`."""
        return (self.latest(since, now) or since) + self.ms


@dataclass(frozen=True, slots=True)
class Cron:
    """Due whenever the zone's clocks first reach a time that the expression names.

    So a time that daylight saving skips is due at the end of the gap, and one that it repeats is
    due once. `cronsim` has that rule only for some expressions, so it is given no zone.
    """

    kind: ClassVar[Literal["cron"]] = "cron"
    expression: str
    zone: ZoneInfo

    def latest(self, since: int, now: int) -> int | None:
        local = datetime.fromtimestamp(now // 1000, self.zone)
        # In a repeated hour, the clocks have already shown times that are later than this one.
        repeated = timedelta(seconds=local.timestamp() - local.replace(fold=0).timestamp())
        earlier = self._due_times(local + repeated + _SECOND, reverse=True)
        due = next((due for due in earlier if due <= now), since)
        return due if due > since else None

    def next(self, since: int, now: int) -> int | None:
        after = max(since, now)
        later = self._due_times(datetime.fromtimestamp(after // 1000, self.zone))
        return next((due for due in later if due > after), None)

    def _due_times(self, start: datetime, *, reverse: bool = False) -> Iterator[int]:
        for named in CronSim(self.expression, start.replace(tzinfo=None), reverse):
            local = named.replace(tzinfo=self.zone, fold=0)
            while local.astimezone(UTC).astimezone(self.zone) != local:
                local += _MINUTE
            yield int(local.timestamp()) * 1000


Timer: TypeAlias = Cron | Every
