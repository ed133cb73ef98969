"""How Avro's floats and logical types are written in JSON.

fastavro's own conversions raise on values that Python's types cannot hold. These return None, and
the underlying value is written instead.
"""

import math
import struct
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from playfold.engine.events.times import EPOCH

Conversion = Callable[[Any], str | None]

# 617 digits, which is within the lowest limit that Python can be given for printing an integer.
_MAX_DECIMAL_BYTES = 256
_MAX_SCALE = 1000
_FLOAT = struct.Struct("<f")


def double_json(value: float) -> bytes:
    if math.isfinite(value):
        return repr(value).encode()
    return b'"NaN"' if math.isnan(value) else b'"Infinity"' if value > 0 else b'"-Infinity"'


def float_json(packed: bytes) -> bytes:
    """Writes a 32-bit float with the fewest digits that keep it: 0.1, not 0.10000000149011612."""
    exact: float = _FLOAT.unpack(packed)[0]
    for digits in (6, 7, 8, 9):
        rounded = float(f"{exact:.{digits}g}")
        with suppress(OverflowError):
            if _FLOAT.pack(rounded) == packed:
                return double_json(rounded)
    return double_json(exact)


def conversion_for(schema: dict[str, Any]) -> Conversion | None:
    kind, name = schema["type"], str(schema.get("logicalType"))
    if name == "decimal" and kind in ("bytes", "fixed"):
        scale = schema.get("scale", 0)
        return partial(decimal_text, scale) if type(scale) is int and scale >= 0 else None
    return _CONVERSIONS.get((kind, name))


def decimal_text(scale: int, content: bytes) -> str | None:
    if len(content) > _MAX_DECIMAL_BYTES or abs(scale) > _MAX_SCALE:
        return None
    unscaled = int.from_bytes(content, "big", signed=True)
    if scale < 0:
        return str(unscaled) + "0" * (-scale if unscaled else 0)
    digits = str(abs(unscaled)).zfill(scale + 1)
    number = f"{digits[:-scale]}.{digits[-scale:]}" if scale else digits
    return "-" + number if unscaled < 0 else number


def timestamp_text(decimals: int, zone: str, ticks: int) -> str | None:
    seconds, fraction = divmod(ticks, 10**decimals)
    try:
        return f"{(EPOCH + timedelta(0, seconds)).isoformat()}.{fraction:0{decimals}}{zone}"
    except OverflowError:
        return None


def date_text(days: int) -> str | None:
    midnight = timestamp_text(0, "", days * 86_400)
    return midnight and midnight[:10]


def time_text(decimals: int, ticks: int) -> str | None:
    moment = timestamp_text(decimals, "", ticks) or ""
    return moment[11:] if moment.startswith("1970-01-01") else None


def _uuid(content: bytes) -> str | None:
    return str(UUID(bytes=content)) if len(content) == 16 else None


_CONVERSIONS: dict[tuple[str, str], Conversion] = {
    ("int", "date"): date_text,
    ("int", "time-millis"): partial(time_text, 3),
    ("long", "time-micros"): partial(time_text, 6),
    ("long", "timestamp-millis"): partial(timestamp_text, 3, "Z"),
    ("long", "timestamp-micros"): partial(timestamp_text, 6, "Z"),
    ("long", "timestamp-nanos"): partial(timestamp_text, 9, "Z"),
    ("long", "local-timestamp-millis"): partial(timestamp_text, 3, ""),
    ("long", "local-timestamp-micros"): partial(timestamp_text, 6, ""),
    ("long", "local-timestamp-nanos"): partial(timestamp_text, 9, ""),
    ("fixed", "uuid"): _uuid,
}
