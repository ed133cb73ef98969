"""A folder in the test's own process, so that the test can patch it."""

import asyncio

from playfold.folder.service import Folder
from playfold.platform.signals import alongside


def with_a_folder(deployment, use):
    """Calls `use` in a thread, while the folder runs."""

    async def run():
        async with alongside(Folder(deployment.cluster()).run()):
            await asyncio.to_thread(use)

    asyncio.run(run())
