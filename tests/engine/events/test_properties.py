import json
from collections import Counter
from io import BytesIO
from random import Random
from types import SimpleNamespace

import msgspec
from hypothesis import given

from playfold.engine.events import page_reader, reader, structured_mode
from playfold.engine.events.columns import unpack_alike
from playfold.engine.events.envelope import rendered
from playfold.engine.events.event import Unreadable
from playfold.engine.events.files import events_in_file
from playfold.engine.events.fingerprints import fingerprints
from playfold.engine.events.page import Kind, Page
from playfold.engine.events.page_reader import read_page
from playfold.engine.events.splitter import BadEventFile
from playfold.platform.problems import Problem
from tests.engine.events.records import (
    Stored,
    binary_record,
    cause_of,
    new_ids,
    posted,
    read_record,
    seen,
    structured_record,
)
from tests.engine.events.strategies import (
    any_record,
    binary_headers,
    damaged,
    json_values,
    seeded,
    structured_text,
)


def outcome(unpack, *arguments):
    try:
        envelope, extensions = unpack(*arguments, None)
    except Unreadable as error:
        return error.cause
    return rendered(envelope, extensions), fingerprints([envelope])


def test_the_shortcuts_give_what_the_general_rules_give(monkeypatch):
    def refuse(_):
        raise msgspec.DecodeError

    random = Random(1)
    records = [any_record(random) for _ in range(10_000)]
    quick = [outcome(reader.unpack, each.pairs or (), each.content) for each in records]
    monkeypatch.setattr(structured_mode, "fast_decoder", SimpleNamespace(decode=refuse, expect=len))
    general = [outcome(reader.unpack_any, each.pairs or (), each.content) for each in records]

    assert [each for each in zip(records, quick, general, strict=True) if each[1] != each[2]] == []
    assert min(Counter(map(type, quick)).values()) > 2000


def alike(random):
    """Records of one form, as a producer writes them, and now and then one that is not quite."""
    build = random.choice([structured_record, binary_record])
    attributes = {
        name: text
        for name, text in [("subject", "é"), ("specversion", "1.0"), ("zone", "7"), ("depth", "7")]
        if random.random() < 0.5
    }
    extra = [("trace", b"1")] * random.randrange(2)
    typed = {"content_type": "application/json"} if build is binary_record else {}
    records = []
    for at in range(20):
        fraction = random.choice(["", ".5", ".25", ".125", ".123456789"])
        data = random.choice(
            [b"1", b' {"a": "\xc3\xa9"}\n', b"[1.0]", b"null", b"[" * 9 + b"]" * 9]
        )
        time = f"2028-02-{random.randint(27, 28)}T23:59:59{fraction}Z"
        records.append(build(data, id=str(at % 15), time=time, at=at, **typed, **attributes))
        records[-1].pairs += extra
    odd = random.choice(records)
    match random.randrange(7):
        case 0:
            odd.content = damaged(random, odd.content)
        case 1:
            at = random.randrange(len(odd.pairs))
            name, value = odd.pairs[at]
            odd.pairs[at] = name, random.choice([None, b"", b"\xff", damaged(random, value)])
        case 2:
            at = random.randrange(len(odd.pairs))
            odd.pairs[at] = random.choice(["ce_id", "CE_TYPE", "x", "content-type"]), b"a"
        case 3:
            other = any_record(random)
            odd.pairs, odd.content = other.pairs, other.content
        case 4:
            data = random.choice([b"9" * 17, b"[" * 513 + b"]" * 513, b'"%b"' % (b"x" * 2**20)])
            odd.content = build(data).content
        case 5:
            time = random.choice(["2027-02-29T00:00:00Z", "2028-02-29T00:00:60.1234Z", "a\nb"])
            other = build(b"1", time=time, **typed, **attributes)
            odd.pairs, odd.content = other.pairs + extra, other.content
    return records


def test_reading_a_column_at_a_time_gives_what_reading_each_record_gives(monkeypatch):
    def spied(*arguments):
        taken[(columns := unpack_alike(*arguments)) is not None] += 1
        return columns

    monkeypatch.setattr(page_reader, "unpack_alike", spied)
    random, taken = Random(5), Counter()
    for _ in range(700):
        records = alike(random)
        together = read_page(records, 0, 20)
        each = Page.joined([read_page([one], one.at, one.at + 1) for one in records])
        assert together.text == each.text
        for column in ("identity", "content", "kind"):
            assert together.records[column].tolist() == each.records[column].tolist()
        texts, kinds = together.text.split(b"\0"), together.records["kind"]
        for text, kind, record in zip(texts, kinds, records, strict=False):
            if kind == Kind.UNREADABLE:
                assert json.loads(text)["cause"] == cause_of(record)
            else:
                assert text == read_record(record).json
    assert min(taken[True], taken[False]) > 150


def test_ever_new_extensions_are_read_alike_and_fill_no_cache():
    for number in range(600):
        extensions = {f"x{number}": "a", f"y{number % 7}": "b"}
        whole = structured_record(**extensions)
        assert read_record(whole) == read_record(whole) == read_record(binary_record(**extensions))
    assert len(reader._layouts) <= 512


@seeded(200)
@given(json_values)
def test_any_json_arrives_whole_with_its_large_integers_as_strings(value):
    def exact(digits):
        return digits if abs(int(digits)) >= 2**53 else int(digits)

    text = json.dumps(value).encode()
    expected = json.loads(text, parse_int=exact)
    assert seen(structured_record(text))["data"] == seen(binary_record(text))["data"] == expected


def test_a_damaged_record_is_an_event_in_valid_json_or_unreadable():
    random, readable = Random(2), 0
    for _ in range(10_000):
        record = any_record(random)
        record.content = damaged(random, record.content or b"")
        try:
            event = read_record(record)
        except Unreadable:
            continue
        assert json.loads(event.json.decode())["id"] == event.id
        readable += 1
    assert readable > 2000


def test_a_damaged_request_is_refused_or_stores_only_readable_records():
    random, statuses = Random(3), Counter()
    for _ in range(4000):
        body = damaged(random, b"[%b,\n%b]" % (structured_text(random), structured_text(random)))
        headers = binary_headers(random) if random.random() < 0.3 else []
        try:
            records = posted(body, [(n, (v or b"").decode("latin-1")) for n, v in headers])
        except Problem as problem:
            statuses[problem.status] += 1
            continue
        assert all(seen(record)["caller"] == "ci" for record in records)
        statuses[200] += 1
    assert statuses.keys() >= {200, 400, 422}


def test_a_damaged_file_is_refused_at_one_of_its_lines_or_gives_only_readable_events():
    random, lines = Random(4), Counter()
    for _ in range(3000):
        content = damaged(random, b"\n".join(structured_text(random) for _ in range(2)))
        try:
            for _, event in events_in_file(BytesIO(content), new_id=new_ids()):
                lines["readable"] += bool(read_record(Stored(None, event)).id)
        except BadEventFile as fault:
            lines[1 <= fault.line <= content.count(b"\n") + 1] += 1
    assert lines.keys() == {"readable", True}
