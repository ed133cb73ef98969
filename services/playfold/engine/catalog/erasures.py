"""A playbook's erasures, as the catalog records them: by offsets and counts, never by value."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import zstandard

from playfold.engine.catalog.commands import Command, EndErasure, EraseEvents, Origin
from playfold.engine.events.page import Array, Page
from playfold.platform.problems import NotFound, quoted

_OFFSET = np.dtype("<i8")


def pack_offsets(offsets: Sequence[int]) -> bytes:
    """Compresses ascending offsets as their differences, which are small."""
    return zstandard.compress(np.diff(np.array(offsets, _OFFSET), prepend=0).tobytes())


def unpack_offsets(packed: bytes) -> Array:
    return np.frombuffer(zstandard.decompress(packed), _OFFSET).cumsum()


@dataclass(slots=True)
class Erasure:
    began: Command
    history_end: Origin | None
    """Where the history ended when it was requested. None if it deletes the whole playbook."""
    steps: list[EraseEvents] = field(default_factory=list)
    ended: EndErasure | None = None
    closed: bool = False

    @property
    def id(self) -> str:
        return self.began.id


@dataclass(slots=True)
class Erasures:
    by_id: dict[str, Erasure] = field(default_factory=dict)
    steps: list[EraseEvents] = field(default_factory=list)
    """The steps of all erasures, in the order in which the folder carries them out."""
    _offsets: dict[str, Array] = field(default_factory=dict)

    @property
    def under_way(self) -> list[Erasure]:
        """The erasures that have not ended, oldest first. A route may still show their data."""
        return [erasure for erasure in self.by_id.values() if not erasure.ended]

    def get(self, id: str) -> Erasure:
        try:
            return self.by_id[id]
        except KeyError:
            raise NotFound(f"There is no erasure {quoted(id)}.") from None

    def add_step(self, step: EraseEvents) -> None:
        self.by_id[step.erasure].steps.append(step)
        self.steps.append(step)
        self._offsets.pop(step.searched_to.history_id, None)

    def offsets(self, history_id: str) -> Array:
        """The offsets of the erased records, ascending."""
        if history_id not in self._offsets:
            steps = (step for step in self.steps if step.searched_to.history_id == history_id)
            parts = [np.empty(0, _OFFSET), *(unpack_offsets(step.offsets) for step in steps)]
            self._offsets[history_id] = np.unique(np.concatenate(parts))
        return self._offsets[history_id]

    def applied_to(self, page: Page, history_id: str) -> Page:
        """The page without its erased records, even if its segment is yet to be rewritten."""
        return page.without(self.offsets(history_id)) if self.steps else page
