"""Reading a `NAME.test.yaml`."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playfold.cli.files import read_text
from playfold.engine.documents.false_spaces import read_naming_false_spaces
from playfold.engine.documents.flaws import Flaw, Flawed
from playfold.engine.documents.front_matter import read_yaml
from playfold.engine.documents.nodes import Node, members
from playfold.engine.documents.sections import Section
from playfold.engine.events.event import Unreadable
from playfold.engine.events.structured_mode import unpack_structured
from playfold.engine.events.times import parse_time
from playfold.platform.clock import now_ms

MAX_BYTES = 1 << 20

_KEYS = ("name", "events", "now", "input", "expect", "stalls", "emits")
_OF_A_STALL = ("kind", "event", "key")


@dataclass(frozen=True, slots=True)
class Case:
    name: str
    line: int
    events: list[bytes]
    now: int
    input: bytes | None
    expect: list[Any]
    """The expected output, if there is one. It may be null."""
    stalls: dict[str, Any] | None
    """If set, the view must stall, and the stall must have these members."""
    emits: list[dict[str, Any]] | None
    """If set, every event that must be emitted, in order, each with the members to compare."""


def read_cases(file: Path) -> list[Case]:
    """Raises `Flawed`, or a `Refusal` if the file cannot be read."""
    text = read_text(file, MAX_BYTES, f"A file of cases is at most {MAX_BYTES:,} bytes.")
    yaml = Section(re.sub(r"\r\n?", "\n", text) + "\n", 1, "file")
    return read_naming_false_spaces(yaml, _read, stored=False)


def _read(yaml: Section) -> list[Case]:
    flaws: list[Flaw] = []
    root = read_yaml(yaml, flaws)
    root.line = max(root.line, yaml.first_line)
    listed = members(root, "the file", ["cases"], flaws).get("cases")
    if listed is None or not isinstance(listed.value, list) or not listed.value:
        raise Flawed(
            [*flaws, (listed or root).flaw("The file needs `cases`, a list of at least one.")]
        )
    cases = [_case(node, flaws) for node in listed.children.values()]
    if flaws:
        raise Flawed(flaws)
    return cases


def _case(node: Node, flaws: list[Flaw]) -> Case:
    given = members(node, "a case", _KEYS, flaws)
    name, listed = given.get("name"), given.get("events")
    if name is None or name.height or name.value is None:
        flaws.append((name or node).flaw("A case needs a `name`."))
    if listed is None or not isinstance(listed.value, list):
        flaws.append((listed or node).flaw("A case needs `events`, a list that may be empty."))
    if ("expect" in given or "emits" in given) == ("stalls" in given):
        flaws.append(node.flaw("A case has either `expect` or `emits` or both, or else `stalls`."))
    nodes = listed.children.values() if listed and isinstance(listed.value, list) else []
    events = [_event(event, number, flaws) for number, event in enumerate(nodes, 1)]
    times = [time for _, time in events if time is not None]
    return Case(
        name=str(name and name.value),
        line=node.line,
        events=[text for text, _ in events],
        now=_now(given["now"], flaws) if "now" in given else max(times, default=now_ms()),
        input=given["input"].json() if "input" in given else None,
        expect=[given["expect"].value] if "expect" in given else [],
        stalls=_stall(given["stalls"], flaws) if "stalls" in given else None,
        emits=_emits(given["emits"], flaws) if "emits" in given else None,
    )


def _emits(node: Node, flaws: list[Flaw]) -> list[dict[str, Any]]:
    if isinstance(node.value, list) and all(isinstance(one, dict) for one in node.value):
        return node.value
    flaws.append(node.flaw("`emits` is a list of events, such as `[{ type: stock.low }]`."))
    return []


def _event(node: Node, number: int, flaws: list[Flaw]) -> tuple[bytes, int | None]:
    """Its JSON, and its time if it has one."""
    if not isinstance(node.value, dict):
        flaws.append(node.flaw("An event is a mapping, such as `{ type: order.paid, data: 1 }`."))
        return b"", None
    defaults = {"specversion": "1.0", "id": f"e{number}", "source": "/test"}
    text = json.dumps(defaults | node.value, ensure_ascii=False).encode()
    try:
        time = unpack_structured(text, None)[0].time
    except Unreadable as error:
        flaws.append(node.at([error.member or ""]).flaw(f"This is no event: {error.cause}."))
        return b"", None
    return text, None if time is None else parse_time(time)


def _now(node: Node, flaws: list[Flaw]) -> int:
    try:
        return parse_time(str(node.value))
    except Unreadable as error:
        flaws.append(node.flaw(f"In `now`, {error.cause}."))
        return 0


def _stall(node: Node, flaws: list[Flaw]) -> dict[str, Any]:
    if node.value is True:
        return {}
    if isinstance(node.value, str):
        return {"kind": node.value}
    if not isinstance(node.value, dict):
        rule = "`true`, a kind such as `raised`, or a mapping of `kind`, `event` and `key`"
        flaws.append(node.flaw(f"`stalls` is {rule}."))
        return {}
    return {
        name: str(one.value) for name, one in members(node, "`stalls`", _OF_A_STALL, flaws).items()
    }
