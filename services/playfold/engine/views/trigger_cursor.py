"""How far a workflow's event trigger has read its playbook's history, and what it found."""

from dataclasses import dataclass

from msgspec import Struct


@dataclass(frozen=True, slots=True)
class FilterFailure:
    """What a filter threw on the event at an offset, or how that event broke its schema."""

    offset: int
    error: str
    line: int | None


class TriggerCursor(Struct, frozen=True):
    """Commits with the jobs of the events before it. `schemas/views` documents each field."""

    history_id: str
    position: int
    first_version: int
    version: int
    endings_position: int
    running: int = 0
    last_started_at: int = 0
    jobs_topic_id: str = ""
    started: int = 0
    filter_errors: int = 0
    last_filter_error: FilterFailure | None = None
    mismatched: int = 0
    last_mismatch: FilterFailure | None = None
    too_deep: int = 0
    too_large: int = 0
    lost: int = 0
    error: str | None = None
