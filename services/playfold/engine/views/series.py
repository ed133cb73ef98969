"""Turns what a metric's `value` gave into Prometheus series, or says why it can't be."""

from dataclasses import dataclass

import msgspec

from playfold.engine.documents.metrics import NAME_RULE, is_name
from playfold.platform.problems import quoted

MAX_LABELS = 8
MAX_LABEL_CHARACTERS = 256

# Playfold adds the first two. Prometheus adds the others, and would rename the user's.
_ADDED_LABELS = frozenset({"playbook", "view", "job", "instance"})


@dataclass(frozen=True, slots=True)
class Series:
    metric: str
    labels: dict[str, str]
    value: float


class UnfitValue(Exception):
    """Prometheus would refuse the value, or store something else."""


class _Entry(msgspec.Struct):
    labels: dict[str, str]
    value: float | None


_decode = msgspec.json.Decoder(float | list[_Entry] | None).decode


def read_series(metric: str, output: bytes, key: str | None) -> list[Series]:
    """`output` is JSON, and `key` is None unless the view is keyed. Raises `UnfitValue`."""
    try:
        value = _decode(output)
    except msgspec.ValidationError as error:
        rule = "A value is a number, a list of `{ labels, value }` or null"
        raise UnfitValue(f"{rule}. {error}") from None
    except msgspec.DecodeError:  # The sandbox writes valid JSON, so nothing else causes this.
        raise UnfitValue("The value has half of a surrogate pair, which is not text") from None
    added = {} if key is None else {"key": key}
    series: dict[frozenset[tuple[str, str]], Series] = {}
    for entry in value if isinstance(value, list) else [_Entry({}, value)]:
        if entry.value is None:
            continue
        _check_labels(entry.labels, added)
        # To Prometheus, an empty label is the same as none.
        labels = {name: text for name, text in entry.labels.items() if text}
        if (identity := frozenset(labels.items())) in series:
            shown = ", ".join(f"{name}={quoted(text)}" for name, text in labels.items())
            raise UnfitValue(f"Two of the list's entries have the labels {{{shown}}}")
        series[identity] = Series(metric, labels | added, entry.value)
    return list(series.values())


def _check_labels(labels: dict[str, str], added: dict[str, str]) -> None:
    if len(labels) > MAX_LABELS:
        raise UnfitValue(f"An entry has {len(labels)} labels; the limit is {MAX_LABELS}")
    for name, text in labels.items():
        if not is_name(name):
            raise UnfitValue(f"A label's name is {NAME_RULE}, and {quoted(name)} is not")
        if name in _ADDED_LABELS or name in added:
            raise UnfitValue(f"The label `{name}` is added to every series, so use another name")
        if len(text) > MAX_LABEL_CHARACTERS:
            raise UnfitValue(
                f"The label `{name}` is {len(text):,} characters; "
                f"the limit is {MAX_LABEL_CHARACTERS}"
            )
