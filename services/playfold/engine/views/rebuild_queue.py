"""Choosing which of a playbook's views rebuild now, four at a time by default, and which wait.

The choice depends only on the catalog and the checkpoints, so every folder makes the same one, and
a restart keeps the order.
"""

from playfold.engine.catalog.model import Build, Definition, Playbook
from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.records import build_key


def waiting(playbook: Playbook, checkpoints: Checkpoints) -> list[Build]:
    """The builds that have not begun, first in line first."""
    return [build for build in playbook.builds() if checkpoints.of(build) is None]


def place(playbook: Playbook, checkpoints: Checkpoints, build: Build) -> int:
    """Where a waiting build is in line, counting from 1."""
    return [waiter.id for waiter in waiting(playbook, checkpoints)].index(build.id) + 1


def due(playbook: Playbook, checkpoints: Checkpoints, slots: int) -> list[Build]:
    """The waiting builds for which a slot is free. Live and stalled views hold none."""
    begun = (checkpoints.of(build) for build in playbook.builds())
    taken = sum(1 for head in begun if head and head.state == "rebuilding")
    return waiting(playbook, checkpoints)[: max(0, slots - taken)]


def obsolete(playbook: Playbook, checkpoints: Checkpoints) -> list[str]:
    """The builds whose checkpoints may be deleted, since no caller can be answered from them."""
    if playbook.imported and playbook.id not in checkpoints.announced:
        return []  # Its folder is still adopting them, and a head may not be the build's last.
    keys = []
    for definition in playbook.definitions.values():
        kept = set[str]()
        if definition.builds and not (playbook.retired or definition.retired):
            kept = _needed(definition, checkpoints)
        keys += [build_key(b) for b in definition.builds if b.id not in kept and checkpoints.of(b)]
    return keys


def _needed(definition: Definition, checkpoints: Checkpoints) -> set[str]:
    """The ids of the builds whose checkpoints may still answer, or be continued."""
    latest = definition.builds[-1]
    needed = {latest.id, checkpoints.serving(definition).id}
    found = checkpoints.last_live(definition)
    if found and not (
        found[0].id in definition.tainted and _replaces(latest, found[0], checkpoints)
    ):
        needed.add(found[0].id)
    if latest.continues and not checkpoints.has_state(latest):
        # Until the copy is complete, keep its source and any state to fall back on.
        needed |= {latest.continues.build, (checkpoints.to_continue(definition) or latest).id}
    return needed


def _replaces(new: Build, old: Build, checkpoints: Checkpoints) -> bool:
    """Whether the new build, once any stall is mended, can include all the old one's events."""
    head = checkpoints.of(new)
    if head and head.stall and head.stall.kind == "history":
        return False
    return new.origin == old.origin and bool(new.continues or not old.continues)
