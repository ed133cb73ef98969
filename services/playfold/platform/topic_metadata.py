"""What the brokers say of a topic, as a plain value that rules can take without Kafka."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class TopicMetadata:
    id: str
    partitions: int
    start: int | None = None
    """Its earliest offset, where that was asked for."""
    end: int | None = None
    replicas: int = 1
    has_leader: bool = True
    """Whether its first partition has one."""
    writable: bool = True
    """Whether its first partition has a leader, and enough replicas in sync."""


def unwritable(topic: TopicMetadata | None) -> str | None:
    """Why a commit to the topic would fail only after its time-out, if it would."""
    if topic is None:
        return "it does not exist, or may not be described"
    return None if topic.writable else "it has no leader, or too few replicas in sync"
