"""The archive's frames, apart from what they mean."""

from io import BytesIO

import pytest
from msgspec.structs import replace

from playfold.cli.archive.format import ArchiveReader, ArchiveWriter, BadArchive, KeyedRecord, Part
from playfold.engine.catalog.commands import COMMANDS, Origin
from playfold.engine.events.page import Page
from playfold.engine.history.segments import entry_of, seal
from tests.platform.test_formats import golden

SEGMENT = seal(Page(0, 9), entry_of(Page(0, 9), "h", "", 0))
BEGIN = replace(
    COMMANDS.decode(bytes.fromhex(golden("catalog.importing-v1.jsonl")[0]["hex"])),
    end=Origin(SEGMENT.history_id, SEGMENT.end),
)
FRAMES = [(Part.PLAYBOOK, BEGIN), (Part.TEXT, KeyedRecord("k", b"v")), (Part.SEGMENT, SEGMENT)]


def written(frames):
    writer = ArchiveWriter(file := BytesIO())
    for part, record in frames:
        writer.add(part, record)
    writer.end()
    return file.getvalue()


def read(data):
    return [(frame.part, frame.record) for frame in ArchiveReader(BytesIO(data)).frames()]


def test_any_changed_missing_or_added_byte_is_refused():
    whole = written(FRAMES)
    assert read(whole) == FRAMES
    for at in range(len(whole)):
        changed = whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]
        for data in (changed, whole[:at], whole[:at] + whole[at + 1 :], whole + whole[at:]):
            with pytest.raises(BadArchive, match=r"at byte \d|at its start"):
                read(data)


@pytest.mark.parametrize(
    ("frames", "fault"),
    [
        (FRAMES[1:], "frame 1, .* does not belong"),
        (FRAMES[:1] * 2, "frame 2, .* does not belong"),
        ([*FRAMES, FRAMES[1]], "frame 4, .* does not belong"),
        ([*FRAMES, FRAMES[2]], "frame 4, .* does not follow"),
        ([(Part.PLAYBOOK, replace(BEGIN, end=Origin("other", 99))), FRAMES[2]], "does not follow"),
        (
            [(Part.PLAYBOOK, replace(BEGIN, end=replace(BEGIN.end, start=10**9))), FRAMES[2]],
            "stop short",
        ),
    ],
)
def test_frames_that_are_whole_but_do_not_fit_together_are_refused(frames, fault):
    with pytest.raises(BadArchive, match=fault):
        read(written(frames))
