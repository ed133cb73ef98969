"""The recording of a bot's run: its input, tool calls and output, kept on the runs topic.

A run's records share a partition, and its `OpenRun` and `EndRun` give their range of offsets. Their
key is the run's `recording_key`, plus a unique suffix if the topic is compacted.
Each `bytes` field is JSON, with references in place of the memories' texts.
"""

import re
from collections.abc import Callable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from playfold.agents.bots.references import rewrite_value
from playfold.agents.runs.record_keys import RunKey, run_hash
from playfold.platform.formats import Formats

KEY_PREFIX = "@bot/"
_KEY = re.compile(rb"(%b([a-z0-9-]+)/[\w-]+/[\w-]+)(/[0-9a-f]+)?" % KEY_PREFIX.encode())

Effect = Literal["read", "action"]


class BotTool(Struct, frozen=True):
    name: str
    description: str
    input_schema: bytes
    effect: Effect
    compare: list[str] | None
    """The arguments that a replay's call must share with the original, or None for all."""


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


def rewritten(record: Recorded, rewrite: Callable[[bytes], bytes]) -> Recorded:
    """The record with each JSON value in which a memory may be quoted passed through `rewrite`."""
    match record:
        case BotRunOpened():
            tools = tuple(
                replace(tool, description=rewrite_value(tool.description, rewrite))
                for tool in record.tools
            )
            return BotRunOpened(rewrite(record.input), tools)
        case BotCall(arguments=arguments, result=result):
            return replace(record, arguments=rewrite(arguments), result=rewrite(result))
        case BotRunEnded():
            return BotRunEnded(rewrite(record.output))


def recording_key(playbook: str, bot: str, run: str) -> str:
    return f"{KEY_PREFIX}{playbook}/{bot}/{run}"


def read_recording_key(key: bytes | None) -> RunKey | None:
    """The run whose record has this key. In the index of runs, its `recording_key` is its id."""
    if match := _KEY.fullmatch(key or b""):
        playbook = match[2].decode()
        return RunKey(playbook, run_hash(playbook, match[1].decode()))
    return None
