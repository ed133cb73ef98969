"""The events of each workload, the same on every run, and the plain producer that sends them."""

import random
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import count, cycle
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message, Producer
from msgspec.json import encode

GAPS = ("audience", "offer and channel", "budget", "success measure")
DAY = "2027-01-01"

_REASONS = ("card_declined", "insufficient_funds", "expired_card")
_FIRST = datetime(2027, 1, 1)
_STRUCTURED = [("content-type", "application/cloudevents+json")]


class _Sdk(NamedTuple):
    """The order in which an SDK writes attributes, in structured and in binary mode."""

    members: list[str]
    headers: list[str]


_SDKS = (
    _Sdk(  # Java, 4.0.1
        ["specversion", "id", "source", "type", "datacontenttype", "subject", "time"],
        ["specversion", "id", "source", "type", "datacontenttype", "subject", "time"],
    ),
    _Sdk(  # Go, 2.16.2
        ["specversion", "id", "source", "type", "subject", "datacontenttype", "time"],
        ["id", "source", "specversion", "type", "datacontenttype", "subject", "time"],
    ),
)
_HEADER_NAMES = {name: f"ce_{name}" for name in _SDKS[0].headers} | {
    "datacontenttype": "content-type"
}


class Mode(StrEnum):
    STRUCTURED = "structured"
    BINARY = "binary"


class Event(NamedTuple):
    attributes: dict[str, str]
    data: dict[str, Any]


class Record(NamedTuple):
    key: str
    value: bytes
    headers: list[tuple[str, str]]


def campaign_names(campaigns: int) -> list[str]:
    return [f"campaign-{number:03}" for number in range(campaigns)]


def verdicts(campaigns: int) -> Iterator[Event]:
    """Events that each give a verdict on a campaign chosen at random."""
    chance, names = random.Random(1), campaign_names(campaigns)
    for number in count():
        unmet = [gap for gap in GAPS if chance.random() < 0.3]
        output = {
            "campaign": chance.choice(names),
            "recommendation": "Revise" if unmet else "Ready",
            "unmet": unmet,
        }
        source = f"/runs/{chance.getrandbits(160):040x}"
        attributes = _attributes(number, source, "run_succeeded", "reasoning/assess-campaign-brief")
        yield Event(attributes, {"output": output})


def page_views(pages: int, one_in: int = 1) -> Iterator[Event]:
    """One event in `one_in` is a view of a page. The others differ only in their type."""
    chance = random.Random(2)
    for number in count():
        type = "page.scrolled" if number % one_in else "page.viewed"
        attributes = _attributes(number, "/site", type, f"page-{chance.randrange(pages):04}")
        yield Event(attributes, {"visitor": chance.getrandbits(24), "referrer": "search"})


def failed_payments(customers: int, size: int) -> Iterator[Event]:
    """Exactly `customers` in the first `size` events. New ones arrive at an even pace.

    The other events go to customers already seen, and mostly to the earliest: a few have far more
    than 20 payments, and many have one.
    """
    chance, seen = random.Random(3), 0
    for number in count():
        if seen * size <= number * customers:
            customer, seen = seen, seen + 1
        else:
            customer = int(seen * chance.random() ** 3)
        # Scrambled, since every store is unrealistically fast with keys that arrive in order.
        subject = f"c-{customer * 2654435761 % 2**32:08x}"
        payment = {
            "order": f"o-{number:08}",
            "cents": chance.randrange(100, 50_000),
            "reason": chance.choice(_REASONS),
        }
        yield Event(_attributes(number, "/payments", "payment.failed", subject), payment)


def watched_payments(customers: list[str], one_in: int) -> Iterator[Event]:
    """One failed payment in `one_in` is the first customer's. The rest are spread evenly."""
    chance = random.Random(4)
    for number in count():
        subject = chance.choice(customers) if number % one_in else customers[0]
        payment = {"order": f"o-{number:08}", "cents": chance.randrange(100, 50_000)}
        yield Event(_attributes(number, "/payments", "payment.failed", subject), payment)


def sales(products: int, size: int) -> Iterator[Event]:
    """One day's sales, whose products come as the customers of `failed_payments` do."""
    for number, (attributes, payment) in enumerate(failed_payments(products, size)):
        subject = f"{DAY}/{attributes['subject'].replace('c-', 'p-')}"
        sale = {"quantity": payment["cents"] % 97 + 1}
        yield Event(_attributes(number, "/shop", "product.sold", subject), sale)


def _attributes(number: int, source: str, type: str, subject: str) -> dict[str, str]:
    """The CloudEvents SDKs for Java and Go write nanoseconds, less any zeros at the end."""
    seconds, nanoseconds = divmod(7_000_000 * number + number * 7919 % 1_000_000, 10**9)
    fraction = f".{nanoseconds:09}".rstrip("0").rstrip(".")
    return {
        "specversion": "1.0",
        "id": f"event-{number:09}",
        "source": source,
        "type": type,
        "datacontenttype": "application/json",
        "subject": subject,
        "time": f"{(_FIRST + timedelta(seconds=seconds)).isoformat()}{fraction}Z",
    }


class Publisher:
    """Keys each record by its subject, so that no peer has to repartition.

    It writes as the two SDKs do, in turn.
    """

    def __init__(self, bootstrap: str, tuning: dict[str, Any] | None = None) -> None:
        self._sdks = cycle(_SDKS)
        self.producer = Producer(
            {
                "bootstrap.servers": bootstrap,
                "enable.idempotence": True,
                "enable.metrics.push": False,
                "compression.type": "lz4",
                "delivery.report.only.error": True,
                "on_delivery": _raise_if_lost,
                **(tuning or {}),
            }
        )

    def record(self, event: Event, mode: Mode = Mode.STRUCTURED) -> Record:
        (attributes, data), sdk = event, next(self._sdks)
        if mode is Mode.STRUCTURED:
            members = {name: attributes[name] for name in sdk.members}
            return Record(attributes["subject"], encode(members | {"data": data}), _STRUCTURED)
        headers = [(_HEADER_NAMES[name], attributes[name]) for name in sdk.headers]
        return Record(attributes["subject"], encode(data), headers)

    def send(self, topic: str, event: Event) -> None:
        self._produce(topic, self.record(event))

    def send_all(self, topic: str, events: Iterable[Event], mode: Mode = Mode.STRUCTURED) -> None:
        self.send_records(topic, (self.record(event, mode) for event in events))

    def send_records(self, topic: str, records: Iterable[Record]) -> None:
        for record in records:
            self._produce(topic, record)
        self.producer.flush()

    def _produce(self, topic: str, record: Record) -> None:
        while True:
            try:
                return self.producer.produce(
                    topic, record.value, record.key, headers=record.headers
                )
            except BufferError:
                self.producer.poll(0.05)


def _raise_if_lost(error: KafkaError | None, _: Message) -> None:
    if error:
        raise KafkaException(error)
