"""The operations that agents have as tools. None of them accepts, approves or tests a card."""

from typing import Any

from playfold.agents.bots.recordings import Effect
from playfold.platform.http.in_process import Route

MEMORY_TOOLS = (
    "memory_add",
    "memory_update",
    "memory_forget",
    "memory_list",
    "instructions_propose",
)
"""These return only trusted text, so a run that calls them has not read outside text."""

OPERATIONS = (
    *("create_playbook", "list_playbooks", "get_playbook", "retire_playbook"),
    *("publish_event", "list_playbook_events", "list_event_types"),
    *("add_source", "get_source", "list_sources", "remove_source"),
    *("check_definition", "try_recall", "create_definition", "update_definition"),
    *("get_definition", "list_definitions", "rebuild_view", "retire_definition"),
    *("run_definition", "get_run", "list_runs", "cancel_run"),
    *("get_answer", "get_answers", "list_rows"),
    *("get_standing", "list_standings", "list_keys", "get_key"),
    *MEMORY_TOOLS,
)
TOOL_NAMES = frozenset({"get_guide", *OPERATIONS})

# A tool that is in neither set counts as destructive, so a new one is never wrongly called safe.
_READ_ONLY = frozenset(
    {
        *("get_guide", "list_playbooks", "get_playbook", "list_playbook_events"),
        *(
            "list_event_types",
            "check_definition",
            "try_recall",
            "get_definition",
            "list_definitions",
        ),
        *("get_run", "list_runs", "get_answer", "get_standing", "list_standings", "list_keys"),
        *("get_answers", "list_rows", "get_key", "get_source", "list_sources", "memory_list"),
    }
)
_ONLY_ADDING = frozenset(
    {
        *("create_playbook", "publish_event", "create_definition", "run_definition"),
        *("add_source", "memory_add", "instructions_propose"),
    }
)


def effect_of(tool: str) -> Effect:
    return "read" if tool in _READ_ONLY else "action"


def is_destructive(tool: str) -> bool:
    """In MCP's sense: it may replace or remove something, rather than only read or add."""
    return tool not in _READ_ONLY and tool not in _ONLY_ADDING


def input_schema(route: Route, *, in_a_run: bool) -> dict[str, Any]:
    """A tool's schema: the route's parameters and body fields. A run's token implies its bot."""
    properties: dict[str, Any] = {}
    required = []
    for name, parameter in route.parameters.items():
        schema = {key: value for key, value in parameter["schema"].items() if key != "title"}
        if name == "_input":
            schema = {"description": "The input, as the function's `input.schema` describes it"}
        elif name == "_after":
            schema = {"type": ["integer", "string"]}
        described = {"description": parameter["description"]} if "description" in parameter else {}
        properties[name.lstrip("_")] = described | schema
        if parameter["required"] and not (in_a_run and name in ("playbook", "bot")):
            required.append(name)
    if route.body and route.body.get("type") == "object":
        properties |= route.body["properties"]
        required += route.body.get("required", ())
    elif route.body:
        properties["event"] = route.body
        required.append("event")
    closed = {"additionalProperties": False}
    return {"type": "object", "properties": properties, "required": required, **closed}
