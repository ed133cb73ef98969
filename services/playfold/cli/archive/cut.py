"""Choosing where an archive's history ends, and finding every cursor as it stood there.

1. Note how far the history is committed. Then read the checkpoints and the cursors.
2. Read the history from that point on, until it has no transaction open. The archive ends there.
3. Advance the cursors by the headers met on the way. So they cover exactly the events that were
   emitted, announced and copied before the end.
4. Read the triggers' cursors after that, so that no event before the end starts a second run.
5. Start again if the catalog changed meanwhile.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from msgspec.structs import replace

from playfold.cli.archive.replicas import PlaybookViews
from playfold.cli.output import Refusal
from playfold.engine.catalog.commands import Command, ImportBuild, ImportChange, Origin
from playfold.engine.catalog.imports import as_commands
from playfold.engine.catalog.model import RECALL, Playbook
from playfold.engine.events.event import Record
from playfold.engine.events.reader import headers_of
from playfold.engine.views.cursor_headers import cursors_in
from playfold.engine.views.records import (
    RECORDS,
    Announced,
    EmitCursor,
    announced_key,
    emit_key,
)
from playfold.engine.views.trigger_cursor import TriggerCursor
from playfold.ingest.cursor import CURSORS, Cursor
from playfold.ingest.cursors_reader import CursorsReader
from playfold.platform.formats import ForeignRecord, UnknownFormat
from playfold.platform.kafka import Cluster, Reader

_QUIET_SECONDS = 15


class Overtaken(Exception):
    """The playbook changed in a way that the export must start again. It says how."""


@dataclass(slots=True)
class Cursors:
    """A playbook's, by Kafka key."""

    folder: dict[str, EmitCursor | Announced]
    ingest: dict[str, Cursor]

    @property
    def appended(self) -> int:
        """How many events the folder has appended to the history."""
        cursors = self.folder.values()
        return sum(one.count if isinstance(one, Announced) else one.emitted for one in cursors)

    def advance(self, key: str, record: bytes) -> bool:
        """Takes a header's cursor, unless it has a later one. Says whether it was the folder's."""
        with suppress(ForeignRecord, UnknownFormat):
            if "/@" not in key:
                cursor, old = CURSORS.decode(record), self.ingest.get(key)
                if old is None or cursor.copied > old.copied:
                    self.ingest[key] = cursor
                return False
            match RECORDS.decode(record), self.folder.get(key):
                case EmitCursor() as new, EmitCursor(emitted=emitted) if new.emitted <= emitted:
                    pass
                case Announced() as new, Announced(count=count) if new.count <= count:
                    pass
                case EmitCursor() | Announced() as new, _:
                    self.folder[key] = new
            return True
        return False


def cursors_now(playbook: str, views: PlaybookViews, ingest: CursorsReader | None) -> Cursors:
    checkpoints = views.checkpoints
    counts = {announced_key(of): Announced(n) for of, n in checkpoints.announced.items()}
    cursors = Cursors({**checkpoints.emits, **counts}, {})
    for key, cursor in ingest.by_route.items() if ingest else ():
        if key.startswith(f"{playbook}/"):
            if cursor is None:
                raise Refusal(f"A newer release wrote the cursor {key}. Upgrade this one.")
            cursors.ingest[key] = cursor
    return cursors


async def choose_end(
    cluster: Cluster, playbook: str, committed: int, cursors: Cursors, views: PlaybookViews
) -> int:
    """Steps 2 and 3. `committed` was the history's stable end before the cursors were read."""
    partition, position = (cluster.names.history(playbook), 0), committed
    least, appended, saw_folder = await cluster.end(partition), cursors.appended, False
    deadline = time.monotonic() + _QUIET_SECONDS
    with Reader(cluster.clients) as reader:
        reader.follow(partition, position)
        while least > committed and not (
            position >= least and await reader.is_high_watermark(partition, position)
        ):
            if time.monotonic() > deadline:
                raise Overtaken(f"{partition[0]} always has a transaction open")
            if batch := (await reader.read()).get(partition):
                position = batch.end
                for headers in filter(None, map(headers_of, cast(list[Record], batch.messages))):
                    for key, record in cursors_in(headers):
                        saw_folder |= key.startswith(f"{playbook}/") and cursors.advance(
                            key, record
                        )
    await views.catch_up()
    # The folders of earlier releases add no headers. With those, only a pause will do.
    is_unaccounted = cursors_now(playbook, views, None).appended != appended and not saw_folder
    if is_unaccounted and position > committed:
        raise Overtaken("its folder keeps appending events without their cursors")
    return position


def triggers_at(views: PlaybookViews, end: Origin) -> dict[str, TriggerCursor]:
    """The runs stay behind, so no trigger waits for any to end."""
    return {
        key: replace(
            cursor,
            position=min(cursor.position, end.start),
            endings_position=end.start,
            running=0,
            jobs_topic_id="",
            error=None,
        )
        for key, cursor in views.checkpoints.triggers.items()
    }


def catalog_at(playbook: Playbook, cursors: Cursors) -> Iterator[Command]:
    """Its commands, with `emit` rules that apply only from where their cursors stand.

    An emitted event's id depends on the history's id. So after an import, a cursor that is lost
    with the views topic could not rely on what it emits again being a duplicate.
    """

    def not_before_cursor(start: Origin, name: str) -> Origin:
        cursor = cursors.folder.get(emit_key(playbook.id, name))
        if isinstance(cursor, EmitCursor) and cursor.history_id == start.history_id:
            return replace(start, start=max(start.start, cursor.position))
        return start

    for command in as_commands(playbook):
        match command:
            case ImportChange(type=type, name=name, history_end=Origin() as start) if (
                type == RECALL
            ):
                yield replace(command, history_end=not_before_cursor(start, name))
            case ImportBuild(name=name, emits_from=Origin() as start):
                yield replace(command, emits_from=not_before_cursor(start, name))
            case _:
                yield command
