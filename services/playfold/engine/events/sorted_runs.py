"""A log-structured table from a 64-bit hash to the number of the latest record that had it.

Each run has the hashes of consecutive records, sorted. New runs stay in memory, and are merged as
they pile up. `spill` moves them to a file, which never changes and is mapped only while it is
searched. So memory does not grow with the table, and the next process can resume from its files.

Record numbers are kept modulo 2**32, which is enough to subtract those in one table.
"""

import hashlib
import logging
import mmap
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from xxhash import xxh3_64

from playfold.engine.events.page import Array

log = logging.getLogger(__name__)

SPILL_RECORDS = 1 << 15
"""The fewest records that are worth a file."""
RUN_RECORDS = 1 << 21
"""Runs are not merged beyond this, so that old records can be dropped a run at a time."""

_HASH, _NUMBER = np.dtype("<u8"), np.dtype("<u4")
_ENTRY_BYTES = _HASH.itemsize + _NUMBER.itemsize
_MERGED_AT_ONCE = 1 << 16
_file_name = re.compile(r"\w+-(\d+)-(\d+)-([0-9a-f]{16})").fullmatch


class Entries(NamedTuple):
    """Pairs of a hash and a record number, as two columns, sorted by hash and then by number."""

    hashes: Array
    numbers: Array

    @classmethod
    def sorted(cls, hashes: Array, numbers: Array) -> Self:
        """Sorts by hash alone, so the numbers of equal hashes must already ascend."""
        order = hashes.argsort(kind="stable")
        return cls(hashes[order], numbers[order])

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        """Merges sorted parts, which must be given oldest first."""
        return cls.sorted(*map(np.concatenate, zip(*parts, strict=True)))

    def where(self, chosen: Array | slice) -> "Entries":
        return Entries(self.hashes[chosen], self.numbers[chosen])


class _Run(NamedTuple):
    """A sorted run, in memory or in a file, for the records numbered from `first` up to `end`."""

    first: int
    end: int
    held: Entries | Path

    def entries(self) -> Entries:
        """Maps the run's file, if it has one. Raises `OSError` if that has been deleted."""
        if isinstance(self.held, Entries):
            return self.held
        with self.held.open("rb") as file:
            if not (count := file.seek(0, 2) // _ENTRY_BYTES):
                return Entries(np.empty(0, _HASH), np.empty(0, _NUMBER))
            mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        hashes = np.frombuffer(mapped, _HASH, count)
        return Entries(hashes, np.frombuffer(mapped, _NUMBER, count, hashes.nbytes))


class SortedRuns:
    def __init__(self, directory: Path | None, name: str, window: int) -> None:
        """Entries over `window` records old may be dropped. With no directory, nothing spills."""
        self.end = 0
        """The number of the next record."""
        self._directory = directory
        self._prefix = f"{name}-"
        """How the names of this table's files begin."""
        self._window = window
        self._files: list[_Run] = []
        self._recent: list[_Run] = []

    def resume(self, first: int, end: int) -> None:
        """Reopens the files that hold consecutive records from `first` on, up to `end` at most.

        It deletes all other files. The caller then adds the records from `self.end` on.
        """
        self.end = first
        for run in sorted(self._found(), key=lambda run: (run.first, -run.end)):
            follows = run.first == self.end if self._files else run.first <= first
            if follows and self.end < run.end <= end and _is_whole(run):
                self._files.append(run)
                self.end = run.end
            else:
                _delete(run)

    def repeats(self, new: Entries) -> Array:
        """For each new entry, whether a record within the window before it had the same hash."""
        found = np.zeros(len(new.hashes), bool)
        found[1:] = (new.hashes[1:] == new.hashes[:-1]) & (np.diff(new.numbers) <= self._window)
        for run in (*self._files, *self._recent):
            old = run.entries()
            if len(old.hashes):
                latest = old.hashes.searchsorted(new.hashes, "right") - 1
                if len(same := np.flatnonzero(old.hashes[latest] == new.hashes)):
                    found[same] |= new.numbers[same] - old.numbers[latest[same]] <= self._window
        return found

    def add(self, new: Entries, end: int) -> None:
        """Adds the entries of the records from `self.end` up to `end`."""
        self._recent.append(_Run(self.end, end, new))
        self.end = end
        if len(merging := _to_merge(self._recent)) > 1:
            merged = Entries.merged([run.entries() for run in merging])
            self._recent[-len(merging) :] = [_Run(merging[0].first, end, merged)]
        for runs in (self._files, self._recent):
            while runs and runs[0].end <= end - self._window:
                _delete(runs.pop(0))

    def should_spill(self, end: int) -> bool:
        waiting = end - self._recent[0].first if self._recent else 0
        return self._directory is not None and waiting >= SPILL_RECORDS

    def spill(self, end: int) -> None:
        """Moves the records before `end` to disk. It blocks, and nothing else may run meanwhile."""
        first = self._recent[0].first
        recent = Entries.merged([run.entries() for run in self._recent])
        leaving = recent.numbers - as_stored(first) < end - first
        merging = _to_merge([*self._files, _Run(first, end, recent.where(leaving))])
        parts = [run.entries() for run in merging]
        try:
            written = self._write(merging[0].first, end, parts)
        except OSError as error:
            log.warning("The index of duplicates stays in memory: %s", error)
            self._directory = None
            return
        self._files[len(self._files) + 1 - len(merging) :] = [written]
        self._recent = [_Run(end, self.end, recent.where(~leaving))]
        for run in merging:
            _delete(run)

    def _write(self, first: int, end: int, parts: list[Entries]) -> _Run:
        """Merges one range of hashes at a time. The file has all the hashes, then their numbers."""
        assert self._directory
        self._directory.mkdir(parents=True, exist_ok=True)
        count, done = sum(len(part.hashes) for part in parts), 0
        ranges = count // _MERGED_AT_ONCE + 1
        bounds = np.array([(step << 64) // ranges for step in range(1, ranges)], _HASH)
        cuts = [[0, *part.hashes.searchsorted(bounds).tolist(), None] for part in parts]
        with tempfile.NamedTemporaryFile(dir=self._directory, prefix=self._prefix) as file:
            for step in range(ranges):
                pairs = zip(parts, cuts, strict=True)
                some = Entries.merged([p.where(slice(*cut[step : step + 2])) for p, cut in pairs])
                file.seek(done * _HASH.itemsize)
                file.write(some.hashes.tobytes())
                file.seek(count * _HASH.itemsize + done * _NUMBER.itemsize)
                file.write(some.numbers.tobytes())
                done += len(some.hashes)
            file.flush()
            path = self._directory / f"{self._prefix}{first}-{end}-{_checksum(Path(file.name))}"
            path.unlink(missing_ok=True)
            path.hardlink_to(file.name)
        return _Run(first, end, path)

    def _found(self) -> list[_Run]:
        """The runs on disk. A half-written file is given an empty range, so `resume` deletes it."""
        paths = self._directory.glob(f"{self._prefix}*") if self._directory else ()
        named = ((path, _file_name(path.name)) for path in paths)
        return [_Run(int(n[1]), int(n[2]), path) if n else _Run(0, 0, path) for path, n in named]


def as_stored(number: int) -> np.uint32:
    """A record number as entries hold it, modulo 2**32."""
    return np.uint32(number % 2**32)


def _to_merge(runs: list[_Run]) -> list[_Run]:
    """The runs to merge: the newest, and each before it that is at most twice what follows it."""
    at, end = len(runs) - 1, runs[-1].end
    while at and end - runs[at - 1].first <= min(RUN_RECORDS, 3 * (end - runs[at].first)):
        at -= 1
    return runs[at:]


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_64).hexdigest()


def _is_whole(run: _Run) -> bool:
    with suppress(OSError):
        return isinstance(run.held, Path) and run.held.name.endswith(_checksum(run.held))
    return False


def _delete(run: _Run) -> None:
    if isinstance(run.held, Path):
        with suppress(OSError):
            run.held.unlink()
