"""How fast event triggers start runs. Events beyond these limits wait in the history."""

from playfold.engine.catalog.model import WORKFLOW, Definition, Playbook

RUNS_PER_SECOND = 100
"""For each workflow."""
MAX_RUNNING = 1_000
MAX_RUNNING_IN_PLAYBOOK = 5_000


def triggered_by_events(playbook: Playbook) -> list[Definition]:
    return [one for one in playbook.active(WORKFLOW) if one.current.history_end]


def max_running(playbook: Playbook) -> int:
    """How many runs each event trigger may have open. Equal shares, so none can starve another."""
    return min(MAX_RUNNING, MAX_RUNNING_IN_PLAYBOOK // max(1, len(triggered_by_events(playbook))))
