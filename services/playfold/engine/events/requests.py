"""Turns a publish request into Kafka records. One bad event refuses the whole request."""

import re
from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from urllib.parse import unquote_to_bytes

from playfold.engine.events.binary_mode import attribute_name, attributes_in, mode_of
from playfold.engine.events.envelope import Unpacked
from playfold.engine.events.event import MAX_EVENT_BYTES, NotJson, TooLarge, Unreadable
from playfold.engine.events.media import ANY_EVENT_FORMAT, BATCH_JSON, STRUCTURED_JSON
from playfold.engine.events.outgoing import (
    STRUCTURED_HEADER,
    Outgoing,
    refuse_announced,
    refuse_reserved,
    stated_id,
    with_defaults,
)
from playfold.engine.events.reader import unpack_any
from playfold.engine.events.splitter import BadEventFile, OversizedValue, Splitter
from playfold.engine.events.structured_mode import unpack_structured
from playfold.engine.events.webhooks import attributes_in_url, attributes_of_delivery, json_in_body
from playfold.platform.json_pointer import to_pointer
from playfold.platform.problems import (
    BadRequest,
    Cause,
    ContentTooLarge,
    InvalidInput,
    Problem,
    UnsupportedMediaType,
    quoted,
)

MAX_REQUEST_BYTES = 16 << 20
MAX_REQUEST_EVENTS = 100_000

_quoted_string = re.compile(rb'"([^"\\]*(?:\\.[^"\\]*)*)"').fullmatch
_QUOTED_PAIR = re.compile(rb"\\(.)")

_PROBLEMS: dict[type[Exception], type[Problem]] = {
    NotJson: BadRequest,
    BadEventFile: BadRequest,
    TooLarge: ContentTooLarge,
    OversizedValue: ContentTooLarge,
    Unreadable: InvalidInput,
}


def records_from_request(
    headers: Sequence[tuple[bytes, bytes]],
    body: bytes,
    *,
    query: bytes = b"",
    caller: str,
    time: str,
    new_id: Callable[[], str],
    is_definition: Callable[[str], bool] = lambda _: False,
) -> list[Outgoing]:
    """Returns the request's records, or raises a `Problem` that names the first bad event.

    `query` is the URL's query string. If it gives attributes, the body is one event's data. `time`
    is stored in each event that has none, if it fits within the size limit. `is_definition` says
    whether a `run_*` event's subject is a definition of the playbook.
    """
    if len(body) > MAX_REQUEST_BYTES:
        raise ContentTooLarge(
            f"The request is {len(body):,} bytes, and the limit is {MAX_REQUEST_BYTES:,}."
        )
    named = [(name.lower().decode("latin-1"), value) for name, value in headers]
    if dict(named).get("content-encoding", b"").lower() not in (b"", b"identity"):
        raise UnsupportedMediaType("A compressed body is not read. Send no Content-Encoding.")
    try:
        binary, content_type = mode_of(named)
    except Unreadable as error:
        raise _problem(error, error.cause) from None
    if in_url := attributes_in_url(query):
        if binary or content_type.startswith(ANY_EVENT_FORMAT):
            raise InvalidInput(
                "The headers say that this request is a CloudEvent, which has its own attributes."
                " Take type, source, subject and id out of the URL."
            )
        attributes = attributes_of_delivery(dict(named)) | in_url
        as_headers = [(f"ce-{name}", value) for name, value in attributes.items()]
        as_headers.append(("content-type", b"application/json"))
        data = json_in_body(body, content_type)
        return [_binary_record(as_headers, data, caller, time, new_id, is_definition)]
    if binary:
        return [_binary_record(_decoded(named), body, caller, time, new_id, is_definition)]
    if content_type not in (STRUCTURED_JSON, BATCH_JSON, "application/json", ""):
        raise UnsupportedMediaType(
            f"The content type {quoted(content_type)} needs the headers ce-type and ce-source."
            f" Without them, send application/json, {STRUCTURED_JSON} or {BATCH_JSON}."
        )
    return [
        _structured_record(index, text, caller, time, new_id, is_definition)
        for index, text in _events_in_body(body, content_type)
    ]


def _decoded(headers: list[tuple[str, bytes]]) -> list[tuple[str, bytes]]:
    """The headers that carry attributes, decoded as CloudEvents' HTTP binding says."""
    return [
        (name, value if name == "content-type" else unquote_to_bytes(_unquoted(value)))
        for name, value in headers
        if attribute_name(name) not in (None, "caller")
    ]


def _unquoted(value: bytes) -> bytes:
    """The content of an HTTP quoted-string. Quotes in any other value are part of its text."""
    value = value.strip(b" \t")
    match = _quoted_string(value)
    return _QUOTED_PAIR.sub(rb"\1", match[1]) if match else value


def _binary_record(
    headers: list[tuple[str, bytes]],
    body: bytes,
    caller: str,
    time: str,
    new_id: Callable[[], str],
    is_definition: Callable[[str], bool],
) -> Outgoing:
    attributes: dict[str, str] = {}
    try:
        attributes = attributes_in(headers)
        complete = {"specversion": "1.0", **attributes, "caller": caller}
        if "id" not in complete:
            complete["id"] = new_id()
        if "time" not in complete:
            timed = complete | {"time": time}
            if len(body) + len("".join([*timed, *timed.values()]).encode()) <= MAX_EVENT_BYTES:
                complete = timed
        stored = [
            ("content-type" if name == "datacontenttype" else f"ce_{name}", text.encode())
            for name, text in complete.items()
        ]
        if not mode_of(stored)[0]:
            # The body would then be read as the event, with a caller of its own choosing.
            raise Unreadable("the datacontenttype names an event format", "datacontenttype")
        _refuse_forgery(unpack_any(stored, body, None), is_definition)
    except Unreadable as error:
        raise _problem(error, error.cause, None, attributes.get("id"), error.member) from None
    return Outgoing(stored, body or None)


def _structured_record(
    index: int | None,
    text: bytes,
    caller: str,
    time: str,
    new_id: Callable[[], str],
    is_definition: Callable[[str], bool],
) -> Outgoing:
    try:
        value = with_defaults(text, new_id, caller, time)
        _refuse_forgery(unpack_structured(value, None), is_definition)
    except Unreadable as error:
        raise _problem(error, error.cause, index, stated_id(text), error.member) from None
    return Outgoing([STRUCTURED_HEADER], value)


def _refuse_forgery(event: Unpacked, is_definition: Callable[[str], bool]) -> None:
    """Refuses an event that a fold would take for one of Playfold's own."""
    envelope, extensions = event
    refuse_announced(envelope)
    if envelope.type.startswith("run_") and envelope.subject and is_definition(envelope.subject):
        raise Unreadable(
            f"the subject {quoted(envelope.subject)} is a definition of this playbook, "
            f"so only Playfold itself records its {quoted(envelope.type)}",
            "subject",
        )
    refuse_reserved(envelope, extensions)


def _events_in_body(body: bytes, content_type: str) -> Iterator[tuple[int | None, bytes]]:
    """Yields each event's index in the batch (None for a single event) and its JSON."""
    splitter = Splitter(BytesIO(body))
    index = None
    try:
        first = splitter.peek()
        if (first, content_type) in ((b"[", STRUCTURED_JSON), (b"{", BATCH_JSON)):
            raise InvalidInput(f"Send one event as {STRUCTURED_JSON}, and a list as {BATCH_JSON}.")
        if first == b"[":
            index = 0
            for _, text in splitter.items():
                if index == MAX_REQUEST_EVENTS:
                    raise ContentTooLarge(f"A request holds at most {MAX_REQUEST_EVENTS:,} events.")
                yield index, text
                index += 1  # noqa: SIM113 (it must name an event that fails to be split off)
            index = None
        else:
            yield None, splitter.value()[1]
        if splitter.peek():
            raise splitter.unexpected("the end (several events go in an array)")
    except BadEventFile as error:
        raise _problem(error, str(error), index) from None


def _problem(
    error: Exception,
    cause: str,
    index: int | None = None,
    id: str | None = None,
    member: str | None = None,
) -> Problem:
    event = "The event" if index is None else f"The event at index {index}"
    pointer = "" if index is None else f"/{index}"
    if id:
        event += f" with the id {quoted(id)}"
    if member and len(member) <= 80:
        pointer += to_pointer([member])
    return _PROBLEMS[type(error)](
        f"{event} is refused: {cause}.", errors=[Cause(cause, pointer=pointer)]
    )
