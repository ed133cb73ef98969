"""Naming a consumer group to a transaction, without being its member."""

from playfold.kafka.clients import Clients


def group_named(clients: Clients, group: str) -> object:
    """For `Consumed`. It has no generation, so a rebalance aborts no transaction."""
    consumer = clients.consumer({}, {"group.id": group})
    try:
        return consumer.consumer_group_metadata()
    finally:
        consumer.close()
