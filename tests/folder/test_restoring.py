"""A folder's reading of its partition of the views topic, on a disk that fails meanwhile."""

import asyncio

from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.records import RECORDS, KeyedHead, encode_key, head_key, state_key
from playfold.engine.views.serving.changelog import ViewsReader
from playfold.platform.kafka import ProducerRecord, Writer, topics
from playfold.platform.signals import alongside
from playfold.platform.store.directory import StateDirectory
from playfold.platform.store.key_value import KeyValueStore

BUILD, KEYS = "shop/sum/b0", 50_000


def test_a_cache_that_fails_before_a_head_is_read_loses_no_views(deploy, tmp_path, monkeypatch):
    deployment, write, failures = deploy(), KeyValueStore.write, [OSError("No space left")]
    cluster = deployment.cluster()
    views, head = cluster.names.views, KeyedHead("live", "h", 9, 0, 9, 0, keys=KEYS, writes=KEYS)
    # As compaction leaves them: every key, and only then a head.
    records = [(f"{state_key(BUILD)}{n}", encode_key(b"1234")) for n in range(KEYS)]
    records.append((head_key(BUILD), RECORDS.encode(head)))

    def failing_once(store, values, *rest, **named):
        if values and failures:
            store._lose(failures.pop())
        return write(store, values, *rest, **named)

    async def restore(directory):
        await cluster.create_or_exit(topics.for_views(cluster.settings))
        with Writer(cluster.clients) as writer:
            end = await writer.append([ProducerRecord(views, v, (), k) for k, v in records])
        reader = ViewsReader(cluster, directory, Checkpoints(), owned_partition=0)
        async with alongside(reader.run()):
            assert await reader.changed.until(lambda: reader.verified.get(0) == end, 60)
        return reader.stores[0].views(BUILD, ["0", str(KEYS - 1)])

    monkeypatch.setattr(KeyValueStore, "write", failing_once)
    with StateDirectory(tmp_path / "cache" / "keys", "folder") as directory:
        assert (asyncio.run(restore(directory)), failures) == ([b"1234"] * 2, [])
