"""After an erasure, deletes the local caches that no running process keeps current."""

import asyncio
from collections.abc import Callable
from typing import NoReturn

from playfold.engine.catalog.fold import Catalog
from playfold.engine.catalog.replica import CatalogReplica
from playfold.platform.store.directory import StateDirectory

_SECONDS = 2.0


async def sweep_caches(
    replica: CatalogReplica, directory: StateDirectory, on_check: Callable[[int], None]
) -> NoReturn:
    """Removes the stores of stopped processes, which have not read the erasure's tombstones.

    `on_check` is called every few seconds, with the time at which the latest erasure ended, or 0.
    """
    swept = 0
    while True:
        ended = _last_erasure(replica.catalog)
        on_check(ended)
        if ended > swept:
            await asyncio.to_thread(directory.remove_unused, ended)
            swept = ended
        await asyncio.sleep(_SECONDS)


def _last_erasure(catalog: Catalog) -> int:
    erasures = (one for p in catalog.playbooks.values() for one in p.erasures.by_id.values())
    return max((erasure.ended.time for erasure in erasures if erasure.ended), default=0)
