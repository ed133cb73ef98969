"""Which topic goes to which playbook, and the routes that are refused."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field

from playfold.engine.events.wrapping.options import SourceOptions
from playfold.platform.kafka.topics import SOURCES_PARTITIONS, Names
from playfold.platform.names import check_name, is_topic_name
from playfold.platform.problems import InvalidInput, quoted

_KAFKAS_OWN = ("__consumer_offsets", "__transaction_state", "__share_group_state")


@dataclass(frozen=True, slots=True)
class Route:
    """One topic that is copied into one playbook."""

    playbook: str
    topic: str
    options: SourceOptions = field(default_factory=SourceOptions)

    @property
    def key(self) -> str:
        """The key of its records in the cursors and sources topics."""
        return f"{self.playbook}/{self.topic}"

    @property
    def partition(self) -> int:
        """Its partition of the sources topic. The service that is assigned it does the copying."""
        return zlib.crc32(self.key.encode()) % SOURCES_PARTITIONS

    def check(self, names: Names) -> None:
        check_name(self.playbook, "/playbook")
        if fault := self._topic_fault(names):
            raise InvalidInput.at("/topic", fault)
        self.options.check(self.topic)

    def _topic_fault(self, names: Names) -> str | None:
        if not is_topic_name(self.topic):
            return (
                f"--topic {quoted(self.topic)} is not the name of one topic, which has up to 249 "
                "letters, digits, dots, underscores and hyphens."
            )
        if self.topic == names.history(self.playbook):
            return f"{self.topic} is this playbook's own history. Name another topic."
        if self.topic in names.own_topics():
            return f"{self.topic} holds Playfold's own records. Name another topic."
        if self.topic.startswith(names.changes()):
            return f"{self.topic} mirrors a view. Have that view `emit` events instead."
        if self.topic in _KAFKAS_OWN:
            return f"{self.topic} holds Kafka's own records. Name another topic."
        return None

    def cycle(self, names: Names, keys: Iterable[str]) -> str | None:
        """An error message if this route would close a cycle with the routes of these keys."""
        routes = [key.partition("/")[::2] for key in keys]
        reached = {names.history(self.playbook)}
        while more := {names.history(to) for to, topic in routes if topic in reached} - reached:
            reached |= more
        if self.topic not in reached:
            return None
        return (
            f"{self.topic} has copies of the events of {self.playbook}, which would go round "
            "in a circle. Copy it to another playbook."
        )
