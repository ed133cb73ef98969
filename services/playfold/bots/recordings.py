"""What a bot's run was given, read and did. It is kept on the runs topic, and expires with it.

A run's records share a key and a partition. The run's `OpenRun` and `EndRun` say where they lie.
Each `bytes` field is JSON.
"""

from typing import Literal

from msgspec import Struct

from playfold.formats import Formats

KEY_PREFIX = "@bot/"

Effect = Literal["read", "action"]


class BotTool(Struct, frozen=True):
    name: str
    description: str
    input_schema: bytes
    effect: Effect
    compare: list[str] | None


class BotRunOpened(Struct, frozen=True):
    input: bytes
    tools: tuple[BotTool, ...]


class BotCall(Struct, frozen=True):
    tool: str
    arguments: bytes
    result: bytes
    effect: Effect


class BotRunEnded(Struct, frozen=True):
    output: bytes


Recorded = BotRunOpened | BotCall | BotRunEnded

RECORDED: Formats[Recorded] = Formats("runs", [BotRunOpened, BotCall, BotRunEnded])


def recording_key(playbook: str, bot: str, run: str) -> str:
    return f"{KEY_PREFIX}{playbook}/{bot}/{run}"
