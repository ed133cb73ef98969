"""Checking the brokers, permissions and topics that Playfold depends on, and changing nothing."""

from playfold.kafka.doctor.examination import examine

__all__ = ["examine"]
