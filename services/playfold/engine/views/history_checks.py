"""Checking that a history topic still holds the records that a view was folded from."""

from playfold.engine.catalog.model import Build
from playfold.engine.views.records import Stall
from playfold.platform.topic_metadata import TopicMetadata

# Most duplicates soon follow their originals, so a view needs the records just before it.
_NEEDED_BEHIND = 100_000


def history_stall(
    build: Build, position: int, history: TopicMetadata | None, *, trims: bool = False
) -> Stall | None:
    """Why a view that has read up to `position` must not go on, or None if it may.

    If Playfold `trims` the topic, `history.start` must be where the segments start.
    """
    needed_from = position if trims else max(build.origin.start, position - _NEEDED_BEHIND)
    accept = f"`playfold rebuild {build.playbook} {build.name} --from-earliest`"
    if history is None:
        error = f"The history topic was deleted. To go on with an empty one, run {accept}."
    elif history.id != build.origin.history_id:
        error = f"The history topic was recreated. To fold the new one alone, run {accept}."
    elif history.partitions != 1:
        error = (
            f"The history topic has {history.partitions} partitions, so its events have no order. "
            f"Copy them to a new playbook, or recreate the topic with one and run {accept}."
        )
    elif (history.start or 0) > needed_from:
        error = (
            f"The history's records before offset {history.start} were deleted. "
            f"To fold those that are left, run {accept}."
        )
    elif history.end is not None and history.end < position:
        error = (
            f"The history ends at {history.end}, but this view has read to {position}: the brokers "
            f"lost records. To fold those that are left, run {accept}."
        )
    else:
        return None
    return Stall("history", error)
