"""What must hold of every page, whether it was read from records or from a segment."""

import json

import numpy as np

from playfold.agents.triggers.jobs import cause_offset
from playfold.engine.events.chains import depth_in
from playfold.engine.events.event import Filter
from playfold.engine.events.json_text import members
from playfold.engine.events.page import RECORD, Kind, Page
from playfold.engine.events.selector import Selector
from playfold.engine.events.terms import Terms
from playfold.engine.history.segments import SEGMENTS, entry_of, seal

_TERMS = Terms(["c-1"], ["1", "café"])


def assert_equal(page, other):
    assert (page.start, page.end, page.text) == (other.start, other.end, other.text)
    assert _types(page) == _types(other)
    for name in set(RECORD.names) - {"type"}:
        assert np.array_equal(page.records[name], other.records[name]), name


def _types(page):
    return [page.types[index] for index in page.records["type"].tolist()]


def sealed(page, count=None):
    return seal(page, entry_of(page, "history", "series", count or len(page.records)))


def exercise(page):
    """Does with a page all that a folder and an erasure do."""
    offsets = page.records["offset"]
    assert [len(text) + 1 for text in page.text.split(b"\0")[:-1]] == page.records["size"].tolist()
    _assert_round_trip(page)
    middle = (page.start + page.end) // 2
    assert_equal(Page.joined([page.until(middle), page.since(middle)]), page)

    for event in set(_selected(page)):
        parsed = json.loads(event.decode(), parse_int=str, parse_constant=_refuse)
        assert {type(parsed[name]) for name in ("id", "source", "type", "time")} == {str}
        assert depth_in(members(event)) >= 0
        cause_offset(event)

    erased = page.without(np.union1d(offsets[_TERMS.found_in(page)], offsets[:1]))
    assert not len(_TERMS.found_in(erased))
    assert not len(offsets) or erased.records["kind"][0] == Kind.ERASED
    _selected(erased)
    _assert_round_trip(erased)


def _assert_round_trip(page):
    assert_equal(SEGMENTS.decode(SEGMENTS.encode(sealed(page))).check(), page)


def _selected(page):
    types = [*filter(None, page.types)][:4]
    attributes = {"subject": "c-1", "depth": "1", "callchain": "a", "serial": "true"}
    filters = [Filter(type, wanted) for type in types for wanted in ({}, attributes)]
    return Selector(filters, "workflow/a", own_sources=[("/till", page.end)]).select(page).events


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")
