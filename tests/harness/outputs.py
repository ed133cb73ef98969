"""What views send out, read with a plain Kafka consumer."""

import json

from tests.harness.keyed import committed


def emitted(playbook, name):
    """The events that a recall function has appended to its history."""
    source = f"/playbooks/{playbook.id}/views/{name}"
    records = committed(playbook.deployment.bootstrap, playbook.topic)
    values = (record.value() for record in records if source.encode() in record.value())
    return [one for one in map(json.loads, values) if one["source"] == source]


def table(playbook, name):
    """What compaction would keep of a function's changes topic."""
    topic = f"{playbook.deployment.prefix}changes.{playbook.id}.{name}"
    latest = {r.key().decode(): r.value() for r in committed(playbook.deployment.bootstrap, topic)}
    return {key: json.loads(value) for key, value in latest.items() if value is not None}
