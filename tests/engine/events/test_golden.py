"""`semantics: 1`. Views are built on these results, so a line changes only to correct a rule.

Each line of the file is a record of one history, with the exact text that a fold is given, or
null if it is unreadable. Every record has the timestamp 1,800,000,000,123.
"""

import json
from pathlib import Path

import jsonschema
import pytest

from playfold.engine.events.avro import AvroSchema
from playfold.engine.events.duplicates import DuplicateIndex
from playfold.engine.events.page import Kind
from playfold.platform.resources import SCHEMAS
from tests.engine.events.records import described_record, page_of

GOLDEN = Path(__file__).parent / "golden"
LINES = [json.loads(line) for line in (GOLDEN / "semantics-1.jsonl").read_bytes().splitlines()]
REGISTRY = {1: AvroSchema.parse((GOLDEN / "schema-1.avsc").read_text("utf-8")), 2: None}


@pytest.mark.parametrize("page", [1, 7, 1000])
def test_the_history_reads_as_it_always_has(page):
    records = [described_record(line, line["offset"]) for line in LINES]
    index, results = DuplicateIndex(), []
    for start in range(0, len(records), page):
        read = page_of(records[start : start + page], index, REGISTRY)
        texts = read.text.decode().split("\0")[:-1]
        for text, record in zip(texts, read.records, strict=True):
            event = None if record["kind"] == Kind.UNREADABLE else text
            results.append((record["offset"], event, record["kind"] == Kind.DUPLICATE))
    assert results == [(line["offset"], line["event"], line["retry"]) for line in LINES]


def test_every_event_matches_the_published_schema():
    schema = json.loads((SCHEMAS / "events" / "event.schema.json").read_bytes())
    validator = jsonschema.Draft202012Validator(schema)
    events = [json.loads(line["event"]) for line in LINES if line["event"]]
    assert [event for event in events if not validator.is_valid(event)] == []
