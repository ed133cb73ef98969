"""Storing a request's events."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from playfold.events import records_from_request
from playfold.gateway.tools import Tools
from playfold.metrics import PUBLISHED
from playfold.names import new_id

# Checking a larger request takes long enough to hold up answers, so it runs on a thread.
_INLINE_BYTES = 64 << 10


@dataclass(frozen=True, slots=True)
class Published:
    accepted: int
    position: int
    """The last event's offset plus one. Give it as `after` to read your own events."""


async def publish(
    tools: Tools, caller: str, id: str, headers: Sequence[tuple[bytes, bytes]], body: bytes
) -> Published:
    playbook = await tools.state.playbook(id)
    playbook.require_active()
    read = partial(records_from_request, headers, body, caller=caller, new_id=new_id)
    records = read() if len(body) <= _INLINE_BYTES else await asyncio.to_thread(read)
    position = await tools.append(playbook, records)
    PUBLISHED.labels(playbook.id).inc(len(records))
    return Published(len(records), position)
