"""The bounds of a workflow and of its runs."""

MAX_NESTING = 128
"""How deep the YAML may nest. Parsing and running both recurse this far."""
MAX_ITEMS = 2_000
"""Tasks and cases, counting each that an alias repeats."""
MAX_EXPRESSIONS = 500
MAX_EXPRESSION_CHARACTERS = 8_000
MAX_NAME_CHARACTERS = 100
MAX_CRON_CHARACTERS = 200
MIN_EVERY_MS = 60_000

MAX_CALL_DEPTH = 8
MAX_STEPS = 10_000
MAX_DATA_BYTES = 1 << 20
"""The size of one value. A journal entry holds at most one, so it fits in a Kafka record."""
MAX_RUN_BYTES = 32 << 20
"""The size of all a run's values, which bounds its journal and the time that a replay takes."""
MAX_DAYS = 28
"""A run must end while its journal is still kept, which is for 30 days."""
MAX_MS = MAX_DAYS * 86_400_000
