"""Archives whose checksums hold, but whose records would stop a service or mislead it."""

from io import BytesIO

import pytest
from msgspec.structs import replace

from playfold.cli.archive.contents import inspect
from playfold.cli.archive.format import ArchiveReader, BadArchive, Part
from playfold.engine.catalog.commands import ImportBuild, Origin, RetirePlaybook
from playfold.engine.catalog.model import RECALL
from playfold.engine.views.records import RECORDS, Announced, Heartbeat
from tests.cli.archive.test_format import read, written
from tests.cli.archive.test_importing import GOLDEN
from tests.engine.documents.writing import document, flaws_of

FRAMES = read(GOLDEN.read_bytes())


def changed(kind, change, which=lambda record: True):
    at = next(at for at, (part, one) in enumerate(FRAMES) if part is kind and which(one))
    return [*FRAMES[:at], (kind, change(FRAMES[at][1])), *FRAMES[at + 1 :]]


def with_(kind, which=lambda record: True, **fields):
    return changed(kind, lambda record: replace(record, **fields), which)


@pytest.mark.parametrize(
    ("frames", "fault"),
    [
        (with_(Part.PLAYBOOK, playbook="../x"), "not a valid name"),
        (with_(Part.PLAYBOOK, semantics=99), "Upgrade"),
        (with_(Part.CATALOG, playbook="other"), "another playbook"),
        (changed(Part.CATALOG, lambda _: RetirePlaybook("", 0, "", "shop")), "no RetirePlaybook"),
        ([one for one in FRAMES if not isinstance(one[1], ImportBuild)], "has no build"),
        (with_(Part.PLAYBOOK, end=Origin("h", 1 << 60)), "ends after position"),
        (
            with_(Part.CATALOG, lambda one: getattr(one, "source", None), source="x"),
            "not a document",
        ),
        (
            with_(
                Part.VIEWS, lambda one: one.key == "@announced", value=RECORDS.encode(Announced(-1))
            ),
            "is negative",
        ),
        (with_(Part.BOT, sequence=7), "changed meanwhile"),
        (with_(Part.TEXT, key="mail"), "not that of a text"),
        (with_(Part.CURSOR, value=b"{}"), "not in Playfold's format"),
        (with_(Part.VIEWS, value=RECORDS.encode(Heartbeat(1))), "no Heartbeat"),
        (with_(Part.VIEWS, lambda one: one.keys, keys=("a",)), "not those it counts"),
        (with_(Part.VIEWS, lambda one: one.keys, keys=("a",) * 4), "do not ascend"),
        (with_(Part.VIEWS, lambda one: "@emit" in one.key, key="@what"), "does not go under"),
        ([one for one in FRAMES if one[0] is not Part.VIEWS], "announcements is missing"),
        (with_(Part.SEGMENT, events=b"no zstd"), "cannot be decompressed"),
    ],
)
def test_it_is_refused_with_its_place(frames, fault):
    with pytest.raises(BadArchive, match=rf"frame \d+, .*{fault}"):
        inspect(ArchiveReader(BytesIO(written(frames))))


def test_a_definition_that_only_an_earlier_release_would_save_is_taken():
    source = document("view: { initial: 1, schema: { type: string } }")
    assert flaws_of(source)

    def is_recall(record):
        return getattr(record, "source", None) and record.type == RECALL

    archive = written(with_(Part.CATALOG, is_recall, source=source))
    definitions = inspect(ArchiveReader(BytesIO(archive))).playbook.definitions.values()
    assert source in [version.source for one in definitions for version in one.versions]
