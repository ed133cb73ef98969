"""Listing the offsets of a topic whose leaders librdkafka has not cached can crash it."""

import asyncio
from unittest.mock import Mock

from tests.harness.ingesting import Topic


def test_offsets_are_listed_only_for_a_topic_that_has_been_described_and_exists(deploy):
    deployment = deploy()
    present, absent = (Topic(deployment, 1).name, 0), (f"{deployment.prefix}absent", 0)

    async def calls():
        cluster = deployment.cluster()
        admin = cluster._admin = Mock(wraps=cluster._admin)
        assert await cluster.ends([absent]) == {}
        assert not admin.list_offsets.called
        admin.reset_mock()
        assert await cluster.ends([present]) == await cluster.ends([present]) == {present: 0}
        return [name for name, *_ in admin.method_calls if name != "poll"]

    assert asyncio.run(calls()) == ["describe_topics", "list_offsets", "list_offsets"]
