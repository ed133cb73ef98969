"""Keyed documents, and their records in the views topic."""

import re
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from tests.harness.playbook import event, recall


def keyed(fold, *, key="$event.subject", keys=None, initial="[]", view="", front="", **rest):
    """Keyed by subject, and asked with `key`. The body of `fold` is on line 8."""
    view = f"{'keys' if keys else 'key'}: '${{ {keys or key} }}'{view and ', ' + view}"
    front = "input: {key: '${ $input.key }'}\n" + front
    source = recall(fold, initial=initial, view=view, front=front, **rest)
    return source.replace(": any): any {", ": any, key: string): any {")


LISTS = keyed("return event.data === 'clear' ? [] : [...view, event.data];")


def events_for(*pairs):
    return [event(data, subject=key) for key, data in pairs]


def key_records(deployment, playbook):
    """The playbook's records of keys other than the empty one, as a plain consumer reads them."""
    topic = f"{deployment.prefix}views"
    partitions = deployment.admin.list_topics(topic, 30).topics[topic].partitions
    pattern = re.compile(rf"{playbook.id}/[^/]+/[^/]+/state/.".encode())
    records = (r for p in partitions for r in committed(deployment.bootstrap, topic, p))
    return [record for record in records if pattern.match(record.key())]


def live_keys(deployment, playbook):
    """Those that compaction would keep."""
    latest = {record.key(): record.value() for record in key_records(deployment, playbook)}
    return [key.decode() for key, value in latest.items() if value is not None]


def committed(bootstrap, topic, partition=0):
    settings = {"bootstrap.servers": bootstrap, "group.id": "oracle", "enable.partition.eof": True}
    with closing(Consumer(settings)) as consumer:
        consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING)])
        while not (record := consumer.poll(60)).error():
            yield record
        assert record.error().code() == KafkaError._PARTITION_EOF
