import pytest

from playfold.engine.documents.recall import parse_recall
from tests.engine.documents.writing import document, only_flaw


def with_metrics(*entries):
    """The first entry is on line 5, and begins at column 5."""
    return document("metrics:" + "".join(f"\n  - {entry}" for entry in entries))


def test_metrics_are_read_in_order_with_the_place_of_each_value():
    source = with_metrics(
        "{name: shop_cents, value: '${ $view.cents }', help: Takings}",
        "{name: upstream_total, value: '${ 1 }'}",
    )
    assert [(m.name, m.value.text, m.value.line, m.help) for m in parse_recall(source).metrics] == [
        ("shop_cents", "$view.cents", 5, "Takings"),
        ("upstream_total", "1", 6, ""),
    ]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        *((name, "letters, digits") for name in ("a-b", "1a", "_a", "a:b", "é", "a" * 101)),
        *((name, "letters, digits") for name in ("''", '"a\\n"', "3", "null", "[a]")),
        ("playfold_ready", "Playfold's own"),
        *((name, "Prometheus' own") for name in ("up", "scrape_duration_seconds", "ALERTS")),
    ],
)
def test_a_name_that_prometheus_cannot_take_is_refused_at_its_place(name, message):
    flaw = only_flaw(with_metrics(f"{{name: {name}, value: '${{ 1 }}'}}"))
    assert (flaw.line, flaw.column) == (5, 12)
    assert message in flaw.message


@pytest.mark.parametrize(
    ("entry", "column", "message"),
    [
        ("sum", 5, "as a mapping"),
        ("{name: b}", 5, "needs a `name` and a `value`"),
        ("{name: a, value: '${ 2 }'}", 12, "already a metric `a`"),
        ("{name: b, value: 2}", 22, "is an expression"),
        ("{name: b, value: '${ 2 }', help: 3}", 38, "text of up to 500"),
        (f"{{name: b, value: '${{ 2 }}', help: {'h' * 501}}}", 38, "text of up to 500"),
        ("{name: b, value: '${ 2 }', hlep: x}", 32, "Did you mean `help`?"),
    ],
)
def test_a_wrong_metric_is_refused_at_its_place(entry, column, message):
    flaw = only_flaw(with_metrics("{name: a, value: '${ 1 }'}", entry))
    assert (flaw.line, flaw.column) == (6, column)
    assert message in flaw.message


def test_a_function_has_at_most_16_metrics():
    entries = [f"{{name: m{n}, value: '${{ 1 }}'}}" for n in range(17)]
    assert len(parse_recall(with_metrics(*entries[:16])).metrics) == 16
    assert "up to 16" in only_flaw(with_metrics(*entries)).message
