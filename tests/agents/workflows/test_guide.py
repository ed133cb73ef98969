"""The examples in the manual do what it says."""

import json
import re

import pytest

from playfold.agents.workflows.effects import Call, Emit, Refused
from tests.agents.workflows.driving import HEADING, done, echo
from tests.paths import CHECKOUT

PAGE = (CHECKOUT / "docs/guides/write-a-workflow.md").read_text()
EXAMPLES = [
    block if block.startswith("document:") else f"{HEADING}do:\n{block}"
    for block in re.findall(r"^```yaml\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE)
]
REWARD, REVIEW, CLOSING, SUMMARY, LOOP, RETRY = EXAMPLES
RESTOCK = (CHECKOUT / "examples/restock.yaml").read_text()
REBUILDING = Refused("unavailable", "rebuilding", "The view is being built.")


def test_every_example_may_be_saved(driver):
    assert [driver.check(source) for source in [*EXAMPLES, RESTOCK]] == [[]] * 7


@pytest.mark.parametrize(
    ("recalled", "subjects"),
    [({"customer": "c", "cents": 5000}, ["c"]), ({"customer": "c", "cents": 10}, []), (None, [])],
)
def test_only_a_customer_who_has_spent_enough_is_rewarded(driver, recalled, subjects):
    trace = driver.run(REWARD, {"customer": "c"}, lambda _: done(recalled))
    assert [event.attributes["subject"] for event in trace.of(Emit)] == subjects
    assert trace.output == {"granted": bool(subjects)}


def test_the_triggered_examples_take_the_inputs_that_their_triggers_give(driver):
    (review,) = driver.run(REVIEW, [{"id": "o-1", "type": "order.paid"}]).of(Emit)
    assert json.loads(review.data) == {"order": "o-1"}
    (closed,) = driver.run(CLOSING, {"schedule": {"due": "2026-06-01T16:00:00.000Z"}}).of(Emit)
    assert closed.attributes["time"] == "2026-06-01T16:00:00.000Z"


def test_expressions_stand_among_plain_values(driver):
    output = driver.run(SUMMARY, {"name": "you", "lines": [{"cents": 1}, {"cents": 2}]}).output
    assert output == {"greeting": "Hello, you", "total": 3, "note": "none", "currency": "EUR"}


def test_the_loop_keeps_each_calls_output(driver):
    output = driver.run(LOOP, {"customers": ["a", "b"]}).output
    assert output == [{"customer": "a"}, {"customer": "b"}]


def test_the_retry_asks_four_times_in_fourteen_seconds(driver):
    trace = driver.run(RETRY, {"customer": "c"}, lambda _: REBUILDING)
    assert (len(trace.of(Call)), trace.waits[-1], trace.rejection[0]) == (4, 14, "unavailable")
    output = driver.run(RETRY, {"customer": "c"}, echo).output
    assert output == {"customer": "c", "orders": {"customer": "c"}}


def test_restocking_orders_what_is_missing(driver):
    answers = iter([REBUILDING, done([{"product": "kettle", "left": 3}])])
    trace = driver.run(RESTOCK, {"target": 20}, lambda _: next(answers))
    (event,) = trace.of(Emit)
    assert (event.attributes["subject"], json.loads(event.data)) == ("kettle", {"quantity": 17})
    assert trace.output == {"ordered": [{"product": "kettle", "quantity": 17}]}
