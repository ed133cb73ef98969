"""Finding how far a topic was copied by comparing its records with a history's. No I/O.

This is for the copies of release 0.1.0, which wrote no cursor header. A partition's copies are in
its own order, so the history is read once, and each record of it is compared with the next record
of every partition. A partition moves on only past a record that the history really has, so nothing
can be skipped.
"""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec
from xxhash import xxh3_128_digest

from playfold.engine.events.copies import Copier
from playfold.engine.events.event import Headers, Record, UnknownSchema
from playfold.engine.events.json_text import BOM, WHITESPACE, encode
from playfold.engine.events.origins import is_own_header, origin_in
from playfold.engine.events.reader import headers_of
from playfold.engine.events.times import format_time
from playfold.engine.events.wrapping.wrapper import source_of

_pack = msgspec.msgpack.Encoder().encode
_is_wrapped_id = re.compile(r"([0-9]{1,9})-([0-9]{1,18})").fullmatch


class _Wrapped(msgspec.Struct, forbid_unknown_fields=True):
    """What `--type` makes of a plain value. An event sent over HTTP has a `caller` as well."""

    specversion: Literal["1.0"]
    source: str
    type: str
    id: str
    data: msgspec.Raw
    subject: str | None = None
    time: str | None = None


_decode_wrapped = msgspec.json.Decoder(_Wrapped).decode


class _SourceRecord(NamedTuple):
    """A record of the source topic. All but its offset and timestamp are digests."""

    offset: int
    timestamp: int
    key: bytes
    value: bytes
    as_cloudevent: bytes | None
    """The digest of the record's copy, if the record is a CloudEvent."""


class _TracedCopy(NamedTuple):
    """A copy that names its source partition and offset. Fields that it lacks are None."""

    partition: int
    offset: int
    key: bytes | None = None
    value: bytes | None = None
    time: str | None = None
    type: str | None = None

    def is_of(self, record: _SourceRecord) -> bool:
        return (
            self.offset == record.offset
            and (self.key is None or _digest(self.key) == record.key)
            and (self.value is None or _digest(self.value) == record.value)
            and (self.time is None or self.time == format_time(record.timestamp))
        )


class Matcher:
    """Matches a history's records with the source records that they were copied from.

    Pass the history's records to `take` in order. Before each, `feed` every partition in `wanted`.
    """

    def __init__(
        self, topic: str, converter: Copier, starts: Sequence[int], ends: Sequence[int]
    ) -> None:
        """`converter` has default options. Only offsets in `starts` to `ends` can have copies."""
        self.positions: dict[int, int] = {}
        """The offset after the last record that has a copy, for each partition that has any."""
        self.copied = 0
        self.type: str | None = None
        self.unmatched: set[int] = set()
        """Partitions whose latest copies differ from the source records that they name."""
        self.wanted = {p: start for p, start in enumerate(starts) if start < ends[p]}
        """Partitions from which more records are needed, each with the offset to read from."""
        self._topic = topic
        self._converter = converter
        self._starts = starts
        self._ends = ends
        self._opening = encode({"specversion": "1.0", "source": source_of(topic)})[:-1]
        self._waiting: defaultdict[int, deque[_SourceRecord]] = defaultdict(deque)
        self._read_to: dict[int, int] = {}
        self._next_events: dict[bytes, set[int]] = {}
        """The partitions whose next record is a CloudEvent, by the digest of its copy."""

    def feed(self, partition: int, records: Sequence[Record], read_to: int) -> None:
        """Adds a wanted partition's next records. `read_to` is the offset that follows them."""
        del self.wanted[partition]
        self._read_to[partition] = read_to
        for record in records:
            as_cloudevent = self._digest_of_copy(record, partition)
            key, value = _digest(record.key()), _digest(record.value())
            self._waiting[partition].append(
                _SourceRecord(record.offset(), record.timestamp()[1], key, value, as_cloudevent)
            )
        self._look_ahead(partition)

    def take(self, record: Record) -> None:
        """Compares the history's next record. Call it only while `wanted` is empty."""
        key, value, headers = record.key(), record.value(), headers_of(record)
        # A producer's retry may lie in two partitions. It is one event, so one copy serves both.
        if self._next_events and (same := self._next_events.get(_fingerprint(key, value, headers))):
            for partition in list(same):
                self._advance(partition)
        elif copy := self._traced(key, value, headers):
            self._take_traced(copy)

    def _digest_of_copy(self, record: Record, partition: int) -> bytes | None:
        try:
            copy = self._converter.copy(record, partition)
        except UnknownSchema:
            return None  # A framed record's copy names its origin, by which it is found.
        return None if not copy or copy.cause else _fingerprint(copy.key, copy.value, copy.headers)

    def _take_traced(self, copy: _TracedCopy) -> None:
        partition, offset = copy.partition, copy.offset
        if partition >= len(self._ends) or offset >= self._ends[partition]:
            self.unmatched.add(partition)
            return
        waiting = self._waiting[partition]
        if not waiting or offset < waiting[0].offset:
            # Retention or compaction has removed the record, so the copy is trusted.
            if offset < self._starts[partition]:
                self.positions[partition] = max(offset + 1, self.positions.get(partition, 0))
            self.copied += 1
        elif copy.is_of(waiting[0]):
            self._advance(partition)
        else:
            self.unmatched.add(partition)
            return
        self.type = copy.type or self.type

    def _advance(self, partition: int) -> None:
        record = self._waiting[partition].popleft()
        if record.as_cloudevent:
            self._next_events[record.as_cloudevent].discard(partition)
            if not self._next_events[record.as_cloudevent]:
                del self._next_events[record.as_cloudevent]
        self.positions[partition] = record.offset + 1
        self.copied += 1
        self.unmatched.discard(partition)
        self._look_ahead(partition)

    def _look_ahead(self, partition: int) -> None:
        if waiting := self._waiting[partition]:
            if waiting[0].as_cloudevent:
                self._next_events.setdefault(waiting[0].as_cloudevent, set()).add(partition)
        elif self._read_to[partition] < self._ends[partition]:
            self.wanted[partition] = self._read_to[partition]

    def _traced(
        self, key: bytes | None, value: bytes | None, headers: Headers
    ) -> _TracedCopy | None:
        if origin := origin_in(headers):
            topic, partition, offset = origin
            return _TracedCopy(partition, offset, key, value) if topic == self._topic else None
        if value is None or not value.startswith(self._opening):
            return None
        try:
            event = _decode_wrapped(value)
        except (ValueError, RecursionError, msgspec.DecodeError):
            return None
        if not (origin_id := _is_wrapped_id(event.id)):
            return None
        partition, offset = map(int, origin_id.groups())
        return _TracedCopy(partition, offset, None, bytes(event.data), event.time, event.type)


def _digest(content: bytes | None) -> bytes:
    """A wrapped value loses its byte order mark and the whitespace around it."""
    return xxh3_128_digest((content or b"").removeprefix(BOM).strip(WHITESPACE))


def _fingerprint(key: bytes | None, value: bytes | None, headers: Headers) -> bytes:
    theirs = [header for header in headers if not is_own_header(header[0])]
    return xxh3_128_digest(_pack((key, value, theirs)))
