"""The serving side's rules that need no broker."""

import asyncio
from types import SimpleNamespace

import pytest
from cachetools import LRUCache

from playfold.engine.catalog.commands import (
    SEMANTICS,
    CreatePlaybook,
    RetireDefinition,
    SaveDefinition,
)
from playfold.engine.catalog.fold import Catalog
from playfold.engine.catalog.model import RECALL
from playfold.engine.documents.recall import parse_recall
from playfold.engine.sandbox.answering import Answering
from playfold.engine.sandbox.engine import Engine
from playfold.engine.views.records import Head, build_key
from playfold.engine.views.serving.answers import HeldViews
from playfold.engine.views.serving.lookups import Lookups
from playfold.engine.views.serving.snapshots import Snapshot, Snapshots
from playfold.engine.views.serving.state import ServedState
from playfold.platform.kafka import Cluster
from playfold.platform.problems import Conflict
from playfold.platform.settings import Settings
from tests.harness.playbook import SUM


def saved(catalog, playbook):
    """Gives the build of a new playbook's one function. Its id is the same in every playbook."""
    stamp = 0, "ann", playbook
    catalog.apply(CreatePlaybook("create", *stamp, "", "", "history", 0, None))
    catalog.apply(SaveDefinition("save", *stamp, RECALL, "sum", SUM, SEMANTICS, 0, 9))
    return catalog.playbook(playbook).builds()[0]


def test_a_playbook_and_its_imported_copy_share_build_ids_but_no_cached_answer(engine):
    catalog, cache, document = Catalog(), LRUCache(9), parse_recall(SUM, stored=True)
    head = Head("live", "history", position=3, target=0, state_position=3, view_bytes=1)

    def answer(playbook, state):
        build = saved(catalog, playbook)
        view = Snapshot(build, head, document, 0, None, b"", lambda keys: [state], None)
        answering = Answering(Engine(engine.compiler, engine.fast), build_key(build), document, 0)
        (output,) = engine.run(HeldViews(view, Lookups({}), answering, cache).outputs([b"{}"]))
        return output.answer.output

    assert (answer("shop", b"1"), answer("copy", b"2")) == (b"1", b"2")
    assert len(cache) == 2


def test_a_view_that_is_retired_while_a_request_for_its_keys_waits_is_refused_as_retired():
    state = ServedState(Cluster(Settings()))
    catalog = state.replica.catalog
    state.require_ready = lambda: catalog
    saved(catalog, "shop")

    async def document(source):
        catalog.apply(RetireDefinition("retire", 0, "ann", "shop", RECALL, "sum"))
        return parse_recall(source, stored=True)

    snapshots = Snapshots(state, SimpleNamespace(document=document))
    with pytest.raises(Conflict, match="is retired"):
        asyncio.run(snapshots.take_to_inspect("shop", "sum", None))
