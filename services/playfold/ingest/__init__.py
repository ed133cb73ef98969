"""Copying a topic that already exists into a playbook's history, exactly once."""

from playfold.ingest.process import run_from_earliest, run_ingest
from playfold.ingest.route import Route

__all__ = ["Route", "run_from_earliest", "run_ingest"]
