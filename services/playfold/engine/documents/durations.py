"""Parses durations: `{ seconds: 5 }` or ISO 8601 in a document, and `7d` in a setting."""

import re
from fractions import Fraction

from playfold.engine.documents.flaws import suggestion
from playfold.platform.problems import quoted

_UNITS = {
    "days": 86_400_000,
    "hours": 3_600_000,
    "minutes": 60_000,
    "seconds": 1_000,
    "milliseconds": 1,
}
_ISO_UNITS = (7 * _UNITS["days"], *list(_UNITS.values())[:4])
_N = r"([0-9]{1,15}(?:\.[0-9]{1,15})?)"
_ISO = re.compile(rf"P(?=.)(?:{_N}W)?(?:{_N}D)?(?:T(?=.)(?:{_N}H)?(?:{_N}M)?(?:{_N}S)?)?")
_OF_THE_CALENDAR = re.compile(r"P[0-9.]+[YM]")
_SHORT_UNITS = dict(zip("wdhms", _ISO_UNITS, strict=True))
_MAX_RETENTION_DAYS = 36_500


def retention_ms(age: str) -> int | None:
    """Parses an age such as `90d`, or `forever` as None. Raises `ValueError` for the operator."""
    if age == "forever":
        return None
    if not (match := re.fullmatch(r"([1-9][0-9]{0,14})([wdhms])", age)):
        raise ValueError(
            f"{quoted(age)} is not an age. Give `forever`, or a whole number from 1 and then s, m "
            "(minutes), h, d or w, as in `90d`."
        )
    total = int(match[1]) * _SHORT_UNITS[match[2]]
    return milliseconds({"milliseconds": total}, _MAX_RETENTION_DAYS)


def retention_text(ms: int | None) -> str:
    """The inverse of `retention_ms`. It uses the largest exact unit, up to days."""
    if ms is None:
        return "forever"
    unit = next((unit for unit in "dhm" if ms % _SHORT_UNITS[unit] == 0), "s")
    return f"{ms // _SHORT_UNITS[unit]}{unit}"


def milliseconds(duration: object, max_days: int) -> int:
    """Parses a document's duration. Raises `ValueError`, with a message for the author."""
    if isinstance(duration, dict) and duration:
        total = sum(_part(unit, amount) for unit, amount in duration.items())
    elif isinstance(duration, str) and (match := _ISO.fullmatch(duration)):
        amounts = map(Fraction, match.groups("0"))
        total = round(sum(n * unit for n, unit in zip(amounts, _ISO_UNITS, strict=True)))
    elif isinstance(duration, str) and _OF_THE_CALENDAR.match(duration):
        raise ValueError("Years and months have no fixed length. Minutes come after a T: `PT5M`.")
    else:
        raise ValueError("Write a duration as `{ seconds: 5 }`, or in ISO 8601 as `PT5S`.")
    if total > max_days * _UNITS["days"]:
        raise ValueError(f"A duration is at most {max_days:,} days.")
    return total


def _part(unit: str, amount: object) -> int:
    if unit not in _UNITS:
        hint = suggestion(unit, _UNITS) or f" Use {', '.join(f'`{name}`' for name in _UNITS)}."
        raise ValueError(f"{quoted(unit)} is not a unit of a duration.{hint}")
    if type(amount) is not int or amount < 0:
        raise ValueError(f"`{unit}` is a whole number, 0 or more.")
    return amount * _UNITS[unit]
