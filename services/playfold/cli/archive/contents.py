"""Checking what an archive's frames mean, so that no import writes what would stop a service."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from playfold.agents.bots.commands import TEXTS, Amendment
from playfold.agents.bots.fold import Bots
from playfold.agents.definitions import parse_stored
from playfold.cli.archive.format import ArchiveReader, Frame, KeyedRecord, Part, too_new
from playfold.engine.catalog.commands import (
    AddSource,
    BeginImport,
    EndImport,
    ImportBuild,
    ImportChange,
)
from playfold.engine.catalog.fold import Catalog
from playfold.engine.catalog.model import RECALL, TYPES, Playbook
from playfold.engine.documents.flaws import Flawed
from playfold.engine.events.resolved_schema import ResolvedSchema
from playfold.engine.views.carried import CarriedRecord
from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.records import (
    RECORDS,
    Announced,
    EmitCursor,
    Head,
    KeyedHead,
    State,
    decode_key,
)
from playfold.engine.views.trigger_cursor import TriggerCursor
from playfold.ingest.cursor import CURSORS
from playfold.platform.formats import ForeignRecord, UnknownFormat
from playfold.platform.names import is_name, is_topic_name
from playfold.platform.problems import Problem, quoted
from playfold.platform.settings import check_registry_url

Report = Callable[[str, int, int], None]
"""Takes what is being done, how much of it is done, and how much there is."""

_MAX_KEY_CHARACTERS = 300
_MAX_POSITION = 10**12


@dataclass(frozen=True, slots=True)
class Contents:
    begin: BeginImport
    """With the archive's checksum."""
    playbook: Playbook
    records: int
    """Of the history."""
    bots: int
    parts: frozenset[Part]


class _Unfit(Exception):
    """Says what is wrong with a frame."""


def inspect(reader: ArchiveReader, report: Report = lambda *_: None) -> Contents:
    """Reads the whole archive. Raises `BadArchive`."""
    frames = reader.frames()
    first = last = next(frames)
    checker = _Checker(first.record)
    checker.take(first)
    for last in frames:
        checker.take(last)
        if last.part is Part.SEGMENT:
            report("Checking", last.record.end, first.record.end.start)
    checker.take(last._replace(part=Part.END))
    begin, bots = replace(first.record, archive=reader.checksum), checker.bots.playbooks
    return Contents(
        begin,
        checker.playbook,
        checker.records,
        len(bots[begin.playbook]),
        frozenset(checker.parts),
    )


class _Checker:
    playbook: Playbook

    def __init__(self, begin: BeginImport) -> None:
        self.bots = Bots()
        self.records = 0
        self.parts: set[Part] = set()
        self._begin = begin
        self._catalog = Catalog()
        self._checkpoints = Checkpoints()
        self._builds: set[str] = set()
        self._last_keys: dict[str, bytes] = {}

    def take(self, frame: Frame) -> None:
        try:
            self._check(frame)
        except UnknownFormat as cause:
            raise too_new(frame, cause) from None
        except (_Unfit, ForeignRecord, Problem) as cause:
            raise frame.fault(str(cause).rstrip(".")) from None
        self.parts.add(frame.part)

    def _check(self, frame: Frame) -> None:
        record = frame.record
        if frame.part in (Part.CATALOG, Part.BOT):
            _require(record.playbook == self._begin.playbook, "it is of another playbook")
        if frame.part > Part.CATALOG:
            self._end_catalog()
        match frame.part:
            case Part.PLAYBOOK:
                self._check_begin(record)
            case Part.CATALOG:
                self._check_command(record)
            case Part.BOT:
                self._check_amendment(record)
            case Part.TEXT:
                self._check_text(record)
            case Part.CURSOR:
                _require(is_topic_name(record.key), "its key is not the name of a topic")
                CURSORS.decode(record.value)
            case Part.VIEWS:
                self._check_carried(record)
            case Part.SEGMENT:
                self.records += len(record.records())
                _require(record.count == self.records, "its count is not that of the records")
            case Part.END:
                announced = self._begin.playbook in self._checkpoints.announced
                _require(announced, "the count of announcements is missing")

    def _check_begin(self, begin: BeginImport) -> None:
        names = begin.playbook, *(former.playbook for former in begin.former_ids)
        _require(all(map(is_name, names)), "a playbook's id is not a valid name")
        _require(begin.end.start <= _MAX_POSITION, f"it ends after position {_MAX_POSITION:,}")
        ages = begin.keep_records_ms, begin.keep_events_ms
        _require(all(age is None or age > 0 for age in ages), "its retention is not an age")
        try:
            if begin.schema_registry is not None:
                check_registry_url(begin.schema_registry)
        except ValueError:
            raise _Unfit("its Schema Registry is not a plain URL") from None
        self._catalog.apply(begin)
        self.playbook = self._catalog.imports.unfinished[begin.playbook]

    def _check_command(self, command: object) -> None:
        if not isinstance(command, ImportChange | ImportBuild | AddSource):
            raise _Unfit(f"an archive holds no {type(command).__name__}")
        _require(is_name(command.name), f"{quoted(command.name)} is not a valid name")
        match command:
            case ImportChange():
                _require(command.type in TYPES, f"no definition is a {quoted(command.type)}")
            case ImportBuild(id=id, continues=continues):
                key = f"{command.playbook}/{command.name}/{id}"
                is_fit = 0 < len(id) <= _MAX_KEY_CHARACTERS and "/" not in id
                _require(is_fit and key not in self._builds, "its id is not that of a new build")
                self._builds.add(key)
                _require(command.origin.start >= 0, "its origin is not a position")
                _require(not continues or continues.build != id, "it continues itself")
            case AddSource():
                self._end_catalog()
        self._catalog.apply(command)

    def _end_catalog(self) -> None:
        id = self._begin.playbook
        if id in self._catalog.playbooks:
            return
        self._catalog.apply(EndImport("", 0, "", id))
        for (type, name), definition in self.playbook.definitions.items():
            builds = definition.builds if definition.retired else definition.lineage
            _require(type != RECALL or builds, f"{name} has no build before it")
            try:
                for version in definition.versions:
                    parse_stored(type, version.source)
            except Flawed:
                raise _Unfit(f"a version of {name} is not a document") from None
            ids = {build.id for build in definition.builds}
            continued = {build.continues.build for build in builds if build.continues}
            _require(continued <= ids, f"{name} continues a build that is not before it")

    def _check_amendment(self, command: Amendment) -> None:
        _require(is_name(command.bot), f"{quoted(command.bot)} is not a valid name")
        try:
            self.bots.apply(command)
        except KeyError:
            raise _Unfit("it names a memory or a card that the bot lacks") from None

    def _check_text(self, text: KeyedRecord) -> None:
        steps = text.key.split("/")
        is_fit = len(text.key) <= _MAX_KEY_CHARACTERS and len(steps) == 3 and steps[1].isdecimal()
        _require(is_fit, "its key is not that of a text")
        TEXTS.decode(text.value)

    def _check_carried(self, carried: CarriedRecord) -> None:
        id, checkpoints = self._begin.playbook, self._checkpoints
        key, record = f"{id}/{carried.key}", RECORDS.decode(carried.value)
        build = "/".join(key.split("/")[:3])
        _require(id not in checkpoints.announced, "it follows the count of announcements")
        _require(len(carried.key) <= 2 * _MAX_KEY_CHARACTERS, "its key is too long")
        if isinstance(record, Head | State):
            _require(build in self._builds, "its build is not in the catalog")
        elif not isinstance(record, EmitCursor | TriggerCursor | Announced | ResolvedSchema):
            raise _Unfit(f"an archive holds no {type(record).__name__}")
        _require(not isinstance(record, Announced) or record.count >= 0, "its count is negative")
        if isinstance(record, KeyedHead):
            self._check_keys(build, record, carried)
        else:
            _require(not (carried.keys or carried.states), "only a keyed view has keys")
        try:
            checkpoints.apply(0, key, record)
        except UnknownFormat:
            raise _Unfit(f"a {type(record).__name__} does not go under its key") from None
        _require(not isinstance(record, Head) or build in checkpoints.heads, "it has no state")

    def _check_keys(self, build: str, head: KeyedHead, carried: CarriedRecord) -> None:
        before = self._checkpoints.heads.get(build)
        count = len(carried.keys) + (before.keys if isinstance(before, KeyedHead) else 0)
        each_has_a_state = len(carried.keys) == len(carried.states)
        counts_agree = head.keys == head.writes == count and each_has_a_state
        _require(counts_agree and (carried.keys or not before), "its keys are not those it counts")
        keys = [*filter(None, [self._last_keys.get(build)]), *map(str.encode, carried.keys)]
        _require(all(map(bytes.__lt__, keys, keys[1:])), "its keys do not ascend")
        self._last_keys[build] = keys[-1] if keys else b""
        _require(all(map(decode_key, carried.states)), "a key has no state")


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise _Unfit(fault)
