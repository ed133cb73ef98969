"""The host of a mail bot: it runs the agent, and tells Playfold what each run read and did.

    playfold bot save shop mail examples/mail-bot.txt --model anthropic/claude-sonnet-5-5
    python examples/mail_bot.py shop mail anthropic:claude-sonnet-5-5 ~/mail

Each line that you type is a run. Mail is text files in ~/mail/inbox and ~/mail/sent, and a draft
opens in your EDITOR before it is sent. It needs the extra `runner`, and a host's PLAYFOLD_TOKEN
if the gateway has a tokens file.
"""

import asyncio
import json
import os
import shlex
import subprocess
import sys
import uuid
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client as McpClient
from mcp.client.streamable_http import streamable_http_client
from pydantic_ai import Agent, Tool

from playfold.client import AsyncClient, BotRun, NoReply, Unavailable

URL = os.environ.get("PLAYFOLD_URL", "http://127.0.0.1:8080")

_TEXT = {"type": "string"}
READ_INBOX = {
    "name": "read_inbox",
    "description": "The mail that is waiting.",
    "input_schema": {"type": "object", "properties": {}},
    "effect": "read",
}
SEND_MAIL = {
    "name": "send_mail",
    "description": "Sends a mail, once the user has looked it over.",
    "input_schema": {
        "type": "object",
        "properties": {"to": _TEXT, "body": _TEXT},
        "required": ["to", "body"],
    },
    "effect": "action",
    "compare": ["to"],  # Tests of a proposal compare the recipients, not the wording.
}


class Host:
    def __init__(self, playfold: AsyncClient, playbook: str, bot: str, mail: Path) -> None:
        self.playfold, self.bot, self.mail = playfold, (playbook, bot), mail

    async def watch_prompt(self) -> None:
        """This host makes a new agent for each run. One that keeps its agent restarts it here."""
        prompt = await self.playfold.get_prompt(*self.bot)
        while True:
            try:
                latest = await self.playfold.get_prompt(*self.bot, since=prompt, wait=60)
            except (NoReply, Unavailable):
                continue  # The client has backed off already.
            if latest != prompt:
                prompt = latest
                print("(The bot's instructions or its memory changed.)", file=sys.stderr)

    async def run(self, model: str, message: str) -> str:
        prompt = await self.playfold.get_prompt(*self.bot)
        run = await self.playfold.open_run(
            *self.bot, "user", message, tools=[READ_INBOX, SEND_MAIL]
        )
        output = "(The run failed.)"
        # The agent reaches Playfold with the run's token, and never with the host's.
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {run.token}"}, timeout=60)
        try:
            async with (
                http,
                McpClient(streamable_http_client(f"{URL}/mcp", http_client=http)) as mcp,
            ):
                tools = [*self.mail_tools(run), *await memory_tools(mcp)]
                agent = Agent(model, instructions=prompt.text, tools=tools)
                output = (await agent.run(message)).output
        finally:
            await self.playfold.end_run(*self.bot, run.run_id, output)
        return output

    def mail_tools(self, run: BotRun) -> list[Tool[None]]:
        async def read_inbox() -> list[str]:
            files = sorted(self.mail.glob("inbox/*.txt"))[:20]
            mails = [file.read_text()[:10_000] for file in files]
            # Report before the agent sees the mail, so that whatever it writes next is held back.
            await self.playfold.report_call(*self.bot, run.run_id, "read_inbox", {}, mails)
            return mails

        async def send_mail(to: str, body: str) -> str:
            sent = await asyncio.to_thread(self.edit_and_send, to, body)
            await self.playfold.report_edit(*self.bot, body, sent)
            call = run.run_id, "send_mail", {"to": to, "body": body}, "Sent."
            await self.playfold.report_call(*self.bot, *call, effect="action", outside=False)
            return "Sent."

        return [
            Tool.from_schema(function, spec["name"], spec["description"], spec["input_schema"])
            for function, spec in [(read_inbox, READ_INBOX), (send_mail, SEND_MAIL)]
        ]

    def edit_and_send(self, to: str, body: str) -> str:
        file = self.mail / "sent" / f"{uuid.uuid4()}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"To: {json.dumps(to)}\n{body}")
        subprocess.run([*shlex.split(os.environ.get("EDITOR", "vi")), file], check=True)
        return file.read_text().partition("\n")[2]


async def memory_tools(mcp: McpClient) -> list[Tool[None]]:
    def tool(name: str, description: str | None, schema: dict[str, Any]) -> Tool[None]:
        async def call(**arguments: Any) -> Any:
            return (await mcp.call_tool(name, arguments)).structured_content

        return Tool.from_schema(call, name, description, schema)

    offered = (await mcp.list_tools()).tools
    mine = [one for one in offered if one.name.startswith(("memory_", "instructions_"))]
    return [tool(one.name, one.description, one.input_schema) for one in mine]


async def main(playbook: str, bot: str, model: str, mail: str) -> None:
    async with AsyncClient(URL) as playfold:
        host = Host(playfold, playbook, bot, Path(mail))
        watching = asyncio.create_task(host.watch_prompt())
        while message := await asyncio.to_thread(sys.stdin.readline):
            if message.strip():
                print(json.dumps(await host.run(model, message.strip()), ensure_ascii=False))
        watching.cancel()


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
