"""Exports of histories that are empty, or that their folder trims while they are read."""

import asyncio

from playfold.cli.archive.exporting import export_playbook
from tests.cli.archive.shop import archive_cli, at
from tests.folder.test_retention import fill, keep, listings, trimmed
from tests.folder.test_segments import EVENTS, rebuilds_whole
from tests.harness.playbook import SUM, event, ok


def test_records_that_are_trimmed_after_the_end_was_chosen_come_from_their_segments(
    stack, playbook, tmp_path, monkeypatch
):
    fill(playbook)
    before, file, copy = listings(playbook), tmp_path / "archive", at(stack, f"{playbook.id}-2")

    async def trim_and_find_no_bots(*_):
        playbook.publish(event(-1))  # It is sealed with events of the archive, and is none of them.
        ok(keep(playbook, keep_records="1s"))
        await asyncio.to_thread(trimmed, playbook, EVENTS + 3)
        return [], []

    async def export():
        return await export_playbook(stack.cluster(), playbook.id, file, lambda *_: None)

    monkeypatch.setattr("playfold.cli.archive.exporting.read_bots", trim_and_find_no_bots)
    assert asyncio.run(export()).records == EVENTS + 2
    archive_cli(stack.env, "import", file, "--as", copy.id)
    assert listings(copy) == before
    rebuilds_whole(copy, "first")


def test_an_empty_playbook_begins_at_zero(stack, playbook, tmp_path):
    file, copy = tmp_path / "archive", at(stack, f"{playbook.id}-2")
    assert archive_cli(stack.env, "export", playbook.id, file)["position"] == 0
    assert archive_cli(stack.env, "import", file, "--as", copy.id)["views"] == {}
    assert copy.publish(event(2)) == 1
    assert (copy.live("sum", SUM)["partial"], copy.answer("sum")) == (False, 2)
