"""Segments without Kafka: what is sealed folds as the records would have."""

import json
from random import Random

import pytest
from msgspec.structs import replace

from playfold.engine.catalog.commands import Origin
from playfold.engine.documents.recall import parse_recall
from playfold.engine.events.duplicates import DuplicateIndex
from playfold.engine.events.page import Kind, Page
from playfold.engine.events.page_reader import read_page
from playfold.engine.history.segments import SEGMENTS, entry_of, mark_as_before, seal, segment_end
from playfold.engine.sandbox.engine import Engine
from playfold.engine.views.folding import Folding
from playfold.engine.views.trial import TrialCheckpoint
from playfold.platform.kafka.clients import MAX_RECORD_BYTES
from tests.engine.events.records import Stored, binary_record, page_of, structured_record
from tests.engine.rounds import ROUNDS
from tests.engine.sandbox import engine as driving
from tests.harness.playbook import recall
from tests.paths import GOLDEN

WINDOW = 40
FILTERS = "[{type: a}, {type: b, subject: s1, data: '${ $data.n.toFixed() > 1 }'}]"
FOLD = "return [...view, [event.id, event.time, event.data]];"
DOCUMENTS = [
    recall(FOLD, initial="[]", filters=FILTERS),
    recall(
        FOLD,
        initial="[]",
        filters=FILTERS,
        view="key: '${ $event.subject }'",
        front="input: {key: '${ $input.key }'}\n",
    ),
]


@pytest.fixture(scope="module")
def engine():
    engine = driving.Engine()
    yield engine
    engine.close()


def any_history(random):
    """With duplicates, reused ids, unreadable records, and gaps as transactions leave."""
    records, offset = [], 0
    for _ in range(150):
        offset += random.choice([1, 1, 1, 2, 1000])
        build = random.choice([structured_record, binary_record])
        data = random.choice([b'{"n":1,"m":2}', b'{"m":2, "n":1.0}', b'{"n":3}', b'"\xc3\xa9"'])
        identity = {"id": str(random.randrange(4)), "subject": f"s{random.randrange(3)}"}
        record = build(data, type=random.choice("aabbc"), **identity)
        records.append(record if random.random() < 0.9 else Stored(None, b"no event"))
        records[-1].at, records[-1].ms = offset, 1_800_000_000_000 + random.randrange(10**6)
    return records


def sealed(random, records):
    """The stored segments, cut anywhere. Now and then the sealer restarts from those it has."""
    stored, index, unsealed, done = [], DuplicateIndex(window=WINDOW), Page(0, 0), 0
    while done < len(records):
        some = records[done : (done := done + random.randint(1, 25))]
        page = read_page(some, unsealed.end, some[-1].at + 1)
        index.mark(page.records)
        unsealed = Page.joined([unsealed, page])
        while end := segment_end(unsealed, 1 if done >= len(records) else random.randint(1, 4000)):
            full, unsealed = unsealed.until(end), unsealed.since(end)
            entry = entry_of(full, "history", "series", index.count - len(unsealed.records))
            stored.append((entry, SEGMENTS.encode(seal(full, entry))))
        if stored and done < len(records) and random.random() < 0.3:
            index, last = DuplicateIndex(window=WINDOW), stored[-1][0]
            for entry, value in stored:
                index.restore(SEGMENTS.decode(value).records(), entry.count)
            unsealed, done = Page(last.end, last.end), last.count
    return stored


def folded(engine, source, pages, skip):
    document = parse_recall(source, stored=True)
    checkpoint = TrialCheckpoint.first(document, Origin("history", 0), 0)
    folding = Folding(Engine(engine.compiler, engine.fast), "view", document, checkpoint, skip=skip)
    for page in pages:
        engine.run(folding.take(page))
    return replace(checkpoint.head, state_position=0), checkpoint.layers[-1].views


@pytest.mark.parametrize("source", DOCUMENTS, ids=["unkeyed", "keyed"])
@pytest.mark.parametrize("seed", range(6 * ROUNDS))
def test_a_view_built_from_segments_equals_one_folded_live_for_any_sealing_points(
    engine, source, seed
):
    random = Random(seed)
    records, index = any_history(random), DuplicateIndex(window=WINDOW)
    skip = {record.at for record in random.sample(records, 15)}
    live = folded(engine, source, [page_of([record], index) for record in records], skip)

    pages = []
    for entry, value in sealed(random, records):
        pages.append(SEGMENTS.decode(value).page())
        if random.random() < 0.3:  # It is lost, and made again from the records and its entry.
            again = [record for record in records if entry.start <= record.at < entry.end]
            pages[-1] = read_page(again, entry.start, entry.end)
            assert mark_as_before(pages[-1], entry)

    assert folded(engine, source, pages, skip) == live
    head = live[0]
    assert min(head.folded, head.duplicates, head.reused_ids, head.unreadable, head.skipped) > 0


def test_other_records_at_the_same_offsets_do_not_pass_for_a_lost_segment():
    records = [binary_record(at=at) for at in range(3)]
    entry = entry_of(page_of(records), "history", "series", 3)
    assert not mark_as_before(read_page(records[:2], 0, 3), entry)
    assert not mark_as_before(Page(0, 3), entry)
    records[-1].ms += 1
    assert not mark_as_before(read_page(records, 0, 3), entry)


def test_a_segment_whose_first_records_were_deleted_keeps_the_marks_of_the_rest():
    records = [binary_record(id=id, at=at) for at, id in enumerate("aaba")]
    rest = read_page(records[2:], 2, 4)
    assert mark_as_before(rest, entry_of(page_of(records), "history", "series", 4))
    assert rest.records["kind"].tolist() == [Kind.EVENT, Kind.DUPLICATE]


def test_the_largest_segment_fits_in_a_record():
    random, letters = Random(1), [chr(code) for code in range(0x5D, 0x250)]
    types = ("".join(random.choices(letters, k=520_000)) for _ in range(2))
    page = page_of([binary_record(type=type, at=at) for at, type in enumerate(types)])
    assert segment_end(page) == 2
    assert len(SEGMENTS.encode(seal(page, entry_of(page, "h", "s", 2)))) < MAX_RECORD_BYTES - 1000


def test_the_first_format_opens_and_its_fingerprints_still_match():
    line = json.loads((GOLDEN / "segments.v1.jsonl").read_text())
    page, index = SEGMENTS.decode(bytes.fromhex(line["hex"])).page(), DuplicateIndex()
    assert page.records["offset"].tolist() == [0, 1, 3, 4, 5, 6]
    assert page.records["kind"].tolist() == [0, 3, 2, 1, 0, 0]
    assert (page.types, page.last_time) == (("sale", "", "photo", "ping"), 1_800_000_000_123)

    index.restore(page.records, 6)
    again = [Stored(None, event, 7) for event in page.text.split(b"\0") if event]
    assert page_of(again, index).records["kind"].tolist() == [Kind.DUPLICATE] * 5
