import pytest

from playfold.engine.events.event import Filter
from playfold.engine.events.selector import Selector
from tests.engine.events.records import binary_record, page_of, structured_record


def selected(filters, *records):
    for at, record in enumerate(records):
        record.at = at
    found = Selector(filters, "recall/takings").select(page_of(records))
    return found.offsets.tolist(), list(found.masks), list(found.counted.get("duplicates", ()))


def test_an_event_is_taken_once_with_a_bit_for_each_filter_it_passed():
    filters = [Filter("sale"), Filter("refund", {"subject": "a"}), Filter("sale", {"subject": "a"})]
    records = [
        binary_record(type=type, subject=subject)
        for type in ("sale", "refund", "visit")
        for subject in "ab"
    ]
    assert selected(filters, *records) == ([0, 1, 2], [0b101, 0b001, 0b010], [])


def test_every_attribute_of_a_filter_must_match():
    filters = [Filter("sale", {"source": "/till", "zone": "n"})]
    records = [
        binary_record(id="1", zone="n"),
        binary_record(id="2", zone="N"),
        binary_record(id="3", zone="n", source="/web"),
        structured_record(id="4", data={"zone": "n"}),
    ]
    assert selected(filters, *records)[0] == [0]


@pytest.mark.parametrize("name", ["shard", "depth"])
@pytest.mark.parametrize(
    ("value", "text"), [(7, "7"), (True, "true"), (2**64, str(2**64)), ('é"', 'é"'), (1.5, "1.5")]
)
def test_extensions_are_compared_as_text(name, value, text):
    records = [
        structured_record(**{name: value}, data="\ud83d"),
        binary_record(**{name: text}),
        binary_record(id="e2", **{name: text + "0"}),
    ]
    assert selected([Filter("sale", {name: text})], *records)[0] == [0, 1]


def test_only_duplicates_that_would_have_passed_are_reported():
    records = [binary_record(subject=subject) for subject in "abab"]
    assert selected([Filter("sale", {"subject": "a"})], *records) == ([0], [1], [2])


@pytest.mark.parametrize("type", ["run_started", "run_succeeded", "run_rejected", "run_failed"])
def test_a_function_never_takes_its_own_runs(type):
    records = [
        binary_record(type=type, subject="recall/takings"),
        binary_record(type=type, subject="recall/takings"),
        binary_record(type=type, subject="recall/other"),
        binary_record(subject="recall/takings"),
    ]
    assert selected([Filter(type), Filter("sale")], *records) == ([2, 3], [1, 2], [])


def test_a_mask_holds_eight_filters():
    assert selected([Filter("sale")] * 8, binary_record())[1] == [255]
    with pytest.raises(ValueError, match="8 filters"):
        Selector([Filter("sale")] * 9, "")
