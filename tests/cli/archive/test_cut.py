"""Where an export ends, when transactions straddle its start or commit while it reads."""

import asyncio
import json
from types import SimpleNamespace
from unittest.mock import AsyncMock

from playfold.cli.archive.cut import Cursors, choose_end
from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.cursor_headers import cursor_header
from playfold.engine.views.records import RECORDS, Announced, EmitCursor
from playfold.ingest.cursor import CURSORS, Cursor
from tests.harness.ingesting import Topic
from tests.harness.playbook import event


def test_the_end_splits_no_transaction_and_the_cursors_cover_what_is_before_it(deploy):
    alone = deploy()
    topic = Topic(alone, 1, f"{alone.prefix}playbook.shop").name
    folder, ingest = (alone.producer(**{"transactional.id": topic + n}) for n in "ab")
    emit, copied = EmitCursor("h", 1, emitted=2), Cursor("t", "h", (2,), copied=2)
    cursors = Cursors({"shop/@emit/sum": EmitCursor("h", 0), "shop/@announced": Announced(5)}, {})

    def append(producer, *headers):
        producer.produce(topic, json.dumps(event()), headers=list(headers))
        assert producer.flush(30) == 0

    async def choose():
        views = SimpleNamespace(checkpoints=Checkpoints(), catch_up=AsyncMock())
        for producer in (folder, ingest):
            producer.init_transactions(30)
            producer.begin_transaction()
        append(folder)
        choosing = asyncio.create_task(choose_end(alone.cluster(), "shop", 0, cursors, views))
        append(ingest)
        late = cursor_header("shop/@announced", RECORDS.encode(Announced(4)))
        append(folder, cursor_header("shop/@emit/sum", RECORDS.encode(emit)), late)
        await asyncio.to_thread(folder.commit_transaction, 30)
        append(ingest, cursor_header("shop/orders", CURSORS.encode(copied)))
        await asyncio.to_thread(ingest.commit_transaction, 30)
        return await choosing

    assert asyncio.run(choose()) == 6  # Four records and two markers.
    assert cursors == Cursors(
        {"shop/@emit/sum": emit, "shop/@announced": Announced(5)}, {"shop/orders": copied}
    )
