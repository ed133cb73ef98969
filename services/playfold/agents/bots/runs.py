"""Which runs are open, and which have read outside text.

These commands outnumber all others, so they have their own topic, with limited retention. That is
longer than a token lives, and Kafka deletes the oldest records first, so a reader that sees a run's
`OpenRun` also sees its `MarkRun`.
"""

from dataclasses import dataclass, field
from typing import Literal

from playfold.agents.bots.commands import Command, Mark
from playfold.platform.formats import Formats
from playfold.platform.problems import NotFound, quoted

Trigger = Literal["user", "routine", "webhook", "run_finished", "task", "issue"]

_TRUSTED_TRIGGERS = ("user", "routine")
_ENDED_KEPT = 10


class RunCommand(Command, frozen=True, kw_only=True):
    run: str
    generation: int = 0
    """The bot's generation, so that a deleted bot's runs do not pass to a new one of its name."""


class OpenRun(RunCommand, frozen=True, kw_only=True):
    trigger: Trigger
    outside: bool
    token_sha256: str
    expires: int
    partition: int
    start: int
    """With `partition`, where the run's recording begins on the runs topic."""


class MarkRun(RunCommand, frozen=True, kw_only=True):
    tool: str | None = None


class EndRun(RunCommand, frozen=True, kw_only=True):
    end: int


RUN_COMMANDS: Formats[Command] = Formats("bot-runs", [OpenRun, MarkRun, EndRun])


@dataclass(slots=True)
class Run:
    opened: OpenRun
    order: int
    mark: Mark | None
    """Set once the run has read outside text, and never cleared."""
    end: int | None = None
    """The position after its last record."""

    @property
    def id(self) -> str:
        return self.opened.run

    @property
    def outside(self) -> bool:
        return self.mark is not None


@dataclass(slots=True)
class Runs:
    """The runs of one bot."""

    open: dict[str, Run] = field(default_factory=dict)
    """The open runs, by the SHA-256 of their token."""
    ended: list[Run] = field(default_factory=list)
    """The last ended runs that a user or a routine started, in the order of their starts."""
    last_unmarked: int = 0
    """The start time of the latest run that ended without reading outside text."""
    _opened: int = 0

    def find(self, id: str) -> Run:
        for run in reversed(self.open.values()):
            if run.id == id:
                return run
        raise NotFound(f"The bot has no open run {quoted(id)}. It may have ended.")

    def apply(self, command: Command) -> None:
        match command:
            case OpenRun():
                self.expire(command.time)
                self._opened += 1
                self.open[command.token_sha256] = Run(command, self._opened, _first_mark(command))
            case MarkRun():
                run = self.find(command.run)
                run.mark = run.mark or Mark("tool", command.tool)
            case EndRun():
                run = self.open.pop(self.find(command.run).opened.token_sha256)
                run.end = command.end
                if run.opened.trigger in _TRUSTED_TRIGGERS:
                    self.ended = sorted([*self.ended, run], key=lambda r: r.order)[-_ENDED_KEPT:]
                if not run.outside:
                    self.last_unmarked = max(self.last_unmarked, run.opened.time)

    def expire(self, now: int) -> None:
        while self.open and (oldest := next(iter(self.open.values())).opened).expires <= now:
            del self.open[oldest.token_sha256]


def _first_mark(opened: OpenRun) -> Mark | None:
    if opened.trigger not in _TRUSTED_TRIGGERS:
        return Mark("trigger", opened.trigger)
    return Mark("host", None) if opened.outside else None
