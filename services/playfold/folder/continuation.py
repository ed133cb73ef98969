"""Finding what a build that continues an earlier one starts from, or why it cannot."""

import asyncio
from functools import partial
from typing import NoReturn

from playfold.engine.catalog.model import RECALL, Build
from playfold.engine.history.erasure_terms import read_terms
from playfold.engine.views.continuing import CannotContinue, Snapshot, StateCopy
from playfold.engine.views.history_checks import history_stall
from playfold.engine.views.records import Stall
from playfold.engine.views.state_store import StateStore
from playfold.folder.context import FolderContext
from playfold.platform.kafka import KafkaDown

_CHECK_SECONDS = 1.0


async def state_copy(build: Build, store: StateStore, context: FolderContext) -> StateCopy:
    """The copy of the earlier build's state as it is committed now. Raises `CannotContinue`."""
    assert build.continues
    engine, rebuild = context.engine, f"playfold rebuild {build.playbook} {build.name}"
    definition = context.replica.catalog.playbook(build.playbook).definition(RECALL, build.name)
    earlier = next(one for one in definition.builds if one.id == build.continues.build)
    document = await engine.document(build.version.source)
    earlier_document = await engine.document(earlier.version.source)
    afresh = f"To fold only the events that are kept, run `{rebuild} --from-earliest`."
    if (document.keying is None) != (earlier_document.keying is None):
        raise _stall(f"A keyed view and an unkeyed one cannot continue each other. {afresh}")
    leaves_out = None
    if build.erasure and document.keying:
        if (terms := await read_terms(context.cluster, build.erasure)) is None:
            raise _stall(
                "The erasure's terms are gone, so the keys to leave out of this view are not "
                f"known. Run `playfold erase` again. {afresh}"
            )
        leaves_out = partial(terms.takes_key, by_subject=document.keying.by_subject)
    if (snapshot := Snapshot.of(earlier, earlier_document, store)) is None:
        raise _stall(
            "The state that this view was to start from is gone. To start from the latest that "
            f"is left, run `{rebuild} --continue`. {afresh}"
        )
    if min(build.skip - earlier.skip, default=snapshot.head.position) < snapshot.head.position:
        raise _stall(f"The view has meanwhile folded an event that was to be skipped. {afresh}")
    return StateCopy(engine, build, document, snapshot, leaves_out)


async def watch_history(build: Build, context: FolderContext) -> NoReturn:
    """Raises `CannotContinue` if the history is recreated, since no checkpoint then commits.

    A build reads nothing while it copies, so its partition's task does not check it. One broker's
    metadata can be stale, so it takes two checks in a row.
    """
    cluster, stall = context.cluster, None
    while True:
        await asyncio.sleep(_CHECK_SECONDS)
        try:
            history = await cluster.describe_one(cluster.names.history(build.playbook))
        except KafkaDown:
            continue
        before, stall = stall, history_stall(build, build.origin.start, history)
        if before and stall:
            raise CannotContinue(stall)


def _stall(error: str) -> CannotContinue:
    return CannotContinue(Stall("history", error))
