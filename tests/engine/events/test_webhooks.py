"""Requests of plain JSON, whose attributes are in the URL."""

import json
from urllib.parse import urlencode

import pytest

from playfold.engine.events.event import MAX_EVENT_BYTES
from playfold.platform.problems import Problem
from tests.engine.events.records import RECEIVED, event_text, posted, seen
from tests.shared import shared

URL = "type=hook&source=/git"
JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def event_of(body, headers=JSON, query=URL):
    (record,) = posted(body, headers, query)
    return seen(record)


@pytest.mark.parametrize("headers", [JSON, {}, {"Content-Type": "application/vnd.a+json; v=1"}])
@pytest.mark.parametrize("body", [b'{"type": "own"}', b"[1, 2]", b"null", b'"x"\n', event_text()])
def test_the_whole_body_is_one_events_data(body, headers):
    assert event_of(body, headers) == {
        **{"id": "new-1", "source": "/git", "type": "hook", "specversion": "1.0", "time": RECEIVED},
        **{"datacontenttype": "application/json", "data": json.loads(body), "caller": "ci"},
    }


def test_the_url_is_decoded_once_and_only_its_four_attributes_are_stored():
    query = f"{URL}&subject=%22Zo%C3%AB+%2541%22&id=7&type=hook&caller=owner&access_token=secret"
    (record,) = posted(b"1", JSON, query)
    assert seen(record).items() >= {"subject": '"Zoë %41"', "id": "7", "caller": "ci"}.items()
    assert "secret" not in repr(record)


@pytest.mark.parametrize("header", ["X-GitHub-Delivery", "Webhook-Id", "Idempotency-Key"])
def test_a_deliverys_header_is_the_id_unless_the_url_gives_one(header):
    assert event_of(b"1", {header: "d-1"})["id"] == "d-1"
    assert event_of(b"1", {header: "d-1"}, f"{URL}&id=mine")["id"] == "mine"
    assert event_of(b"1", {header: ""})["id"] == "new-1"


def test_a_deliverys_headers_do_not_change_a_cloudevent():
    event = event_of(event_text(id=...), {"X-GitHub-Delivery": "d", "X-GitHub-Event": "push"}, "")
    assert (event["id"], "githubevent" in event) == ("new-1", False)


def test_githubs_payloads_arrive_whole_in_both_of_its_content_types():
    files = list(shared("data/github-webhooks").glob("*/*.json"))
    assert len(files) > 40
    for file in files:
        body, sent = file.read_bytes(), {"X-GitHub-Event": file.parent.name}
        event = event_of(body, JSON | sent)
        assert (event["githubevent"], event["data"]) == (file.parent.name, json.loads(body))
        assert event_of(urlencode({"payload": body}).encode(), FORM | sent) == event


def test_a_form_keeps_the_text_of_its_json():
    body = urlencode({"payload": '{"a": "1+1 & 100% Zoë"}'}).encode()
    assert event_of(body, FORM)["data"] == {"a": "1+1 & 100% Zoë"}


@pytest.mark.parametrize(
    ("body", "headers", "query", "status", "words"),
    [
        (b"1", JSON, "type=hook", 422, "has no source"),
        (event_text(), JSON, "id=7", 422, "has no type"),
        (b"1", JSON, f"{URL}&type=other", 422, "two values for type"),
        (b"1", JSON, f"{URL}&id=", 422, "The id in the URL must be 1 to 1,024"),
        (b"1", JSON, f"{URL}&subject={'x' * 1025}", 422, "1 to 1,024"),
        (b"1", JSON, f"{URL}&subject=%FF", 422, "subject in the URL is not UTF-8"),
        (b"1", JSON, "type=memory_kept&source=/git", 422, "only Playfold"),
        (b"1", {"ce-type": "sale", "ce-source": "/till"}, URL, 422, "out of the URL"),
        (event_text(), {"Content-Type": "application/cloudevents+json"}, URL, 422, "out of the"),
        (b"", JSON, URL, 400, "empty"),
        (b"{", {}, URL, 400, "not JSON"),
        (b"1\n2", JSON, URL, 400, "not JSON"),
        (b"payload=%7B", FORM, URL, 400, "not JSON"),
        (b"payload=1&more=2", FORM, URL, 415, "only field is payload"),
        (b'{"a": 1}', FORM, URL, 415, "send application/json"),
        (b"1", {"Content-Type": "text/plain"}, URL, 415, "'text/plain'"),
        (b'"%b"' % (b"x" * MAX_EVENT_BYTES), JSON, URL, 413, "1,048,576"),
        (b"payload=" + b"%20" * (MAX_EVENT_BYTES + 1), FORM, URL, 413, "1,048,576"),
    ],
    ids=range(18),
)
def test_a_refusal_has_its_status_and_cause(body, headers, query, status, words):
    with pytest.raises(Problem) as refusal:
        posted(body, headers, query)
    assert (refusal.value.status, words in refusal.value.detail) == (status, True), refusal.value
