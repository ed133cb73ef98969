"""The jobs topic as a folder sees it. Only a folder with event triggers ever asks about it."""

import logging
from collections.abc import Iterable

from msgspec.structs import replace

from playfold.agents.runs.record_keys import shared_key
from playfold.agents.runs.records import JOBS, Job, partition_of
from playfold.platform.backoff import Backoff
from playfold.platform.clock import now_ms
from playfold.platform.kafka import Cluster, KafkaDown, ProducerRecord
from playfold.platform.topic_metadata import TopicMetadata, unwritable

log = logging.getLogger(__name__)

_RETRY_SECONDS = 3.0


class JobsTopic:
    """Shared by the partition tasks, so that the back-off survives a commit that ends a task."""

    def __init__(self, cluster: Cluster) -> None:
        self.metadata: TopicMetadata | None = None
        """None unless it could be written when it was last described."""
        self.error: str | None = None
        """Why jobs cannot be appended, if that is known."""
        self._commit_failure: str | None = None
        self._cluster = cluster
        self._name = cluster.names.jobs
        self._backoff = Backoff(_RETRY_SECONDS, _RETRY_SECONDS)

    @property
    def writable(self) -> bool:
        return self.metadata is not None and self._backoff.due

    async def describe(self) -> None:
        """Refreshes `metadata`, since a commit to a missing topic fails only at its timeout."""
        try:
            topic = await self._cluster.describe_one(self._name)
        except KafkaDown as problem:
            self.metadata = None
            return self._note(problem.detail)
        cause = unwritable(topic)
        self.metadata = None if cause else topic
        self._note(f"{cause.capitalize()}." if cause else self._commit_failure)

    def records(self, jobs: Iterable[Job]) -> list[ProducerRecord]:
        """The jobs as records, stamped now so that their wait does not count to a timeout."""
        assert self.metadata
        records, now = [], now_ms()
        for job in jobs:
            # Safe on a compacted topic too, where the run's other records have keys of their own.
            key, value = shared_key(job.playbook, job.run_id), JOBS.encode(replace(job, time=now))
            partition = partition_of(key, self.metadata.partitions)
            records.append(ProducerRecord(self._name, value, (), key, partition))
        return records

    def worked(self) -> None:
        self.error = self._commit_failure = None

    def failed(self, problem: KafkaDown, blocked_seconds: float) -> None:
        self._backoff.failed(blocked_seconds)
        self._commit_failure = problem.detail
        self._note(problem.detail)

    def _note(self, cause: str | None) -> None:
        error = cause and f"Events wait, because the folder cannot write {self._name}. {cause}"
        if error and not self.error:
            log.warning("%s", error)
        self.error = error
