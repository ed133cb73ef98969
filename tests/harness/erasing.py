"""Erasing through a gateway, and searching files for what is left."""

from base64 import b64encode

import zstandard

from tests.harness.playbook import ok, patiently
from tests.harness.waiting import eventually

QUICK_TO_CLEAN = {
    "log.cleaner.backoff.ms": "500",
    "log.initial.task.delay.ms": "1000",
    "log.retention.check.interval.ms": "1000",
    "log.segment.delete.delay.ms": "500",
    "compression.type": "uncompressed",
}
"""A broker's properties, with which its files are soon clean, and can be searched."""

_ZSTANDARD = b"\x28\xb5\x2f\xfd"


def erased(playbook, id, seconds=120):
    """The receipt, once no route shows the data."""
    reply = eventually(
        lambda: playbook.get(f"/erasures/{id}", wait=5),
        lambda reply: reply.status_code != 503 and ok(reply)["status"] == "erased",
        seconds,
    )
    return reply.json()


def erase(playbook, **terms):
    return erased(playbook, ok(patiently(lambda: playbook.post("/erasures", terms)))["id"])


def holds(content, text):
    """As it is, in base64 as an unreadable record is kept, or inside Zstandard at any depth."""
    raw = text.encode()
    in_base64 = (b64encode(raw[shift:][: (len(raw) - shift) // 3 * 3]) for shift in range(3))
    if any(form in content for form in (raw, *in_base64)):
        return True
    at = -1
    while (at := content.find(_ZSTANDARD, at + 1)) >= 0:
        try:
            inside = zstandard.ZstdDecompressor().decompressobj().decompress(content[at:])
        except zstandard.ZstdError:
            continue
        if holds(inside, text):
            return True
    return False


def holding(folder, text):
    """The folders under this one that have a file with the text in it."""
    found = set()
    for file in folder.rglob("*"):
        try:
            if file.is_file() and "index" not in file.suffix and holds(file.read_bytes(), text):
                found.add(file.parent.name)
        except FileNotFoundError:  # Its owner has just removed it.
            continue
    return found
