"""Normalises times so that they sort as text: UTC, with exactly three decimals."""

import re
from datetime import datetime, timedelta
from functools import lru_cache

from playfold.engine.events.event import Unreadable
from playfold.platform.problems import quoted

EPOCH = datetime(1970, 1, 1)
LAST_MS = 253_402_300_799_999  # The end of the year 9999.

# Most times are in UTC already, and need only truncating. This pattern matches only real dates, and
# no leap days or leap seconds, so what it matches needs no further check.
_in_utc = re.compile(
    r"[12]\d\d\d-(?:(?:0[1-9]|1[0-2])-(?:[01][1-9]|[12]0|2[1-8])|(?:0[13-9]|1[0-2])-(?:29|30)"
    r"|(?:0[13578]|1[02])-31)T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d\d\d+|)(?:Z|\+00:00)",
    re.ASCII,
).fullmatch

# `datetime.fromisoformat` accepts more with each version of Python, so it cannot be the rule.
_any_time = re.compile(
    r"(\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d)(?::([0-5]\d|60)(?:[.,](\d+))?)?"
    r"([Zz]|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)?",
    re.ASCII,
).fullmatch


_all_in_utc = re.compile(r"(?:.{19}(?:\.[0-9]++)?+Z\n)*+").fullmatch


def canonical_times(texts: list[str]) -> list[str]:
    """`canonical_time` for a list. It checks each distinct second against the calendar once."""
    lines = "\n".join([*texts, ""])
    if not (
        _all_in_utc(lines)
        and lines.count("\n") == len(texts)
        and all(_in_utc(f"{second}Z") for second in {text[:19] for text in texts})
    ):
        return list(map(canonical_time, texts))
    return [text[:23] + "Z" if len(text) > 23 else canonical_time(text) for text in texts]


def canonical_time(text: str) -> str:
    """A time in the form `2026-01-31T09:30:00.000Z`. Raises `Unreadable`."""
    if not _in_utc(text):
        return converted_time(text)
    if len(text) == 24:
        return text
    return text[:23] + "Z" if text[19] == "." else text[:19] + ".000Z"


def converted_time(text: str) -> str:
    """Normalises any accepted time. `canonical_time` adds a fast path for UTC."""
    match = _any_time(text)
    if not match:
        raise _refusal(text, "is not a time like 2026-01-31T09:30:00Z")
    local_minute, second, fraction, zone = match.groups("00")
    if zone == "00":
        raise _refusal(text, "has no offset from UTC, such as Z or +02:00")
    if second == "60":
        second, fraction = "59", "999"
    try:
        return f"{_utc_minute(local_minute, zone)}:{second}.{(fraction + '00')[:3]}Z"
    except (ValueError, OverflowError):
        raise _refusal(text, "is not on the calendar of the years 1 to 9999") from None


def parse_time(text: str) -> int:
    """Any accepted time, as epoch milliseconds. Raises `Unreadable`."""
    return (datetime.fromisoformat(canonical_time(text)[:-1]) - EPOCH) // timedelta(milliseconds=1)


def format_time(ms: int) -> str:
    """Formats epoch milliseconds, clamped to 1970-9999, since Kafka gives -1 for no timestamp."""
    if not 0 <= ms <= LAST_MS:
        ms = 0 if ms < 0 else LAST_MS
    return f"{_second(ms // 1000)}.{str(1000 + ms % 1000)[1:]}Z"


# A history is roughly in order of time, so these two caches mostly hit.


@lru_cache(maxsize=1024)
def _utc_minute(local: str, zone: str) -> str:
    year, month, day, hour, minute = map(int, re.split(r"\D", local))
    digits = zone[1:].replace(":", "").ljust(4, "0")
    ahead = timedelta(hours=int(digits[:2]), minutes=int(digits[2:]))
    moment = datetime(year, month, day, hour, minute) + (ahead if zone[0] == "-" else -ahead)
    return moment.isoformat("T", "minutes")


@lru_cache(maxsize=1024)
def _second(seconds: int) -> str:
    return (EPOCH + timedelta(0, seconds)).isoformat()


def _refusal(text: str, fault: str) -> Unreadable:
    return Unreadable(f"the time {quoted(text)} {fault}", "time")
