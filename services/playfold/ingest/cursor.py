"""How far a topic has been copied, and whether the copy can go on from there. No I/O."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import asdict, replace

from playfold.engine.events.event import Headers
from playfold.engine.events.wrapping.options import flag
from playfold.engine.sources.route import Route
from playfold.engine.views.cursor_headers import cursors_in
from playfold.platform.formats import ForeignRecord, Formats

_GAPS_NAMED = 5


class Cursor(Struct, frozen=True):
    topic_id: str
    history_id: str
    positions: tuple[int, ...]
    """The next offset to copy, by partition."""
    copied: int = 0
    # The options that were used to wrap plain values in events.
    type: str | None = None
    type_from: str | None = None
    format: str | None = None
    deletions: int = 0
    """How many of the copies were made of tombstones, which any options can read."""

    @property
    def wrapping_flags(self) -> str:
        """The options that made events, as a user writes them. Empty if there were none."""
        given = {"format": self.format, "type": self.type, "type_from": self.type_from}
        return " ".join(f"{flag(name)} {value}" for name, value in given.items() if value)


class RecreatedCursor(Cursor, frozen=True):
    """A cursor in a recreated topic, whose offsets alone no longer make unique event ids."""

    recreations: int = 1


CURSORS: Formats[Cursor] = Formats("ingest", [Cursor, RecreatedCursor])


def recreations(cursor: Cursor) -> int:
    return cursor.recreations if isinstance(cursor, RecreatedCursor) else 0


def recreated(cursor: Cursor) -> RecreatedCursor:
    """The cursor, with one more recreation of its topic counted."""
    fields = asdict(cursor)
    fields["recreations"] = recreations(cursor) + 1
    return RecreatedCursor(**fields)


def cursor_in(route: Route, headers: Headers) -> Cursor | None:
    """The route's cursor, if these headers carry it. Raises `UnknownFormat`."""
    for key, record in cursors_in(headers):
        if key == route.key:
            with suppress(ForeignRecord):
                return CURSORS.decode(record)
    return None


@dataclass(frozen=True, slots=True)
class Watermarks:
    """The ids of the source topic and the history, and each source partition's offset range."""

    topic_id: str
    history_id: str
    starts: Sequence[int]
    ends: Sequence[int]
    trimmed_by: str | None = None
    """The playbook whose history the source topic is, if Playfold trims that."""

    def beginning(self) -> Cursor:
        """A cursor at the first offset that each partition still has."""
        return Cursor(self.topic_id, self.history_id, tuple(self.starts))

    def lag(self, cursor: Cursor) -> int:
        return sum(max(0, end - at) for at, _, end in self.around(cursor))

    def around(self, cursor: Cursor) -> Iterator[tuple[int, int, int]]:
        """For each partition: the cursor's position, the first offset and the next."""
        return zip(cursor.positions, self.starts, self.ends, strict=False)


def widened(cursor: Cursor, watermarks: Watermarks) -> Cursor:
    """Adds new partitions at offset 0, so that records already deleted there count as a loss."""
    added = len(watermarks.starts) - len(cursor.positions)
    return replace(cursor, positions=cursor.positions + (0,) * added)


def loss(route: Route, cursor: Cursor, watermarks: Watermarks) -> str | None:
    """Why copying from this cursor would skip or repeat records, with the remedy; else None."""
    if watermarks.history_id != cursor.history_id:
        what = f"The history of {route.playbook} was recreated, without the copies of {route.topic}"
        remedy = "To copy again all that the topic still holds"
    elif watermarks.topic_id != cursor.topic_id:
        what = f"{route.topic} was recreated, so the offsets copied so far mean nothing in it"
        remedy = "To add all of the new topic to the history"
    elif gaps := _gaps(widened(cursor, watermarks), watermarks):
        more = f"; and {len(gaps) - _GAPS_NAMED} more" * (len(gaps) > _GAPS_NAMED)
        what = f"{route.topic} has lost records ({'; '.join(gaps[:_GAPS_NAMED])}{more})"
        if other := watermarks.trimmed_by:
            what += (
                f". It is the history of {other}, which is trimmed for --keep-records, for "
                "--keep-events and at each erasure, whatever its readers lack. A source cannot "
                f"read its segments, but `playfold events {other}` lists what they hold"
            )
        remedy = "To go on without them"
    else:
        return None
    return f"{what}. {remedy}, {how_to_accept(route)}"


def how_to_accept(route: Route) -> str:
    accept = f"playfold ingest {route.playbook} --topic {route.topic} --from-earliest"
    return f"run `{accept}` once."


def accepted(cursor: Cursor, watermarks: Watermarks) -> Cursor:
    """Moves a cursor past any loss, for `--from-earliest`. Intact partitions don't move."""
    ids = {"topic_id": watermarks.topic_id, "history_id": watermarks.history_id}
    if watermarks.history_id != cursor.history_id:
        return replace(cursor, **ids, positions=tuple(watermarks.starts))
    if watermarks.topic_id != cursor.topic_id:
        return replace(recreated(cursor), **ids, positions=tuple(watermarks.starts))
    ranges = watermarks.around(widened(cursor, watermarks))
    return replace(cursor, positions=tuple(min(max(at, start), end) for at, start, end in ranges))


def _gaps(cursor: Cursor, watermarks: Watermarks) -> list[str]:
    gaps = []
    for partition, (at, start, end) in enumerate(watermarks.around(cursor)):
        if at < start:
            gaps.append(f"offsets {at} to {start - 1} of partition {partition} were never copied")
        elif at > end:
            gaps.append(f"partition {partition} was copied up to {at}, and now ends at {end}")
    return gaps
