"""How far a workflow's event trigger has read its playbook's history."""

from msgspec import Struct


class TriggerCursor(Struct, frozen=True):
    history_id: str
    position: int
