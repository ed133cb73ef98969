"""A reader of the views topic serves a head's own keys or none, whatever happens to either."""

import asyncio
import json
import os
import shutil
from collections import Counter
from random import Random

import pytest

from playfold.engine.views import state_store
from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.records import (
    RECORDS,
    Head,
    Heartbeat,
    KeyedHead,
    KeyState,
    State,
    decode_key,
    encode_key,
)
from playfold.engine.views.state_store import StateStore
from playfold.platform.formats import ForeignRecord
from playfold.platform.problems import Unavailable
from playfold.platform.store import directory, key_value
from playfold.platform.store.directory import StateDirectory
from tests.paths import GOLDEN

BUILD = "shop/state/b1"
KEYS = ["", "a", "a/state/b", "head", "é", *"vwxyz"]


class Topic:
    """One partition, its writer and its cleaner."""

    def __init__(self, id="topic-1"):
        self.id, self.records, self.end = id, {}, 0
        self.views, self.writes = {}, 0
        self.truth = {}

    def append(self, key, record):
        self.records[self.end] = key.encode(), record and RECORDS.encode(record)
        self.end += 1

    def commit(self, changes):
        for key, view in changes.items():
            self.append(f"{BUILD}/state/{key}", KeyState(view) if view else None)
        self.views = {key: view for key, view in (self.views | changes).items() if view}
        self.writes += len(changes)
        self.truth[self.end] = self.views
        counts = {"keys": len(self.views), "writes": self.writes}
        self.append(f"{BUILD}/head", KeyedHead("live", "h", self.end, 0, 0, 0, **counts))

    def compact(self, until=None, *, tombstones=False):
        """The cleaner can stop anywhere, in a transaction too."""
        cleaned = {at: record for at, record in self.records.items() if at < (until or self.end)}
        latest = {key: at for at, (key, _) in cleaned.items()}
        for at, (key, value) in cleaned.items():
            if latest[key] != at or (tombstones and value is None):
                del self.records[at]


class Reader:
    def __init__(self, topic, home, **options):
        self.topic, self.checkpoints = topic, Checkpoints()
        self.directory = StateDirectory(home / "keys" / "deployment", "query")
        self.store = StateStore(self.directory, self.checkpoints, 3, topic.id, **options)
        self.position = self.store.resume(topic.end) or 0
        self.records_read = self.restarts = 0

    def close(self):
        self.directory.__exit__()

    def step(self):
        if self.position < self.topic.end:
            if record := self.topic.records.get(self.position):
                self.store.read(self.position, *record)
                self.records_read += 1
            self.position += 1
            return False
        asyncio.run(self.store.verify())
        if self.store.on_disk:
            self.store.save(self.position)
        if self.store.needs_restore:
            self.store.reset()
            self.position, self.restarts = 0, self.restarts + 1
        return self.position == self.topic.end

    def catch_up(self):
        while not self.step():
            self.served()
        return self.served()

    def served(self):
        """None if it refuses."""
        if (head := self.checkpoints.heads.get(BUILD)) is None:
            return None
        try:
            views = dict(self.store.items(BUILD))
            assert self.store.views(BUILD, KEYS) == [views.get(key, b"") for key in KEYS]
        except Unavailable:
            return None
        assert views == self.topic.truth[head.position]
        return views


@pytest.fixture
def reader(tmp_path):
    readers = []

    def start(topic, **options):
        readers.append(Reader(topic, tmp_path, **options))
        return readers[-1]

    yield start
    for started in readers:
        started.close()


@pytest.mark.parametrize("pending_bytes", [300, 1 << 20])
def test_no_answer_mixes_two_positions_through_compaction_and_restarts(
    reader, monkeypatch, pending_bytes
):
    monkeypatch.setattr(state_store, "_PENDING_BYTES", pending_bytes)
    monkeypatch.setattr(state_store, "_CATCHING_UP_BYTES", 300)
    random, topic, seen = Random(pending_bytes), Topic(), Counter()
    following = reader(topic)
    for turn in range(300):
        for _ in range(random.randrange(4)):
            keys = random.sample(KEYS, random.randrange(5))
            topic.commit({key: random.choice([b"", b"%d" % turn, b"[%d]" % turn]) for key in keys})
        if random.random() < 0.3:
            topic.compact(random.randint(topic.end * 9 // 10, topic.end), tombstones=turn % 2)
        if random.random() < 0.1:
            seen["read again"] += following.restarts
            following.close()
            following = reader(topic)
        for _ in range(random.randrange(12)):
            following.step()
            seen["refused" if following.served() is None else "served"] += 1
        if random.random() < 0.3:
            assert following.catch_up() == (topic.views if topic.truth else None)
    assert min(seen["refused"], seen["served"]) > 100
    assert seen["read again"] > 2


def test_a_reader_that_misses_nothing_never_refuses(reader):
    topic = Topic()
    topic.commit({"a": b"1"})
    following = reader(topic)
    following.catch_up()
    topic.commit({"a": b"", "": b"2", "é": b""})
    topic.commit({"": b"", "v": b"3"})

    while not following.step():
        assert following.served() is not None

    assert following.served() == {"v": b"3"}


def stopped_after(reader, topic):
    topic.append("shop/sum/b0/state/", State(1, b"7"))
    topic.append("shop/sum/b0/head", Head("live", "h", 1, 0, 1, 1))
    topic.commit({"a": b"1", "v": b"2"})
    first = reader(topic)
    first.catch_up()
    first.close()


def test_a_restart_reads_only_what_is_new_and_has_the_unkeyed_views_too(reader):
    stopped_after(reader, topic := Topic())
    topic.commit({"w": b"3"})

    second = reader(topic)

    assert second.served() is None
    assert second.catch_up() == {"a": b"1", "v": b"2", "w": b"3"}
    assert (second.records_read, second.store.views("shop/sum/b0", [""])[0]) == (2, b"7")


def test_a_key_whose_tombstone_was_compacted_away_does_not_come_back_from_the_cache(reader):
    stopped_after(reader, topic := Topic())
    topic.commit({"a": b"", "w": b"3"})
    topic.compact(tombstones=True)

    assert reader(topic).catch_up() == {"v": b"2", "w": b"3"}


@pytest.mark.parametrize(("id", "commits"), [("topic-2", 9), ("topic-1", 1)])
def test_a_cache_of_a_topic_that_was_recreated_or_cut_short_is_not_used(reader, id, commits):
    stopped_after(reader, Topic())
    topic = Topic(id)
    for _ in range(commits):
        topic.commit({"x": b"4"})

    second = reader(topic)

    assert second.catch_up() == {"x": b"4"}
    assert list(second.checkpoints.heads) == [BUILD]


@pytest.mark.parametrize("pattern", ["*", "*.sst", "CURRENT", "MANIFEST*"])
def test_a_damaged_cache_is_thrown_away(reader, tmp_path, pattern):
    stopped_after(reader, topic := Topic())
    for file in tmp_path.glob(f"keys/*/*/{pattern}"):
        file.write_bytes(b"damaged")

    assert reader(topic).catch_up() == topic.views


@pytest.mark.parametrize("keep_orphaned", [True, False])
def test_a_second_reading_drops_a_head_whose_tombstone_was_compacted_away(reader, keep_orphaned):
    topic = Topic()
    topic.commit({"a": b"1", "v": b"2"})
    first = reader(topic)
    first.catch_up()
    first.close()
    topic.append(f"{BUILD}/head", None)
    topic.compact(tombstones=True)
    topic.append(f"{BUILD}/state/a", None)
    topic.compact()

    again = reader(topic, of_folder=keep_orphaned)
    again.catch_up()
    again.store.reset()  # As when any other view's keys do not add up.
    again.position = 0

    assert (again.catch_up(), again.checkpoints.heads) == (None, {})
    assert dict(again.store.items(BUILD)) == ({"v": b"2"} if keep_orphaned else {})


def test_a_cache_that_is_deleted_while_in_use_is_made_again(reader, tmp_path, monkeypatch):
    monkeypatch.setattr(key_value, "WRITE_BUFFER_BYTES", 64 << 10)
    topic = Topic()
    topic.commit({"a": b"1"})
    following = reader(topic)
    following.catch_up()

    shutil.rmtree(tmp_path / "keys")

    while not following.restarts:
        topic.commit({"v": Random(topic.end).randbytes(50_000)})
        assert following.catch_up() == topic.views


def test_two_processes_on_one_host_never_share_a_cache(reader, tmp_path):
    topic = Topic()
    topic.commit({"a": b"1"})

    assert [reader(topic).catch_up() for _ in range(2)] == [topic.views] * 2
    assert len(list(tmp_path.glob("keys/*/query-*"))) == 2


def test_a_service_without_keyed_views_writes_nothing(reader, tmp_path):
    topic = Topic()
    topic.append("shop/sum/b0/state/", State(1, b"7"))
    topic.append("@heartbeat", Heartbeat(1))
    topic.append("shop/sum/b0/state/", None)

    reader(topic).catch_up()

    assert list(tmp_path.iterdir()) == []


def test_only_the_writer_keeps_the_keys_of_a_build_that_has_lost_its_head(reader):
    topic = Topic()
    topic.commit({"a": b"1", "v": b"2"})
    topic.append(f"{BUILD}/head", None)
    topic.append(f"{BUILD}/state/a", None)
    query, folder = reader(topic), reader(topic, of_folder=True)

    query.catch_up(), folder.catch_up()

    assert (query.store.orphaned(), list(query.store.items(BUILD))) == ([], [])
    assert (folder.store.orphaned(), list(folder.store.items(BUILD))) == ([BUILD], [("v", b"2")])


def test_a_second_reading_keeps_only_the_names_of_keys_that_await_their_tombstones(reader):
    topic = Topic()
    topic.commit({"a": b"[1, 2, 3]"})
    topic.append(f"{BUILD}/head", None)
    folder = reader(topic, of_folder=True)
    folder.catch_up()

    folder.store.reset()
    folder.position = 0
    folder.catch_up()

    assert list(folder.store.items(BUILD)) == [("a", b"0")]


@pytest.mark.parametrize(
    "written",
    [{b"m": b"\xc1"}, {b"r@heartbeat": b"newer"}, {b"r@newer": RECORDS.encode(Heartbeat(1))}],
)
def test_a_cache_that_a_newer_release_wrote_is_not_used(reader, written):
    stopped_after(reader, topic := Topic())
    newer = reader(topic)
    newer.directory.open().write(written, directory.partition_prefix(3))
    newer.close()

    second = reader(topic)

    assert (second.position, second.checkpoints.heads) == (0, {})
    assert second.catch_up() == topic.views


def test_a_folder_erases_only_the_partitions_that_it_no_longer_owns(tmp_path, monkeypatch):
    monkeypatch.setattr(directory, "UNOWNED_SECONDS", 0)
    with StateDirectory(tmp_path / "keys" / "deployment", "folder") as store, store.owning(256):
        with store.owning(255):
            store.open().write(
                {directory.partition_prefix(p) + b"m": b"1" for p in (0, 255, 256, 257)}
            )

        store.tidy()

        assert list(store.open().items((b"", b"\xff"))) == [
            (directory.partition_prefix(256) + b"m", b"1")
        ]


def test_a_cache_that_was_abandoned_is_removed(reader, tmp_path):
    stopped_after(reader, topic := Topic())
    (cache,) = tmp_path.glob("keys/*/*")
    os.utime(cache, (0, 0))

    reader(topic)

    assert not cache.exists()


def test_a_view_whose_keys_kafka_has_lost_is_refused_with_the_remedy(reader):
    topic = Topic()
    topic.commit({"a": b"1", "v": b"2"})
    del topic.records[0]
    following = reader(topic)

    following.catch_up()

    with pytest.raises(Unavailable, match="Rebuild it"):
        following.store.views(BUILD, ["v"])


def test_the_first_keyed_formats_fold_to_the_same_keys(reader):
    topic = Topic()
    golden = GOLDEN / "views.keyed-v1.jsonl"
    for line in map(json.loads, golden.read_text().splitlines()):
        topic.append(line["key"], line["hex"] and RECORDS.decode(bytes.fromhex(line["hex"])))
    following = reader(topic)

    following.catch_up()

    assert dict(following.store.items("shop/last/c9")) == {
        "ann": b"[1,5]",
        "a/é": '["é"]'.encode(),
    }
    assert following.checkpoints.heads["shop/last/c9"].stalled_key == "ann"


@pytest.mark.parametrize("size", [1, 62, 63, 64, 65, 8190, 8191, 8192, 8193, 524_288])
def test_a_keys_record_is_the_avro_that_its_schema_describes(size):
    view = b"7" * size

    assert encode_key(view) == RECORDS.encode(KeyState(view))
    assert decode_key(encode_key(view)) == view
    with pytest.raises(ForeignRecord):
        decode_key(encode_key(view)[:-1])
