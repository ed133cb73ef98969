"""How a record, a request or a file becomes events, and which events a view takes."""

from playfold.events.avro.schema import RegistrySchema
from playfold.events.copies import Copier
from playfold.events.encodings import BadEventFile, decode_text
from playfold.events.event import (
    MAX_DATA_DEPTH,
    MAX_EVENT_BYTES,
    Event,
    Record,
    UnknownSchema,
    Unreadable,
)
from playfold.events.files import events_in_file
from playfold.events.filters import Filter
from playfold.events.outgoing import Outgoing, structured
from playfold.events.reader import read_record, read_records
from playfold.events.requests import MAX_REQUEST_BYTES, MAX_REQUEST_EVENTS, records_from_request
from playfold.events.retries import RETRY_WINDOW, RetryWindow
from playfold.events.selector import Selector
from playfold.events.times import format_time

__all__ = [
    "MAX_DATA_DEPTH",
    "MAX_EVENT_BYTES",
    "MAX_REQUEST_BYTES",
    "MAX_REQUEST_EVENTS",
    "RETRY_WINDOW",
    "BadEventFile",
    "Copier",
    "Event",
    "Filter",
    "Outgoing",
    "Record",
    "RegistrySchema",
    "RetryWindow",
    "Selector",
    "UnknownSchema",
    "Unreadable",
    "decode_text",
    "events_in_file",
    "format_time",
    "read_record",
    "read_records",
    "records_from_request",
    "structured",
]
