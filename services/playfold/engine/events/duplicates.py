"""Detects events that repeat one of the previous 10,000,000 records of their history."""

import asyncio
from pathlib import Path

import numpy as np

from playfold.engine.events.page import Array, Kind
from playfold.engine.events.sorted_runs import Entries, SortedRuns, as_stored

DUPLICATE_WINDOW = 10_000_000


class DuplicateIndex:
    """An index of the fingerprints of a history's latest records.

    It numbers records itself instead of using offsets, since transaction markers and aborted
    records take offsets too. An `OSError` means that its files were deleted, and that the caller
    must build a new index.
    """

    def __init__(self, directory: Path | None = None, window: int = DUPLICATE_WINDOW) -> None:
        self.window = window
        self._tables = {
            column: SortedRuns(directory, column, window) for column in ("identity", "content")
        }

    @property
    def count(self) -> int:
        """The number of the next record."""
        return min(table.end for table in self._tables.values())

    def resume(self, first: int, end: int) -> None:
        """Reloads what its files still hold of the records numbered from `first` up to `end`.

        The caller then passes the rest, from `count` on, to `restore`.
        """
        for table in self._tables.values():
            table.resume(first, end)

    def restore(self, records: Array, end: int) -> None:
        """Adds records that are already marked. The last of them has the number `end - 1`."""
        for column, table in self._tables.items():
            if end > table.end:
                new = records[max(0, len(records) - (end - table.end)) :]
                table.add(_entries(new, column, end - len(new)), end)

    def mark(self, records: Array) -> None:
        """Adds the next records, and sets the kind of each that repeats an earlier one."""
        if not len(records):
            return
        first, kinds = self.count, records["kind"]
        identities, contents = (_entries(records, column, first) for column in self._tables)
        reused = identities.numbers[self._tables["identity"].repeats(identities)] - as_stored(first)
        if len(reused):
            kinds[reused] = Kind.REUSED_ID
            same = contents.numbers[self._tables["content"].repeats(contents)] - as_stored(first)
            kinds[same[kinds[same] == Kind.REUSED_ID]] = Kind.DUPLICATE
        self._tables["identity"].add(identities, first + len(records))
        self._tables["content"].add(contents, first + len(records))

    async def spill(self, end: int) -> None:
        """Moves the records before `end` to disk, if there are enough to be worth a file.

        No other method may be called until this has returned.
        """
        for table in self._tables.values():
            if table.should_spill(end):
                await asyncio.to_thread(table.spill, end)


def _entries(records: Array, column: str, first: int) -> Entries:
    readable = np.flatnonzero(records["kind"] != Kind.UNREADABLE)
    return Entries.sorted(records[column][readable], readable.astype(np.uint32) + as_stored(first))
