"""The views topic's records that an archive holds: cursors, and state that cannot be rebuilt.

Only a playbook's folder may write to the views topic. So an import stages these in the segments
topic, numbered from 0, and the folder copies them from there (`folder/adoption.py`).
"""

from msgspec import Struct

from playfold.platform.formats import Formats

STAGED = "@import/"
"""A staged record's Kafka key begins with its playbook's id, a slash, and this."""


class CarriedRecord(Struct, frozen=True):
    """`schemas/archive` documents each field."""

    key: str
    value: bytes
    keys: tuple[str, ...] = ()
    states: tuple[bytes, ...] = ()


CARRIED: Formats[CarriedRecord] = Formats("archive", [CarriedRecord])


def staged_name(history_id: str, number: int) -> str:
    """The name includes the history's id, so an abandoned import's records are never adopted."""
    return f"{STAGED}{history_id}/{number}"
