"""The erasures topic, which has each erasure's terms for as long as it is under way."""

import asyncio
from contextlib import aclosing
from functools import cached_property

from msgspec import Struct

from playfold.engine.events.terms import Terms
from playfold.platform.formats import Formats
from playfold.platform.kafka import Cluster, Reader


class ErasureTerms(Struct, frozen=True, dict=True):
    subjects: tuple[str, ...]
    values: tuple[str, ...]
    found_subjects: tuple[str, ...] = ()
    """The subjects of the events that were found."""

    @cached_property
    def terms(self) -> Terms:
        return Terms(self.subjects, self.values)

    @cached_property
    def _found(self) -> frozenset[str]:
        return frozenset(self.found_subjects)

    def takes_key(self, key: str, view: bytes, *, by_subject: bool) -> bool:
        """Whether a view that cannot be rebuilt loses this key.

        A key that is about someone else stays, even if its view holds a term, as it could never be
        made again. So does a number in a view that is not keyed `by_subject`, where it may be the
        id of anything. The receipt names the view instead.
        """
        if key.isdecimal() and not by_subject:
            return self.terms.values.in_text(key)
        wanted = self.terms.all
        return wanted.in_text(key) or (key in self._found and wanted.in_bytes(view))


ERASURE_TERMS: Formats[ErasureTerms] = Formats("erasures", [ErasureTerms])


async def read_terms(cluster: Cluster, erasure: str) -> ErasureTerms | None:
    """None before they are stored, and once they are removed. Raises `KafkaDown`."""
    topic, value = cluster.names.erasures, None
    if not (ranges := await cluster.ranges(topic, [0])):
        await asyncio.sleep(1)  # One broker's metadata can be stale, so it takes two checks.
        ranges = await cluster.ranges(topic, [0])
    if (held := ranges.get(0)) is None:
        return None
    with Reader(cluster.clients, small=True) as reader:
        async with aclosing(reader.between((topic, 0), held.start, held.stop)) as batches:
            async for batch in batches:
                for message in batch.messages:
                    if message.key() == erasure.encode():
                        value = message.value()
    return ERASURE_TERMS.decode(value) if value else None
