"""What an erasure is waiting for the folder to do. No I/O."""

from playfold.engine.catalog.erasures import Erasure
from playfold.engine.catalog.model import RECALL, Definition, Playbook
from playfold.engine.views import rebuild_queue as queue
from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.records import RetentionStatus, build_key, changes_key


def waiting_for(playbook: Playbook, erasure: Erasure, checkpoints: Checkpoints) -> str | None:
    """None once the folder has carried out every step so far, as far as it can."""
    status = checkpoints.retention.get(playbook.id, RetentionStatus())
    if erasure is playbook.deletion:
        mirrors = (c for key, c in checkpoints.changes.items() if key.startswith(f"{playbook.id}/"))
        busy = queue.obsolete(playbook, checkpoints) or any(c.state != "failed" for c in mirrors)
        deleting = f"A folder is to delete the views and the segments. {status.error or ''}".strip()
        return deleting if busy or not status.deleted else None
    if playbook.deletion or not erasure.steps:
        return None
    if status.erasure_steps < len(playbook.erasures.steps):
        return f"A folder is to trim the topic and rewrite segments. {status.error or ''}".strip()
    for definition in playbook.active(RECALL):
        if definition.tainted and (cause := _unfinished(playbook, definition, checkpoints)):
            return cause
    return "Earlier versions are being dropped." if queue.obsolete(playbook, checkpoints) else None


def _unfinished(playbook: Playbook, definition: Definition, checkpoints: Checkpoints) -> str | None:
    head = checkpoints.of(definition.builds[-1])
    lingers = any(checkpoints.of(one) for one in definition.builds if one.id in definition.tainted)
    if lingers and (head is None or head.state == "rebuilding"):
        return f"The view {definition.name!r} is being rebuilt."
    cursor = checkpoints.changes.get(changes_key(playbook.id, definition.name))
    last_live = checkpoints.last_live(definition)
    followed = build_key(last_live[0]) if last_live else ""
    if (
        cursor
        and cursor.state != "failed"
        and (cursor.state, cursor.build) != ("current", followed)
    ):
        return f"{cursor.topic} is being brought into line."
    return None
