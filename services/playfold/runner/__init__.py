"""The service that carries out reasoning functions and workflows."""

from playfold.runner.kinds import require_extra
from playfold.runner.service import Runner

__all__ = ["Runner", "require_extra"]
