import asyncio
import json
from contextlib import aclosing

from playfold.engine.history.schemas import Schemas
from playfold.engine.history.source import HistorySource
from playfold.platform.kafka.reader import BATCH_BYTES
from tests.harness.playbook import event


def source_of(playbook, readers):
    cluster, place = playbook.deployment.cluster(), (playbook.topic, 0)
    return HistorySource(
        cluster, place, Schemas(None, cluster, place, {}), asyncio.Semaphore(readers)
    )


async def read(source, end):
    found = []
    async with aclosing(source.batches(0)) as batches:
        async for batch in batches:
            found.append(batch)
            if batch.end >= end:
                return found


def test_a_reader_gives_its_consumer_to_one_that_waits_and_then_goes_on(playbook):
    playbook.produce(event(n) for n in range(20_000))

    def numbers(batches):
        return [json.loads(record.value())["data"] for one in batches for record in one.messages]

    async def both():
        source = source_of(playbook, readers=1)
        endless = asyncio.create_task(read(source, 20_001))
        await asyncio.sleep(0)
        assert numbers(await read(source, 20_000)) == list(range(20_000))
        playbook.produce([event(20_000)])
        assert numbers(await endless) == list(range(20_001))

    asyncio.run(both())


def test_large_events_that_compress_well_come_in_small_batches(playbook):
    producer = playbook.deployment.producer(**{"compression.type": "zstd"})
    for _ in range(60):
        producer.produce(playbook.topic, json.dumps(event("x" * 900_000)))
    producer.flush()

    async def sizes():
        batches = await read(source_of(playbook, readers=1), 60)
        return [sum(map(len, batch.messages)) for batch in batches]

    assert max(asyncio.run(sizes())) < 1.5 * BATCH_BYTES
