"""Reads a request of plain JSON, whose event attributes come from its URL and delivery headers."""

from collections.abc import Mapping
from urllib.parse import parse_qsl, unquote_to_bytes

from playfold.engine.events.event import MAX_EVENT_BYTES
from playfold.engine.events.media import Media, media_of
from playfold.platform.problems import (
    BadRequest,
    ContentTooLarge,
    InvalidInput,
    UnsupportedMediaType,
    quoted,
)

URL_ATTRIBUTES = ("type", "source", "subject", "id")
MAX_URL_ATTRIBUTE_BYTES = 1024

FORM = "application/x-www-form-urlencoded"
_FORM_FIELD = b"payload="
# Percent-encoding makes at most three bytes of one.
_MAX_FORM_BYTES = len(_FORM_FIELD) + 3 * MAX_EVENT_BYTES

# Headers that stay the same when a sender retries a delivery, and so can serve as the event's id.
# They are those of GitHub, of Standard Webhooks, and of GitLab and others.
_DELIVERY_IDS = ("x-github-delivery", "webhook-id", "idempotency-key")


def attributes_in_url(query: bytes) -> dict[str, bytes]:
    """The attributes that a query string gives, percent-decoded. Empty if it gives none."""
    found: dict[str, bytes] = {}
    # Latin-1 keeps each byte, so that one that is not UTF-8 is refused and not replaced.
    for name, text in parse_qsl(query.decode("latin-1"), True, encoding="latin-1"):
        if name in URL_ATTRIBUTES:
            value = _checked(name, text.encode("latin-1"))
            if found.setdefault(name, value) != value:
                raise InvalidInput.at(f"/{name}", f"The URL gives two values for {name}.")
    for name in ("type", "source"):
        if found and name not in found:
            raise InvalidInput.at(
                f"/{name}",
                f"The URL has no {name}. For plain JSON it needs both type and source, "
                "and for a CloudEvent none of type, source, subject and id.",
            )
    return found


def _checked(name: str, value: bytes) -> bytes:
    if not 0 < len(value) <= MAX_URL_ATTRIBUTE_BYTES:
        rule = f"The {name} in the URL must be 1 to {MAX_URL_ATTRIBUTE_BYTES:,} bytes long."
        raise InvalidInput.at(f"/{name}", rule)
    try:
        value.decode()
    except UnicodeDecodeError:
        raise InvalidInput.at(f"/{name}", f"The {name} in the URL is not UTF-8.") from None
    return value


def attributes_of_delivery(headers: Mapping[str, bytes]) -> dict[str, bytes]:
    """The attributes that a webhook sender's own headers give. The names are in lower case."""
    found = {}
    if id := next(filter(None, map(headers.get, _DELIVERY_IDS)), None):
        found["id"] = id
    # One URL gets every kind of GitHub's events, and their bodies do not say which they are.
    if kind := headers.get("x-github-event"):
        found["githubevent"] = kind
    return found


def json_in_body(body: bytes, content_type: str) -> bytes:
    """The body, or the one field of a form as GitHub sends it. The caller checks the JSON."""
    if content_type == FORM and body.startswith(_FORM_FIELD) and b"&" not in body:
        if len(body) > _MAX_FORM_BYTES:
            raise ContentTooLarge(
                f"The form is {len(body):,} bytes, and an event is at most {MAX_EVENT_BYTES:,}."
            )
        body = unquote_to_bytes(body.removeprefix(_FORM_FIELD).replace(b"+", b" "))
    elif media_of(content_type) not in (Media.JSON, Media.UNSTATED):
        raise UnsupportedMediaType(
            "With type and source in the URL, send application/json, or a form whose only field "
            f"is payload. This body is {quoted(content_type)}."
        )
    if not body:
        raise BadRequest("The body is empty. Send the event's data as JSON, or null for none.")
    return body
