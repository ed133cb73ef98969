"""Records that tests write to Playfold's own topics."""

NEWER_FORMAT = b"\xc3\x01newer-id"
"""Avro's single-object header, with the fingerprint of a schema that this release lacks."""
