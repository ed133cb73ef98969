"""Errors as a workflow sees them, and the rejection that an uncaught one becomes."""

from dataclasses import dataclass
from typing import Literal

from playfold.agents.workflows.effects import Refused, Rejection
from playfold.engine.documents.flaws import shorten

Standard = Literal["configuration", "validation", "expression", "timeout", "communication"]

MAX_TEXT_CHARACTERS = 2_000

_TYPES = "https://serverlessworkflow.io/spec/1.0.0/errors/"
_STATUS_OF_REASON = {
    **dict.fromkeys(("invalid_input", "bad_request", "content_too_large"), 400),
    "unauthenticated": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "unavailable": 503,
}


@dataclass(eq=False)
class Raised(Exception):
    """An error in a workflow's run, which a `catch` may handle."""

    type: str
    status: int
    title: str | None
    detail: str | None
    instance: str | None = None
    kind: str | None = None
    step: str | None = None
    """The task that raised it. The interpreter sets this, and `instance` if that is unset."""
    final: bool = False
    """The run is over a limit, so no `catch` may keep it going."""

    def fields(self) -> dict[str, str | int]:
        names = ("type", "status", "title", "detail", "instance", "kind")
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def __str__(self) -> str:
        text = (self.title or self.type).removesuffix(".")
        if self.step:
            text += f", at the step {self.step}"
        if self.detail:
            text += f": {self.detail}"
        return f"{text.removesuffix('.')}."

    def rejection(self) -> Rejection:
        if 400 <= self.status < 500 and self.status not in (408, 429):
            return Rejection("invalid_input", None, str(self))
        return Rejection("unavailable", self.kind, str(self))


def standard(type: Standard, title: str, detail: str, *, final: bool = False) -> Raised:
    """An error of one of Serverless Workflow's standard types."""
    status = 408 if type == "timeout" else 400
    return Raised(_TYPES + type, status, title, storable(detail), final=final)


def call_error(target: str, refused: Refused) -> Raised:
    status = _STATUS_OF_REASON.get(refused.reason, 500)
    title = f"The run of {target} {'failed' if status == 500 else 'was rejected'}"
    return Raised(_TYPES + "communication", status, title, refused.detail, kind=refused.kind)


def storable(text: str) -> str:
    """Shortens a text, and escapes lone surrogates, which UTF-8 can't hold."""
    return shorten(text.encode(errors="backslashreplace").decode(), MAX_TEXT_CHARACTERS)
