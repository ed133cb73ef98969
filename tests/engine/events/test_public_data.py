import json
from io import BytesIO

import fastavro

from playfold.engine.events.files import events_in_file
from playfold.platform.resources import SCHEMAS
from tests.engine.events.records import (
    Stored,
    binary_record,
    new_ids,
    posted,
    read_record,
    seen,
    structured_record,
)
from tests.shared import shared


def test_webhook_payloads_arrive_unchanged_by_every_way():
    paths = sorted(shared("data/github-webhooks").glob("*/*.json"))
    assert paths
    for path in paths:
        payload = path.read_bytes()
        headers = {"ce-type": "hook", "ce-source": "/git", "content-type": "application/json"}
        for record in (
            structured_record(payload),
            binary_record(payload, "application/json"),
            *posted(payload, headers),
            *posted(b"[" + structured_record(payload).content + b"]", {}),
        ):
            assert payload.strip() in read_record(record).json, path.name
        ((_, event),) = events_in_file(BytesIO(payload), wrap=("hook", "/git"), new_id=new_ids())
        assert seen(Stored(None, event))["data"] == json.loads(payload), path.name


def test_a_file_of_real_events_arrives_unchanged():
    content = shared("data/usgs-earthquakes/events.jsonl").read_bytes()
    events = events_in_file(BytesIO(content), new_id=new_ids())
    arrived = [(line, seen(Stored(None, event))) for line, event in events]
    assert arrived == list(enumerate(map(json.loads, content.splitlines()), 1))


def test_the_avro_schema_is_equivalent_to_the_published_one():
    ours, published = (
        fastavro.schema.to_parsing_canonical_form(json.loads(path.read_bytes()))
        for path in (
            SCHEMAS / "events" / "CloudEvent.avsc",
            shared("data/cloudevents-spec/cloudevents.avsc"),
        )
    )
    assert ours == published
