"""Stands in for the topic that you already have: twelve partitions of plain JSON.

    python examples/payments/orders.py orders

It creates the topic on the Kafka that PLAYFOLD_BOOTSTRAP names, with the same orders every time.
"""

import json
import os
import random
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient, NewTopic

ORDERS, CUSTOMERS, PARTITIONS = 20_000, 2000, 12
REASONS = ("card_declined", "insufficient_funds", "expired_card")


def orders() -> Iterator[tuple[datetime, dict[str, Any]]]:
    """One a minute. The customers with the lowest numbers order the most."""
    draw, first = random.Random(1).random, datetime(2025, 6, 1, tzinfo=UTC)
    for number in range(ORDERS):
        order = {
            "order": f"o-{number}",
            "customer": f"c-{int(CUSTOMERS * draw() ** 2)}",
            "cents": 500 + int(20_000 * draw()),
            "payment": "captured",
        }
        if draw() < 0.25:
            order |= {"payment": "failed", "reason": REASONS[int(len(REASONS) * draw())]}
        yield first + timedelta(minutes=number), order


def raise_if_lost(error: KafkaError | None, _: object) -> None:
    if error:
        raise KafkaException(error)


def fill(topic: str, bootstrap: str) -> None:
    config = {"bootstrap.servers": bootstrap, "enable.metrics.push": False, "log_level": 0}
    admin = AdminClient(config)
    # The orders are dated, and the usual seven days of retention would delete them at once.
    new = NewTopic(topic, PARTITIONS, config={"retention.ms": "-1"})
    admin.create_topics([new], request_timeout=15)[topic].result()
    producer = Producer(config | {"enable.idempotence": True, "on_delivery": raise_if_lost})
    for time, order in orders():
        ms = int(time.timestamp() * 1000)
        producer.produce(topic, json.dumps(order), order["order"], timestamp=ms)
    producer.flush()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    bootstrap = os.environ.get("PLAYFOLD_BOOTSTRAP", "127.0.0.1:9092")
    try:
        fill(sys.argv[1], bootstrap)
    except KafkaException as error:
        sys.exit(f"Kafka at {bootstrap}: {error.args[0].str()}")
    print(f"Wrote {ORDERS:,} orders to {PARTITIONS} partitions.")
