"""What all of a folder's partition tasks share."""

import asyncio
from dataclasses import dataclass, field

from playfold.agents.workflows.document import read_workflow
from playfold.agents.workflows.model import Workflow
from playfold.engine.catalog.replica import CatalogReplica
from playfold.engine.sandbox.engine import DocumentCache, Engine
from playfold.folder.announcements import Announcer
from playfold.folder.shared_reader import SharedReader
from playfold.folder.trigger_jobs import JobsTopic
from playfold.platform.kafka import Cluster
from playfold.platform.store.directory import StateDirectory

MAX_READERS = 32


@dataclass(frozen=True, slots=True)
class FolderContext:
    cluster: Cluster
    replica: CatalogReplica
    announcer: Announcer
    engine: Engine
    tails: SharedReader
    """The one consumer for the histories whose feeds have caught up."""
    directory: StateDirectory
    jobs_topic: JobsTopic
    workflows: DocumentCache[Workflow] = field(default_factory=lambda: DocumentCache(read_workflow))
    readers: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_READERS))
    """Bounds the Kafka consumers that fetch segments, or catch up with a history."""
