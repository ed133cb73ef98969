"""A page: a batch of decoded records from a range of offsets, stored as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


class Kind(IntEnum):
    """What a record turned out to be. Segments store these numbers."""

    EVENT = 0
    REUSED_ID = 1
    """An event with the identity of an earlier one, and other data."""
    DUPLICATE = 2
    UNREADABLE = 3
    ERASED = 4


RECORD = np.dtype(
    [
        ("offset", "<i8"),
        ("time", "<i8"),  # When it was appended, in milliseconds.
        ("identity", "<u8"),  # This and the next are explained in `fingerprints.py`.
        ("content", "<u8"),
        ("size", "<u4"),  # Its bytes in `Page.text`, with the NUL.
        ("type", "<u4"),  # An index in `Page.types`.
        ("kind", "u1"),
    ],
    align=True,
)


@dataclass(frozen=True, slots=True, eq=False)
class Page:
    """All the records at the offsets from `start` up to, but not including, `end`."""

    start: int
    end: int
    records: Array = field(default_factory=lambda: np.empty(0, RECORD))
    types: tuple[str, ...] = ()
    text: bytes = b""
    """Each record's event as a fold sees it, then a NUL. An erased record has only the NUL.

    An unreadable one has the JSON of an `UnreadableRecord`.
    """

    @property
    def first_time(self) -> int | None:
        return int(self.records["time"][0]) if len(self.records) else None

    @property
    def last_time(self) -> int | None:
        return int(self.records["time"][-1]) if len(self.records) else None

    @property
    def weight(self) -> int:
        """Its size in memory, in bytes."""
        return len(self.text) + self.records.nbytes

    def events(self, indexes: Array) -> list[bytes]:
        """The JSON of the records at these indexes, which ascend."""
        if len(indexes) == len(self.records):
            return self.text.split(b"\0")[:-1]
        sizes, text = self.records["size"], self.text
        ends = sizes.cumsum()[indexes]
        spans = zip((ends - sizes[indexes]).tolist(), (ends - 1).tolist(), strict=True)
        return [text[start:end] for start, end in spans]

    def since(self, position: int) -> Self:
        """The part of the page from this offset on."""
        if position <= self.start:
            return self
        rest = self.records[self.records["offset"].searchsorted(position) :].copy()
        text = self.text[len(self.text) - int(rest["size"].sum()) :]
        return replace(self, start=position, records=rest, text=text)

    def until(self, position: int) -> Self:
        """The part of the page before this offset."""
        if position >= self.end:
            return self
        first = self.records[: self.records["offset"].searchsorted(position)].copy()
        return replace(self, end=position, records=first, text=self.text[: first["size"].sum()])

    def without(self, offsets: Array) -> Self:
        """Erases the records at these sorted offsets. Returns this same page if nothing changes.

        An erased record keeps its offset and its fingerprints, so a resend of it is a duplicate.
        """
        within = offsets[slice(*offsets.searchsorted((self.start, self.end)))]
        if not len(within):
            return self
        erased = np.isin(self.records["offset"], within) & (self.records["size"] > 1)
        if not erased.any():
            return self
        records, texts = self.records.copy(), self.text.split(b"\0")
        for index in np.flatnonzero(erased).tolist():
            texts[index] = b""
        for column, value in (("kind", Kind.ERASED), ("size", 1), ("type", len(self.types))):
            records[column][erased] = value
        return replace(self, records=records, types=(*self.types, ""), text=b"\0".join(texts))

    @classmethod
    def joined(cls, pages: Sequence[Self]) -> Self:
        """Concatenates consecutive pages."""
        start, end = pages[0].start, pages[-1].end
        first, *others = [page for page in pages if len(page.records)] or pages[:1]
        if not others:
            return replace(first, start=start, end=end)
        records = np.concatenate([page.records for page in (first, *others)], dtype=RECORD)
        types = first.types
        if any(page.types != types for page in others):
            types, records["type"] = types_in([first, *others])
        return cls(start, end, records, types, b"".join([page.text for page in pages]))


def types_in(pages: Sequence[Page]) -> tuple[tuple[str, ...], Array]:
    """Merges the pages' lists of types. Returns the types in use, and each record's new index."""
    indexes: dict[str, int] = {}
    columns = []
    for page in pages:
        column, renumbered = page.records["type"], np.zeros(len(page.types), np.uint32)
        for old in np.flatnonzero(np.bincount(column)).tolist():
            renumbered[old] = indexes.setdefault(page.types[old], len(indexes))
        columns.append(renumbered[column])
    return tuple(indexes), np.concatenate(columns)
