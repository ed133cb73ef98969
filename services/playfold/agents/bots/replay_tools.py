"""Stubs of a bot's tools, which answer a replay's calls from the recording and have no effect."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from playfold.agents.bots.recordings import BotCall, BotRunEnded, BotRunOpened, BotTool
from playfold.agents.bots.references import rewrite_value

NOT_AVAILABLE = "not available in rehearsal"
NOTED = "Noted. This is a rehearsal: go on as if it had succeeded."

_IMPLIED = ("playbook", "bot")
"""A run's token implies these, so its agent may pass them to Playfold's tools or leave them out."""


@dataclass(frozen=True, slots=True)
class OwnTools:
    """Playfold's own tools, which a host does not declare."""

    always: tuple[BotTool, ...]
    if_called: tuple[BotTool, ...]
    """Offered to a replay only if the original run called or declared them."""


@dataclass(frozen=True, slots=True)
class Action:
    tool: str
    arguments: Any


class ReplayTools:
    """Answers and notes the tool calls of one replay."""

    def __init__(
        self,
        opened: BotRunOpened,
        calls: Sequence[BotCall],
        ended: BotRunEnded,
        own: OwnTools,
        redact: Callable[[bytes], bytes],
    ) -> None:
        """`redact` has been applied to the records, and is applied to new calls so they compare."""
        self._redact = redact
        self.message = _as_text(opened.input).strip() or "(no input)"
        self.input: Any = json.loads(opened.input)
        self.original_output: Any = json.loads(ended.output)
        self._tools = {call.tool: _undeclared(call) for call in calls}
        self._tools |= {tool.name: tool for tool in opened.tools}
        called = [tool for tool in own.if_called if tool.name in self._tools]
        self._own = {tool.name for tool in (*own.always, *called)}
        for tool in (*own.always, *called):
            self._tools[tool.name] = replace(tool, compare=self._tools.get(tool.name, tool).compare)
        self.offered = _by_alias(self._tools)
        """The tools to offer the model, by an alias that every provider accepts."""
        # A tool counts as an action if its declaration or any of its calls says so.
        self._actions = {tool.name for tool in self._tools.values() if tool.effect == "action"}
        self._actions |= {call.tool for call in calls if call.effect == "action"}

        self.original: list[Action] = []
        self.asked: list[Action] = []
        self.unanswered = 0
        """Counts the reads that the record could not answer."""
        self._results: dict[str, list[bytes]] = {}
        for call in calls:
            made = Action(call.tool, json.loads(call.arguments))
            self._results.setdefault(self._comparison_key(made), []).append(call.result)
            if call.tool in self._actions:
                self.original.append(made)

    @property
    def same(self) -> bool:
        """Whether the replay asked for the original's actions, in any order: models batch calls."""
        return Counter(map(self._comparison_key, self.asked)) == Counter(
            map(self._comparison_key, self.original)
        )

    def call(self, alias: str, arguments: Any) -> str:
        """Notes a tool call, and returns the result to give the model."""
        if alias not in self.offered:
            self.unanswered += 1
            return NOT_AVAILABLE
        made = Action(self.offered[alias].name, rewrite_value(arguments, self._redact))
        recorded = self._recorded(made)
        if made.tool not in self._actions:
            self.unanswered += recorded is None
            return NOT_AVAILABLE if recorded is None else recorded
        self.asked.append(made)
        # A later action may need the recorded result, such as a ticket's number. That of one of
        # Playfold's own tools is not given, since it may quote a held text.
        return NOTED if recorded is None or made.tool in self._own else recorded

    def _recorded(self, made: Action) -> str | None:
        """The call's recorded result. Repeats get the results in order, and then the last again."""
        results = self._results.get(self._comparison_key(made))
        if not results:
            return None
        return _as_text(results.pop(0) if len(results) > 1 else results[0])

    def _comparison_key(self, made: Action) -> str:
        """Equal for two calls that count as the same."""
        arguments, compare = made.arguments, self._tools[made.tool].compare
        if arguments is None:
            arguments = {}
        if isinstance(arguments, dict):
            ignored = set(_IMPLIED if made.tool in self._own else ())
            if compare is not None and made.tool in self._actions:
                ignored |= arguments.keys() - set(compare)
            arguments = {name: value for name, value in arguments.items() if name not in ignored}
        plain = json.loads(json.dumps(arguments), parse_float=_canonical_number)
        return json.dumps([made.tool, plain], sort_keys=True)


def _canonical_number(text: str) -> int | float:
    number = float(text)
    return int(number) if number.is_integer() else number


def _as_text(value_json: bytes) -> str:
    value = json.loads(value_json)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()


def _undeclared(call: BotCall) -> BotTool:
    """Describes a tool that the host did not declare, from the argument names of one call."""
    arguments = json.loads(call.arguments)
    names = arguments if isinstance(arguments, dict) else ()
    schema = {"type": "object", "properties": {name: {} for name in names}}
    return BotTool(call.tool, "", json.dumps(schema).encode(), call.effect, None)


def _by_alias(tools: dict[str, BotTool]) -> dict[str, BotTool]:
    offered: dict[str, BotTool] = {}
    for name, tool in tools.items():
        alias = stem = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "_"
        number = 1
        while alias != name and (alias in tools or alias in offered):
            number += 1
            alias = f"{stem[:56]}_{number}"
        offered[alias] = tool
    return offered
