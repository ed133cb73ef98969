"""One build's task, without a broker."""

import asyncio
from dataclasses import replace
from unittest.mock import Mock

from playfold.engine.catalog.fold import Catalog
from playfold.engine.documents.recall import parse_recall
from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.end_offsets import EndOffsets
from playfold.engine.views.records import Head, build_key
from playfold.folder.view import View
from playfold.platform.signals import stop
from tests.engine.views.test_serving import saved
from tests.harness.playbook import SUM


def test_a_save_that_keeps_the_view_while_its_document_loads_is_the_version_that_folds():
    build, store, context = saved(Catalog(), "shop"), Mock(checkpoints=Checkpoints()), Mock()
    kept = replace(build, version=replace(build.version, number=2, source=f"{SUM}\n"))
    store.checkpoints.heads[build_key(build)] = Head("live", "history", 0, 0, 0, view_bytes=1)

    async def source_that_folds():
        view = View(
            build, store, context, feed=Mock(), ends=EndOffsets(), heartbeat=0, on_progress=Mock()
        )
        await stop(view.stop())

        async def document(source):
            view.update(kept, None)
            return parse_recall(source, stored=True)

        context.engine.document = document
        return (await view._load_fold()).document.source

    assert asyncio.run(source_that_folds()) == kept.version.source
