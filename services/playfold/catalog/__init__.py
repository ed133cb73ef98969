"""Playbooks and definitions: the commands on the catalog topic, and their fold."""

from playfold.catalog.commands import (
    COMMANDS,
    SEMANTICS,
    Command,
    CreatePlaybook,
    Origin,
    RebuildView,
    RetireDefinition,
    RetirePlaybook,
    SaveDefinition,
)
from playfold.catalog.fold import Catalog
from playfold.catalog.model import (
    REASONING,
    RECALL,
    TYPES,
    WORKFLOW,
    Build,
    Change,
    Definition,
    Playbook,
)

__all__ = [
    "COMMANDS",
    "REASONING",
    "RECALL",
    "SEMANTICS",
    "TYPES",
    "WORKFLOW",
    "Build",
    "Catalog",
    "Change",
    "Command",
    "CreatePlaybook",
    "Definition",
    "Origin",
    "Playbook",
    "RebuildView",
    "RetireDefinition",
    "RetirePlaybook",
    "SaveDefinition",
]
