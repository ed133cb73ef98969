"""Two folders or runners that both think a partition is theirs would fence each other for ever."""

import asyncio
from contextlib import suppress

import pytest

from playfold.platform.kafka import KafkaDown
from playfold.platform.kafka.supervisor import Supervisor


@pytest.mark.parametrize("fails_when_cancelled", [False, True])
def test_a_revoked_partition_is_given_up_whatever_its_task_was_doing(fails_when_cancelled):
    async def scenario():
        started = []
        rebalanced = asyncio.Event()

        async def run(partition, _):
            started.append(partition)
            with suppress(TimeoutError):
                async with asyncio.timeout(0):
                    try:
                        await asyncio.Future()
                    finally:  # A rebalance that keeps the partition, just as a timeout expires.
                        owners.reassign(frozenset({0}))
            rebalanced.set()
            try:
                await asyncio.Future()
            finally:
                if fails_when_cancelled:
                    raise KafkaDown("commit", "fenced")

        async with asyncio.timeout(20), asyncio.TaskGroup() as tasks:
            owners = Supervisor(run, tasks)
            owners.reassign(frozenset({0}))
            await rebalanced.wait()
            owners.reassign(frozenset())
        return len(started)

    assert asyncio.run(scenario()) == 1
