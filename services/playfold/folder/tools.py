"""What all of a folder's partitions share."""

import asyncio
from dataclasses import dataclass

from playfold.folder.feed import Feeds
from playfold.history import Engine
from playfold.kafka import Cluster, Membership
from playfold.replica import BotReplica, CatalogReplica
from playfold.store import Store


@dataclass(frozen=True, slots=True)
class Tools:
    cluster: Cluster
    replica: CatalogReplica
    bots: BotReplica
    membership: Membership
    engine: Engine
    feeds: Feeds
    readers: asyncio.Semaphore
    store: Store
