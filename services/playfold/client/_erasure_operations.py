"""The operations that erase data. Both clients make their methods from these."""

from collections.abc import Sequence

from playfold.client._calls import Call, Pages, fields, reading, route, target
from playfold.client._erasure_results import Erasure, ErasurePreview
from playfold.client._errors import unsendable

_PREVIEW_SECONDS = 300


def preview_erasure(
    playbook: str, *, subjects: Sequence[str] = (), values: Sequence[str] = ()
) -> Call[ErasurePreview]:
    """What `erase` would remove now. It changes nothing."""
    path, body = route("playbooks", playbook, "erasures", "preview"), _terms(subjects, values)
    return Call("POST", path, reading(ErasurePreview), body, wait=_PREVIEW_SECONDS)


def erase(
    playbook: str, *, subjects: Sequence[str] = (), values: Sequence[str] = ()
) -> Call[Erasure]:
    """Begins to erase every event so far with one of the subjects, or a value in its data."""
    path, body = route("playbooks", playbook, "erasures"), _terms(subjects, values)
    return Call("POST", path, reading(Erasure), body, idempotent=False)


def get_erasure(playbook: str, erasure: str, *, wait: float | None = None) -> Call[Erasure]:
    """An erasure's receipt. `wait` is how many seconds, up to 30, to wait for it to be erased."""
    path = target(route("playbooks", playbook, "erasures", erasure), {"wait": wait})
    return Call("GET", path, reading(Erasure), wait=wait or 0)


def list_erasures(playbook: str) -> Pages[Erasure]:
    """A playbook's receipts, oldest first."""
    return Pages(route("playbooks", playbook, "erasures"), Erasure, {})


def delete_playbook(playbook: str, *, wait: float | None = None) -> Call[Erasure]:
    """Deletes a retired playbook with all its data. Call it again to see how far that has got."""
    path = target(route("playbooks", playbook), {"wait": wait})
    return Call("DELETE", path, reading(Erasure), wait=wait or 0)


def _terms(subjects: Sequence[str], values: Sequence[str]) -> bytes:
    if isinstance(subjects, str) or isinstance(values, str):
        raise unsendable("Give a list of subjects or values. A string would be its characters.")
    return fields(subjects=list(subjects), values=list(values))
