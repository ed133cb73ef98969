"""Selects the events that match a view's filters, and records which filters each matched."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import astuple

from playfold.engine.events.event import Filter
from playfold.engine.events.json_text import as_text, encode, members
from playfold.engine.events.page import Array, Kind, Page

RUN_TYPES = frozenset({"run_started", "run_succeeded", "run_rejected", "run_failed"})


class Selection(NamedTuple):
    """The events of a page that a view is to fold, and the records that it only counts."""

    events: list[bytes]
    masks: bytes
    """Bit k says that the event passed filter k, apart from that filter's `data`."""
    offsets: Array
    times: Array
    """When each event was appended."""
    counted: Mapping[str, Array]
    """The offsets for each counter of a checkpoint, such as `duplicates` or `unreadable`."""
    end: int
    first_time: int | None
    last_time: int | None
    """When the page's first and last records were appended, whether or not they were selected."""

    @classmethod
    def joined(cls, parts: Sequence["Selection"]) -> "Selection":
        """Concatenates the selections of consecutive pages."""
        if len(parts) == 1:
            return parts[0]
        counted = {
            name: np.concatenate([part.counted[name] for part in parts if name in part.counted])
            for name in {name for part in parts for name in part.counted}
        }
        timed = [part for part in parts if part.last_time is not None] or parts
        return cls(
            list(chain.from_iterable(part.events for part in parts)),
            b"".join(part.masks for part in parts),
            np.concatenate([part.offsets for part in parts]),
            np.concatenate([part.times for part in parts]),
            counted,
            parts[-1].end,
            timed[0].first_time,
            timed[-1].last_time,
        )


class Selector:
    def __init__(
        self,
        filters: Sequence[Filter],
        own_subject: str,
        skip: Collection[int] = (),
        *,
        own_sources: Iterable[tuple[str, int]] = (),
    ) -> None:
        """A view never folds its own output, so two kinds of event are left out.

        They are the `run_*` events whose subject is `own_subject`, and the events that the view
        emitted. `own_sources` lists each `source` that it has emitted under, with the position up
        to which it did. `skip` has the offsets of events that an operator chose to skip.
        """
        if len(filters) > 8:
            raise ValueError(f"a mask has room for 8 filters, not {len(filters)}")
        self._own_subject = own_subject
        self._own_sources = [(encode(source), until) for source, until in own_sources]
        self._skip = list(skip)
        self._by_type_alone = {each.type: 0 for each in filters}
        # The types whose events must be parsed, with the bit and attributes of each filter.
        self._by_attributes: dict[str, list[tuple[int, Mapping[str, str]]]] = {
            type: [] for type in RUN_TYPES & self._by_type_alone.keys()
        }
        for index, each in enumerate(filters):
            if each.attributes:
                self._by_attributes.setdefault(each.type, []).append((1 << index, each.attributes))
            else:
                self._by_type_alone[each.type] |= 1 << index
        self._names = sorted({"subject", *(name for each in filters for name in each.attributes)})
        self._decode = _decoder_of(tuple(self._names))

    def select(self, page: Page) -> Selection:
        masks, offsets, kinds = self._masks(page), page.records["offset"], page.records["kind"]
        counted = {}
        if kinds.any():
            counted["unreadable"] = offsets[kinds == Kind.UNREADABLE]
            counted["duplicates"] = offsets[(kinds == Kind.DUPLICATE) & (masks > 0)]
            masks[kinds >= Kind.DUPLICATE] = 0
        if self._skip:
            skipped = np.isin(offsets, self._skip) & (masks > 0)
            counted["skipped"], masks[skipped] = offsets[skipped], 0
        if counted:
            counted["reused_ids"] = offsets[(kinds == Kind.REUSED_ID) & (masks > 0)]
        (taken,) = masks.nonzero()
        return Selection(
            page.events(taken),
            masks[taken].tobytes(),
            offsets[taken],
            page.records["time"][taken],
            counted,
            page.end,
            page.first_time,
            page.last_time,
        )

    def _masks(self, page: Page) -> Array:
        types = page.records["type"]
        by_type = [self._by_type_alone.get(type, 0) for type in page.types]
        masks: Array = np.array(by_type, np.uint8)[types]
        for index, type in enumerate(page.types):
            if type in self._by_attributes:
                at = np.flatnonzero(types == index)
                found = list(map(self._attributes, page.events(at)))
                decided = {values: self._mask(type, values) for values in set(found)}
                masks[at] = list(map(decided.__getitem__, found))
        for source, until in self._own_sources:
            if page.start < until and source in page.text:
                at = np.flatnonzero((masks > 0) & (page.records["offset"] < until))
                masks[at[[_was_emitted_by(source, event) for event in page.events(at)]]] = 0
        return masks

    def _attributes(self, event: bytes) -> tuple[str | None, ...]:
        """The text of each attribute that the filters name."""
        try:
            return astuple(self._decode(event))
        except msgspec.DecodeError:  # One is not a string, or the data has half a surrogate pair.
            found = members(event)
            return tuple(as_text(bytes(found[n])) if n in found else None for n in self._names)

    def _mask(self, type: str, values: tuple[str | None, ...]) -> int:
        event = dict(zip(self._names, values, strict=True))
        if type in RUN_TYPES and event["subject"] == self._own_subject:
            return 0
        passed = (
            bit for bit, wanted in self._by_attributes[type] if wanted.items() <= event.items()
        )
        return self._by_type_alone[type] | sum(passed)


def _was_emitted_by(source: bytes, event: bytes) -> bool:
    if source not in event:
        return False
    found = members(event)
    return bytes(found["source"]) == source and "depth" in found


@lru_cache(maxsize=256)
def _decoder_of(attributes: tuple[str, ...]) -> Callable[[bytes], msgspec.Struct]:
    names = {f"attribute_{index}": name for index, name in enumerate(attributes)}
    fields: list[Any] = [(field, str | None, None) for field in names]
    return msgspec.json.Decoder(msgspec.defstruct("Attributes", fields, rename=names)).decode
