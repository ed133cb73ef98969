"""What the operations that erase data return."""

from dataclasses import dataclass

from playfold.client._results import Result


@dataclass(frozen=True, kw_only=True)
class ErasurePreview(Result):
    events: int
    unreadable: int
    runs: int
    rebuilt: list[str]
    continued: list[str]
    """The views that cannot be rebuilt. They keep their state, and lose the erased keys."""
    position: int
    segments: int
    subjects: list[str]


@dataclass(frozen=True, kw_only=True)
class NotCleaned(Result):
    what: str
    why: str


@dataclass(frozen=True, kw_only=True)
class Erasure(Result):
    """An erasure's receipt."""

    id: str
    status: str
    waiting_for: str | None
    events: int
    unreadable: int
    runs: int
    rebuilt: list[str]
    continued: list[str]
    not_cleaned: list[NotCleaned]
    requested_at: str
    erased_at: str | None
    files_clean_by: str | None
