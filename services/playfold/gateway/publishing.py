"""Storing a request's events."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from playfold.engine.catalog.model import TYPES
from playfold.engine.events.outgoing import Outgoing
from playfold.engine.events.requests import records_from_request
from playfold.engine.events.times import format_time
from playfold.gateway.context import GatewayContext
from playfold.platform.clock import now_ms
from playfold.platform.metrics import PUBLISHED
from playfold.platform.names import new_id

# Checking a larger request takes long enough to hold up answers, so it runs on a thread.
_INLINE_BYTES = 64 << 10


@dataclass(frozen=True, slots=True)
class Published:
    accepted: int
    position: int
    """The last event's offset plus one. Give it as `after` to read your own events."""


async def publish(
    context: GatewayContext,
    caller: str,
    id: str,
    headers: Sequence[tuple[bytes, bytes]],
    body: bytes,
    query: bytes = b"",
) -> Published:
    playbook = await context.state.playbook(id)
    playbook.require_active()
    looked_up: set[tuple[str, str]] = set()

    def is_definition(subject: str) -> bool:
        """Whether a subject names a definition. A retired one counts: it may still have runs."""
        type, _, name = subject.partition("/")
        if type in TYPES:
            looked_up.add((type, name))
        return (type, name) in playbook.definitions

    async def read() -> list[Outgoing]:
        parse = partial(
            records_from_request,
            headers,
            body,
            query=query,
            caller=caller,
            time=format_time(now_ms()),
            new_id=new_id,
            is_definition=is_definition,
        )
        return parse() if len(body) <= _INLINE_BYTES else await asyncio.to_thread(parse)

    records = await read()
    if looked_up:
        # Another gateway may have just saved a definition that a subject names. If so, parsing
        # again raises the refusal, which says which event it is.
        playbook = (await context.state.current_catalog()).playbook(id)
        if not looked_up.isdisjoint(playbook.definitions):
            records = await read()
    position = await context.append(playbook, records)
    PUBLISHED.labels(playbook.id).inc(len(records))
    return Published(len(records), position)
