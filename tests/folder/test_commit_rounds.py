"""The order of a folder's transactions, which decides how long its views wait for one."""

import asyncio
from itertools import pairwise

from playfold.engine.views.records import HEARTBEAT_KEY, announced_key, trigger_key
from playfold.folder.commit import Committer
from playfold.folder.task import COMMIT_PACE_SECONDS
from tests.harness.folding import with_a_folder
from tests.harness.playbook import SUM, event, ok
from tests.harness.triggers import on, scheduled
from tests.harness.waiting import eventually


def test_on_slow_brokers_the_views_get_a_turn_after_each_announcement(deploy, monkeypatch):
    deployment = deploy("gateway", views_partitions=1)
    playbooks = [deployment.playbook(f"shop-{n}") for n in range(4)]
    for playbook in playbooks:
        ok(playbook.create("sum", SUM))
    announcements = {announced_key(playbook.id) for playbook in playbooks}
    commit, write, turns = Committer.commit, Committer.write, []

    async def commit_views(self, *arguments):
        turns.append("views")
        return await commit(self, *arguments)

    async def write_slowly(self, writes, *arguments):
        await asyncio.sleep(2 * COMMIT_PACE_SECONDS)
        await write(self, writes, *arguments)
        turns.extend("announcement" for key, _ in writes if key in announcements)

    monkeypatch.setattr(Committer, "commit", commit_views)
    monkeypatch.setattr(Committer, "write", write_slowly)
    with_a_folder(deployment, lambda: eventually(lambda: turns.count("announcement") == 4))

    assert ("announcement", "announcement") not in pairwise(turns)


def test_a_trigger_that_starts_nothing_needs_no_transaction_of_its_own(deploy, monkeypatch):
    deployment = deploy("gateway", views_partitions=1)
    playbook = deployment.playbook("shop")
    playbook.define("workflow", "react", scheduled(on("other")))
    position, cursor = playbook.publish(event(1)), trigger_key(playbook.id, "react")
    write, with_cursor = Committer.write, []

    async def note(self, writes, *arguments):
        await write(self, writes, *arguments)
        if cursor in dict(writes):
            with_cursor.append(dict(writes))

    monkeypatch.setattr(Committer, "write", note)
    with_a_folder(
        deployment,
        lambda: eventually(lambda: with_cursor and with_cursor[-1][cursor].position >= position),
    )

    assert all(HEARTBEAT_KEY in writes for writes in with_cursor)
