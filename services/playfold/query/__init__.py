"""The service that answers from checkpoints. It never writes to Kafka."""

from playfold.query.answers import Answers, Wish
from playfold.query.routes import query_routes
from playfold.query.state import ServedState

__all__ = ["Answers", "ServedState", "Wish", "query_routes"]
