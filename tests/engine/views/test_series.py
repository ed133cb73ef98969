import json

import pytest

from playfold.engine.views.series import Series, UnfitValue, read_series


def series_of(value, key=None):
    return read_series("m", json.dumps(value).encode(), key)


def entry(value=1, **labels):
    return {"labels": labels, "value": value}


def test_a_number_is_one_series_and_null_is_none():
    assert series_of(0) == [Series("m", {}, 0)]
    assert series_of(-1e300, "k") == [Series("m", {"key": "k"}, -1e300)]
    assert series_of(10**20) == [Series("m", {}, 1e20)]
    assert series_of(None) == series_of([]) == []


def test_a_list_gives_a_series_for_each_entry_that_has_a_value():
    assert series_of([entry(2, a="x", b=""), entry(None, a="x"), entry(3, key="k")]) == [
        Series("m", {"a": "x"}, 2),
        Series("m", {"key": "k"}, 3),
    ]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("3", "got `str`"),
        (True, "got `bool`"),
        (entry(), "got `object`"),
        ([3], "at `$[0]`"),
        ([{"labels": {}}], "missing required field `value`"),
        ([entry(), entry("3", a="x")], "at `$[1].value`"),
        ([entry(a=1)], "Expected `str`"),
        ([entry(a="\ud83d")], "half of a surrogate pair"),
        ([entry(a="\ude00 and more")], "half of a surrogate pair"),
        ([entry(a="x" * 257)], "257 characters"),
        ([entry(**dict.fromkeys("abcdefghi", "x"))], "9 labels"),
        *(([entry(**{name: "x"})], "A label's name") for name in ("", "a-b", "__name__", "a\n")),
        *(([entry(**{name: "x"})], "is added") for name in ("key", "view", "playbook", "job")),
        ([entry(a="x", b="y"), entry(b="y", a="x")], "have the labels {b='y', a='x'}"),
        ([entry(), entry(a="")], "have the labels {}"),
    ],
)
def test_a_value_that_prometheus_would_refuse_or_change_is_unfit(value, cause):
    with pytest.raises(UnfitValue) as unfit:
        series_of(value, "k")
    assert cause in str(unfit.value)
