from itertools import groupby

import pytest

from playfold.engine.events import requests
from playfold.engine.events.event import MAX_EVENT_BYTES
from playfold.engine.events.page_reader import read_page
from playfold.engine.events.requests import MAX_REQUEST_BYTES, MAX_REQUEST_EVENTS
from playfold.platform.problems import Problem
from tests.engine.events.records import APPENDED, RECEIVED, Stored, event_text, posted, seen

PLAIN = {"Content-Type": "application/json"}
STRUCTURED = {"Content-Type": "application/cloudevents+json; charset=utf-8"}
BATCH = {"Content-Type": "application/cloudevents-batch+json"}
BINARY = {"Ce-Type": "sale", "Ce-Source": "/till"}
GOOD = event_text()


def refusal(body, headers):
    with pytest.raises(Problem) as problem:
        posted(body, headers)
    return problem.value


def batch(*events):
    return b"[" + b",\n".join(events) + b"]"


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (event_text(id=..., data=[1]), STRUCTURED),
        (event_text(id=None, specversion=None, data=[1]), PLAIN),
        (b"\xef\xbb\xbf" + event_text(id=..., data=[1]), {}),
        (event_text(id=..., data=[1]).decode().encode("utf-16"), PLAIN),
        (batch(event_text(id=..., data=[1])), BATCH),
        (batch(event_text(id=..., data=[1])), PLAIN),
        (b"[1]", BINARY),
    ],
)
def test_every_form_is_given_an_id_a_specversion_a_time_and_a_caller(body, headers):
    (record,) = posted(body, headers)
    assert seen(record) == {
        **{"id": "new-1", "source": "/till", "type": "sale", "specversion": "1.0"},
        **{"time": RECEIVED, "data": [1], "caller": "ci"},
    }


def test_a_time_that_was_sent_is_kept_and_a_null_one_is_replaced():
    sent = "2020-01-02T03:04:05.000Z"
    stated = [{"time": sent}, {"TIME": sent}, {"time": None, "Time": sent}]
    lacking = [{"time": None}, {"Time": None}]
    records = posted(batch(*[event_text(**one) for one in stated + lacking]), BATCH)
    records += posted(b"", BINARY | {"CE-Time": sent})
    assert [seen(one)["time"] for one in records] == [*[sent] * 3, *[RECEIVED] * 2, sent]
    assert records[3].content.count(b'"time"') == 1
    assert refusal(event_text(time=""), PLAIN).errors[0].pointer == "/time"
    assert refusal(b"", BINARY | {"ce-time": ""}).errors[0].pointer == "/time"


def test_the_stored_time_makes_no_difference_to_what_is_a_duplicate():
    data = b"[1.10,12345678901234567890123]"
    records = posted(event_text(data), PLAIN) + posted(data, BINARY | {"ce-id": "e1"})
    records += posted(data, PLAIN, "type=sale&source=/till&id=e1")
    assert all(data in one.content and seen(one)["time"] == RECEIVED for one in records)
    page = read_page([*records, Stored([], event_text(data), 3)], 0, 4)
    assert len(set(page.records[["identity", "content"]].tolist())) == 1


@pytest.mark.parametrize("binary", [False, True])
def test_an_event_with_no_room_for_a_time_is_stored_without_one(binary):
    def time_of(size):
        body, headers = (bytes(size), BINARY) if binary else (event_text(data="x" * size), PLAIN)
        try:
            return seen(posted(body, headers)[0])["time"]
        except Problem as problem:
            return problem.status

    times = map(time_of, range(MAX_EVENT_BYTES - 160, MAX_EVENT_BYTES - 40))
    assert [time for time, _ in groupby(times)] == [RECEIVED, APPENDED, 413]


def test_an_id_that_was_sent_is_kept():
    records = posted(batch(GOOD, event_text(id=..., Id="mine"), event_text(id=...)), PLAIN)
    records += posted(b"", BINARY | {"ce-id": "7"})
    assert [seen(record)["id"] for record in records] == ["e1", "mine", "new-1", "7"]


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (event_text(caller="owner"), PLAIN),
        (event_text(CALLER="owner", Caller=1), PLAIN),
        (GOOD[:-1] + b',"\\u0063aller":"owner"}', PLAIN),
        (b"", BINARY | {"CE-Caller": "owner", "ce_caller": "%ff"}),
    ],
)
def test_a_sender_cannot_choose_its_caller(body, headers):
    (record,) = posted(body, headers)
    assert seen(record)["caller"] == "ci"
    assert b"owner" not in repr(record).encode()


def test_binary_data_cannot_pose_as_an_event():
    headers = BINARY | {"ce-datacontenttype": "application/cloudevents%2Bjson"}
    problem = refusal(event_text(caller="owner", type="memory_kept"), headers)
    assert (problem.status, problem.errors[0].pointer) == (422, "/datacontenttype")


def test_data_keeps_its_bytes():
    data = b'{ "a" : 1.0,\r\n "b": "\\u00e9\\ud83d]" }'
    assert data in posted(batch(event_text(data)), BATCH)[0].content
    assert posted(data, BINARY | PLAIN)[0].content == data


def test_ce_headers_are_percent_decoded_and_others_are_not_stored():
    headers = BINARY | {"ce-subject": "%C3%A9+100%25 5%", "Authorization": "Bearer secret"}
    (record,) = posted(b"", headers | {"Content-Type": "text/plain; a=%41"})
    assert (
        seen(record).items()
        >= {"subject": "é+100% 5%", "datacontenttype": "text/plain; a=%41"}.items()
    )
    assert "secret" not in repr(record)


@pytest.mark.parametrize(
    ("sent", "subject"),
    [
        ('"order 7"', "order 7"),
        ('\t" padded " ', " padded "),
        (r'"a \"b\" \\ \c"', r'a "b" \ c'),
        (r'"%C3%A9 \%41 %2541"', "é A %41"),
        ("%22encoded%22", '"encoded"'),
        ('"a%5C%22"', r"a\""),
        *((text, text) for text in ['"', '"open', r'"open\"', '"a" or "b"', '{"a":1}', r"C:\x"]),
    ],
)
def test_a_quoted_ce_header_is_unquoted_and_then_percent_decoded_once(sent, subject):
    assert seen(posted(b"", BINARY | {"ce-subject": sent})[0])["subject"] == subject


def test_quotes_change_neither_what_an_attribute_means_nor_what_is_refused():
    quoted = {"ce-specversion": '"1.0"', "ce-time": '"2031-03-09T10:20:30Z"', "ce-id": '"7"'}
    event = seen(posted(b"", BINARY | quoted)[0])
    assert (event["id"], event["time"]) == ("7", "2031-03-09T10:20:30.000Z")
    assert refusal(b"", BINARY | {"Ce-Type": r'"\memory_kept"'}).errors[0].pointer == "/type"


def test_an_empty_batch_stores_nothing():
    assert posted(b" [ ] ", BATCH) == []


@pytest.mark.parametrize(
    ("body", "headers", "status", "words"),
    [
        (b"", PLAIN, 400, "found the end"),
        (b"sale", PLAIN, 400, "not JSON"),
        (GOOD[:-1], STRUCTURED, 400, "ends too soon"),
        (GOOD + b"\n" + GOOD, PLAIN, 400, "go in an array"),
        (batch(GOOD, b""), BATCH, 400, "expected a value"),
        (batch(GOOD)[:-1], BATCH, 400, "expected ',' or ']'"),
        (batch(GOOD, GOOD, event_text(b'"\xe9"')), BATCH, 400, "index 2 is refused: line 3"),
        (b"{", BINARY | PLAIN, 400, "the data is not JSON"),
        (GOOD, {"Content-Type": "application/x-www-form-urlencoded"}, 415, "application/json"),
        (GOOD, {"Content-Type": "application/cloudevents+avro"} | BINARY, 415, "avro"),
        (GOOD, PLAIN | {"Content-Encoding": "gzip"}, 415, "compressed"),
        (b"5", PLAIN, 422, "not a JSON object"),
        (batch(GOOD), STRUCTURED, 422, "a list as"),
        (GOOD, BATCH, 422, "a list as"),
        (event_text(datacontenttype="a/json", data_base64="ew=="), PLAIN, 422, "in data_base64"),
        (event_text(id="\ud83d"), PLAIN, 422, "surrogate"),
        (b"", {"ce-type": "sale"}, 422, "no source"),
        (b"", BINARY | {"ce-subject": "%ff"}, 422, "'ce-subject' is not UTF-8"),
        (b"", [*BINARY.items(), ("ce-type", "refund")], 422, "disagree"),
        (GOOD, [*PLAIN.items(), *BATCH.items()], 422, "disagree"),
    ],
)
def test_a_refusal_has_its_status_and_cause(body, headers, status, words):
    problem = refusal(body, headers)
    assert (problem.status, words in problem.detail) == (status, True), problem.detail


def test_a_refusal_names_the_event_and_points_at_the_fault():
    problem = refusal(batch(GOOD, event_text(id="late", time="noon"), GOOD), BATCH)
    assert problem.detail.startswith("The event at index 1 with the id 'late' is refused: the time")
    assert [cause.pointer for cause in problem.errors] == ["/1/time"]


@pytest.mark.parametrize("type", ["definition_created", "memory_kept", "instructions_set"])
def test_the_announced_types_are_refused(type):
    for problem in (
        refusal(event_text(type=type), PLAIN),
        refusal(event_text(type=..., TYPE=type), PLAIN),
        refusal(b"", BINARY | {"Ce-Type": type.replace("_", "%5F")}),
    ):
        assert (problem.status, problem.errors[0].pointer) == (422, "/type")


def test_other_services_may_publish_runs():
    assert seen(posted(event_text(type="run_failed"), PLAIN)[0])["type"] == "run_failed"


@pytest.mark.parametrize(
    "name",
    ["calledby", "calldepth", "depth", "definitionversion", "triggerkind", "triggerreference"],
)
def test_an_attribute_that_only_playfold_sets_is_refused_in_every_form(name):
    escaped = b',"\\u%04x%b":"1"}' % (ord(name[0]), name[1:].encode())
    for body, headers, pointer in [
        (event_text(**{name: "1"}), STRUCTURED, ""),
        (event_text(**{name.upper(): 0}), PLAIN, ""),
        (GOOD[:-1] + escaped, PLAIN, ""),
        (batch(GOOD, event_text(**{name: {}})), BATCH, "/1"),
        (b"", BINARY | {"ce-id": "e1", f"Ce-{name.title()}": "1"}, ""),
        (b"", BINARY | {"ce-id": "e1", f"ce_{name}": ""}, ""),
    ]:
        problem = refusal(body, headers)
        assert (problem.status, problem.errors[0].pointer) == (422, f"{pointer}/{name}")
        assert f"the id 'e1' is refused: the attribute '{name}' is one" in problem.detail


def test_such_an_attribute_is_still_refused_once_the_reader_has_learned_to_expect_it():
    for _ in range(50):
        assert refusal(event_text(depth=0), PLAIN).errors[0].pointer == "/depth"
    assert len(posted(batch(GOOD, event_text(depth=None)), BATCH)) == 2


def test_a_producer_may_set_the_attributes_of_lineage_and_deletion():
    own = {"causationid": "a", "correlationid": "b", "deleted": True, "data": {"depth": 3}}
    assert seen(posted(event_text(**own), PLAIN)[0]).items() >= own.items()


def test_a_request_causes_no_kafka_header_but_those_of_cloudevents():
    sent = {prefix + "playfold-origin": "orders" for prefix in ("", "ce-", "ce_", "X-")}
    (binary,) = posted(b"1", BINARY | PLAIN | sent)
    (structured,) = posted(event_text(**{"playfold-origin": "orders"}), STRUCTURED | sent)
    attributes = ("specversion", "id", "type", "source", "time", "caller", "playfold-origin")
    assert dict(binary.headers()).keys() == {"content-type", *(f"ce_{name}" for name in attributes)}
    assert dict(structured.headers()).keys() == {"content-type"}


@pytest.mark.parametrize("size", [MAX_EVENT_BYTES - 80, MAX_EVENT_BYTES, 8 * MAX_EVENT_BYTES])
def test_an_event_that_would_be_stored_too_large_is_refused(size):
    problem = refusal(batch(GOOD, event_text(data="x" * size)), BATCH)
    assert (problem.status, problem.errors[0].pointer) == (413, "/1")


def test_binary_data_that_is_too_large_is_refused():
    assert refusal(bytes(MAX_EVENT_BYTES), BINARY).status == 413


def test_a_request_may_be_exactly_the_limit():
    assert len(posted(GOOD.ljust(MAX_REQUEST_BYTES), PLAIN)) == 1
    assert refusal(GOOD.ljust(MAX_REQUEST_BYTES + 1), PLAIN).status == 413


def test_the_events_in_a_request_are_limited(monkeypatch):
    assert MAX_REQUEST_EVENTS == 100_000
    monkeypatch.setattr(requests, "MAX_REQUEST_EVENTS", 3)
    assert len(posted(batch(*[GOOD] * 3), BATCH)) == 3
    assert refusal(batch(*[GOOD] * 4), BATCH).status == 413


def test_data_in_a_batch_may_be_exactly_as_deep_as_the_limit():
    assert len(posted(batch(event_text(b"[" * 512 + b"]" * 512)), BATCH)) == 1
    for data in (b"[" * 513 + b"]" * 513, b"[" * 10_000_000):
        problem = refusal(batch(GOOD, event_text(data)), BATCH)
        assert (problem.status, "index 1" in problem.detail) == (422, True)
