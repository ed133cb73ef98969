"""The records of the views topic that an archive carries: cursors, and state that is irreplaceable.

Only a playbook's folder may write to the views topic. So an import stages these in the segments
topic, numbered from 0, and the folder adopts them.
"""

from msgspec import Struct

from playfold.platform.formats import Formats

STAGED = "@import/"
"""How the key of a staged record goes on, after its playbook's id and a slash."""


class CarriedRecord(Struct, frozen=True):
    """`schemas/archive` documents each field."""

    key: str
    value: bytes
    keys: tuple[str, ...] = ()
    states: tuple[bytes, ...] = ()


CARRIED: Formats[CarriedRecord] = Formats("archive", [CarriedRecord])


def staged_name(history_id: str, number: int) -> str:
    """With the history's id, so that what an abandoned import left is never adopted."""
    return f"{STAGED}{history_id}/{number}"
