import asyncio

from playfold.engine.views.records import RECORDS, Heartbeat
from playfold.folder.commit import Committer
from playfold.platform.clock import now_ms
from tests.harness.folding import with_a_folder
from tests.harness.keyed import committed, keyed
from tests.harness.playbook import event, ok
from tests.harness.waiting import eventually


def test_a_build_that_is_superseded_during_its_commit_keeps_the_head_that_goes_with_its_keys(
    deploy, monkeypatch
):
    deployment = deploy("gateway", views_partitions=1)
    playbook = deployment.playbook("shop")
    commit, plan = Committer.commit, Committer._plan

    async def with_a_heartbeat(self, folders, _, cursors):
        return await commit(self, folders, Heartbeat(now_ms()), cursors)

    async def superseding(self, sealed):
        for one in sealed:
            if one.changes and one.view.build is one.view.folder.playbook.builds()[0]:
                monkeypatch.setattr(Committer, "_plan", plan)
                await asyncio.to_thread(lambda: ok(playbook.rebuild("lists")))
                await one.view.folder._context.replica.sync()
                one.view.folder.reconcile()
        return await plan(self, sealed)

    def heads():
        records = committed(deployment.bootstrap, f"{deployment.prefix}views")
        found = (record for record in records if record.key().endswith(b"/head") and record.value())
        return [(record.key(), RECORDS.decode(record.value())) for record in found]

    def use():
        playbook.publish(event(0, subject="a"))  # So that the sandbox is ready for the next.
        playbook.live("lists", keyed("return [...view, event.data];"))
        eventually(
            lambda: heads()[-1][1], lambda head: head.position == 3 and not head.behind_since
        )
        monkeypatch.setattr(Committer, "commit", with_a_heartbeat)
        monkeypatch.setattr(Committer, "_plan", superseding)
        playbook.publish(event(1, subject="a"))
        playbook.answer("lists", key="a")
        playbook.wait("lists", state="live", folded=2)

    with_a_folder(deployment, use)
    positions = {}
    for key, head in heads():
        positions.setdefault(key, []).append(head.position)
    assert len(positions) == 2
    assert all(found == sorted(found) for found in positions.values())
