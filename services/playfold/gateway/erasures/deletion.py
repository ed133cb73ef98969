"""Deleting a retired playbook. Each part may be repeated, by any gateway."""

from playfold.agents.bots.commands import DeleteBot
from playfold.agents.bots.transaction import Author, BotTransaction
from playfold.engine.catalog.model import Playbook
from playfold.gateway.bots.store import BotRequest
from playfold.gateway.context import GatewayContext
from playfold.gateway.erasures.broker_files import changes_topics
from playfold.gateway.erasures.runs import RunEraser


async def delete_playbook(context: GatewayContext, playbook: Playbook, caller: str) -> None:
    """Call it once the folder has deleted the views and the segments."""
    await context.bots.sync(playbook.id)
    for bot in list(context.bots.bots.playbooks.get(playbook.id, {}).values()):
        if not bot.deleted:
            request = BotRequest(playbook.id, bot.name, Author(caller, is_agent=False))
            await context.bots.change(request, BotTransaction.amend, DeleteBot, erasing=True)
    runs = RunEraser(context)
    await runs.erase(playbook.id, await runs.find(playbook.id, None))
    cluster = context.state.cluster
    for topic in (*changes_topics(cluster.names, playbook), cluster.names.history(playbook.id)):
        await cluster.delete_topic(topic)
