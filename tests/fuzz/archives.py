"""Archives, as `playfold import` checks them before it writes anything.

An input is a byte that chooses its form, and either a whole file or some frames, each a byte for
its kind and a payload. The checksums of those are computed here, so that mutations get past them. A
payload may be a record written as JSON, whose fields are easier to mutate than Avro's.
"""

import json
from base64 import b64encode
from contextlib import suppress
from io import BytesIO

import msgspec

from playfold.cli.archive.contents import inspect
from playfold.cli.archive.format import ArchiveReader, ArchiveWriter, BadArchive, Part
from tests.cli.archive.test_format import read, written
from tests.engine.events.records import Stored, binary_record, page_of
from tests.fuzz import segments
from tests.fuzz.inputs import GROUP, expanded
from tests.fuzz.pages import exercise, sealed
from tests.platform.test_formats import golden, reading

_WHOLE, _FRAMES = range(2)
_HISTORY = {"history_id": "history"}

_TYPES = {
    line["record"]: (formats, type(record))
    for topic in ("archive", "bots", "catalog", "ingest", "texts", "views")
    for line in golden(f"{topic}.*")
    if line["hex"]
    for formats, record in reading(topic, bytes.fromhex(line["hex"]))
}


def run(data):
    """Whether the reader accepted all of the input."""
    content = _file(data[1:]) if any(data[:1]) else data[1:]
    try:
        contents = inspect(ArchiveReader(BytesIO(content)))
    except BadArchive as error:
        assert str(error).isprintable(), error  # noqa: PT017 (refusing is one of two right results)
        return False
    frames = read(content)
    pages = [record.page() for part, record in frames if part is Part.SEGMENT]
    assert contents.records == sum(len(page.records) for page in pages)
    for page in pages:
        exercise(page)

    assert repr(read(written(frames))) == repr(frames)  # A NaN does not equal itself.
    return True


def _file(frames):
    writer = ArchiveWriter(file := BytesIO())
    for frame in filter(None, frames.split(GROUP)):
        writer.add_payload(frame[0], _payload(frame[0], frame[1:]))
    writer.end()
    return file.getvalue()


def _payload(kind, given):
    if kind == Part.SEGMENT:
        return segments.stored_segment(given)
    # What cannot be written as a record is given to the reader as it is.
    with suppress(ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return msgspec.convert(json.loads(expanded(given), object_hook=_encoded), bytes)
    return given


def _encoded(fields):
    """An object whose `@` names a record stands for the bytes of that record."""
    if "@" not in fields:
        return fields
    formats, record = _TYPES[fields["@"]]
    return b64encode(formats.encode(msgspec.convert(fields, record))).decode()


def _golden(files, record, /, **changes):
    """The first such record of these golden files, as `_encoded` takes it."""
    line = next(line for line in golden(files) if line["record"] == record)
    return {"@": record} | line["fields"] | changes


def _carried(key, value, **more):
    return Part.VIEWS, {"@": "CarriedRecord", "key": key, "value": value, **more}


def _archives():
    """Each as its frames before the segments."""
    importing = "catalog.importing-v1.*"
    origins = {"end": _HISTORY | {"start": 4}, "origin": _HISTORY | {"start": 0}}
    begin = Part.PLAYBOOK, _golden(importing, "BeginImport", playbook="shop", **origins, **_HISTORY)
    change = _golden(importing, "ImportChange", playbook="shop")
    build = _golden(importing, "ImportBuild", playbook="shop", origin=origins["origin"])
    builds = build | {"id": "c0", "continues": None}, build
    view = [(Part.CATALOG, command) for command in (change, *builds)]
    keyed = _golden("views.v4.*", "KeyedHead", keys=1, writes=1)
    key_state = _golden("views.keyed-v1.*", "KeyState")
    bot = [
        {"@": line["record"]} | line["fields"]
        for line in golden("bots.v1.*")
        if line["fields"]["bot"] == "mail"
    ]
    text = {"@": "KeyedRecord", "key": "mail/0/1", "value": _golden("texts.v1.*", "Text")}
    cursor = {"@": "KeyedRecord", "key": "orders", "value": _golden("ingest.v2.*", "Cursor")}
    for middle in [
        [],
        [*view, (Part.CATALOG, change | {"source": None})],
        [
            *view,
            _carried("sum/c1/state/", _golden("views.v1.*", "State")),
            _carried("sum/c1/head", _golden("views.v4.*", "Head", state_position=4)),
        ],
        [*view, _carried("sum/c1/head", keyed, keys=["ann"], states=[key_state])],
        [(Part.CATALOG, _golden("catalog.sources-v1.*", "AddSource")), (Part.CURSOR, cursor)],
        [*((Part.BOT, command) for command in bot), (Part.TEXT, text)],
        [
            _carried("@schema/7", _golden("views.v1.*", "ResolvedSchema")),
            _carried("@emit/sum", _golden("views.outputs-v1.*", "EmitCursor")),
            _carried("@trigger/notify", _golden("views.triggers-v1.*", "TriggerCursor")),
        ],
    ]:
        yield [begin, *middle, _carried("@announced", {"@": "Announced", "count": 0})]


def seeds():
    first = page_of([binary_record(b'{"n":1}', subject="c-1"), Stored(None, b"no event", 1)])
    second = page_of([binary_record(at=2), binary_record(at=3)])
    history = [
        bytes([Part.SEGMENT]) + segments.as_input(sealed(page, count=page.end))
        for page in (first, second)
    ]
    for archive in _archives():
        texts = [(part, json.dumps(record).encode()) for part, record in archive]
        as_json = [bytes([part]) + text for part, text in texts]
        as_avro = [bytes([part]) + _payload(part, text) for part, text in texts]
        yield bytes([_FRAMES]) + GROUP.join(as_json)
        yield bytes([_FRAMES]) + GROUP.join(as_avro + history)
        yield bytes([_WHOLE]) + _file(GROUP.join(as_avro + history))
