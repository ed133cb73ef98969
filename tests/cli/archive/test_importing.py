"""Importing `v1.playfold`, which every release must. Add archives beside it; never change one."""

import asyncio
import json
from pathlib import Path
from unittest.mock import Mock

import pytest

from playfold.cli.archive.contents import inspect
from playfold.cli.archive.exporting import export_playbook
from playfold.cli.archive.format import ArchiveReader
from playfold.cli.archive.importing import import_playbook
from playfold.cli.output import Refusal
from playfold.engine.catalog.commands import COMMANDS, BeginErasure, Origin
from tests.cli.archive.shop import ECHO, archive_cli, at, seen
from tests.harness.deployment import Deployment, cli
from tests.harness.ingesting import Topic
from tests.harness.keyed import committed
from tests.harness.outputs import emitted
from tests.harness.playbook import SUM, event, ok, refusal
from tests.harness.waiting import eventually

GOLDEN = Path(__file__).with_name("v1.playfold")
ANSWERS = {"lifetime": 37, "cents": {"cents": 3700}, "picky": 1100, "echo": 5}


class Interrupted(Exception):
    pass


@pytest.fixture(scope="module")
def own(bootstrap, tmp_path_factory):
    with Deployment(bootstrap, tmp_path_factory.mktemp("importing")) as deployment:
        deployment.start("gateway", "folder")
        yield deployment


def run_import(deployment, id, on_progress=lambda doing, done, total: None):
    async def run():
        with GOLDEN.open("rb") as file:
            contents = inspect(reader := ArchiveReader(file))
            await import_playbook(deployment.cluster(), reader, contents, id, on_progress)

    asyncio.run(run())


def interrupt(deployment, id, step):
    def stop_at_step(doing, done, total):
        if doing == step:
            raise Interrupted

    with pytest.raises(Interrupted):
        run_import(deployment, id, stop_at_step)


def refused(deployment, *arguments):
    done = cli(*arguments, env=deployment.env)
    assert done.returncode == 1, done.stdout
    return done.stderr


def stored(deployment, id):
    """The keys that compaction would keep of the playbook's in the segments topic."""
    topic = f"{deployment.prefix}segments"
    records = (r for p in (0, 1) for r in committed(deployment.bootstrap, topic, p))
    latest = {record.key().decode(): record.value() for record in records}
    return [key for key, value in latest.items() if value and key.startswith(f"{id}/")]


def test_an_import_that_is_interrupted_and_repeated_restores_everything_once(own, tmp_path):
    for step in ("Importing", "Taking up offsets"):
        interrupt(own, "shop", step)
        assert refusal(at(own, "shop").get(""))[0] == 404
    creating = own.http.post(f"{own.gateway}/v1/playbooks", json={"playbook": "shop"})
    assert refusal(creating) == (409, "taken")

    end = archive_cli(own.env, "import", GOLDEN)["position"]
    assert "was already imported" in cli("import", GOLDEN, env=own.env).stdout
    shop = at(own, "shop")
    view = seen(shop)
    assert view["answers"] == ANSWERS
    assert view["keys"] == {
        "totals": [("c1", 8), ("c2", 22), ("c3", 3), ("c4", 4)],
        "recent": [("c1", 7), ("c2", 20)],
    }
    assert view["standings"]["totals"] == [1, "live", 7, 1, 1, 0, False, 4]
    assert view["standings"]["picky"] == [1, "live", 2, 0, 1, 1, True, None]
    assert [one["status"] for one in view["versions"]] == ["superseded", "active", "retired"]
    assert view["versions"][0]["saved_at"] == "2026-12-31T23:02:11.145Z"
    prompt, memories, cards = view["bot"]
    assert "Sign as Kari." in prompt
    assert [one["state"] for one in json.loads(memories)["items"]] == ["active", "held"]
    assert "«Mvh»" in json.loads(cards)["items"][0]["text"]
    assert b"4711" not in GOLDEN.read_bytes()
    assert list(committed(own.bootstrap, shop.topic)) == []
    assert not [key for key in stored(own, "shop") if "@" in key]

    assert shop.publish(event(3, "e")) > end
    assert (shop.answer("echo"), [one["data"] for one in emitted(shop, "echo")]) == (8, [3])
    archive_cli(own.env, "export", "shop", other := tmp_path / "other")
    assert "already exists" in refused(own, "import", other)
    interrupt(own, "held", "Importing")
    assert "has begun and not ended" in refused(own, "import", other, "--as", "held")


def test_under_other_ids_a_view_still_leaves_out_what_it_emitted(own, tmp_path):
    archive_cli(own.env, "import", GOLDEN, "--as", "second")
    second = at(own, "second")
    second.publish(event(3, "e"))
    assert second.answer("echo") == 8
    archive_cli(own.env, "export", "second", tmp_path / "second")
    archive_cli(own.env, "import", tmp_path / "second", "--as", "third")

    third = at(own, "third")
    view = seen(third)
    assert (view, view["answers"]) == (seen(second), ANSWERS | {"echo": 8})
    assert "Sign as Kari." in view["bot"][0]
    assert ok(third.post("/try", {"name": "echo", "source": ECHO}))["view"] == 8
    assert [one["data"] for one in third.events(type="e")] == [5, 5, 3, 3]


def test_an_import_that_is_given_up_leaves_nothing_to_the_next_playbook(own):
    with pytest.MonkeyPatch.context() as patch:
        # Once its segments are stored, and before its last transaction.
        patch.setattr("playfold.cli.archive.importing.EndImport", Mock(side_effect=Interrupted))
        with pytest.raises(Interrupted):
            run_import(own, "left")
    assert stored(own, "left")
    Topic.existing(own, f"{own.prefix}playbook.left").delete()

    creating = {"url": f"{own.gateway}/v1/playbooks", "json": {"playbook": "left"}}
    eventually(lambda: own.http.post(**creating).is_success)
    left = at(own, "left")
    left.publish(event(1))
    left.live("sum", SUM)
    assert (left.answer("sum"), list(left.standings()), stored(own, "left")) == (1, ["sum"], [])
    assert ok(left.get("/bots"))["items"] == ok(left.get("/sources"))["items"] == []


def test_a_record_of_another_producer_is_never_deleted(own):
    Topic(own, 1, f"{own.prefix}playbook.used").send((0, b"early"))
    with pytest.raises(Refusal, match="did not write"):
        run_import(own, "used")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("playfold.cli.archive.padding._PER_TRANSACTION", 5)
        interrupt(own, "busy", "Taking up offsets")
    Topic.existing(own, f"{own.prefix}playbook.busy").send((0, b"meanwhile"))
    with pytest.raises(Refusal, match="did not write"):
        run_import(own, "busy")

    for id, value in (("used", b"early"), ("busy", b"meanwhile")):
        assert [one.value() for one in committed(own.bootstrap, at(own, id).topic)] == [value]
        assert refusal(at(own, id).get(""))[0] == 404


def test_a_damaged_archive_creates_no_topic(bootstrap, tmp_path):
    whole, file, nowhere = (
        GOLDEN.read_bytes(),
        tmp_path / "damaged",
        Deployment(bootstrap, tmp_path),
    )
    file.write_bytes(whole[:-100] + bytes([whole[-100] ^ 1]) + whole[-99:])
    with GOLDEN.open("rb") as golden:
        *_, last = ArchiveReader(golden).frames()
    place = f"frame {last.number}, which begins at byte {last.offset:,}"
    with nowhere:
        assert f"{file} is damaged in {place}" in refused(nowhere, "import", file)
        assert "Cannot read" in refused(nowhere, "import", tmp_path / "missing")
        assert "shows no topic" in refused(nowhere, "export", "shop", file)
        assert not [t for t in nowhere.admin.list_topics(timeout=30).topics if nowhere.prefix in t]


def test_an_erasure_that_begins_during_an_export_leaves_no_file(deploy, tmp_path):
    alone = deploy("gateway")
    shop = alone.playbook("shop")
    shop.publish(event(1))
    alone.stop("gateway")  # Or it would carry the erasure out.
    begin = BeginErasure("e1", 1, "owner", "shop", Origin("", 1), 1)
    (folder := tmp_path / "out").mkdir()

    def begin_erasure(doing, done, total):
        if doing == "Exporting":
            Topic.existing(alone, f"{alone.prefix}catalog").send((0, COMMANDS.encode(begin)))

    async def export(report):
        await export_playbook(alone.cluster(), "shop", folder / "shop.playfold", report)

    for report in (begin_erasure, None):
        with pytest.raises(Refusal, match="An erasure has begun"):
            asyncio.run(export(report))
    assert list(folder.iterdir()) == []
