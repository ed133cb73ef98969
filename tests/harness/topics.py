"""What an operator does to a topic behind Playfold's back."""

from confluent_kafka.admin import NewTopic

from playfold.platform.kafka.topic_setup import alteration
from tests.harness.waiting import eventually


def configure(admin, topic, config):
    change = alteration(topic, config)
    admin.incremental_alter_configs([change])[change].result()


def recreate(admin, topic, config):
    admin.delete_topics([topic])[topic].result()
    new = NewTopic(topic, 1, config=config)
    eventually(lambda: admin.create_topics([new])[topic].exception() is None)
