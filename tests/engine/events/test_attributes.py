import json
from datetime import date, timedelta

import pytest

from playfold.engine.events.event import Unreadable
from playfold.engine.events.outgoing import structured
from playfold.engine.events.times import canonical_time, converted_time, format_time
from tests.engine.events.records import (
    APPENDED,
    REQUIRED,
    Stored,
    binary_record,
    cause_of,
    event_text,
    read_record,
    seen,
    structured_record,
)

both_modes = pytest.mark.parametrize("record", [structured_record, binary_record])


def test_an_event_is_the_same_bytes_in_either_mode_and_any_order():
    attributes = {"zone": "n", "subject": "s", "depth": "2", "dataschema": "/d", "area": "é"}
    backwards = dict(reversed(attributes.items()))
    binary = binary_record(b"[1]", "application/json", specversion="1.0", **attributes)
    whole = structured_record(
        b"[1]", datacontenttype="application/json", **backwards, specversion="1.0"
    )
    assert read_record(binary) == read_record(whole)
    assert list(seen(whole)) == [
        *("id", "source", "type", "specversion", "subject", "time"),
        *("datacontenttype", "dataschema", "data", "area", "depth", "zone"),
    ]


@both_modes
def test_the_fields_of_an_event_agree_with_its_json(record):
    event = read_record(record(subject="a\0b", at=7))
    fields = {name: getattr(event, name) for name in ("id", "source", "type", "subject", "time")}
    assert json.loads(event.json) == fields == REQUIRED | {"subject": "a\0b", "time": APPENDED}
    assert event.offset == 7


@both_modes
@pytest.mark.parametrize("name", ["id", "source", "type"])
@pytest.mark.parametrize("value", [..., ""])
def test_a_required_attribute_is_neither_absent_nor_empty(record, name, value):
    assert cause_of(record(**{name: value})) == f"the event has no {name}"


@both_modes
def test_another_specversion_is_unreadable(record):
    assert "'0.3'" in cause_of(record(specversion="0.3"))


def test_a_null_attribute_is_absent():
    bare = seen(structured_record())
    assert seen(structured_record(subject=None, time=None, zone=None, data_base64=None)) == bare
    assert seen(binary_record(also=[("ce_subject", None), ("ce_id", None)])) == bare


@both_modes
def test_names_lose_their_ascii_capitals_only(record):
    event = seen(record(**{"tenantId": "a", "SUBJECT": "b", "Ärea": "c"}))
    assert (event["tenantid"], event["subject"], event["Ärea"]) == ("a", "b", "c")


@both_modes
def test_two_spellings_of_a_name_must_agree_unless_one_is_an_extension_in_lower_case(record):
    assert seen(record(zone="a", Zone="a"))["zone"] == "a"
    assert seen(record(txId="812", txid="812:31003"))["txid"] == "812:31003"
    assert "disagree" in cause_of(record(ZONE="a", Zone="b"))
    assert "disagree" in cause_of(record(subject="a", Subject="b"))


def test_a_header_that_spring_lists_as_json_loses_its_quotes():
    listed = ("spring_json_header_types", b'{"ce_source": "java.net.URI", "ce_n": "int"}')
    event = seen(binary_record(source='"/d\\u00e9p"', n="7", note='"hi"', also=[listed]))
    assert (event["source"], event["n"], event["note"]) == ("/dép", "7", '"hi"')


def test_the_last_of_a_repeated_member_counts():
    text = b'{"id":1,"type":"a","source":"/s","type":"b","data":1,"data":2,"id":"x"}'
    assert seen(Stored(None, text)).items() >= {"id": "x", "type": "b", "data": 2}.items()


@pytest.mark.parametrize("name", ["id", "subject", "correlationid"])
def test_a_number_becomes_its_text_where_a_fold_expects_a_string(name):
    assert seen(structured_record(**{name: 2**70}))[name] == str(2**70)


@pytest.mark.parametrize(
    ("name", "value"), [("id", True), ("type", 5), ("source", {}), ("subject", []), ("time", 0)]
)
def test_other_core_attributes_must_be_strings(name, value):
    assert cause_of(structured_record(**{name: value})) == f"the {name} is not a string"


@both_modes
def test_the_three_counts_become_numbers_when_they_are_digits(record):
    event = seen(record(depth="0", calldepth="deep", definitionversion="12", shard="3"))
    counts = [event[name] for name in ("depth", "calldepth", "definitionversion", "shard")]
    assert counts == [0, "deep", 12, "3"]


def test_other_extensions_keep_their_json():
    extensions = {"sampled": True, "weight": -1.5, "route": {"via": [1]}}
    event = seen(structured_record(**extensions, serial=2**63))
    assert event.items() >= (extensions | {"serial": str(2**63)}).items()


@pytest.mark.parametrize("members", [{"subject": "\ud83d"}, {"z": ["\udc00"]}, {"\ud83d": 1}])
def test_half_a_surrogate_pair_in_an_attribute_is_unreadable(members):
    assert "surrogate" in cause_of(structured_record(**members))


def test_a_cause_quotes_only_the_start_of_what_was_sent():
    cause = cause_of(structured_record(time="\x1b[2J\n" + "x" * 5000))
    assert len(cause) < 200
    assert cause.isprintable()


@both_modes
@pytest.mark.parametrize(
    ("sent", "given"),
    [
        ("2031-03-09T10:20:30.456Z", "2031-03-09T10:20:30.456Z"),
        ("2031-03-09T10:20:30.4Z", "2031-03-09T10:20:30.400Z"),
        ("2031-03-09T10:20:30+00:00", "2031-03-09T10:20:30.000Z"),
        ("2031-12-31T23:59:59.9999999Z", "2031-12-31T23:59:59.999Z"),
        ("2031-03-09 10:20z", "2031-03-09T10:20:00.000Z"),
        ("2031-01-01T00:10:00,25+05:45", "2030-12-31T18:25:00.250Z"),
        ("2032-02-28T23:00:00-0130", "2032-02-29T00:30:00.000Z"),
        ("2031-03-09T10:20:30-08", "2031-03-09T18:20:30.000Z"),
        ("2016-12-31T23:59:60.5Z", "2016-12-31T23:59:59.999Z"),
        ("0001-01-01T00:00:00Z", "0001-01-01T00:00:00.000Z"),
    ],
)
def test_a_time_is_given_in_utc_with_three_decimals(record, sent, given):
    assert seen(record(time=sent))["time"] == given


@both_modes
@pytest.mark.parametrize(
    ("sent", "fault"),
    [
        ("2031-03-09T10:20:30.456", "no offset"),
        ("2031-02-29T10:20:30.456Z", "calendar"),
        ("2031-03-09T24:00:00.000Z", "calendar"),
        ("0001-01-01T00:00:00+01:00", "calendar"),
        ("2031-03-09T10:20:61Z", "not a time"),
        ("2031-03-09T10:20:30+24:00", "not a time"),
        ("2031-03-09T10:20:30.456Z\n", "not a time"),
        ("2031-03-09T10:20:30.45\u0666Z", "not a time"),
        ("2031-03-09", "not a time"),
        ("", "not a time"),
    ],
)
def test_a_doubtful_time_is_unreadable(record, sent, fault):
    assert fault in cause_of(record(time=sent))


@pytest.mark.parametrize("year", [1900, 2000, 2031, 2032])
def test_exactly_the_days_of_the_calendar_are_times(year):
    days = {str(date(year, 1, 1) + timedelta(number)) for number in range(366)}
    for day in (f"{year}-{month:02}-{day:02}" for month in range(14) for day in range(33)):
        time = day + "T00:00:00.000Z"
        if day in days:
            assert canonical_time(time) == converted_time(time) == time
        else:
            with pytest.raises(Unreadable):
                canonical_time(time)


@pytest.mark.parametrize(
    ("ms", "time"),
    [
        (1_000_000_000_007, "2001-09-09T01:46:40.007Z"),
        (-1, "1970-01-01T00:00:00.000Z"),
        (2**63 - 1, "9999-12-31T23:59:59.999Z"),
    ],
)
def test_an_event_without_a_time_takes_the_timestamp_of_its_record(ms, time):
    assert read_record(Stored(None, event_text(), ms=ms)).time == format_time(ms) == time


def test_what_a_service_writes_reads_back():
    outgoing = structured(REQUIRED | {"definitionversion": 3}, b'{"n": 1}')
    added = {"specversion": "1.0", "time": APPENDED, "definitionversion": 3, "data": {"n": 1}}
    assert seen(Stored(*outgoing)) == REQUIRED | added
    assert "data" not in seen(Stored(*structured(REQUIRED)))
