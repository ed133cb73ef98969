"""`kcat -J` exports. The shapes are those of kcat 1.7.1, and of its source for Avro and maps."""

import json

import pytest

from playfold.engine.events.event import MAX_EVENT_BYTES
from playfold.engine.events.kcat import events_in_kcat_export
from playfold.engine.events.splitter import BadEventFile
from tests.engine.events.records import Stored, event_text, seen
from tests.engine.events.test_files import Trickle
from tests.shared import shared

TIME = "2026-03-04T10:15:30.000Z"
PLACE = {"topic": "sales", "partition": 2, "offset": 7, "tstype": "create", "ts": 1_772_619_330_000}
BINARY = ["ce_specversion", "1.0", "ce_id", "e1", "ce_source", "/till", "ce_type", "sale"]


def line(payload='{"cents":100}', **more):
    """Like kcat, this copies the bytes of a key, a value or a header without checking them."""

    def as_text(content):
        return content.decode(errors="surrogateescape")

    record = PLACE | {"broker": 1, "key": "c-1", "payload": payload} | more
    record = {name: value for name, value in record.items() if value is not ...}
    text = json.dumps(record, ensure_ascii=False, default=as_text)
    return text.encode(errors="surrogateescape") + b"\n"


def events(content, type="order", step=1 << 20, **options):
    """The events as a fold sees them, once they are published."""
    found = events_in_kcat_export(Trickle(content, step), type=type, **options)
    texts = [text for _, text in found]
    assert not any(b"\n" in text for text in texts)
    return [seen(Stored([], text)) for text in texts]


def test_a_plain_value_becomes_an_event_named_by_its_place():
    assert events(line('{\n  "cents": 100\n}')) == [
        {"id": "2-7", "source": "/topics/sales", "type": "order", "specversion": "1.0"}
        | {"subject": "c-1", "time": TIME, "data": {"cents": 100}}
    ]


def test_only_a_tombstone_is_a_deletion():
    deleted, null = events(line(None) + line("null"))
    assert (deleted["data"], deleted["deleted"], deleted["subject"]) == (None, True, "c-1")
    assert (null["data"], "deleted" in null) == (None, False)


@pytest.mark.parametrize("type", [None, "order"])
@pytest.mark.parametrize(
    ("headers", "value"),
    [
        (
            [],
            event_text(data={"big": 2**60, "half": "\ud83d"}, methodName="Get", specversion="1.0"),
        ),
        (["content-type", "application/cloudevents+json"], event_text(time="2020-01-01T01:00+01")),
        ([*BINARY, "content-type", "application/json", "ce_Tenant", "7"], b'{\r\n "a": 1.50}'),
        ([*BINARY, "content-type", "text/plain; charset=latin1"], b"Zo\xeb"),
        ([*BINARY, "content-type", "image/png", "trace", b"\xff\0", "none", None], b"\x89PNG\0"),
        (BINARY, b"\0\0\0\0\1\xfe"),
        (BINARY, None),
    ],
)
def test_a_cloudevent_is_what_a_folder_would_read_from_its_record(headers, value, type):
    values = [text.encode() if isinstance(text, str) else text for text in headers[1::2]]
    expected = seen(Stored(list(zip(headers[::2], values, strict=True)), value))
    if b'"time"' not in (value or b""):
        expected["time"] = TIME
    assert events(line(value, headers=headers), type, step=3) == [expected]


def test_headers_may_be_a_map_of_values_or_of_lists():
    single = dict(zip(BINARY[::2], BINARY[1::2], strict=True))
    lists = {name: [value] for name, value in single.items()} | {"trace": ["1", None]}
    assert events(line(headers=single) + line(headers=lists)) == events(line(headers=BINARY)) * 2


def test_a_key_that_is_not_utf_8_keeps_its_bytes():
    assert events(line(key=b"\xc8\xff"))[0]["subject"] == "0xc8ff"


def test_what_kcat_decoded_from_avro_is_the_data():
    content = line({"cents": 100}, value_schema_id=3) + line("text", value_schema_id=4)
    assert [event["data"] for event in events(content)] == [{"cents": 100}, "text"]


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_an_export_may_be_indented_made_an_array_or_saved_by_windows(codec):
    lines = [line('"Zoë"', offset=offset) for offset in range(3)]
    records = list(map(json.loads, lines))
    for text in (json.dumps(records), "\n\n".join(json.dumps(r, indent=2) for r in records)):
        assert events(text.replace("\n", "\r\n").encode(codec)) == events(b"".join(lines))


@pytest.mark.parametrize(
    ("content", "type", "words"),
    [
        (line(), None, "give --type"),
        (line(None), None, "--type"),
        (line(None, key=None), "order", "no key"),
        (line(""), "order", "empty"),
        (line("{"), "order", "not JSON"),
        (line(b'"Zo\xeb"'), "order", "not UTF-8"),
        (line(b"\0\0\0\0\1\xfe"), "order", "as a source"),
        (line(event_text(id=..., specversion="1.0")), "order", "no id"),
        (line(event_text(type="memory_kept")), None, "only Playfold"),
        (line(None, payload_error="No such schema"), "order", "No such schema"),
        (line(key=None, key_error="No such schema"), "order", "No such schema"),
        (line(...), "order", "`payload`"),
        (line(offset=-1), "order", "offset"),
        (line(ts="today"), "order", "ts"),
        (line(topic=b"\xff"), "order", "kcat -J"),
        (line(headers=["ce_id"]), "order", "names and values"),
        (line(headers=[b"\xff", "1"]), "order", "name of a header"),
        (line()[:-9], "order", "kcat -J"),
        (event_text(), None, "kcat -J"),
        (b"c-1\t" + line(), "order", "expected a JSON object, found 'c-1'"),
        (line(topic=" sales"), "order", "' sales' is not a name of a Kafka topic"),
        (b"% Reached end of topic sales [2] at offset 8\n", "order", "standard error"),
        (line(f'"{"x" * MAX_EVENT_BYTES}"'), "order", "1,048,576"),
        (line("x" * 5 * MAX_EVENT_BYTES), "order", "4,194,304"),
        (line(0).replace(b": 0}", b":" + b"[" * 100_000 + b"]" * 100_000 + b"}"), "order", "kcat"),
    ],
    ids=range(25),
)
def test_a_record_that_gives_no_event_is_refused_with_its_line_and_cause(content, type, words):
    with pytest.raises(BadEventFile) as fault:
        events(line(event_text()) + content, type)
    assert (fault.value.line, words in fault.value.message) == (2, True), fault.value


@pytest.mark.parametrize("depth", [560, 5000])
def test_the_size_of_a_read_does_not_decide_whether_an_unused_member_is_too_deep(depth):
    content = line(unused="DEEP").replace(b'"DEEP"', b"[" * depth + b"]" * depth)

    def outcome(step):
        try:
            return events(content, step=step)
        except BadEventFile as fault:
            return fault.line

    assert all(outcome(step) == outcome(len(content)) for step in range(1, 1000, 25))


def test_playfolds_own_events_are_read_for_a_trial():
    content = line(event_text(type="memory_kept"))
    assert events(content, None, announced=True)[0]["type"] == "memory_kept"


@pytest.mark.parametrize(
    ("name", "type", "ids"),
    [("cloudevents", None, ["e0", "e1", "e2"]), ("plain", "sale", ["0-0", "0-1", "0-2"])],
)
def test_each_shared_export_gives_its_three_sales(name, type, ids):
    found = events(shared(f"cases/exports/kcat-{name}.jsonl").read_bytes(), type)
    assert [(event["id"], event["type"], event["data"]) for event in found] == [
        (id, "sale", {"order": f"o-{n}", "cents": 100 * n}) for n, id in enumerate(ids, 1)
    ]
