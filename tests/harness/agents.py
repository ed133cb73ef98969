"""The official MCP client, with each request sent to the next gateway in turn."""

import asyncio
import json
from contextlib import asynccontextmanager
from itertools import cycle

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.harness.bots import bearer


@asynccontextmanager
async def agent(*gateways, token=None, **options):
    ports, reached = cycle(httpx2.URL(url).port for url in gateways), []

    async def next_gateway(request):
        reached.append(next(ports))
        request.url = request.url.copy_with(port=reached[-1])

    hooks = {"request": [next_gateway]}
    async with (
        httpx2.AsyncClient(
            headers=bearer(token), event_hooks=hooks, trust_env=False, timeout=90
        ) as http,
        Client(streamable_http_client(f"{gateways[0]}/mcp", http_client=http), **options) as client,
    ):
        yield Agent(client, reached)


class Agent:
    def __init__(self, client, reached):
        self.client, self.reached = client, reached

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}

    async def guide(self, name):
        return (await self.client.call_tool("get_guide", {"guide": name})).content[0].text

    async def ask(self, tool, /, **arguments):
        """Whether it was refused, and the JSON that it gave."""
        result = await self.client.call_tool(tool, arguments)
        value = json.loads(result.content[0].text)
        assert result.structured_content in (value, None)
        return result.is_error, value

    async def ok(self, tool, /, **arguments):
        refused, value = await self.ask(tool, **arguments)
        assert not refused, value
        return value

    async def refused(self, tool, /, **arguments):
        refused, problem = await self.ask(tool, **arguments)
        assert refused, problem
        return problem

    async def patiently(self, tool, /, **arguments):
        async with asyncio.timeout(90):
            while True:
                refused, value = await self.ask(tool, **arguments)
                if not refused:
                    return value
                assert value["reason"] == "unavailable", value
                await asyncio.sleep(0.1)
