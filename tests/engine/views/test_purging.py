"""What is dropped or erased leaves every file of a cache, and whatever else is there stays."""

import asyncio
import os
import time
from contextlib import closing

import pytest
import rocksdict

from playfold.agents.runs.record_keys import RunKey, run_hash
from playfold.agents.runs.records import Erased
from playfold.agents.runs.store.rows import RecordAddress
from playfold.engine.sandbox.engine import Engine
from playfold.engine.views.checkpoints import tombstones
from playfold.engine.views.records import Head, State
from playfold.engine.views.serving.answers import Answers
from playfold.engine.views.serving.snapshots import Freshness
from playfold.engine.views.serving.state import ServedState
from playfold.platform.clock import now_ms
from playfold.platform.signals import alongside
from playfold.platform.store import key_value, purger
from playfold.platform.store.directory import StateDirectory, partition_prefix
from playfold.platform.store.key_value import KeyValueStore
from tests.agents.runs.test_index import filled, job, opened
from tests.engine.views.test_state_store import BUILD, Reader, Topic
from tests.harness.files import files_holding
from tests.harness.playbook import ok, recall
from tests.harness.waiting import eventually

SECRET = "zz-ada@example.com"


@pytest.fixture(autouse=True)
def searchable(monkeypatch):
    """The files are not compressed, so a search of their bytes misses nothing."""
    usual = key_value._options

    def options():
        plain = usual()
        plain.set_compression_type(rocksdict.DBCompressionType.none())
        return plain

    monkeypatch.setattr(key_value, "_options", options)
    monkeypatch.setattr(purger, "PAUSE_SECONDS", 0.01)


def gone(folder):
    eventually(lambda: files_holding(folder, SECRET), lambda files: not files, 20)


def restarted(reader, home, **options):
    """Closing writes what it has to the files."""
    reader.close()
    return Reader(reader.topic, home, **options)


@pytest.mark.parametrize("of_folder", [False, True])
def test_a_dropped_builds_keys_and_views_leave_the_files(tmp_path, of_folder):
    topic, other = Topic(), "shop/total/b2"
    topic.commit({"a": b'"%b"' % SECRET.encode(), SECRET: b"1"})
    topic.append(f"{other}/state/", State(1, b'["%b"]' % SECRET.encode()))
    topic.append(f"{other}/head", Head("live", "h", 1, 0, 1, 1))
    topic.append("shop/kept/b3/state/", State(1, b"7"))
    topic.append("shop/kept/b3/head", Head("live", "h", 1, 0, 1, 1))
    reader = Reader(topic, tmp_path, of_folder=of_folder)
    reader.catch_up()
    reader = restarted(reader, tmp_path, of_folder=of_folder)
    assert files_holding(tmp_path, SECRET)

    for key, _ in (*tombstones(BUILD), (f"{BUILD}/state/{SECRET}", None)):
        topic.append(key, None)
    reader.catch_up()
    reader.store.drop(BUILD)  # As a folder does, once it has written the last tombstone.
    eventually(lambda: list(tmp_path.rglob("PURGED")))
    for key, _ in tombstones(other):
        topic.append(key, None)
    reader.catch_up()

    gone(tmp_path)
    with closing(restarted(reader, tmp_path)) as again:
        assert again.checkpoints.unkeyed_views == {"shop/kept/b3": b"7"}
    assert not files_holding(tmp_path, SECRET)


def test_the_tombstone_of_a_key_that_was_never_read_does_not_reach_the_files(tmp_path):
    topic = Topic()
    topic.commit({"a": b"1", SECRET: b"2"})
    topic.commit({SECRET: b""})
    topic.compact()
    with closing(Reader(topic, tmp_path)) as reader:
        assert reader.catch_up() == {"a": b"1"}

    assert not files_holding(tmp_path, SECRET)


def test_a_purge_outlasts_a_readers_snapshot_and_a_restart(tmp_path):
    store = KeyValueStore(tmp_path)
    store.write({b"a": b"kept", SECRET.encode(): b"1"})
    read = store.snapshot()
    store.clear((b"z", b"\xff"))
    assert read(SECRET.encode()) == b"1"
    store._db.flush()
    del read
    gone(tmp_path)

    store.write({SECRET.encode(): b"1"})
    read = store.snapshot()
    store.clear((b"z", b"\xff"))
    store.close()
    del read
    assert files_holding(tmp_path, SECRET)
    with closing(KeyValueStore(tmp_path)) as store:
        gone(tmp_path)
        assert list(store.items((b"", b"\xff"))) == [(b"a", b"kept")]


def test_the_id_of_an_erased_run_leaves_the_files_of_the_index(tmp_path):
    with closing(KeyValueStore(tmp_path)) as store:
        filled(store, job(SECRET), job("other"))
    assert files_holding(tmp_path, SECRET)

    with closing(KeyValueStore(tmp_path)) as store:
        index, run = opened(store), RunKey("shop", run_hash("shop", SECRET))
        index.apply(run, Erased(1), RecordAddress("runs", 0, 5))

        gone(tmp_path)
        assert [row.run_id for row in index.newest("shop", 9)] == ["other"]


def test_a_dropped_builds_answers_leave_the_memory(stack, playbook, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name in ("dropped", "kept"):
        playbook.live(name, recall("return view;", answer=f"return '{name}';"))

    async def cached_afterwards():
        state = ServedState(stack.cluster())
        async with Engine.of(1) as engine, alongside(state.run()):
            answers = Answers(state, engine)
            assert await state.views.changed.until(lambda: state.ready, 60)
            for name in ("dropped", "kept"):
                await answers.answer(playbook.id, name, lambda _: b"{}", Freshness())
            ok(playbook.post("/definitions/recall/dropped/retire"))
            await state.views.changed.until(lambda: len(answers._cache) < 2, 60)
            return [cached.answer.output for cached in answers._cache.values()]

    assert asyncio.run(cached_afterwards()) == [b'"kept"']


def test_an_erasure_removes_stopped_processes_caches_and_revoked_partitions(tmp_path):
    home, secret = tmp_path / "keys" / "deployment", {partition_prefix(1): SECRET.encode()}
    for service in ("query", "folder"):
        with StateDirectory(home, service) as stopped:
            stopped.open().write(secret | {partition_prefix(2): b"kept"})
            os.utime(stopped.open().path, (time.time() - 60,) * 2)

    with StateDirectory(home, "folder") as folder, folder.owning(2):
        store, long_ago = folder.open(), now_ms() - 120_000
        folder.remove_unused(long_ago), folder.tidy(long_ago)
        assert len({file.parent for file in files_holding(tmp_path, SECRET)}) == 2

        folder.remove_unused(now_ms()), folder.tidy(now_ms())

        gone(tmp_path)
        assert list(store.items((b"", b"\xff"))) == [(partition_prefix(2), b"kept")]
