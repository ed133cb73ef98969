"""Refusals. Each carries its HTTP status, and the fields that all clients show."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from http import HTTPStatus
from typing import Any, ClassVar, Literal, Self

ConflictKind = Literal[
    "stalled", "unworkable", "taken", "limit", "retired", "stale", "cancelled", "trimmed"
]
UnavailableKind = Literal["rebuilding", "behind", "starting", "kafka", "busy", "sandbox", "model"]


@dataclass(frozen=True, slots=True)
class Cause:
    """One thing that is wrong, and where: a JSON pointer, or a place in a document."""

    detail: str
    pointer: str | None = None
    line: int | None = None
    column: int | None = None

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


class Problem(Exception):
    """A refusal in the sense of RFC 9457."""

    status: ClassVar[int] = 500
    reason: ClassVar[str] = "internal"
    kind: str | None = None
    run_id: str | None = None
    """Set if a run ended with this problem."""

    def __init__(self, detail: str, errors: Sequence[Cause] = ()) -> None:
        super().__init__(detail)
        self.detail = detail
        self.errors = tuple(errors)

    def as_json(self) -> dict[str, Any]:
        body: dict[str, Any] = {
            "type": f"urn:playfold:problem:{self.reason}",
            "title": HTTPStatus(self.status).phrase,
            "status": self.status,
            "detail": self.detail,
            "reason": self.reason,
        }
        if self.kind:
            body["kind"] = self.kind
        if self.run_id:
            body["run_id"] = self.run_id
        if self.errors:
            body["errors"] = [cause.as_json() for cause in self.errors]
        return body


class BadRequest(Problem):
    status, reason = 400, "bad_request"


class Unauthenticated(Problem):
    status, reason = 401, "unauthenticated"


class Forbidden(Problem):
    status, reason = 403, "forbidden"


class NotFound(Problem):
    status, reason = 404, "not_found"


class MethodNotAllowed(Problem):
    status, reason = 405, "bad_request"


class Conflict(Problem):
    """Asking again changes nothing until someone changes the playbook."""

    status, reason = 409, "conflict"

    def __init__(self, kind: ConflictKind, detail: str, errors: Sequence[Cause] = ()) -> None:
        super().__init__(detail, errors)
        self.kind = kind


class ContentTooLarge(Problem):
    status, reason = 413, "content_too_large"


class UnsupportedMediaType(Problem):
    status, reason = 415, "unsupported_media_type"


class InvalidInput(Problem):
    status, reason = 422, "invalid_input"

    @classmethod
    def at(cls, pointer: str, rule: str) -> Self:
        """Refuses one field, named by its JSON pointer."""
        return cls(rule, [Cause(rule, pointer)])


class Unavailable(Problem):
    """Worth asking again shortly."""

    status, reason = 503, "unavailable"

    def __init__(self, kind: UnavailableKind, detail: str) -> None:
        super().__init__(detail)
        self.kind = kind


_BY_REASON = {kind.reason: kind for kind in (NotFound, ContentTooLarge, InvalidInput)}


def refusal(reason: str, kind: Any, detail: str, causes: Sequence[Cause] = ()) -> Problem:
    """The problem that ended a run, from the fields that its record keeps."""
    if reason == Unavailable.reason:
        return Unavailable(kind, detail)
    if reason == Conflict.reason:
        return Conflict(kind, detail, causes)
    return _BY_REASON.get(reason, Problem)(detail, causes)


class CannotStart(Exception):
    """A process cannot do its work at all. The message tells the operator the remedy."""


def quoted(text: str, limit: int = 80) -> str:
    """Someone's text as it may appear in a message: short, and with control characters escaped."""
    return repr(text if len(text) <= limit else text[:limit] + "…")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
