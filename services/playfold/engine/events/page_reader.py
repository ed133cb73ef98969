"""Reads many Kafka records into a page, by the rules of `reader.py`."""

from collections.abc import Sequence
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from playfold.engine.events.columns import Columns, unpack_alike
from playfold.engine.events.envelope import Envelope, rendered
from playfold.engine.events.event import Headers, Record, Unreadable
from playfold.engine.events.fingerprints import fingerprints
from playfold.engine.events.framing import Schemas
from playfold.engine.events.json_text import encode, may_hold_long_integer
from playfold.engine.events.page import RECORD, Kind, Page
from playfold.engine.events.reader import headers_of, unpack
from playfold.engine.events.times import format_time
from playfold.engine.events.unreadable import UnreadableRecord

# Stands in for a record that is no event. No filter has its type.
_UNREADABLE = Envelope("", "", "", time="")
_FEWEST_FOR_COLUMNS = 8


def read_page(records: Sequence[Record], start: int, end: int, schemas: Schemas = None) -> Page:
    """Decodes records into a page. Duplicates are marked later. Raises `UnknownSchema`."""
    if not records:
        return Page(start, end)
    methods = type(records[0])
    times = list(map(itemgetter(1), map(methods.timestamp, records)))
    envelopes, extensions = _unpack_all(
        list(map(headers_of, records)), list(map(methods.value, records)), schemas
    )
    for envelope, time in zip(envelopes, times, strict=True):
        if envelope.time is None:
            envelope.time = format_time(time)
    texts = _rendered(Columns(envelopes, extensions))
    types = list(map(attrgetter("type"), envelopes))
    indexes = {type: index for index, type in enumerate(dict.fromkeys(types))}

    columns = np.zeros(len(records), RECORD)
    columns["offset"] = list(map(methods.offset, records))
    columns["time"] = times
    columns["identity"], columns["content"] = fingerprints(envelopes)
    columns["type"] = list(map(indexes.__getitem__, types)) if len(indexes) > 1 else 0
    columns["size"] = list(map(len, texts))
    for index in np.flatnonzero(columns["size"] == 0).tolist():
        texts[index] = _unreadable(records[index], schemas)
        columns["kind"][index], columns["size"][index] = Kind.UNREADABLE, len(texts[index])
    columns["size"] += 1
    return Page(start, end, columns, tuple(indexes), b"\0".join([*texts, b""]))


def _unpack_all(headers: list[Headers], values: list[bytes | None], schemas: Schemas) -> Columns:
    """Decodes the records in groups that have the same number of headers.

    Such a group mostly comes from one kind of producer, so the columnar fast path can take it.
    """
    counts = list(map(len, headers))
    if counts.count(counts[0]) == len(counts):
        return _unpack_group(headers, values, schemas)
    groups: dict[int, list[int]] = {}
    for index, count in enumerate(counts):
        groups.setdefault(count, []).append(index)
    envelopes: list[Any] = [None] * len(counts)
    extensions: list[Any] = [None] * len(counts)
    for group in groups.values():
        found = _unpack_group([headers[i] for i in group], [values[i] for i in group], schemas)
        for index, envelope in zip(group, found.envelopes, strict=True):
            envelopes[index] = envelope
        for index, others in zip(group, found.extensions or (), strict=False):
            extensions[index] = others
    return Columns(envelopes, extensions)


def _unpack_group(headers: list[Headers], values: list[bytes | None], schemas: Schemas) -> Columns:
    if len(values) >= _FEWEST_FOR_COLUMNS and (alike := unpack_alike(headers, values)):
        return alike
    envelopes, extensions = [], []
    for own, value in zip(headers, values, strict=True):
        try:
            envelope, others = unpack(own, value, schemas)
        except Unreadable:
            envelope, others = _UNREADABLE, None
        envelopes.append(envelope)
        extensions.append(others or {})
    return Columns(envelopes, extensions)


def _unreadable(record: Record, schemas: Schemas) -> bytes:
    """The stored form of an unreadable record.

    The record is decoded again to get the cause, so that the hot path need not keep errors.
    """
    try:
        unpack(headers_of(record), record.value(), schemas)
    except Unreadable as error:
        return UnreadableRecord.of(record, error).to_json()
    raise AssertionError("A record is unreadable each time that it is read.")


def _rendered(events: Columns) -> list[bytes]:
    """The JSON that folds are given, which is empty for a record that is no event."""
    envelopes, extensions = events
    if extensions is None:
        if not may_hold_long_integer(b":".join(map(attrgetter("data"), envelopes))):
            return list(map(encode, envelopes))
        extensions = [{}] * len(envelopes)
    pairs = zip(envelopes, extensions, strict=True)
    return [b"" if one is _UNREADABLE else rendered(one, others) for one, others in pairs]
