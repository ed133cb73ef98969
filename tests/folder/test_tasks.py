"""A folder in this process, beside a real gateway, so that its admin client can be made to fail."""

import asyncio
from contextlib import asynccontextmanager

from playfold.folder import bot_changes
from playfold.folder.service import Folder
from playfold.platform.kafka import KafkaDown
from playfold.platform.signals import alongside
from tests.harness.bots import Bot
from tests.harness.playbook import SUM, event
from tests.harness.waiting import eventually


@asynccontextmanager
async def folding(deployment):
    cluster = deployment.cluster()
    folder = Folder(cluster)
    async with alongside(folder.run()):
        yield folder, cluster


def test_an_admin_time_out_puts_a_commit_off_and_restarts_nothing(deploy, monkeypatch):
    deployment = deploy("gateway", "query")
    playbook, timed_out = deployment.playbook("shop"), []

    async def scenario():
        async with folding(deployment) as (folder, cluster):
            await asyncio.to_thread(playbook.live, "sum", SUM)
            tasks, describe = dict(folder.tasks.running), cluster.describe

            async def slow_at_first(names, *timeout):
                # Only a commit asks for the views topic and a history together.
                if cluster.names.views in names and len(names) > 1 and len(timed_out) < 2:
                    timed_out.append(names)
                    raise KafkaDown("describe its topics", "no answer in time")
                return await describe(names, *timeout)

            monkeypatch.setattr(cluster, "describe", slow_at_first)
            await asyncio.to_thread(playbook.publish, event(1), event(20))
            await asyncio.to_thread(eventually, lambda: playbook.standing("sum")["folded"] == 2)
            assert await asyncio.to_thread(playbook.answer, "sum") == 21
            assert (len(timed_out), folder.tasks.running, folder.not_ready()) == (2, tasks, None)

    asyncio.run(scenario())


def test_more_changes_of_bots_than_a_folder_keeps_are_announced_once_in_order(deploy, monkeypatch):
    monkeypatch.setattr(bot_changes, "RECENT_CHANGES", 2)
    deployment = deploy("gateway", "query")
    playbook = deployment.playbook("shop")
    bot, saved = Bot(playbook, "mail"), []

    def announced():
        events = playbook.events(type="memory_saved", order="asc")
        return [event["data"]["memory"] for event in events]

    async def scenario():
        async with folding(deployment):
            await asyncio.to_thread(eventually, lambda: len(announced()) >= len(saved))

    for _ in range(2):
        saved += [bot.add(f"Rule number {len(saved) + n}.")["id"] for n in range(5)]
        asyncio.run(scenario())
        assert announced() == saved
