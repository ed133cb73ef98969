"""Where the console's pages are."""

from urllib.parse import quote, urlencode

ROOT = "/console"


def address(*steps: str, **query: object) -> str:
    """Each step stays one step, whatever it holds. Empty parameters are left out."""
    path = "".join(f"/{quote(step, safe='', errors='replace')}" for step in steps)
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return ROOT + path + (f"?{urlencode(given, errors='replace')}" if given else "")


def within(playbook: str, *steps: str, **query: object) -> str:
    return address("playbooks", playbook, *steps, **query)
