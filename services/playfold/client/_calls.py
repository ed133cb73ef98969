"""Describes a request and how to read its reply, for both clients. Nothing here does I/O."""

import json
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import quote, urlencode

import httpx

from playfold.client._errors import unsendable
from playfold.client._results import R, read

T = TypeVar("T")

NewEvent = Mapping[str, Any] | bytes

EVENT_STREAM = "text/event-stream"

# The longest path and query that both httpx and the gateway's HTTP parser accept.
_MAX_TARGET = 65_000


@dataclass(frozen=True, slots=True)
class Call(Generic[T]):
    method: str
    target: str
    read: Callable[[httpx.Response], T]
    body: bytes | None = None
    idempotent: bool = True
    """Whether sending it twice has the same effect as sending it once."""
    rerun: "Callable[[], Call[T]] | None" = None
    """Makes the call again with a new run id, to retry a run that was recorded as refused."""
    if_none_match: str | None = None
    """The ETag of the caller's cached copy. The reply may then be a 304."""
    wait: float = 0
    """The seconds that the server is asked to hold its reply back."""
    stream: bool = False
    """Whether it asks for server-sent events. Whoever reads those closes the reply."""
    last_event_id: int | None = None


@dataclass(frozen=True, slots=True)
class Pages(Generic[R]):
    route: str
    item: type[R]
    parameters: Mapping[str, object]
    limit: int | None = None
    """How many items to give in all."""
    shared: tuple[str, ...] = ()
    """Fields of the page, such as its position, that are copied into each of its items."""

    def page(self, cursor: str | None) -> Call[tuple[list[R], str | None]]:
        return Call("GET", target(self.route, {**self.parameters, "cursor": cursor}), self._read)

    def _read(self, reply: httpx.Response) -> tuple[list[R], str | None]:
        page = reply.json()
        shared = {name: page[name] for name in self.shared}
        return [read(self.item, item | shared) for item in page["items"]], page["next_cursor"]


def reading(result: type[R]) -> Callable[[httpx.Response], R]:
    return lambda reply: read(result, reply.json())


def route(*steps: str) -> str:
    """Builds a URL path. Refuses a name that would add or remove a path segment."""
    for step in steps:
        if "/" in step or not step.strip("."):
            raise unsendable(f"{step!r} is not a valid name.")
    return "/v1/" + "/".join(quote(step, errors="replace") for step in steps)


def target(path: str, parameters: Mapping[str, object]) -> str:
    given = {
        name: json.dumps(value) if isinstance(value, bool) else value
        for name, value in parameters.items()
        if value is not None
    }
    whole = f"{path}?{urlencode(given, errors='replace')}" if given else path
    if len(whole) > _MAX_TARGET:
        raise unsendable(f"The URL would have {len(whole):,} characters; {_MAX_TARGET:,} fit.")
    return whole


def fields(**given: object) -> bytes:
    """A JSON body without the fields that are None, so that the server's defaults apply."""
    return encode({k: v for k, v in given.items() if v is not None}, "The request")


def encode(value: object, what: str) -> bytes:
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError, RecursionError) as error:
        raise unsendable(f"{what} is not JSON: {error}.") from None
    return text.encode(errors="backslashreplace")  # Which is how JSON writes a lone surrogate.


def with_ids(events: NewEvent | Iterable[NewEvent]) -> bytes:
    """A request's body in which every event has an id, so that it is safe to send again."""
    if isinstance(events, Mapping | bytes | str):
        return _with_id(events, "The event")
    texts = (_with_id(event, f"The event at index {n}") for n, event in enumerate(events))
    return b"[%b]" % b",".join(texts)


def _with_id(event: object, what: str) -> bytes:
    if isinstance(event, Mapping):
        return encode(dict(event) if _has_id(event) else {**event, "id": new_id()}, what)
    if not isinstance(event, bytes):
        raise unsendable(f"{what} is of type {type(event).__name__}. Give a mapping, or bytes.")
    try:
        members = json.loads(event.decode(), parse_int=float)
    except (ValueError, RecursionError) as error:
        raise unsendable(f"{what} is not JSON: {error}.") from None
    if not isinstance(members, dict) or not members:
        raise unsendable(f"{what} is not a JSON object with a type and a source.")
    # The rest is not re-encoded, so that its numbers keep all their digits.
    return (
        event if _has_id(members) else b'%b,"id":"%b"}' % (event.rstrip()[:-1], new_id().encode())
    )


def _has_id(event: Mapping[Any, Any]) -> bool:
    return any(event.get(name) is not None for name in ("id", "ID", "Id", "iD"))


def new_id() -> str:
    return str(uuid.uuid4())
