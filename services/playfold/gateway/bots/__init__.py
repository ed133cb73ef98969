"""Bots at the gateway: their state in Kafka, their runs' tokens, and erasing their texts."""
