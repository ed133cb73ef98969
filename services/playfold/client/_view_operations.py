"""The operations that read views, for both clients."""

from collections.abc import Iterable
from typing import Any, Literal
from urllib.parse import unquote

import httpx

from playfold.client._calls import Call, Pages, encode, fields, reading, route, target
from playfold.client._results import Answer, AnswerBatch, Key, KeyView, Row, Sample, Standing
from playfold.client._watching import Watch

_MAX_PAGE = 1000


def answer(
    playbook: str,
    name: str,
    *,
    input: Any = None,
    after: int | Literal["now"] | None = None,
    previous: bool = False,
    min_version: int | None = None,
    max_age: float | None = None,
) -> Call[Answer]:
    """A recall function's output, recording nothing. `max_age` is in seconds."""
    freshness = _freshness(after, previous, min_version, max_age)
    return Call("GET", _answer_target(playbook, name, input, freshness), _read_answer)


def watch(
    playbook: str,
    name: str,
    *,
    input: Any = None,
    after: int | Literal["now"] | None = None,
    previous: bool = False,
    min_version: int | None = None,
    max_age: float | None = None,
) -> Watch:
    """Yields the answer whenever it changes. A temporary refusal is yielded, not raised."""
    freshness = _freshness(after, previous, min_version, max_age)
    return Watch(_answer_target(playbook, name, input, freshness))


def answers(
    playbook: str,
    name: str,
    inputs: Iterable[Any],
    *,
    after: int | Literal["now"] | None = None,
    previous: bool = False,
    min_version: int | None = None,
    max_age: float | None = None,
) -> Call[AnswerBatch]:
    """The outputs for up to 1,000 inputs, all at one position."""
    path = route("playbooks", playbook, "views", name, "answers")
    whole = target(path, _freshness(after, previous, min_version, max_age))
    return Call("POST", whole, reading(AnswerBatch), fields(inputs=list(inputs)))


def list_rows(
    playbook: str,
    name: str,
    *,
    prefix: str | None = None,
    from_key: str | None = None,
    to_key: str | None = None,
    order: Literal["key", "-key", "rank", "-rank"] = "key",
    limit: int | None = None,
    after: int | Literal["now"] | None = None,
    previous: bool = False,
    min_version: int | None = None,
    max_age: float | None = None,
) -> Pages[Row]:
    """A keyed view's keys with their views: all that are in the range, or the first `limit`."""
    search = {
        "prefix": prefix,
        "from": from_key,
        "to": to_key,
        "order": order,
        "limit": _MAX_PAGE if limit is None else min(limit, _MAX_PAGE),
        **_freshness(after, previous, min_version, max_age),
    }
    path = route("playbooks", playbook, "views", name, "rows")
    return Pages(path, Row, search, limit, shared=("version", "position", "age_ms", "partial"))


def standing(playbook: str, name: str) -> Call[Standing]:
    """Whether a view can answer, and how far it has read."""
    return Call("GET", route("playbooks", playbook, "views", name), reading(Standing))


def list_standings(playbook: str) -> Pages[Standing]:
    """The standing of each of a playbook's views, by name."""
    return Pages(route("playbooks", playbook, "views"), Standing, {})


def list_keys(
    playbook: str,
    name: str,
    *,
    prefix: str | None = None,
    max_age: float | None = None,
    page_size: int | None = None,
) -> Pages[Key]:
    """The keys of a keyed view, in the order of their bytes."""
    path = route("playbooks", playbook, "views", name, "keys")
    return Pages(path, Key, {"prefix": prefix, "_max_age": max_age, "limit": page_size})


def get_key(playbook: str, name: str, key: str, *, max_age: float | None = None) -> Call[KeyView]:
    """The state that a keyed view stores for one key. Raises `NotFound` for an unknown key."""
    path = route("playbooks", playbook, "views", name, "key")
    return Call("GET", target(path, {"key": key, "_max_age": max_age}), reading(KeyView))


def list_samples(playbook: str, name: str) -> Pages[Sample]:
    """A view's rate and lag over the last five minutes, oldest first."""
    return Pages(route("playbooks", playbook, "views", name, "samples"), Sample, {})


def get_view_metrics(playbook: str) -> Call[str]:
    """The values that a playbook's recall functions declare as `metrics`, in Prometheus' format."""
    return Call("GET", route("playbooks", playbook, "metrics"), lambda reply: reply.text)


def _answer_target(playbook: str, name: str, input: Any, freshness: dict[str, object]) -> str:
    parameters = {"_input": None if input is None else encode(input, "The input"), **freshness}
    return target(route("playbooks", playbook, "views", name, "answer"), parameters)


def _freshness(
    after: int | str | None, previous: bool, min_version: int | None, max_age: float | None
) -> dict[str, object]:
    return {
        "_after": after,
        "_previous": previous or None,
        "_min_version": min_version,
        "_max_age": max_age,
    }


def _read_answer(reply: httpx.Response) -> Answer:
    unknown_key = reply.headers.get("Playfold-Unknown-Key")
    return Answer(
        output=reply.json(),
        version=int(reply.headers["Playfold-Version"]),
        position=int(reply.headers["Playfold-Position"]),
        age_ms=int(reply.headers["Playfold-Age-Ms"]),
        partial=reply.headers.get("Playfold-Partial") == "true",
        unknown_key=None if unknown_key is None else unquote(unknown_key),
    )
