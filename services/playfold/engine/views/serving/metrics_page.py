"""Writes a playbook's values in Prometheus' text format, with series that say what is missing.

A cause can quote an event and change with each scrape, so it is a comment and never a label.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from playfold.engine.sandbox.results import Fault
from playfold.engine.views.serving.values import Values
from playfold.platform.problems import quoted

Outcome = Values | Fault
"""A function's values, or why it gave none."""

_STATUS_HELP = {
    "up": "1 if the view gave its values, and 0 if it gave none",
    "errors": "Values that failed. With no metric label, the whole view gave none",
    "truncated": "1 if a limit left out some of the view's keys or series",
    "partial": "1 if the view lacks the start of the history",
    "age_seconds": "Time since the view was known to be current",
}


def metrics_page(playbook: str, outcomes: Mapping[str, Outcome]) -> bytes:
    """`outcomes` is by the function's name."""
    declared = _declarations(outcomes)
    families = {name: Metric(name, _help(helps), "gauge") for name, helps in declared.items()}
    status = {
        name: Metric(f"playfold_values_{name}", help, "gauge")
        for name, help in _STATUS_HELP.items()
    }
    for view, outcome in outcomes.items():
        own = {"playbook": playbook, "view": view}
        for series in outcome.series if isinstance(outcome, Values) else ():
            families[series.metric].add_sample(series.metric, series.labels | own, series.value)
        for name, labels, value in _status(outcome):
            status[name].add_sample(status[name].name, labels | own, value)
    comments = "".join(f"# {_one_line(text)}\n" for text in _comments(outcomes, declared))
    filled = [family for family in (*families.values(), *status.values()) if family.samples]
    return comments.encode() + generate_latest(_Families(filled))


def _declarations(outcomes: Mapping[str, Outcome]) -> dict[str, dict[str, str]]:
    """For each metric's name, the functions that declare it, and the help that each gives."""
    declared = defaultdict[str, dict[str, str]](dict)
    for view, outcome in outcomes.items():
        for metric in outcome.metrics if isinstance(outcome, Values) else ():
            declared[metric.name][view] = metric.help
    return declared


def _help(by_view: Mapping[str, str]) -> str:
    """A page has one help for each name, so those of several functions are joined."""
    helps = dict.fromkeys(help.strip() for help in by_view.values() if help.strip())
    return " / ".join(helps) or f"A value of {', '.join(by_view)}"


def _status(outcome: Outcome) -> Iterator[tuple[str, dict[str, str], float]]:
    yield "up", {}, isinstance(outcome, Values)
    if isinstance(outcome, Fault):
        yield "errors", {"kind": outcome.kind}, 1
        return
    for name, failure in outcome.failures.items():
        yield "errors", {"metric": name, "kind": failure.fault.kind}, failure.count
    yield "truncated", {}, outcome.truncated
    yield "partial", {}, outcome.partial
    yield "age_seconds", {}, outcome.age_ms / 1000


def _comments(
    outcomes: Mapping[str, Outcome], declared: Mapping[str, Mapping[str, str]]
) -> Iterator[str]:
    for view, outcome in outcomes.items():
        if isinstance(outcome, Fault):
            yield f"{view}: no values. {outcome.error}"
            continue
        for name, failure in outcome.failures.items():
            fault = failure.fault
            key = "" if fault.key is None else f" for the key {quoted(fault.key)}"
            yield f"{view}: {name} failed at line {fault.line}{key}. {fault.error}"
    for name, (first, *others) in declared.items():
        if others:
            yield (
                f"{first}: {name} is also a metric of {', '.join(others)}. "
                "The label `view` tells their series apart."
            )


def _one_line(text: str) -> str:
    """Escapes line breaks, which would end a comment, and whatever would upset a terminal."""
    return "".join(one if one.isprintable() else repr(one)[1:-1] for one in text)


@dataclass(frozen=True)
class _Families(Collector):
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families
