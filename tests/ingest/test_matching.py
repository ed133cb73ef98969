"""Finding the position of an ingest from copies that no cursor header covers."""

import json
from random import Random

import pytest

from playfold.engine.events.copies import Copier
from playfold.engine.events.origins import origin_header
from playfold.engine.events.wrapping.options import SourceOptions
from playfold.engine.events.wrapping.wrapper import TopicSchemas
from playfold.ingest.matching import Matcher
from tests.engine.events.records import binary_record, event_text, posted
from tests.engine.events.test_avro import FRAME
from tests.engine.events.test_copies import Sourced


def any_record(random, offset):
    own = f"e{random.random()}"
    headers, value = random.choice(
        [
            (None, b' {"n": 1}\n'),
            (None, b"not JSON"),
            (None, FRAME + b"\2"),
            (None, event_text(specversion="1.0", id=own)),
            (binary_record(id=own).pairs, b"1"),
            (binary_record(id=own).pairs, FRAME + b"\2"),
        ]
    )
    return Sourced(headers, value, offset, random.randrange(10**12), random.choice([None, b"k"]))


def copy_of(record, partition, topic="orders"):
    """As release 0.1.0 wrote it, which left framed values for the folder to decode."""
    if record.content.startswith(FRAME):
        headers = [*(record.pairs or ()), origin_header(topic, partition, record.at)]
        return Sourced(headers, record.content, stored_key=record.key() if record.pairs else None)
    copy = Copier(topic, SourceOptions("order")).copy(record, partition)
    return Sourced(list(copy.headers), copy.value, stored_key=copy.key)


def matched(partitions, history, starts=None):
    starts = starts or [0] * len(partitions)
    ends = [records[-1].at + 1 for records in partitions]
    matcher = Matcher("orders", Copier("orders", SourceOptions(), TopicSchemas()), starts, ends)
    for record in history:
        while matcher.wanted:
            partition, start = next(iter(matcher.wanted.items()))
            records = [record for record in partitions[partition] if record.at >= start][:3]
            matcher.feed(partition, records, records[-1].at + 1)
        matcher.take(record)
    return matcher


@pytest.mark.parametrize("seed", range(20))
def test_each_partition_goes_on_after_its_last_copy_whatever_lies_between_them(seed):
    random = Random(seed)
    partitions = [[any_record(random, 2 * n) for n in range(30)] for _ in range(3)]
    counts, history = [0, 0, 0], []
    for partition in random.choices(range(3), k=45):
        history.append(copy_of(partitions[partition][counts[partition]], partition))
        counts[partition] += 1
        history.append(copy_of(any_record(random, 2 * counts[partition]), partition, "other"))
    for records, count in zip(partitions, counts, strict=True):
        del records[random.randrange(count - 1)]  # As compaction does.

    matcher = matched(partitions, history)

    assert matcher.positions == {partition: 2 * count - 1 for partition, count in enumerate(counts)}
    assert (matcher.unmatched, matcher.type) == (set(), "order")


def test_a_retry_that_lies_in_two_partitions_holds_neither_back():
    retry, second, third = (event_text(specversion="1.0", id=id) for id in "abc")
    zero = [Sourced(None, retry, 0), Sourced(None, third, 1)]
    one = [Sourced(None, retry, 0), Sourced(None, second, 1)]
    history = [copy_of(one[0], 1), copy_of(one[1], 1), copy_of(zero[0], 0), copy_of(zero[1], 0)]
    assert matched([zero, one], history).positions == {0: 2, 1: 2}


def test_an_event_that_imitates_a_copy_is_none():
    record = Sourced(None, b"1", 0)
    exact = copy_of(record, 0)
    (over_http,) = posted(exact.content, {})
    from_another_history = copy_of(Sourced(exact.pairs, exact.content), 0, "playbook.other")
    far_ahead = json.dumps(json.loads(exact.content) | {"id": "0-9"}).encode()
    (far_ahead,) = posted(far_ahead, {})
    history = [Sourced(each.pairs, each.content) for each in (over_http, far_ahead)]

    matcher = matched([[record]], [*history, from_another_history])

    assert (matcher.positions, matcher.unmatched) == ({}, set())


def test_copies_of_an_earlier_topic_of_that_name_do_not_match():
    old = [copy_of(Sourced(None, b"1", offset, ms=1000), 0) for offset in range(3)]
    new = [Sourced(None, b"1", offset, ms=2000) for offset in range(2)]

    before, after = matched([new], old), matched([new], [*old, copy_of(new[0], 0)])

    assert (before.positions, before.unmatched) == ({}, {0})
    assert (after.positions, after.unmatched) == ({0: 1}, set())


def test_copies_that_end_before_the_topic_now_begins_show_where_they_ended():
    records = [Sourced(None, b"1", offset) for offset in range(9)]
    history = [copy_of(record, 0) for record in records[:3]]
    assert matched([records[6:]], history, [6]).positions == {0: 3}
