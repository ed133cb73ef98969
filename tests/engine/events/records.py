"""Records to read, and what a fold sees of them."""

import json
from base64 import b64decode
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import pytest

from playfold.engine.events.duplicates import DuplicateIndex
from playfold.engine.events.envelope import rendered
from playfold.engine.events.event import Unreadable
from playfold.engine.events.origins import with_origin
from playfold.engine.events.page import Kind
from playfold.engine.events.page_reader import read_page
from playfold.engine.events.reader import headers_of, unpack
from playfold.engine.events.requests import records_from_request
from playfold.engine.events.times import format_time

APPENDED = "2027-01-15T08:00:00.123Z"
RECEIVED = "2031-03-09T08:00:00.001Z"
REQUIRED = {"id": "e1", "source": "/till", "type": "sale"}


@dataclass
class Stored:
    pairs: list | None
    content: bytes | None
    at: int = 0
    ms: int = 1_800_000_000_123
    stored_key: bytes | None = None

    def headers(self):
        return self.pairs

    def key(self):
        return self.stored_key

    def value(self):
        return self.content

    def offset(self):
        return self.at

    def timestamp(self):
        return 2, self.ms


class Event(NamedTuple):
    offset: int
    id: str
    type: str
    source: str
    subject: str | None
    time: str
    json: bytes
    """Exactly what a fold sees."""


def read_record(record, schemas=None, unpack=unpack):
    """What `read_page` must make of each record. Raises `Unreadable` or `UnknownSchema`."""
    try:
        event, extensions = unpack(headers_of(record), record.value(), schemas)
    except Unreadable as error:
        raise with_origin(error, headers_of(record)) from None
    event.time = event.time or format_time(record.timestamp()[1])
    attributes = event.id, event.type, event.source, event.subject, event.time
    return Event(record.offset(), *attributes, rendered(event, extensions))


def event_text(raw_data=None, **members):
    """A structured event. `raw_data` is spliced in as it is, and `...` leaves a member out."""
    event = {name: value for name, value in (REQUIRED | members).items() if value is not ...}
    text = json.dumps(event).encode()
    return text if raw_data is None else text[:-1] + b', "data": ' + raw_data + b"}"


def structured_record(raw_data=None, *, at=0, **members):
    headers = [("content-type", b"application/cloudevents+json")]
    return Stored(headers, event_text(raw_data, **members), at)


def binary_record(value=None, content_type=None, *, at=0, also=(), **attributes):
    stated = {name: text for name, text in (REQUIRED | attributes).items() if text is not ...}
    headers = [(f"ce_{name}", text.encode()) for name, text in stated.items()]
    if content_type is not None:
        headers.append(("content-type", content_type.encode()))
    return Stored([*headers, *also], value, at)


def described_record(case, at=0):
    """From a line of JSON, in which bytes are text, null or `{"base64": …}`."""

    def as_bytes(value):
        if isinstance(value, dict):
            return b64decode(value["base64"])
        return None if value is None else value.encode()

    headers = [(name, as_bytes(value)) for name, value in case["headers"]]
    return Stored(headers or None, as_bytes(case["value"]), at)


def page_of(records, index=None, schemas=None):
    """With its duplicates marked."""
    page = read_page(records, records[0].at, records[-1].at + 1, schemas)
    (index or DuplicateIndex()).mark(page.records)
    return page


def kinds_of(records, index=None, schemas=None):
    return list(map(Kind, page_of(records, index, schemas).records["kind"]))


def seen(record, schemas=None):
    return json.loads(read_record(record, schemas).json.decode())


def cause_of(record, schemas=None):
    with pytest.raises(Unreadable) as refusal:
        read_record(record, schemas)
    return refusal.value.cause


def new_ids():
    return (f"new-{number}" for number in count(1)).__next__


def posted(body, headers, query=""):
    """The records that a request stores."""
    pairs = headers.items() if isinstance(headers, dict) else headers
    encoded = [(name.encode(), value.encode("latin-1")) for name, value in pairs]
    records = records_from_request(
        encoded, body, query=query.encode(), caller="ci", time=RECEIVED, new_id=new_ids()
    )
    return [Stored(each.headers, each.value, at) for at, each in enumerate(records)]
