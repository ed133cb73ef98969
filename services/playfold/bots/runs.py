"""Which runs are open, and which have read outside text.

These commands outnumber all others, so they have a topic that expires. It keeps them for longer
than a token lives, and loses the oldest first: whoever reads a run's opening reads its mark too.
"""

from dataclasses import dataclass, field
from typing import Literal

from playfold.bots.commands import Command
from playfold.formats import Formats
from playfold.problems import NotFound, quoted

Trigger = Literal["user", "routine", "webhook", "run_finished", "task", "issue"]

_INSIDE = ("user", "routine")
_ENDED_KEPT = 10


class OpenRun(Command, frozen=True):
    run: str
    trigger: Trigger
    outside: bool
    token_sha256: str
    expires: int
    partition: int
    start: int


class MarkRun(Command, frozen=True):
    run: str


class EndRun(Command, frozen=True):
    run: str
    end: int


RUN_COMMANDS: Formats[Command] = Formats("bot-runs", [OpenRun, MarkRun, EndRun])


@dataclass(slots=True)
class Run:
    opened: OpenRun
    order: int
    outside: bool
    """Whether it has read outside text. Nothing sets this back."""
    end: int | None = None
    """The position after its last record."""

    @property
    def id(self) -> str:
        return self.opened.run


@dataclass(slots=True)
class Runs:
    """Of one bot."""

    open: dict[str, Run] = field(default_factory=dict)
    """By the SHA-256 of their token."""
    ended: list[Run] = field(default_factory=list)
    """The last that a user or a routine started, by their start."""
    last_unmarked: int = 0
    """When the latest run began that has ended with no mark."""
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
                outside = command.outside or command.trigger not in _INSIDE
                self.open[command.token_sha256] = Run(command, self._opened, outside)
            case MarkRun():
                self.find(command.run).outside = True
            case EndRun():
                run = self.open.pop(self.find(command.run).opened.token_sha256)
                run.end = command.end
                if run.opened.trigger in _INSIDE:
                    self.ended = sorted([*self.ended, run], key=lambda r: r.order)[-_ENDED_KEPT:]
                if not run.outside:
                    self.last_unmarked = max(self.last_unmarked, run.opened.time)

    def expire(self, now: int) -> None:
        while self.open and (oldest := next(iter(self.open.values())).opened).expires <= now:
            del self.open[oldest.token_sha256]
