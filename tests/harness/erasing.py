"""Erasing through a gateway."""

from tests.harness.playbook import ok, patiently
from tests.harness.waiting import eventually


def erased(playbook, id, seconds=120):
    """The receipt, once no route shows the data."""
    reply = eventually(
        lambda: playbook.get(f"/erasures/{id}", wait=5),
        lambda reply: reply.status_code != 503 and ok(reply)["status"] == "erased",
        seconds,
    )
    return reply.json()


def erase(playbook, **terms):
    return erased(playbook, ok(patiently(lambda: playbook.post("/erasures", terms)))["id"])
