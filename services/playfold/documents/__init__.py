"""Documents as their authors write them, read into values. Nothing here does I/O."""

from playfold.documents.flaws import Flaw, Flawed
from playfold.documents.recall import RecallDocument, parse_recall
from playfold.documents.schema import Mismatch, Schema
from playfold.documents.schema_types import declare_types
from playfold.documents.sections import MAX_DOCUMENT_BYTES
from playfold.documents.source_events import Expression

__all__ = [
    "MAX_DOCUMENT_BYTES",
    "Expression",
    "Flaw",
    "Flawed",
    "Mismatch",
    "RecallDocument",
    "Schema",
    "declare_types",
    "parse_recall",
]
