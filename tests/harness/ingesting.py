"""A topic that is not Playfold's, and the source or the `playfold ingest` that copies it."""

import sys
import uuid
from contextlib import suppress

import httpx
from confluent_kafka import Consumer, KafkaException, TopicPartition
from confluent_kafka.admin import NewPartitions, NewTopic, OffsetSpec
from prometheus_client.parser import text_string_to_metric_families

from playfold.ingest.cursor import CURSORS
from playfold.platform.children import Child, free_port
from tests.harness.keyed import committed
from tests.harness.playbook import ok, patiently
from tests.harness.waiting import eventually


class Topic:
    def __init__(self, deployment, partitions, name=None):
        self.deployment = deployment
        self.admin = deployment.admin
        self.name = name or f"{deployment.prefix}orders-{uuid.uuid4().hex[:6]}"
        self.create(partitions)

    @classmethod
    def existing(cls, deployment, name):
        """A topic of one partition that something else created."""
        topic = cls.__new__(cls)
        vars(topic).update(deployment=deployment, admin=deployment.admin, name=name, partitions=1)
        return topic

    def create(self, partitions):
        topic = NewTopic(self.name, partitions, config={"max.message.bytes": str(8 << 20)})
        self.admin.create_topics([topic])[self.name].result()
        self._await_leaders(partitions)

    def grow(self, partitions):
        self.admin.create_partitions([NewPartitions(self.name, partitions)])[self.name].result()
        self._await_leaders(partitions)

    def delete(self):
        self.admin.delete_topics([self.name])[self.name].result()

    def trim(self, partition, before):
        place = TopicPartition(self.name, partition, before)
        self.admin.delete_records([place])[place].result()

    def send(self, *records):
        """Each is a partition and a value, then perhaps more of what `produce` takes."""
        producer = self.deployment.producer(
            **{"message.max.bytes": 8 << 20, "enable.idempotence": True}
        )
        errors = []
        report = {"on_delivery": lambda error, _: errors.append(error)}
        for partition, value, *more in records:
            producer.produce(self.name, value, partition=partition, **dict(*more), **report)
        producer.flush(60)
        assert errors == [None] * len(records)

    def ends(self):
        places = [TopicPartition(self.name, partition) for partition in range(self.partitions)]

        def ask():
            asked = self.admin.list_offsets(dict.fromkeys(places, OffsetSpec.latest()))
            if not any(reply.exception() for reply in asked.values()):
                return [asked[place].result().offset for place in places]
            self.admin.list_topics(
                self.name, 30
            )  # Or it would go on asking a leader that has moved.

        return eventually(ask)

    def committed(self, group):
        """What a consumer-lag tool sees."""
        consumer = Consumer({"bootstrap.servers": self.deployment.bootstrap, "group.id": group})
        places = [TopicPartition(self.name, partition) for partition in range(self.partitions)]
        try:
            return [place.offset for place in consumer.committed(places, 30)]
        finally:
            consumer.close()

    def _await_leaders(self, partitions):
        def answered():
            with suppress(KafkaException):
                self.admin.list_topics(self.name, 5)
                return self.ends()

        self.partitions = partitions
        eventually(answered)


def add_source(playbook, name, topic, **options):
    return ok(playbook.post("/sources", {"name": name, "topic": topic, **options}))


def await_source(playbook, name, words="", **fields):
    """Until its standing has these fields, and its cause these words."""
    return eventually(
        lambda: ok(patiently(lambda: playbook.get(f"/sources/{name}"))),
        lambda source: fields.items() <= source.items() and words in (source["cause"] or ""),
    )


def caught_up(playbook, topic):
    group = f"{playbook.deployment.prefix}ingest.{playbook.id}.{topic.name}"
    eventually(lambda: topic.committed(group), topic.ends().__eq__, 120)


def cursor_of(playbook, topic):
    deployment, key = playbook.deployment, f"{playbook.id}/{topic.name}".encode()
    records = committed(deployment.bootstrap, f"{deployment.prefix}cursors")
    return CURSORS.decode([record.value() for record in records if record.key() == key][-1])


def erase_cursor(playbook, topic):
    cursors = Topic.existing(playbook.deployment, f"{playbook.deployment.prefix}cursors")
    cursors.send((0, None, {"key": f"{playbook.id}/{topic.name}"}))


class Ingest(Child):
    """Starts when made, and is killed on leaving a `with` block."""

    def __init__(self, playbook, topic, *flags, probes=True, env=None):
        deployment, port = playbook.deployment, free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.group = f"{deployment.prefix}ingest.{playbook.id}.{topic}"
        command = [sys.executable, "-P", "-m", "playfold", "ingest", playbook.id, "--topic", topic]
        command += [*flags, *[f"--port={port}"] * probes]
        log = deployment.logs / f"ingest-{port}.log"
        super().__init__("The ingest", command, log, deployment.env | (env or {}))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def metrics(self):
        """Without their prefix and labels. Empty until it listens."""
        self.check()
        try:
            page = httpx.get(f"{self.url}/metrics", trust_env=False).text
        except httpx.TransportError:
            return {}
        samples = (s for family in text_string_to_metric_families(page) for s in family.samples)
        return {s.name.removeprefix("playfold_").removeprefix("ingest_"): s.value for s in samples}

    def wait(self, **metrics):
        return eventually(self.metrics, lambda now: metrics.items() <= now.items(), 90)

    def last_words(self):
        assert self.process.wait(60) == 1
        return self.log.read_text().splitlines()[-1]
