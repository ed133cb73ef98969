import pytest

from playfold.engine.events.event import MAX_EVENT_BYTES
from tests.engine.events.records import (
    Stored,
    binary_record,
    cause_of,
    event_text,
    read_record,
    seen,
    structured_record,
)


@pytest.mark.parametrize(
    "headers",
    [
        None,
        [("Content-Type", b"Application/CloudEvents+JSON ; charset=utf-8")],
        [("content-type", b"application/json")],
        [("content-type", None), ("trace", b"\xff"), ("ce_id", None)],
        [("ce_traceparent", b"00")],
    ],
)
@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_a_record_without_the_marks_of_binary_mode_is_structured(headers, mark):
    assert seen(Stored(headers, mark + event_text(data=1))) == seen(structured_record(data=1))


def test_the_content_type_of_an_event_format_outranks_ce_headers():
    record = binary_record(event_text(id="inner"), "application/cloudevents+json")
    assert seen(record)["id"] == "inner"


def test_header_names_are_read_in_any_case_and_with_either_prefix():
    headers = [("CE-ID", b"e1"), ("Ce_Source", b"/till"), ("ce-type", b"sale"), ("x", b"\xfe")]
    assert seen(Stored(headers, None)) == seen(binary_record())


def test_a_kafka_header_is_not_percent_decoded():
    assert seen(binary_record(subject='5%25 "a"\\'))["subject"] == '5%25 "a"\\'


def test_two_content_types_agree_if_only_their_parameters_differ():
    record = binary_record(b"1", "application/json;v=1", datacontenttype="application/json")
    assert seen(record)["data"] == 1


@pytest.mark.parametrize(
    ("record", "fault"),
    [
        (Stored(None, None), "tombstone"),
        (Stored([("content-type", b"application/cloudevents+json")], None), "tombstone"),
        (Stored(None, b""), "not JSON"),
        (Stored(None, b"[" + event_text() + b"]"), "not a JSON object"),
        (Stored(None, event_text() + event_text()), "trailing characters"),
        (Stored(None, event_text()[:-1]), "ends too soon"),
        (Stored([("content-type", b"application/cloudevents+protobuf")], b"\n"), "protobuf"),
        (Stored([("content-type", b"application/cloudevents-batch+json")], b"[]"), "batch"),
        (binary_record(also=[("ce_zone", b"\xe9")]), "'ce_zone' is not UTF-8"),
        (binary_record(also=[("ce_id", b"e2")]), "'e1' and 'e2'"),
        (binary_record(b"1", "text/plain", datacontenttype="application/json"), "disagree"),
        (binary_record(b"1", "text/plain", also=[("Content-Type", b"a/b")]), "disagree"),
        (binary_record(data="1"), "cannot be named data"),
        (binary_record(also=[("\ufffd", b"")]), "name of a header"),
    ],
)
def test_an_unreadable_record_says_why(record, fault):
    assert fault in cause_of(record)


def test_headers_that_the_client_failed_to_decode_are_never_used():
    class HalfDecoded(Stored):
        """Like confluent-kafka's message, which fails once and then gives a list with a hole."""

        failed = False

        def headers(self):
            if self.failed:
                return self.pairs
            self.failed, self.pairs = True, [object()]
            raise SystemError

        def set_headers(self, pairs):
            self.pairs = pairs

    record = HalfDecoded(None, event_text())
    assert cause_of(record) == cause_of(record) == "the name of a header is not UTF-8"


def test_a_structured_event_may_be_exactly_the_limit():
    room = MAX_EVENT_BYTES - len(event_text(data=""))
    assert len(seen(structured_record(data="x" * room))["data"]) == room
    assert "1,048,577 bytes" in cause_of(structured_record(data="x" * (room + 1)))


def test_the_size_of_a_binary_event_includes_its_attributes():
    room = MAX_EVENT_BYTES - len("id" + "e1" + "source" + "/till" + "type" + "sale")
    assert read_record(binary_record(b"1" * room)).id == "e1"
    assert "1,048,577 bytes" in cause_of(binary_record(b"1" * (room + 1)))
    assert "limit" in cause_of(binary_record(subject="x" * MAX_EVENT_BYTES))
