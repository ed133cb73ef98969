"""What comes back from a model."""

from dataclasses import dataclass

MAX_OUTPUT_BYTES = 256 << 10
"""As much as an input may be, so that any output can be handed on."""


@dataclass(frozen=True, slots=True)
class Usage:
    """The tokens of every request that was answered, including replies rejected as bad JSON."""

    input_tokens: int = 0
    output_tokens: int = 0
    requests: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.requests + other.requests,
        )


@dataclass(slots=True)
class Tally:
    """A call's cost so far. The caller owns this object, so it has the cost after a failure too."""

    usage: Usage = Usage()
    finish_reason: str | None = None
    """Why the last reply ended."""


@dataclass(frozen=True, slots=True)
class Completion:
    output: bytes
    """JSON: a string, if the function's format is `text`."""
    model: str
    """`provider/model`, by the name that the provider gave in its reply."""


@dataclass(frozen=True, slots=True)
class ReplayOutcome:
    """How a replay ended. The tool calls that it made are in its `ReplayTools`."""

    output: str
    unfinished: str | None = None
    """Why it was stopped, if it was."""
