"""`metrics`: the values of a view that Prometheus may scrape."""

from dataclasses import dataclass

from playfold.engine.documents.flaws import Flaw
from playfold.engine.documents.nodes import Node, members
from playfold.engine.documents.source_events import Expression, require_expression

MAX_METRICS = 16


@dataclass(frozen=True, slots=True)
class ViewMetric:
    name: str
    value: Expression
    help: str


def read_metrics(entries: Node, flaws: list[Flaw]) -> tuple[ViewMetric, ...]:
    if not isinstance(entries.value, list) or len(entries.value) > MAX_METRICS:
        flaws.append(entries.flaw(f"`metrics` is a list of up to {MAX_METRICS} metrics."))
        return ()
    metrics = []
    for entry in entries.children.values():
        given = members(entry, "a metric", ("name", "value", "help"), flaws)
        if not {"name", "value"} <= given.keys():
            flaws.append(entry.flaw("A metric needs a `name` and a `value`."))
        elif value := require_expression(given["value"], "value", flaws, "$view.cents"):
            help = given["help"].value if "help" in given else ""
            metrics.append(ViewMetric(given["name"].value, value, help))
    return tuple(metrics)
