"""Merges a topic's partitions by timestamp, keeping each partition's own order. No I/O."""

import heapq
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from playfold.engine.events.copies import Copy

MAX_BYTES = 32 << 20
"""The buffer's size. Once it is full, a partition is paused when it has used its own share."""
_MAX_SHARES = 128
"""With more partitions, shares stop shrinking. Otherwise every fetch would cause a pause."""
_OVERHEAD_BYTES = 300


def fetch_bytes(partitions: int) -> int:
    """The fetch size per partition. It is small, as records over a share must be fetched again."""
    return min(MAX_BYTES // min(partitions, _MAX_SHARES) // 4, 1 << 20)


class Entry(NamedTuple):
    timestamp: int
    position: int
    """The offset to resume from, once this entry is committed."""
    copy: Copy | None = None
    """None for offsets that add nothing to the history, such as transaction markers."""
    size: int = 0


@dataclass(slots=True)
class _Partition:
    read_to: int
    entries: deque[Entry] = field(default_factory=deque)
    weight: int = 0
    at_end: bool = False
    paused: bool = False

    @property
    def is_awaited(self) -> bool:
        """Whether the merge must wait for it, as its next unread record may be the earliest."""
        return not self.entries and not self.at_end


class Merge:
    """Buffers each partition's entries, and releases them in order of timestamp.

    It never waits for a partition that has been read to its end, so live records are not delayed.
    """

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self.partitions: list[_Partition] = []
        self._max_bytes = max_bytes
        self._weight = 0

    @property
    def caught_up(self) -> bool:
        return all(one.at_end and not one.entries for one in self.partitions)

    @property
    def _share(self) -> int:
        return self._max_bytes // min(len(self.partitions), _MAX_SHARES)

    def add_partition(self, position: int) -> None:
        self.partitions.append(_Partition(position))

    def admit(self, partition: int, sizes: Sequence[int]) -> int:
        """How many of a partition's next records fit. If some don't, the partition is paused."""
        one = self.partitions[partition]
        room = max(self._max_bytes - self._weight, self._share - one.weight)
        totals = list(accumulate(size + _OVERHEAD_BYTES for size in sizes))
        count = min(len(sizes), bisect_right(totals, room) + 1)
        one.paused = count < len(sizes)
        return count

    def add(self, partition: int, entries: Sequence[Entry], end: int, *, at_end: bool) -> None:
        """Buffers entries. `end` is the next offset to read, which may be past commit markers."""
        one = self.partitions[partition]
        if not entries or entries[-1].position != end:
            entries = [*entries, Entry(-1, end)]
        one.entries += entries
        weight = sum(entry.size for entry in entries) + _OVERHEAD_BYTES * len(entries)
        one.weight += weight
        self._weight += weight
        one.read_to, one.at_end = end, at_end

    def take(self) -> Iterator[tuple[int, Entry]]:
        """Removes and yields (partition, entry) in timestamp order, until one must be awaited."""
        if any(one.is_awaited for one in self.partitions):
            return
        waiting = enumerate(self.partitions)
        heads = sorted((one.entries[0].timestamp, at) for at, one in waiting if one.entries)
        while heads:
            partition = heads[0][1]
            one = self.partitions[partition]
            entry = one.entries.popleft()
            weight = entry.size + _OVERHEAD_BYTES
            one.weight -= weight
            self._weight -= weight
            yield partition, entry
            if one.entries:
                heapq.heapreplace(heads, (one.entries[0].timestamp, partition))
            elif one.at_end:
                heapq.heappop(heads)
            else:
                return

    def resume(self) -> Iterator[tuple[int, int]]:
        """The paused partitions that have room again, each with the position to read from."""
        for partition, one in enumerate(self.partitions):
            if one.paused and one.weight <= self._share // 2:
                one.paused = False
                yield partition, one.read_to
