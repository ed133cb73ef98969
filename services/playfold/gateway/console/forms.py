"""What visitors type: posted forms, only from the console's own pages, and search fields."""

import json
import re
from contextlib import suppress
from urllib.parse import parse_qsl

from fastapi import Request

from playfold.platform.http.bodies import read_bytes
from playfold.platform.problems import BadRequest, Forbidden, UnsupportedMediaType

MAX_FORM_BYTES = 1 << 20
"""Room for a bot's longest instructions, with every byte percent-encoded."""
_MAX_FIELDS = 256
"""Room for as many memories as a bot's page lists together."""
_MEDIA = "application/x-www-form-urlencoded"

# Includes the direction marks and zero-width spaces that copying from a page can bring along.
_SPACES = " \t\r\n\u00a0\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
_OFFSET = re.compile(r"#?\s?([0-9]+|[0-9]{1,3}(?:[,_\s][0-9]{3})+)")


def require_own_page(request: Request) -> None:
    """Refuses cross-site posts, by headers that a page cannot set. So replicas share no secret.

    Browsers send Sec-Fetch-Site to HTTPS and loopback addresses, and it stays true whatever a proxy
    does to Host and the scheme. Elsewhere they send only Origin.
    """
    headers = request.headers
    if "sec-fetch-site" in headers:
        own = headers["sec-fetch-site"] == "same-origin"
    else:
        host = headers.get("host", "")
        own = headers.get("origin") in (f"http://{host}", f"https://{host}")
    if not own:
        raise Forbidden(
            "This form did not come from the console's own pages, so nothing was changed. "
            "If it did, have the proxy in front of the gateway pass on the Host header."
        )


async def read_form(request: Request) -> dict[str, str]:
    if request.headers.get("content-type", _MEDIA).partition(";")[0].strip().lower() != _MEDIA:
        raise UnsupportedMediaType(f"Send the form as {_MEDIA}.")
    raw = await read_bytes(request, MAX_FORM_BYTES)
    try:
        pairs = parse_qsl(raw.decode(), True, errors="strict", max_num_fields=_MAX_FIELDS)
    except ValueError:
        raise BadRequest(f"A form is UTF-8, and has at most {_MAX_FIELDS} fields.") from None
    # A browser sends every line break as CRLF.
    return {name: text.replace("\r\n", "\n") for name, text in pairs}


def search_text(typed: str | None) -> str | None:
    """Strips surrounding spaces. Text in double quotes is read as a JSON string, to keep them."""
    text = (typed or "").strip(_SPACES)
    if text.startswith('"'):
        with suppress(ValueError):
            text = json.loads(text)
    return text or None


def search_offset(typed: str | None) -> str | None:
    """Takes `#1,234` as pages write it. Anything else is left for the operation to refuse."""
    text = search_text(typed)
    match = _OFFSET.fullmatch(text or "")
    return re.sub("[^0-9]", "", match[1]) if match else text
