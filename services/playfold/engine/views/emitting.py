"""Emitted events: what a rule's event looks like, and from which position the rules apply.

All builds of a function share one cursor. Whichever commits a checkpoint past it appends what the
events in between emitted, and moves it. So each event emits once, through rebuilds and versions.
"""

import sys
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from playfold.engine.catalog.commands import FormerId, Origin
from playfold.engine.documents.emit_rules import EmitRule
from playfold.engine.events.chains import MAX_DEPTH, depth_in
from playfold.engine.events.json_text import as_text, members
from playfold.engine.events.outgoing import Outgoing, structured
from playfold.engine.sandbox.results import Emission
from playfold.engine.views.records import EmitCursor, Head

_ID_CHARACTERS = 1000


class Emitted(NamedTuple):
    cause: int
    """The offset of the event whose fold emitted it."""
    event: Outgoing | None
    """None if its cause was too deep in a chain."""


@dataclass(frozen=True, slots=True)
class Emitter:
    """Who emits: a function of a playbook, or a trial of one."""

    playbook: str = ""
    name: str = ""
    version: int | None = None
    start: Callable[[], int] = lambda: 0
    """The position from which the rules apply. It never goes back."""
    former_ids: Sequence[FormerId] = ()

    @property
    def source(self) -> str:
        return f"/playbooks/{self.playbook}/views/{self.name}"

    @property
    def sources(self) -> list[tuple[str, int]]:
        """Each `source` that its events have had, with the position up to which it was used."""
        ids = (*self.former_ids, FormerId(self.playbook, sys.maxsize))
        return [(replace(self, playbook=id.playbook).source, id.until) for id in ids]

    def emit(
        self,
        rules: Sequence[EmitRule],
        emissions: Iterable[Emission],
        cause: bytes,
        history_id: str,
        offset: int,
    ) -> list[Emitted]:
        """The events for all the emissions of one cause."""
        found = members(cause)
        if (depth := depth_in(found)) >= MAX_DEPTH:
            return [Emitted(offset, None) for _ in emissions]
        id, time = as_text(bytes(found["id"])), as_text(bytes(found["time"]))
        root = as_text(bytes(found["correlationid"])) if "correlationid" in found else id

        def event(emission: Emission) -> Outgoing:
            place = f"{history_id}/{offset}/{self.name}/{emission.rule}/{emission.key}"
            attributes = {
                "id": str(uuid.uuid5(uuid.NAMESPACE_URL, place)),
                "source": self.source,
                "type": rules[emission.rule].type,
                "subject": emission.key,
                "time": time,
                "causationid": id[:_ID_CHARACTERS],
                "correlationid": root[:_ID_CHARACTERS],
                "definitionversion": self.version,
                "depth": depth + 1,
            }
            given = {name: value for name, value in attributes.items() if value}
            return structured(given, None if emission.data is None else emission.data.encode())

        return [Emitted(offset, event(emission)) for emission in emissions]


def start_of_rules(saved_at: Origin, cursor: EmitCursor | None, head: Head) -> int:
    """Where a build's rules apply from. `saved_at` is the history's end when they were first saved.

    A recreated history may hold copies of old events, so there they apply from the build's target.
    """
    known = [(saved_at.history_id, saved_at.start)]
    known += [(cursor.history_id, cursor.position)] if cursor else []
    return max((at for history, at in known if history == head.history_id), default=head.target)


def advance(
    saved_at: Origin, cursor: EmitCursor | None, head: Head, emitted: Sequence[Emitted]
) -> tuple[EmitCursor, list[Outgoing]]:
    """The new cursor, and those of a build's `emitted` events that no build has appended yet."""
    start = start_of_rules(saved_at, cursor, head)
    new = [one.event for one in emitted if one.cause >= start]
    events = list(filter(None, new))
    moved = EmitCursor(
        head.history_id,
        max(start, head.position),
        emitted=(cursor.emitted if cursor else 0) + len(events),
        too_deep=(cursor.too_deep if cursor else 0) + len(new) - len(events),
    )
    return moved, events
