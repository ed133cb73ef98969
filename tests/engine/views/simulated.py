"""A folder and a serving replica in one process: real sandboxes and caches, and a fake topic."""

import asyncio
import json
from functools import partial

from playfold.engine.catalog.commands import Origin
from playfold.engine.catalog.model import Build, Version
from playfold.engine.documents.recall import parse_recall
from playfold.engine.sandbox.engine import Engine
from playfold.engine.sandbox.key_state import as_expiry
from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.expiry import Expiry
from playfold.engine.views.folding import Folding
from playfold.engine.views.pending import PendingCheckpoint
from playfold.engine.views.records import RECORDS, build_key, encode_key, state_key
from playfold.engine.views.serving.rows import key_span, read_rows
from playfold.engine.views.serving.snapshots import Snapshot
from playfold.engine.views.state_store import StateStore
from playfold.platform.store.directory import StateDirectory
from tests.engine.events.records import Stored, page_of
from tests.harness.playbook import event

ORIGIN = Origin("history", 0)
BUILD = Build("b1", "shop", "view", Version(1, "", 0, ""), ORIGIN, frozenset(), False, 1, 0)
NAME = build_key(BUILD)


def history_of(timed_data):
    """A record for each pair of an append time and an event's data."""
    return [
        Stored(None, json.dumps(event(data)).encode(), offset, time)
        for offset, (time, data) in enumerate(timed_data)
    ]


class NeverFull(PendingCheckpoint):
    async def room(self):
        """These tests commit only when they choose to."""


class Process:
    """Resumes from its cache if it has one, and reads the rest of the topic, which is a list."""

    def __init__(self, engine, source, topic, home, *, of_folder=False):
        self.run, self.topic = engine.run, topic
        self.document = parse_recall(source, stored=True)
        self.directory = StateDirectory(home / "keys" / "deployment", "service")
        self.store = StateStore(self.directory, Checkpoints(), 0, "topic", of_folder=of_folder)
        self.position = self.store.resume(len(topic)) or 0
        self.catch_up()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.directory.__exit__()

    def catch_up(self):
        for offset in range(self.position, len(self.topic)):
            self.store.read(offset, *self.topic[offset])
        self.position = len(self.topic)
        asyncio.run(self.store.verify())

    def save(self):
        if self.store.on_disk:
            self.store.save(self.position)


class Folder(Process):
    def __init__(self, engine, source, topic, home, sandboxes=None):
        super().__init__(engine, source, topic, home, of_folder=True)
        read, head = partial(self.store.views, NAME), self.store.checkpoints.of(BUILD)
        self.pending = (
            NeverFull(head, read) if head else NeverFull.first(self.document, ORIGIN, 0, read)
        )
        self.expiry = Expiry(self.pending, partial(self.store.expiring, NAME))
        engine = Engine(engine.compiler, engine.fast if sandboxes is None else sandboxes)
        self.folding = Folding(engine, NAME, self.document, self.pending, expiry=self.expiry)
        self.sealed = None

    @property
    def head(self):
        return self.pending.head

    def fold(self, history, count=None):
        """Folds that many more of the history's records, or all of them."""
        if records := history[self.head.position :][:count]:
            self.run(self.folding.take(page_of(records)))
        return self

    def seal(self):
        """Begins a commit. Folding can go on until `commit` ends it."""
        self.sealed = self.sealed or (self.head, self.pending.seal())

    def commit(self):
        self.seal()
        keys, writes = self.store.checkpoints.writes(NAME, *self.sealed)
        for _, states in keys:
            for key, state in states.items():
                value = encode_key(state) if state else None
                self.topic.append(((state_key(NAME) + key).encode(), value))
            self.store.put(NAME, states)
        for key, record in writes:
            self.topic.append((key.encode(), RECORDS.encode(record)))
            self.store.apply(key, record)
        self.pending.committed()
        self.position, self.sealed = len(self.topic), None
        return self


class Replica(Process):
    @property
    def head(self):
        return self.store.checkpoints.of(BUILD)

    def snapshot(self, now=0):
        states, by = self.store.snapshot(NAME), as_expiry(now)
        return Snapshot(BUILD, self.head, self.document, 0, None, by, states, self.store)

    def page(self, now=0, order="key", limit=1000, cursor=None, **keys):
        return self.run(read_rows(self.snapshot(now), key_span(**keys), order, limit, cursor))

    def rows(self, now=0, order="key", limit=1000, **keys):
        """Those of every page, as pairs of a key and its view."""
        found, cursor = [], None
        while True:
            page = self.page(now, order, limit, cursor, **keys)
            assert len(page.items) == limit or page.next_cursor is None
            found += [(row.key, json.loads(bytes(row.view))) for row in page.items]
            if (cursor := page.next_cursor) is None:
                return found
