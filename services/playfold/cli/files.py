"""Reading what users name on the command line: documents, event files and JSON."""

import hashlib
import os
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any, BinaryIO

import typer
from rich.progress import Progress

from playfold.cli.event_options import ReadOptions
from playfold.cli.output import Refusal
from playfold.engine.events.splitter import BadEventFile
from playfold.platform.strict_json import BadJson, load_json
from playfold.platform.text import decode_text, explain

# Above the limit on documents even in UTF-16, so that the checker reports that limit.
_MAX_FILE_BYTES = 256 << 10


def read_document(file: Path) -> str:
    return read_text(file, _MAX_FILE_BYTES, "A document is at most 65,536 bytes.")


def read_text(file: Path, max_bytes: int, too_large: str) -> str:
    try:
        with file.open("rb") as stream:
            raw = stream.read(max_bytes + 1)
        if len(raw) > max_bytes:
            raise Refusal(f"{file}:1:1: {too_large}")
        return decode_text(raw)
    except OSError as error:
        raise Refusal(f"{file}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        valid, message = explain(error)
        line = valid.count("\n") + 1
        raise Refusal(f"{file}:{line}:1: {message}.") from None


@dataclass(frozen=True, slots=True)
class EventFile:
    name: str
    stream: BinaryIO
    fingerprint: str | None
    """A hash of its content and modification time. None if each read should make new event ids."""

    def events(
        self, bars: Progress, options: ReadOptions, *, announced: bool = False
    ) -> Iterator[bytes]:
        """Yields each event as a line of JSON. A missing id becomes the fingerprint and a count."""
        stream, prefix = self.stream, self.fingerprint or uuid.uuid4().hex
        if size := os.fstat(stream.fileno()).st_size:
            stream = bars.wrap_file(stream, size, description="Reading")
        new_id = (f"{prefix}-{number}" for number in count(1)).__next__
        for _, event in options.read(stream, new_id, announced=announced):
            yield event

    def check_skip(self, skip: int | None, total: int) -> None:
        if skip and skip > total:
            raise Refusal(f"--skip is {skip:,}, and {self.name} has only {total:,} events.")


@contextmanager
def open_events(file: Path, *, as_new: bool) -> Iterator[EventFile]:
    """Opens a file of events, or standard input for `-`. Errors in it become a `Refusal`."""
    is_stdin = str(file) in ("-", "/dev/stdin")
    name = "standard input" if is_stdin else str(file)
    try:
        with nullcontext(sys.stdin.buffer) if is_stdin else file.open("rb") as stream:
            yield EventFile(name, stream, None if as_new or is_stdin else _fingerprint(stream))
    except OSError as error:
        raise Refusal(f"{name}: {error.strerror}.") from None
    except BadEventFile as error:
        raise Refusal(f"{name}:{error.line}: {error.message}.") from None


def read_events(
    file: Path, bars: Progress, options: ReadOptions, skip: int | None
) -> Iterator[bytes]:
    """The events to fold without publishing them, so Playfold's own types are allowed too."""
    with open_events(file, as_new=True) as opened:
        events = opened.events(bars, options, announced=True)
        opened.check_skip(skip, sum(1 for _ in islice(events, skip or 0)))
        yield from events


def _fingerprint(stream: BinaryIO) -> str | None:
    """None for a pipe or a device, which cannot be read twice."""
    status = os.fstat(stream.fileno())
    if not stat.S_ISREG(status.st_mode):
        return None
    digest = hashlib.sha256(b"%d\n" % status.st_mtime_ns)
    while chunk := stream.read(1 << 20):
        digest.update(chunk)
    stream.seek(0)
    return digest.hexdigest()[:32]


def parse_input(text: str | None) -> Any:
    try:
        return None if text is None else load_json(os.fsencode(text))
    except BadJson as error:
        raise typer.BadParameter(f"It is not JSON: {error}.", param_hint="--input") from None
