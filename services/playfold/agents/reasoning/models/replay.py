"""Replays a bot's recorded run with a model, whose tool calls go to `ReplayTools`."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic_ai.messages import ModelMessage, ModelRequest, ToolCallPart, ToolReturnPart
from pydantic_ai.tools import ToolDefinition

from playfold.agents.bots.recordings import BotTool
from playfold.agents.bots.replay_tools import ReplayTools
from playfold.agents.reasoning.models.completion import text_of
from playfold.agents.reasoning.models.providers import Providers
from playfold.agents.reasoning.models.results import ReplayOutcome, Tally
from playfold.platform.strict_json import BadJson, load_json

MAX_TURNS = 25
MAX_CALLS = 200
MAX_READ_CHARACTERS = 8 << 20


async def replay(
    providers: Providers,
    model: str,
    instructions: str,
    replay_tools: ReplayTools,
    tally: Tally,
    before_turn: Callable[[], Awaitable[None]],
) -> ReplayOutcome:
    tools = [_definition(alias, tool) for alias, tool in replay_tools.offered.items()]
    messages: list[ModelMessage] = [
        ModelRequest.user_text_prompt(replay_tools.message, instructions=instructions)
    ]
    calls = read = 0
    for _ in range(MAX_TURNS):
        await before_turn()
        # No token limit is sent: a bot has no setting for it, and the replay has a deadline.
        response = await providers.request(model, messages, {}, tally, tools)
        text = text_of(response)
        asked = [part for part in response.parts if isinstance(part, ToolCallPart)]
        if not asked:
            return ReplayOutcome(text)
        if (calls := calls + len(asked)) > MAX_CALLS:
            return ReplayOutcome(text, f"It was stopped at {MAX_CALLS} calls of tools.")
        answers = [_answer(replay_tools, call) for call in asked]
        if (read := read + sum(map(len, answers))) > MAX_READ_CHARACTERS:
            return ReplayOutcome(text, f"It read more than {MAX_READ_CHARACTERS:,} characters.")
        results = [
            ToolReturnPart(call.tool_name, answer, call.tool_call_id)
            for call, answer in zip(asked, answers, strict=True)
        ]
        messages += [response, ModelRequest(results, instructions=instructions)]
    return ReplayOutcome(text, f"It was stopped after {MAX_TURNS} turns.")


def _definition(alias: str, tool: BotTool) -> ToolDefinition:
    declared = json.loads(tool.input_schema)
    schema = (declared if isinstance(declared, dict) else {}) | {"type": "object"}
    return ToolDefinition(
        name=alias, description=tool.description, parameters_json_schema=schema, strict=False
    )


def _answer(replay_tools: ReplayTools, call: ToolCallPart) -> str:
    sent = call.args if isinstance(call.args, str) else json.dumps(call.args or {})
    try:
        arguments: Any = load_json((sent or "{}").encode(errors="backslashreplace"))
    except BadJson as error:
        # A host would not have carried it out either.
        return f"The arguments are not JSON: {error}."
    return replay_tools.call(call.tool_name, arguments)
