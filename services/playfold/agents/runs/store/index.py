"""The index of runs: a cache of the jobs and runs topics on local disk, which a restart resumes.

Each record's changes are written in one batch with its partition's resume point. In a batch, an
empty value deletes its key.

Rows that a runner still has work for are also held in memory. They are few and change often, so a
scan of them on disk would mostly step over deleted keys.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from heapq import merge, nlargest
from itertools import islice, product
from operator import attrgetter
from typing import NamedTuple

from msgspec.msgpack import decode, encode

from playfold.agents.runs.record_keys import RunKey, run_hash
from playfold.agents.runs.records import (
    JOBS,
    RUNS,
    Cancel,
    Claim,
    Ended,
    Erased,
    Job,
    Journalled,
    Reclaim,
    Started,
)
from playfold.agents.runs.store import rows
from playfold.agents.runs.store.rows import KEPT_MS, RecordAddress, Row, Stage
from playfold.engine.catalog.model import RECALL, TYPES
from playfold.platform.kafka import TopicPartition
from playfold.platform.store.key_value import KeyValueStore, ResumePoint, Span

log = logging.getLogger(__name__)

MAX_RECALL_RUNS = 100_000
"""The most recall runs indexed for one playbook and status. Callers could make millions."""

Record = Job | Claim | Cancel | Started | Journalled | Ended | Erased

# A key's first byte says what it holds.
_ROW = b"r"  # + row key: the row.
_UNFINISHED = b"u"  # + row key: the row key, if the row has a `jobs_partition`.
_BY_TYPE = b"t"  # + (playbook, type, stage, listed) + `_newest_first`: the key of any other row.
_BY_NAME = b"n"  # The same, with the definition's name at the end of the tuple.
_JOURNAL = b"j"  # + row key: the number of journal records. + row key + n: the nth one's address.
_ATTEMPT = b"a"  # + row key: the last `Attempt`.
_CANCEL = b"c"  # + row key: a `Cancel` whose run has not ended.
_TIMED = b"d"  # + (playbook, workflow): when the last of its runs that a timer started ended.
_RESUME = b"p"  # + (topic, partition): a `ResumePoint`.
_FORMATS = b"f"  # The `_KNOWN_FORMATS` of the release that filled the store.

_KNOWN_FORMATS = encode((Row._fields, JOBS.fingerprints, RUNS.fingerprints))
_ORDER_BYTES = 24
_PAGE_KEYS = 500
_time_and_key = attrgetter("time", "key")


class Extent(NamedTuple):
    """A partition as the brokers describe it: its topic's id, and its first and next offsets."""

    topic_id: str
    start: int
    end: int


class Attempt(NamedTuple):
    """The claim that won one attempt at a recall run."""

    number: int
    id: str
    time: int


class Index:
    """Empty until it is opened. Its methods raise `StoreLost` once the store has failed."""

    store: KeyValueStore

    def __init__(self) -> None:
        self.topic_ids: dict[str, str] = {}
        self.resume_from: dict[TopicPartition, int] = {}
        self.cancels: dict[bytes, Cancel] = {}
        """The cancellations that a runner has yet to carry out, by row key."""
        self._unfinished: dict[tuple[int, Stage], dict[bytes, Row]] = defaultdict(dict)
        """The rows that a runner has work for, by partition of the jobs topic, and stage."""
        self._unended: dict[str, dict[bytes, Row]] = defaultdict(dict)
        """The queued and started runs of definitions, by playbook."""
        self._reacting: Counter[str] = Counter()
        """By playbook, how many of those an event started, directly or through a call."""
        self._within_limit: set[bytes] = set()
        """Ranges that have not grown since `MAX_RECALL_RUNS` was last applied to them."""

    def open(self, store: KeyValueStore, extents: Mapping[TopicPartition, Extent]) -> None:
        """Resumes from what the store holds, or empties it if that may differ from Kafka."""
        self.store = store
        self.topic_ids = {topic: extent.topic_id for (topic, _), extent in extents.items()}
        if cause := self._resume(extents):
            log.info("Indexing every run in Kafka, as %s", cause)
            store.clear(_span(b""))
            store.write({_FORMATS: _KNOWN_FORMATS})

    def apply(self, run: RunKey, record: Record, at: RecordAddress) -> None:
        key, changes = run.hash, {}
        if isinstance(record, Erased):
            changes = self._erase(Row(key, run.playbook, "", record.time, "erased", *at))
        elif isinstance(record, Reclaim):
            last = self._get(_ATTEMPT + key)
            if not last or decode(last, type=Attempt).number < record.attempt:
                changes[_ATTEMPT + key] = encode((record.attempt, record.id, record.time))
        elif isinstance(record, Cancel):
            row = self.row(key)
            if not (row and (row.stage == "erased" or (row.ended and row.id == record.job_id))):
                self.cancels[key] = record
                changes[_CANCEL + key] = encode(record)
        elif isinstance(record, Journalled):
            count = len(self._journal_numbers(key))
            changes[_JOURNAL + key] = encode(count + 1)
            changes[_JOURNAL + key + encode(count)] = encode(at)
        else:
            old, new = self.row(key), rows.row_of(key, record, at)
            if old is None or rows.replaces(new, old):
                changes = self._remove(old) | self._add(new)
            if new.ended and (changes or (old and rows.reuses_id(old, new))):
                changes |= self._remove_journal(key)
            if new.ended:
                changes |= self._note_ending(new)
        self.commit((at.topic, at.partition), at.offset + 1, changes)
        if changes and isinstance(record, Erased):
            self.store.purge(_span(_ROW))  # A row has the run's id, and its trigger's reference.

    def set_aside(self, run: RunKey, time: int, at: RecordAddress, *, job: bool) -> None:
        """Marks a run that has a record in an unknown format, so that it is not shown or run."""
        new = Row(run.hash, run.playbook, "", time, "unreadable", *at)
        new = new._replace(jobs_partition=at.partition if job else None)
        old = self.row(run.hash)
        changes = (
            {} if old and (job or old.stage == "erased") else self._remove(old) | self._add(new)
        )
        self.commit((at.topic, at.partition), at.offset + 1, changes)

    def commit(self, source: TopicPartition, position: int, changes: dict[bytes, bytes]) -> None:
        """Writes the changes together with the position in their partition that follows them."""
        point = ResumePoint(self.topic_ids[source[0]], position)
        self.store.write(changes | {_RESUME + encode(source): encode(point)})

    def find(self, playbook: str, run_id: str) -> Row | None:
        return self.row(run_hash(playbook, run_id))

    def row(self, key: bytes) -> Row | None:
        value = self._get(_ROW + key) if self.topic_ids else None
        return decode(value, type=Row) if value else None

    def is_erased(self, key: bytes) -> bool:
        row = self.row(key)
        return row is not None and row.stage == "erased"

    def last_attempt(self, row: Row) -> Attempt:
        value = self._get(_ATTEMPT + row.key)
        return decode(value, type=Attempt) if value else Attempt(0, row.id, row.time)

    def newest(
        self,
        playbook: str,
        limit: int,
        *,
        type: str | None = None,
        name: str | None = None,
        status: str | None = None,
        before: tuple[int, bytes] | None = None,
    ) -> list[Row]:
        """A page of the playbook's listed runs, newest first.

        It merges one range of keys for each type and ending, so that no filter scans the disk.
        """
        types, ranges = TYPES if type is None else (type,), []
        for one, ending in product(types, (e for e in rows.ENDINGS if status in (None, e))):
            prefix = _range(playbook, one, ending, True, name)
            start = _newest_first(*before) + b"\0" if before else b""
            ranges.append(self.store.items(_span(prefix, start)))
        merged = merge(*ranges, key=lambda item: item[0][-_ORDER_BYTES:])
        found = self._rows([key for _, key in islice(merged, limit)])
        if status in (None, "started"):
            found += (
                row
                for row in self._unended.get(playbook, {}).values()
                if row.listed and row.type in types and name in (None, row.name)
                if before is None or _time_and_key(row) < before
            )
        return nlargest(limit, found, key=_time_and_key)

    def unfinished(self, partition: int, stage: Stage, start: int = 0) -> list[Row]:
        """A runner's work for one partition of the jobs topic, in offset order from `start`."""
        found = (row for row in self._unfinished[partition, stage].values() if row.offset >= start)
        return sorted(found, key=attrgetter("offset"))

    def all_unfinished(self) -> list[Row]:
        return [row for unfinished in self._unfinished.values() for row in unfinished.values()]

    def oldest_queued(self) -> dict[str, int]:
        """For each playbook with jobs that no runner has started, the time of the first."""
        oldest: dict[str, int] = {}
        for (_, stage), unfinished in self._unfinished.items():
            for row in unfinished.values() if stage == "queued" else ():
                oldest[row.playbook] = min(row.time, oldest.get(row.playbook, row.time))
        return oldest

    def count_unended(self, playbook: str) -> int:
        """Leaves out the runs of event triggers, which have a limit of their own."""
        return len(self._unended.get(playbook, ())) - self._reacting[playbook]

    def timed_run_after(self, playbook: str, name: str, time: int) -> bool:
        """Whether a run that one of the workflow's timers started had not ended by this time."""
        if any(row.timed and row.name == name for row in self._unended.get(playbook, {}).values()):
            return True
        return self._last_timed_ending(playbook, name) >= time

    def journal(self, row: Row) -> list[RecordAddress]:
        keys = [_JOURNAL + row.key + encode(n) for n in self._journal_numbers(row.key)]
        return [decode(value, type=RecordAddress) for value in self.store.get(keys) if value]

    def expire(self, now: int) -> Iterator[None]:
        """Deletes old runs, except started ones. Yields often, so that other work can go on."""
        horizon, start = now - KEPT_MS, b""
        for (_, stage), unfinished in self._unfinished.items():
            if stage != "started":
                self._delete([row for row in unfinished.values() if row.time < horizon])
        for key in [key for key, cancel in self.cancels.items() if cancel.time < horizon]:
            self.store.write(self._remove_cancel(key))
        for page in self._pages(_span(_ATTEMPT)):
            self.store.write({k: b"" for k, v in page if decode(v, type=Attempt).time < horizon})
            yield
        while first := next(self.store.items(_span(_BY_TYPE, start)), None):
            prefix = first[0][:-_ORDER_BYTES]
            yield from self._expire_range(prefix, horizon)
            start = _span(prefix)[1].removeprefix(_BY_TYPE)

    def _expire_range(self, prefix: bytes, horizon: int) -> Iterator[None]:
        _, type, stage, _ = decode(prefix.removeprefix(_BY_TYPE))
        for page in self._pages(_span(prefix, _newest_first(horizon, b"") + b"\0")):
            self._delete(self._rows([key for _, key in page]))
            yield
        if (type == RECALL or stage == "claimed") and prefix not in self._within_limit:
            self._within_limit.add(prefix)
            room = MAX_RECALL_RUNS
            for page in self._pages(_span(prefix)):
                self._delete(self._rows([key for _, key in page[room:]]))
                room = max(0, room - len(page))
                yield

    def _resume(self, extents: Mapping[TopicPartition, Extent]) -> str | None:
        """Loads the resume points and the unfinished rows, or says why they cannot be trusted."""
        # After an upgrade, runs that were set aside may be readable. After a rollback, the reverse.
        if self._get(_FORMATS) != _KNOWN_FORMATS:
            return "there is no index on disk that was made with this release's record formats"
        positions = {}
        for key, value in self.store.items(_span(_RESUME)):
            topic, partition = decode(key.removeprefix(_RESUME))
            point, now = decode(value, type=ResumePoint), extents.get((topic, partition))
            if not (now and point.holds(now.topic_id, now.end) and point.position >= now.start):
                return f"{topic} was recreated, or has lost records"
            positions[topic, partition] = point.position
        unfinished = self._rows([key for _, key in self.store.items(_span(_UNFINISHED))])
        for row in unfinished:
            if row.stage == "queued" and row.offset < extents[row.topic, row.partition].start:
                return f"{row.topic} has lost jobs that were still waiting"
        for row in unfinished:
            self._add(row)
        for key, value in self.store.items(_span(_CANCEL)):
            self.cancels[key.removeprefix(_CANCEL)] = decode(value, type=Cancel)
        self.resume_from = positions
        return None

    def _add(self, row: Row) -> dict[bytes, bytes]:
        """Adds the row in memory, and gives the changes to write."""
        if row.jobs_partition is not None:
            self._unfinished[row.jobs_partition, row.stage][row.key] = row
        if row.stage in rows.UNENDED and row.type in TYPES:
            self._unended[row.playbook][row.key] = row
            self._reacting[row.playbook] += row.depth > 0
        self._within_limit.discard(_range(row.playbook, row.type, row.stage, row.listed))
        return {_ROW + row.key: encode(row), **dict.fromkeys(_index_keys(row), row.key)}

    def _remove(self, row: Row | None) -> dict[bytes, bytes]:
        """Removes the row from memory, and gives the changes to write."""
        if row is None:
            return {}
        if row.jobs_partition is not None:
            del self._unfinished[row.jobs_partition, row.stage][row.key]
            if self._unended[row.playbook].pop(row.key, None):
                self._reacting[row.playbook] -= row.depth > 0
        return dict.fromkeys([_ROW + row.key, *_index_keys(row)], b"")

    def _erase(self, erased: Row) -> dict[bytes, bytes]:
        key, old = erased.key, self.row(erased.key)
        if old and (old.stage == "erased" or rows.reuses_id(old, erased)):
            return {}
        changes = self._remove(old) | self._remove_journal(key) | self._add(erased)
        return changes | self._remove_cancel(key) if key in self.cancels else changes

    def _note_ending(self, row: Row) -> dict[bytes, bytes]:
        changes = {}
        if row.key in self.cancels and self.cancels[row.key].job_id == row.id:
            changes = self._remove_cancel(row.key)
        if row.timed and (row.ended_at or 0) > self._last_timed_ending(row.playbook, row.name):
            changes[_TIMED + encode((row.playbook, row.name))] = encode(row.ended_at)
        return changes

    def _remove_cancel(self, key: bytes) -> dict[bytes, bytes]:
        del self.cancels[key]
        return {_CANCEL + key: b""}

    def _last_timed_ending(self, playbook: str, name: str) -> int:
        value = self._get(_TIMED + encode((playbook, name)))
        return decode(value, type=int) if value else 0

    def _delete(self, expired: list[Row]) -> None:
        for row in expired:
            self.store.write(self._remove(row))

    def _remove_journal(self, key: bytes) -> dict[bytes, bytes]:
        keys = [_JOURNAL + key + encode(n) for n in self._journal_numbers(key)]
        return dict.fromkeys([_JOURNAL + key, *keys], b"") if keys else {}

    def _journal_numbers(self, key: bytes) -> range:
        return range(decode(count) if (count := self._get(_JOURNAL + key)) else 0)

    def _get(self, key: bytes) -> bytes | None:
        return self.store.get([key])[0]

    def _rows(self, keys: list[bytes]) -> list[Row]:
        values = self.store.get([_ROW + key for key in keys])
        return [decode(value, type=Row) for value in values if value]

    def _pages(self, span: Span) -> Iterator[list[tuple[bytes, bytes]]]:
        """Reads each page only when it is asked for, so the store may change between two."""
        while page := list(islice(self.store.items(span), _PAGE_KEYS)):
            yield page
            span = page[-1][0] + b"\0", span[1]


def _index_keys(row: Row) -> list[bytes]:
    if row.jobs_partition is not None:
        return [_UNFINISHED + row.key]
    order, names = _newest_first(row.time, row.key), [None, row.name] if row.listed else [None]
    return [_range(row.playbook, row.type, row.stage, row.listed, name) + order for name in names]


def _range(playbook: str, type: str, stage: str, listed: bool, name: str | None = None) -> bytes:
    if name is None:
        return _BY_TYPE + encode((playbook, type, stage, listed))
    return _BY_NAME + encode((playbook, type, stage, listed, name))


def _newest_first(time: int, key: bytes) -> bytes:
    """Bytes that sort in the reverse order of `(time, key)`, since the store scans only forward."""
    return ((1 << 191) - 1 - (time << 128) - int.from_bytes(key)).to_bytes(_ORDER_BYTES)


def _span(prefix: bytes, start: bytes = b"") -> Span:
    """The keys with this prefix, from `prefix + start` on."""
    return prefix + start, prefix + b"\xff" * (_ORDER_BYTES + 1)
