"""An event trigger's cursor: where it starts, which version applies, and resets after data loss."""

from collections.abc import Sequence

from msgspec.structs import replace

from playfold.engine.catalog.model import Version
from playfold.engine.views.trigger_cursor import TriggerCursor
from playfold.platform.topic_metadata import TopicMetadata


def first_cursor(version: Version) -> TriggerCursor:
    assert version.history_end
    id, start = version.history_end.history_id, version.history_end.start
    return TriggerCursor(id, start, version.number, version.number, endings_position=start)


def in_force(cursor: TriggerCursor, versions: Sequence[Version]) -> tuple[Version, int | None]:
    """The version that judges the next event, and the offset at which a later one takes over."""
    current, *later = (one for one in versions if one.number >= cursor.version)
    for version in later:
        end = version.history_end
        if end is None or end.history_id != cursor.history_id:
            break
        if end.start > cursor.position:
            return current, end.start
        current = version
    return current, None


def repositioned(
    cursor: TriggerCursor, read: int, history: TopicMetadata, versions: Sequence[Version]
) -> TriggerCursor | None:
    """A new cursor if the topic was recreated, truncated or trimmed past this one, or else None.

    `read` is the furthest that the trigger had read before the history was described.
    """
    if history.start is None or history.end is None:
        return None
    if history.id != cursor.history_id:
        for version in versions:
            end = version.history_end
            if end and end.history_id == history.id and version.number > cursor.version:
                return _moved(cursor, history.id, end.start, version, end.start - history.start)
        # Start at the new topic's end, since it may hold old events that were copied back.
        return _moved(cursor, history.id, history.end, versions[-1], history.end - history.start)
    if history.end < read:
        position = min(cursor.position, history.end)
        # A later version may begin at an offset that is gone, and would take over too late.
        number = versions[-1].number if position == history.end else cursor.version
        return replace(
            cursor, position=position, version=number, running=0, endings_position=history.end
        )
    if history.start > min(cursor.position, cursor.endings_position):
        lost_endings = history.start > cursor.endings_position
        return replace(
            cursor,
            position=max(cursor.position, history.start),
            lost=cursor.lost + max(0, history.start - cursor.position),
            running=0 if lost_endings else cursor.running,
            endings_position=max(cursor.endings_position, history.start),
        )
    return None


def _moved(
    cursor: TriggerCursor, history_id: str, position: int, version: Version, lost: int
) -> TriggerCursor:
    """Moves to a recreated topic. `running` is reset, as the old topic's run endings are gone."""
    return replace(
        cursor,
        history_id=history_id,
        position=position,
        version=version.number,
        lost=cursor.lost + max(0, lost),
        running=0,
        endings_position=position,
    )
