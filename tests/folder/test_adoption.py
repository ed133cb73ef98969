"""A folder that dies while it adopts an import's records, and the one that follows it."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace
from unittest.mock import AsyncMock

from playfold.cli.archive.contents import inspect
from playfold.cli.archive.format import ArchiveReader
from playfold.engine.catalog.model import Playbook
from playfold.engine.views.carried import CARRIED, CarriedRecord, staged_name
from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.rebuild_queue import obsolete
from playfold.engine.views.records import RECORDS, Announced, KeyedHead, build_key, encode_key
from playfold.folder.adoption import Adoption
from playfold.platform.signals import alongside
from tests.cli.archive.test_format import BEGIN
from tests.cli.archive.test_importing import GOLDEN
from tests.harness.ingesting import Topic


def test_no_build_is_obsolete_while_its_keys_are_still_being_adopted():
    with GOLDEN.open("rb") as file:
        playbook = inspect(ArchiveReader(file)).playbook
    serving, _ = playbook.definition("recall", "lifetime").builds
    checkpoints = Checkpoints()
    checkpoints.heads[build_key(serving)] = KeyedHead("rebuilding", "h", 0, 0, 0, 1)
    assert obsolete(playbook, checkpoints) == []
    checkpoints.announced["shop"] = 1
    assert obsolete(playbook, checkpoints) == [build_key(serving)]


def test_each_key_is_written_once_however_often_the_folder_or_the_import_began_again(deploy):
    alone, checkpoints, written = deploy(), Checkpoints(), []
    heads = (KeyedHead("live", "h", 9, 0, 9, 1, keys=n, writes=n) for n in (1, 2, 3))
    records = [
        CarriedRecord("sum/b/head", RECORDS.encode(head), (key,), (encode_key(b"1"),))
        for key, head in zip("abc", heads, strict=True)
    ] + [CarriedRecord("@announced", RECORDS.encode(Announced(2)))]
    keys = [f"store/{staged_name(BEGIN.end.history_id, n)}" for n in range(4)]
    staged = [(0, CARRIED.encode(one), {"key": k}) for k, one in zip(keys, records, strict=True)]
    Topic(alone, 1, f"{alone.prefix}segments").send(*staged[:2], *staged)
    writer = SimpleNamespace(partition=AsyncMock(return_value=0), write=AsyncMock())

    async def write_and_die(writes, _, key_writes):
        written.extend(key for _, states in key_writes for key in states)
        for key, record in writes:
            checkpoints.apply(0, key, record)
        raise ConnectionError

    async def own_the_partition():
        due = asyncio.Event()
        playbook = Playbook(BEGIN, BEGIN.origin)
        adoption = Adoption(playbook, checkpoints, alone.cluster(), writer, due.set)

        async def commit():
            await due.wait()
            await adoption.commit(write_and_die)

        with suppress(ConnectionError):
            async with alongside(commit()):
                await adoption.run()
        return adoption.done

    assert [asyncio.run(own_the_partition()) for _ in range(5)] == [False] * 4 + [True]
    assert (written, checkpoints.announced) == (["a", "b", "c"], {"store": 2})
    writer.write.assert_awaited_once_with(dict.fromkeys(keys))
