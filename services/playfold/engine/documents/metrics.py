"""`metrics`: the values of a view that Prometheus may scrape."""

import re
from dataclasses import dataclass

from playfold.engine.documents.flaws import Flaw
from playfold.engine.documents.nodes import Node, members
from playfold.engine.documents.source_events import Expression, require_expression

MAX_METRICS = 16
MAX_NAME_CHARACTERS = 100
MAX_HELP_CHARACTERS = 500

# Prometheus keeps colons for recording rules, and leading underscores for itself.
is_name = re.compile(rf"[A-Za-z][A-Za-z0-9_]{{0,{MAX_NAME_CHARACTERS - 1}}}").fullmatch
NAME_RULE = f"up to {MAX_NAME_CHARACTERS} letters, digits and underscores, beginning with a letter"

# The series that Prometheus writes about each scrape and each alert.
_is_prometheus_own = re.compile(r"up|scrape_.*|ALERTS|ALERTS_FOR_STATE").fullmatch


@dataclass(frozen=True, slots=True)
class ViewMetric:
    name: str
    value: Expression
    help: str


def read_metrics(entries: Node, flaws: list[Flaw]) -> tuple[ViewMetric, ...]:
    if not isinstance(entries.value, list) or len(entries.value) > MAX_METRICS:
        flaws.append(entries.flaw(f"`metrics` is a list of up to {MAX_METRICS} metrics."))
        return ()
    metrics: list[ViewMetric] = []
    for entry in entries.children.values():
        given = members(entry, "a metric", ("name", "value", "help"), flaws)
        if not {"name", "value"} <= given.keys():
            if isinstance(entry.value, dict):
                flaws.append(entry.flaw("A metric needs a `name` and a `value`."))
            continue
        name, help = given["name"].value, entry.value.get("help", "")
        if wrong := _wrong_name(name, [metric.name for metric in metrics]):
            flaws.append(given["name"].flaw(wrong))
        if not isinstance(help, str) or len(help) > MAX_HELP_CHARACTERS:
            rule = f"A metric's `help` is text of up to {MAX_HELP_CHARACTERS} characters."
            flaws.append(given["help"].flaw(rule))
        if value := require_expression(given["value"], "value", flaws, "$view.cents"):
            metrics.append(ViewMetric(name, value, help))
    return tuple(metrics)


def _wrong_name(name: object, earlier: list[str]) -> str | None:
    if not isinstance(name, str) or not is_name(name):
        return f"A metric's `name` is {NAME_RULE}, such as `shop_revenue_cents`."
    if name.startswith("playfold_"):
        return "Names that begin with `playfold_` are kept for Playfold's own metrics."
    if _is_prometheus_own(name):
        return f"`{name}` is kept for Prometheus' own series. Add a prefix, as in `shop_{name}`."
    if name in earlier:
        return (
            f"There is already a metric `{name}`. For several series, give one `value` that is "
            "a list of `{ labels, value }`."
        )
    return None
