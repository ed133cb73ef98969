"""Where a recorded run is played again. Nothing that is asked for here reaches a real tool."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from playfold.bots.recordings import BotCall, BotRunEnded, BotRunOpened, BotTool, Effect

NOT_AVAILABLE = "not available in rehearsal"
NOTED = "Noted. This is a rehearsal: go on as if it had succeeded."


def _own(name: str, description: str, effect: Effect, *fields: str) -> BotTool:
    properties = {field: {"type": "string"} for field in fields}
    schema = {"type": "object", "properties": properties, "required": fields}
    return BotTool(name, description, json.dumps(schema).encode(), effect, fields)


OWN_TOOLS = {
    tool.name: tool
    for tool in (
        _own("memory_add", "Remember a short fact between runs.", "action", "text"),
        _own("memory_update", "Change the text of a memory.", "action", "id", "text"),
        _own("memory_forget", "Forget a memory.", "action", "id"),
        _own("memory_list", "List the memories in use.", "read"),
        _own(
            "instructions_propose",
            "Propose the whole text of new instructions to the owner, and say why.",
            "action",
            "instructions",
            "why",
        ),
    )
}


@dataclass(frozen=True, slots=True)
class Action:
    tool: str
    arguments: Any


class Stage:
    """Good for one replay."""

    def __init__(self, opened: BotRunOpened, calls: Sequence[BotCall], ended: BotRunEnded) -> None:
        self.message = _as_text(opened.input).strip() or "(no input)"
        self.original_output: Any = json.loads(ended.output)
        self._tools = {call.tool: _undeclared(call) for call in calls}
        self._tools |= {tool.name: tool for tool in opened.tools} | OWN_TOOLS
        self.offered = _by_alias(self._tools)
        """By a name that every provider accepts."""
        # In doubt a tool acts, whether its declaration or one of its calls says so.
        self._acting = {tool.name for tool in self._tools.values() if tool.effect == "action"}
        self._acting |= {call.tool for call in calls if call.effect == "action"}

        self.original: list[Action] = []
        self.asked: list[Action] = []
        self.unanswered = 0
        """Counts the reads that the record could not answer."""
        self._results: dict[str, list[bytes]] = {}
        for call in calls:
            made = Action(call.tool, json.loads(call.arguments))
            self._results.setdefault(self._telling(made), []).append(call.result)
            if call.tool in self._acting:
                self.original.append(made)

    @property
    def same(self) -> bool:
        """In any order, since a model asks for several at once."""
        return Counter(map(self._telling, self.asked)) == Counter(map(self._telling, self.original))

    def call(self, alias: str, arguments: Any) -> str:
        """What the model is told."""
        if alias not in self.offered:
            self.unanswered += 1
            return NOT_AVAILABLE
        made = Action(self.offered[alias].name, arguments)
        recorded = self._recorded(made)
        if made.tool not in self._acting:
            self.unanswered += recorded is None
            return NOT_AVAILABLE if recorded is None else recorded
        self.asked.append(made)
        # A later action may need what this one returned then, such as a ticket's number. What a
        # memory tool returned may be a held text.
        return NOTED if recorded is None or made.tool in OWN_TOOLS else recorded

    def _recorded(self, made: Action) -> str | None:
        """The same call gets its results in their order, and then the last again."""
        results = self._results.get(self._telling(made))
        if not results:
            return None
        return _as_text(results.pop(0) if len(results) > 1 else results[0])

    def _telling(self, made: Action) -> str:
        """Equal for two calls that count as the same."""
        arguments, compare = made.arguments, self._tools[made.tool].compare
        if arguments is None:
            arguments = {}
        by_some = made.tool in self._acting or made.tool in OWN_TOOLS
        if by_some and compare is not None and isinstance(arguments, dict):
            arguments = {name: arguments[name] for name in compare if name in arguments}
        plain = json.loads(json.dumps(arguments), parse_float=_one_spelling)
        return json.dumps([made.tool, plain], sort_keys=True)


def _one_spelling(text: str) -> int | float:
    number = float(text)
    return int(number) if number.is_integer() else number


def _as_text(value_json: bytes) -> str:
    value = json.loads(value_json)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()


def _undeclared(call: BotCall) -> BotTool:
    """All that is known of it is the names of the arguments that it once took."""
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
