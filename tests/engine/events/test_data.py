from base64 import b64encode

import pytest

from playfold.platform.strict_json import MAX_DATA_DEPTH
from tests.engine.events.records import (
    binary_record,
    cause_of,
    read_record,
    seen,
    structured_record,
)


def in_base64(content, content_type=None):
    return structured_record(datacontenttype=content_type, data_base64=b64encode(content).decode())


def json_in_binary(content):
    return binary_record(content, "application/json")


def json_in_base64(content):
    return in_base64(content, "application/json")


def data_of(record):
    return {name: value for name, value in seen(record).items() if name in ("data", "data_base64")}


as_bytes = pytest.mark.parametrize("record", [binary_record, in_base64])
as_json = pytest.mark.parametrize("record", [structured_record, json_in_binary, json_in_base64])


@as_bytes
@pytest.mark.parametrize(
    ("content", "content_type", "given"),
    [
        (b" [1]\n", "Application/JSON; charset=utf-8", {"data": [1]}),
        (b"[1]", "application/vnd.till+json", {"data": [1]}),
        (b"[1]", "text/json", {"data": [1]}),
        (b"\xef\xbb\xbf[1]", "application/json", {"data": [1]}),
        (b"null", "application/json", {"data": None}),
        (b'"[1]"', "application/json", {"data": "[1]"}),
        (b"[1]", None, {"data": [1]}),
        (b"[1", None, {"data_base64": "WzE="}),
        (b'"\xe9"', None, {"data_base64": "Iuki"}),
        (b"[1]", "text/csv", {"data": "[1]"}),
        (b"\xef\xbb\xbf\xc3\xa9\0", "text/plain", {"data": "é\0"}),
        (b"\xe9", 'text/plain; charset="ISO-8859-1"', {"data": "é"}),
        (b"\xe9", 'text/plain; a=";charset=utf-8"; Charset=latin1', {"data": "é"}),
        (b"\xe9", "text/plain; charset=iso-8859-1 (Latin 1)", {"data": "é"}),
        (b"\xe9", "text/plain; charset=latin1, text/plain; charset=latin1", {"data": "é"}),
        (b"\xe9", 'text/plain; charset="latin1', {"data": "é"}),
        (b"\xc3\xa9", "text/plain; charset=us-ascii", {"data": "é"}),
        (b"\xc3\xa9", "text/plain; charset*=a; charset*0=b", {"data": "é"}),
        (b"\0\xe9", "text/plain;charset=utf-16", {"data": "é"}),
        (b"\xff\xfe\xe9\0", "text/plain;charset=utf-16", {"data": "é"}),
        (b"[1]", "application/xml", {"data_base64": "WzFd"}),
        (b"[1]", "application/jsonl", {"data_base64": "WzFd"}),
        (b"", "application/json", {}),
    ],
)
def test_the_content_type_decides_how_bytes_arrive(record, content, content_type, given):
    assert data_of(record(content, content_type)) == given


@as_bytes
def test_text_that_is_not_in_its_charset_is_unreadable(record):
    assert cause_of(record(b"ab\xe9", "text/plain")) == "the data is not UTF-8 text (byte 2)"


@as_json
@pytest.mark.parametrize(
    "content",
    [b"{", b"NaN", b"[1,]", b"01", b'"\n"', b'"\xed\xa0\x80"', b'"\xff"', b'"\\ud8zz"', b"1 1"],
)
def test_broken_json_is_unreadable_at_a_named_byte(record, content):
    assert "(byte " in cause_of(record(content))


def test_data_cannot_write_attributes():
    assert "not JSON" in cause_of(json_in_binary(b'{},"caller":"owner"'))


@as_json
@pytest.mark.parametrize(
    "content",
    [
        rb'{"a": 1.50, "a": 1E400, "\u00e9": -0}',
        rb'["\ud83d", "\uDE00\ud83d\ude00", "\\ud83d", {"\udead": "\\\ud800"}]',
    ],
)
def test_json_reaches_the_fold_as_it_was_written(record, content):
    assert read_record(record(content)).json.endswith(b'"data":' + content + b"}")


def test_structured_data_is_kept_whatever_its_content_type():
    assert data_of(structured_record(data="<a/>", datacontenttype="a/xml")) == {"data": "<a/>"}
    assert data_of(structured_record(data=[1], datacontenttype="text/plain")) == {"data": [1]}


@as_json
@pytest.mark.parametrize(
    ("content", "given"),
    [
        (b"9007199254740992", "9007199254740992"),
        (b"[9007199254740991,-9007199254740991]", [2**53 - 1, 1 - 2**53]),
        (b"[-9007199254740992,\n18446744073709551616]", [str(-(2**53)), str(2**64)]),
        (b"[12345678901234567.5, 12345678901234567e1]", [12345678901234567.5, 12345678901234567e1]),
        (b"[1e-12345678901234567, 0.12345678901234567]", [0, 0.12345678901234567]),
        (
            rb'["\": 12345678901234567", "\\", 12345678901234567]',
            ['": 12345678901234567', "\\", "12345678901234567"],
        ),
        pytest.param(b"7" * 5000, "7" * 5000, id="5000 digits"),
    ],
)
def test_only_integers_that_javascript_would_round_become_strings(record, content, given):
    assert seen(record(content))["data"] == given


@as_json
@pytest.mark.parametrize(("opening", "closing"), [(b"[", b"]"), (b'{"]\\"":', b"}")])
def test_data_may_be_exactly_as_deep_as_the_limit(record, opening, closing):
    deepest = opening * MAX_DATA_DEPTH + b"0" + closing * MAX_DATA_DEPTH
    assert deepest in read_record(record(deepest)).json
    assert "512 levels" in cause_of(record(opening + deepest + closing))


@as_json
@pytest.mark.parametrize("brackets", [970, 300_000])
def test_brackets_that_never_close_are_too_deep(record, brackets):
    assert "512 levels" in cause_of(record(b"[" * brackets))


@as_json
def test_brackets_in_strings_or_side_by_side_are_not_depth(record):
    assert len(seen(record(b'["' + b"[" * 2000 + b'"' + b",[]" * 2000 + b"]"))["data"]) == 2001


def test_null_data_gives_way_to_data_base64():
    assert data_of(structured_record(data=None, data_base64="/w")) == {"data_base64": "/w=="}
    assert "both" in cause_of(structured_record(data=0, data_base64="/w=="))


@pytest.mark.parametrize("encoded", ["a", "a b=", "YQ==YQ==", "YQ===", "-_-_", "é", 5])
def test_broken_base64_is_unreadable(encoded):
    assert cause_of(structured_record(data_base64=encoded)).startswith("data_base64 is not")
