"""Converts an event's data from bytes to JSON, a string or base64, by its content type."""

import re
from base64 import b64encode
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from email.message import Message
from functools import lru_cache

from msgspec import Raw

from playfold.engine.events.envelope import Envelope
from playfold.engine.events.event import NotJson, Unreadable
from playfold.engine.events.framing import Schemas, prefixed_frame
from playfold.engine.events.json_text import checked_value, encode
from playfold.engine.events.media import Media, media_of

# The content types under which a leading zero byte is taken for Schema Registry framing.
# Confluent's serializers set no content type, and some frameworks then claim JSON, which never
# begins with a zero. Any other type is believed, since many file formats do begin with one.
_MAY_BE_FRAMED = (Media.UNSTATED, Media.SERIALIZED, Media.JSON)
# A fixed list, because the codecs that Python knows change with its version and platform.
_CHARSETS = ("ISO-8859-1", "LATIN1", "WINDOWS-1252", "UTF-16", "UTF-16BE", "UTF-16LE")
_MAX_TYPE_CHARACTERS = 1000  # Parsing parameters can take quadratic time.


def attach_data(envelope: Envelope, content: bytes | None, schemas: Schemas) -> None:
    """Sets `data` or `data_base64`, unless there is no content."""
    if not content:
        return
    if (data := _as_json(content, envelope.datacontenttype, schemas)) is not None:
        envelope.data = data
    else:
        envelope.data_base64 = b64encode(content).decode()


def _as_json(content: bytes, content_type: str | None, schemas: Schemas) -> Raw | None:
    if content_type == "application/json" and content[0] == ord("{"):
        return checked_value(content, "the data")
    media = media_of(content_type)
    if schemas is not None and media in _MAY_BE_FRAMED and (frame := prefixed_frame(content)):
        return Raw(frame.to_json(schemas))
    if media is Media.JSON or media is Media.UNSTATED:
        try:
            return checked_value(content, "the data")
        except NotJson:
            if media is Media.JSON:
                raise
    if media is Media.TEXT:
        return Raw(encode(_text(content, _charset((content_type or "")[:_MAX_TYPE_CHARACTERS]))))
    return None


@lru_cache(maxsize=256)
def _charset(content_type: str) -> str:
    header = Message()
    header["content-type"] = content_type
    try:
        charset = header.get_content_charset("").upper()
    except (TypeError, ValueError):  # Malformed RFC 2231 parameters.
        return "UTF-8"
    name = re.split(r"[^\w-]", charset.lstrip('"'))[0]  # A comment may follow it.
    return name if name in _CHARSETS else "UTF-8"


def _text(content: bytes, codec: str) -> str:
    if codec == "UTF-16" and not content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        codec = "UTF-16BE"  # As RFC 2781 says. Python would take the machine's byte order.
    try:
        return content.decode(codec).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise Unreadable(f"the data is not {codec} text (byte {error.start})", "data") from None
