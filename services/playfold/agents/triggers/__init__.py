"""Triggers: the events and the due times that start a workflow's runs. Nothing here uses Kafka."""
