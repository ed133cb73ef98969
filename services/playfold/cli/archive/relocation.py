"""An archive's records as the deployment that imports it stores them."""

from dataclasses import dataclass
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from playfold.agents.bots import commands as bots
from playfold.cli.archive.bots import renamed
from playfold.cli.archive.format import Frame, Part
from playfold.engine.catalog.commands import COMMANDS, BeginImport, FormerId, Origin
from playfold.engine.history.segments import SEGMENTS, segment_key
from playfold.engine.views.carried import CARRIED, staged_name
from playfold.engine.views.records import RECORDS
from playfold.ingest.cursor import CURSORS
from playfold.platform.kafka import ProducerRecord
from playfold.platform.kafka.topics import Names, bots_partition

S = TypeVar("S", bound=Struct)


@dataclass(frozen=True, slots=True)
class Relocation:
    """Gives each record the new playbook's id, and the id of its new history topic.

    If the exported history had been recreated, records that name its earlier topics keep those ids.
    """

    exported: BeginImport
    playbook: str
    history_id: str

    def begin(self, partition: int) -> BeginImport:
        old, former = self.exported, self.exported.former_ids
        if old.playbook != self.playbook:
            former += (FormerId(old.playbook, old.end.start),)
        return replace(self.command(old), partition=partition, former_ids=former)

    def command(self, command: S) -> S:
        return replace(self._in_new_history(command), playbook=self.playbook)

    def record(
        self, frame: Frame, names: Names, segments_partition: int, staged: int
    ) -> ProducerRecord:
        """`staged` counts the records that were staged before this one."""
        id, record, of_bots = self.playbook, frame.record, bots_partition(self.playbook)
        match frame.part:
            case Part.BOT:
                value = bots.COMMANDS.encode(renamed(record, id))
                return ProducerRecord(names.bots, value, partition=of_bots)
            case Part.TEXT:
                return ProducerRecord(names.texts, record.value, (), f"{id}/{record.key}", of_bots)
            case Part.CURSOR:
                value = CURSORS.encode(self._in_new_history(CURSORS.decode(record.value)))
                return ProducerRecord(names.cursors, value, key=f"{id}/{record.key}")
            case Part.VIEWS:
                inner = RECORDS.encode(self._in_new_history(RECORDS.decode(record.value)))
                key = f"{id}/{staged_name(self.history_id, staged)}"
                value = CARRIED.encode(replace(record, value=inner))
            case Part.SEGMENT:
                key = segment_key(id, record.start)
                value = SEGMENTS.encode(self._in_new_history(record))
            case _:
                return ProducerRecord(names.catalog, COMMANDS.encode(self.command(record)))
        return ProducerRecord(names.segments, value, (), key, segments_partition)

    def _in_new_history(self, record: S) -> S:
        changes: dict[str, Any] = {}
        for name in record.__struct_fields__:
            value = getattr(record, name)
            if isinstance(value, Origin):
                changes[name] = self._in_new_history(value)
            elif name == "history_id" and value == self.exported.end.history_id:
                changes[name] = self.history_id
        return replace(record, **changes)
