"""The filters that a template may use. Each takes about linear time in its arguments' size."""

import json
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import wraps
from typing import Any

from liquid import Environment, RenderContext
from liquid.filter import sequence_filter, with_context

MAX_VALUE_SIZE = 1 << 20
"""Characters and items in one value, however deep."""
MAX_INTEGER_BITS = 1_024
MAX_DATE_FORMAT = 200

Filter = Callable[..., Any]

_OF_TEXT = (
    *("capitalize", "downcase", "upcase", "strip", "lstrip", "rstrip", "squish", "strip_newlines"),
    *("remove", "remove_first", "remove_last", "replace_first", "replace_last", "split"),
    *("truncate", "truncatewords", "escape", "escape_once", "newline_to_br"),
    *("url_encode", "url_decode", "base64_encode", "base64_decode"),
)
_OF_VALUES = (
    *("abs", "at_least", "at_most", "ceil", "floor", "round"),
    *("plus", "minus", "times", "divided_by", "modulo"),
    *("compact", "concat", "find", "find_index", "first", "has", "last", "map", "reject"),
    *("reverse", "size", "slice", "sort", "sort_natural", "sum", "where", "default"),
)
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_TOO_LARGE = f"it makes a value of more than {MAX_VALUE_SIZE:,} characters or items"


def as_text(value: object) -> str:
    """How a prompt shows a value: a string as it is, null as nothing, and the rest as JSON."""
    text = value if isinstance(value, str) else _json(value)
    if text == "null" and not isinstance(value, str):
        return ""
    # An emoji that a fold cut in half must not make a view unusable in every later prompt.
    return _LONE_SURROGATE.sub("\ufffd", text)


def check_size(value: object) -> None:
    """Raises `ValueError` if a value is too large. A shared part counts each time it occurs."""
    size, pending = 0, [value]
    while pending:
        match part := pending.pop():
            case str():
                size += len(part)
            case list() | tuple():
                size += len(part)
                pending += part
            case dict():
                size += len(part)
                pending += (*part, *part.values())
            case int() if part.bit_length() > MAX_INTEGER_BITS:
                raise ValueError("it makes a number that is too large")
        if size > MAX_VALUE_SIZE:
            raise ValueError(_TOO_LARGE)


def _json(value: object, *, sort_keys: bool = False) -> str:
    # Liquid has objects of its own for `empty`, `blank` and what `map` does not find.
    return json.dumps(
        value,
        ensure_ascii=False,
        allow_nan=False,
        separators=(",", ":"),
        sort_keys=sort_keys,
        default=lambda _: None,
    )


def _replace(value: object, old: object, new: object = "") -> str:
    text, old, new = as_text(value), as_text(old), as_text(new)
    if len(text) + text.count(old) * (len(new) - len(old)) > MAX_VALUE_SIZE:
        raise ValueError(_TOO_LARGE)
    return text.replace(old, new)


@sequence_filter
def _join(items: list[object], separator: object = " ") -> str:
    between = as_text(separator)
    if len(items) * len(between) > MAX_VALUE_SIZE:
        raise ValueError(_TOO_LARGE)
    return between.join(map(as_text, items))


@sequence_filter
def _uniq(items: Iterable[object], key: str | None = None) -> list[object]:
    """Replaces Liquid's `uniq`, which takes quadratic time."""
    firsts: dict[str, object] = {}
    for item in items:
        identity = item.get(key) if key is not None and isinstance(item, dict) else item
        firsts.setdefault(_json(identity, sort_keys=True), item)
    return list(firsts.values())


@with_context
def _date(value: object, format: object, *, context: RenderContext) -> str:
    """Replaces Liquid's `date`, which reads the machine's clock and zone and guesses at formats."""
    if not isinstance(format, str) or len(format) > MAX_DATE_FORMAT:
        raise ValueError(f"the format must be text, of at most {MAX_DATE_FORMAT} characters")
    if value in ("now", "today"):
        value = context.globals["now"]
    try:
        if isinstance(value, int | float) and not isinstance(value, bool):
            moment = datetime.fromtimestamp(value, UTC)
        else:
            moment = datetime.fromisoformat(as_text(value))
    except (ValueError, OverflowError, OSError):
        raise ValueError("it takes an ISO 8601 time, or seconds since 1970") from None
    moment = moment.replace(tzinfo=moment.tzinfo or UTC)
    # The C library would count `%s` from midnight in the machine's zone.
    seconds = str(int(moment.timestamp()))
    return moment.strftime(
        re.sub("%.", lambda code: seconds if code[0] == "%s" else code[0], format)
    )


def _of_text(filter: Filter) -> Filter:
    @wraps(filter)
    def apply(value: object, *arguments: object, **named: object) -> object:
        return filter(as_text(value), *arguments, **named)

    return apply


_LIQUID = Environment().filters
FILTERS: dict[str, Filter] = {
    **{name: _of_text(_LIQUID[name]) for name in _OF_TEXT},
    **{name: _LIQUID[name] for name in _OF_VALUES},
    "append": lambda value, suffix: as_text(value) + as_text(suffix),
    "prepend": lambda value, prefix: as_text(prefix) + as_text(value),
    "json": lambda value: _json(value),
    "date": _date,
    "join": _join,
    "replace": _replace,
    "uniq": _uniq,
}
