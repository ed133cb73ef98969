"""Searching the files of brokers and caches."""

from base64 import b64encode
from contextlib import suppress

import zstandard

QUICK_TO_CLEAN = {
    "log.cleaner.backoff.ms": "500",
    "log.initial.task.delay.ms": "1000",
    "log.retention.check.interval.ms": "1000",
    "log.segment.delete.delay.ms": "500",
    "compression.type": "uncompressed",
}
"""A broker's properties, with which its files are soon clean, and can be searched."""

_ZSTANDARD = b"\x28\xb5\x2f\xfd"


def files_holding(folder, text):
    """The files under the folder that have the text."""
    found = set()
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):  # Its owner has just removed it.
            if file.is_file() and "index" not in file.suffix and _holds(file.read_bytes(), text):
                found.add(file)
    return found


def _holds(content, text):
    """As it is, in hexadecimal or base64, or inside Zstandard at any depth."""
    raw = text.encode()
    in_base64 = (b64encode(raw[shift:][: (len(raw) - shift) // 3 * 3]) for shift in range(3))
    if any(form in content for form in (raw, raw.hex().upper().encode(), *in_base64)):
        return True
    at = -1
    while (at := content.find(_ZSTANDARD, at + 1)) >= 0:
        with suppress(zstandard.ZstdError):
            frames = zstandard.ZstdDecompressor().decompressobj()
            if _holds(frames.decompress(memoryview(content)[at : at + (4 << 20)]), text):
                return True
    return False
