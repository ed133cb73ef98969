"""The archive as a file: a signature, then checksummed frames. docs/reference/archive.md has it.

Each frame holds one record in a format that some topic already stores. The reader trusts nothing
in the file, and raises only `BadArchive` for what it finds there.
"""

import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, BinaryIO, NamedTuple

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from playfold.agents.bots import commands as bots
from playfold.engine.catalog.commands import COMMANDS, BeginImport
from playfold.engine.history.segments import SEGMENTS, Segment
from playfold.engine.views.carried import CARRIED
from playfold.platform.formats import ForeignRecord, Formats, UnknownFormat
from playfold.platform.kafka.clients import MAX_RECORD_BYTES

VERSION = 1
MAX_PAYLOAD_BYTES = MAX_RECORD_BYTES - 4096
"""A payload becomes one Kafka record, which needs some room for its key and its batch."""

# As PNG's does, it shows when a transfer has treated the file as text.
_SIGNATURE = b"\x89PLAYFOLD\r\n\x1a\n"
_FRAME = struct.Struct("<BI")
_CHECKSUM = struct.Struct("<Q")


class Part(IntEnum):
    """The kinds of frame, in the order in which they come."""

    PLAYBOOK = 1
    CATALOG = 2
    BOT = 3
    TEXT = 4
    CURSOR = 5
    VIEWS = 6
    SEGMENT = 7
    END = 8


class KeyedRecord(Struct, frozen=True):
    """A record of the texts topic or the cursors topic. Its key lacks the playbook's id."""

    key: str
    value: bytes


KEYED: Formats[KeyedRecord] = Formats("archive", [KeyedRecord])

_FORMATS: dict[Part, Formats[Any]] = {
    Part.PLAYBOOK: COMMANDS,
    Part.CATALOG: COMMANDS,
    Part.BOT: bots.COMMANDS,
    Part.TEXT: KEYED,
    Part.CURSOR: KEYED,
    Part.VIEWS: CARRIED,
    Part.SEGMENT: SEGMENTS,
}


class BadArchive(Exception):
    """The message says what is wrong and where, as the rest of a sentence about the file."""


class Frame(NamedTuple):
    number: int
    """From 1."""
    offset: int
    """Of its first byte in the file."""
    part: Part
    record: Any

    def fault(self, what: str) -> BadArchive:
        return _damaged(self.number, self.offset, what)


class ArchiveWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        opening = _SIGNATURE + bytes([VERSION])
        self._checksum = xxh3_64_intdigest(opening)
        file.write(opening)

    def add(self, part: Part, record: Struct) -> None:
        """Give it the parts in order."""
        self.add_payload(part, _FORMATS[part].encode(record))

    def end(self) -> None:
        self.add_payload(Part.END, b"")

    def add_payload(self, part: int, payload: bytes) -> None:
        if len(payload) > MAX_PAYLOAD_BYTES:
            raise BadArchive(f"cannot hold a record of {len(payload):,} bytes")
        head = _FRAME.pack(part, len(payload))
        self._checksum = _chained(self._checksum, head, payload)
        self._file.writelines((head, payload, _CHECKSUM.pack(self._checksum)))


class ArchiveReader:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.checksum = ""
        """Set once `frames` has reached the end. It depends on every byte of the file."""

    def frames(self, *, open_segments: bool = True) -> Iterator[Frame]:
        """All but the last, from the file's start. The first has a `BeginImport`.

        Only a reader that has been through this very file once may do without `open_segments`.
        """
        last, end, reached = 0, None, None
        for number, offset, kind, payload in self._payloads():
            in_order = last <= kind <= Part.END and (kind == Part.PLAYBOOK) == (number == 1)
            if not in_order:
                raise _damaged(number, offset, f"a frame of kind {kind} does not belong there")
            last = part = Part(kind)
            if part is Part.END:
                if payload or (end and reached not in (None, end.start)):
                    raise _damaged(number, offset, "the segments stop short of the history's end")
                continue
            frame = _decoded(Frame(number, offset, part, None), payload)
            if part is Part.PLAYBOOK:
                if not isinstance(frame.record, BeginImport) or frame.record.end.start < 0:
                    raise frame.fault("it does not describe a playbook")
                end = frame.record.end
            elif part is Part.SEGMENT:
                segment: Segment = frame.record
                assert end
                fits = 0 <= segment.start < segment.end <= end.start
                follows = reached in (None, segment.start)
                if not (fits and follows and segment.history_id == end.history_id):
                    raise frame.fault("its segment does not follow the one before")
                if open_segments:
                    _require_whole(frame)
                reached = segment.end
            yield frame

    def _payloads(self) -> Iterator[tuple[int, int, int, bytes]]:
        """Each frame's number, offset, kind and payload, once its checksum is verified."""
        file, kind, number = self._file, 0, 0
        file.seek(0)
        checksum = xxh3_64_intdigest(self._opening())
        while kind != Part.END:
            number, offset = number + 1, file.tell()
            head = self._read(_FRAME.size, number, offset)
            kind, size = _FRAME.unpack(head)
            if size > MAX_PAYLOAD_BYTES:
                raise _damaged(number, offset, f"no frame has {size:,} bytes")
            payload = self._read(size, number, offset)
            checksum = _chained(checksum, head, payload)
            if self._read(_CHECKSUM.size, number, offset) != _CHECKSUM.pack(checksum):
                raise _damaged(number, offset, "its checksum does not match")
            yield number, offset, kind, payload
        if file.read(1):
            raise BadArchive(f"is damaged at byte {file.tell() - 1:,}: it goes on after its end")
        self.checksum = f"{checksum:016x}"

    def _opening(self) -> bytes:
        opening = self._file.read(len(_SIGNATURE) + 1)
        signature, version = opening[: len(_SIGNATURE)], opening[len(_SIGNATURE) :]
        if signature != _SIGNATURE or not version:
            raise BadArchive(
                "is not an archive, or is damaged at its start. Give a file that `playfold export` "
                "wrote: not compressed, and not copied or saved as text"
            )
        if version[0] != VERSION:
            raise BadArchive(
                f"gives its format as {version[0]} at byte {len(_SIGNATURE)}, so it is damaged, or "
                "a newer release wrote it"
            )
        return opening

    def _read(self, size: int, number: int, offset: int) -> bytes:
        if len(read := self._file.read(size)) < size:
            raise _damaged(number, offset, "the file ends too soon")
        return read


def _chained(previous: int, head: bytes, payload: bytes) -> int:
    """Each checksum seeds the next, so no frame can be dropped, repeated or moved."""
    return xxh3_64_intdigest(payload, xxh3_64_intdigest(head, previous))


def _decoded(frame: Frame, payload: bytes) -> Frame:
    try:
        return frame._replace(record=_FORMATS[frame.part].decode(payload))
    except ForeignRecord as cause:
        raise frame.fault(str(cause)) from None
    except UnknownFormat as cause:
        raise too_new(frame, cause) from None


def _require_whole(frame: Frame) -> None:
    try:
        frame.record.check()
    except ForeignRecord as cause:
        raise frame.fault(str(cause)) from None


def too_new(frame: Frame, cause: UnknownFormat) -> BadArchive:
    return BadArchive(
        f"cannot be read in frame {frame.number:,}, at byte {frame.offset:,}: {cause}. "
        "Upgrade Playfold"
    )


def _damaged(number: int, offset: int, what: str) -> BadArchive:
    return BadArchive(f"is damaged in frame {number:,}, which begins at byte {offset:,}: {what}")
