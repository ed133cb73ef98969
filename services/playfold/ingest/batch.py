"""The batch of copies that one transaction commits, and the error for an unreadable first batch."""

import re
from dataclasses import dataclass, field

from msgspec.structs import astuple, replace

from playfold.engine.events.copies import Copy
from playfold.engine.events.wrapping.options import HEADER
from playfold.engine.events.wrapping.wrapper import NO_REGISTRY
from playfold.engine.sources.route import Route
from playfold.ingest.cursor import Cursor
from playfold.ingest.merge import Entry
from playfold.platform.problems import CannotStart, counted, quoted

# These bound how long a transaction stays open. A batch may exceed its bytes by one record.
MAX_RECORDS = 10_000
MAX_BYTES = 4 << 20

# Matches what a cause quotes from a record: the output of `quoted`, even if it is cut short, and
# the digits of a time that is out of range.
_QUOTATION = re.compile(r"""(?<!\w)(['"])(?:\\.|(?!\1).)*\1?|(?<=the time )-?\d\S*""")


@dataclass(slots=True)
class Batch:
    copies: list[Copy] = field(default_factory=list)
    positions: dict[int, int] = field(default_factory=dict)
    """The next offset to copy after this batch, for each partition that was read."""
    unreadable: int = 0
    deletions: int = 0
    size: int = 0
    first_fault: tuple[int, int, str] | None = None
    """The partition, offset and cause of its first unreadable record."""

    @property
    def full(self) -> bool:
        return len(self.copies) >= MAX_RECORDS or self.size >= MAX_BYTES

    @property
    def has_read_a_value(self) -> bool:
        """Whether any value was readable. Tombstones don't count, as any options can read them."""
        return len(self.copies) > self.unreadable + self.deletions

    def add(self, partition: int, entry: Entry) -> None:
        self.positions[partition] = entry.position
        if copy := entry.copy:
            self.copies.append(copy)
            self.size += entry.size
            self.deletions += copy.is_deletion
            if copy.cause:
                self.unreadable += 1
                self.first_fault = self.first_fault or (partition, entry.position - 1, copy.cause)

    def after(self, cursor: Cursor) -> Cursor:
        """The cursor as it will be once this batch is committed."""
        moved = dict(enumerate(cursor.positions)) | self.positions
        positions = tuple(moved.get(partition, 0) for partition in range(max(moved) + 1))
        copied, deletions = cursor.copied + len(self.copies), cursor.deletions + self.deletions
        return replace(cursor, positions=positions, copied=copied, deletions=deletions)

    def refusal(self, route: Route) -> CannotStart:
        """The error for a topic whose first batch has unreadable records and no readable value."""
        assert self.first_fault
        partition, offset, cause = self.first_fault
        if cause.startswith(NO_REGISTRY):
            remedy = "Use a playbook that was created with --schema-registry."
        elif route.options.makes_events:
            remedy = "Correct the options, or give --allow-unreadable to copy them as they are."
        else:
            remedy = (
                "Give --type, to make each value that is not a CloudEvent an event's data, or "
                "--format debezium for a table's changes."
            )
        first = counted(self.unreadable, "record")
        return CannotStart(
            f"The first {first} of {route.topic} cannot be read, so none was copied. {remedy} "
            f"At offset {offset} of partition {partition}, {_without_data(cause, route)}."
        )


def _without_data(cause: str, route: Route) -> str:
    """Replaces every quotation in a cause with `…`, unless it quotes one of the route's options.

    The error goes into logs and reports, from which record data could never be erased.
    """
    given = (option for option in astuple(route.options) if isinstance(option, str))
    own = {quoted(option.removeprefix(HEADER)) for option in given}
    return _QUOTATION.sub(lambda found: found[0] if found[0] in own else "…", cause)
