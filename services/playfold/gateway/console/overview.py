"""What waits for the visitor across playbooks: views and sources in trouble, and bots."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from playfold.gateway.console.visits import ALL, Refused, Visit

MAX_ITEMS = 50
AT_ONCE = 8
SECONDS = 3.0
"""After this long no further playbook is looked at."""

Kind = Literal["stalled", "stopped", "held", "cards", "stale"]
_MOST_URGENT_FIRST: tuple[Kind, ...] = ("stalled", "stopped", "held", "cards", "stale")
_OUT_OF_TIME = "Looking at the other playbooks took too long."


@dataclass(frozen=True, slots=True)
class Item:
    kind: Kind
    playbook: str
    subject: dict[str, Any]
    """A view's standing, a source, or a bot."""


@dataclass(slots=True)
class Overview:
    items: list[Item] = field(default_factory=list)
    left_out: int = 0
    """How many more items there are."""
    unchecked: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    """The playbooks that could not be looked at, by what was missed and why."""


async def overview_of(visit: Visit, playbooks: Sequence[str]) -> Overview:
    overview, turns = Overview(), asyncio.Semaphore(AT_ONCE)
    deadline = time.monotonic() + SECONDS

    async def listed(what: str, operation: str, playbook: str) -> list[dict[str, Any]]:
        if not visit.may(operation):
            return []
        async with turns:
            if time.monotonic() > deadline:
                why = _OUT_OF_TIME
            else:
                try:
                    return list((await visit.get(operation, playbook=playbook, limit=ALL))["items"])
                except Refused as refused:
                    why = refused.detail
        overview.unchecked[what, why].append(playbook)
        return []

    async def look_at(playbook: str) -> list[Item]:
        views, sources, bots = await asyncio.gather(
            listed("views", "list_standings", playbook),
            listed("sources", "list_sources", playbook),
            listed("bots", "list_bots", playbook),
        )
        latest = [view["rolling"] or view for view in views]
        return [
            *(Item("stalled", playbook, one) for one in latest if one["stalled"]),
            *(Item("stale", playbook, v) for v in views if v["stale"] and not v["stalled"]),
            *(Item("stopped", playbook, one) for one in sources if one["state"] == "stopped"),
            *(Item("held", playbook, bot) for bot in bots if bot["held"]),
            *(Item("cards", playbook, bot) for bot in bots if bot["open_cards"]),
        ]

    items = [item for found in await asyncio.gather(*map(look_at, playbooks)) for item in found]
    items.sort(key=lambda item: _MOST_URGENT_FIRST.index(item.kind))
    overview.items, overview.left_out = items[:MAX_ITEMS], len(items[MAX_ITEMS:])
    return overview
