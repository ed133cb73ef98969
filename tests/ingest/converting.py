"""What a fold sees of a topic's records, with no broker in between."""

import asyncio
import json
from types import SimpleNamespace

from playfold.engine.events.event import Unreadable
from playfold.engine.events.wrapping.options import SourceOptions
from playfold.engine.sources.route import Route
from playfold.ingest.converter import Converter
from playfold.ingest.metrics import Metrics
from playfold.platform.settings import Settings
from tests.engine.events.records import Stored, read_record
from tests.engine.events.test_copies import Sourced


def record(value, key=None, headers=None, at=0):
    """A key or a value that is not bytes or None is written as JSON."""
    key, value = (
        v if isinstance(v, bytes | None) else json.dumps(v).encode() for v in (key, value)
    )
    return Sourced(headers or None, value, at, stored_key=key)


def converted(*records, topic="orders", registry=None, **options):
    """For each record its event, or why it is unreadable, or None if it is dropped."""
    route = Route("shop", topic, SourceOptions(**options))
    route.options.check(topic)
    cluster = SimpleNamespace(settings=Settings())
    source = SimpleNamespace(route=route, cluster=cluster, registry=registry and registry.url)
    entries = asyncio.run(Converter(source, Metrics().track(route), 0).convert(0, 0, records))
    return [entry.copy and _read(entry.copy) for entry in entries]


def _read(copy):
    try:
        return json.loads(read_record(Stored(list(copy.headers), copy.value)).json)
    except Unreadable as error:
        return error.cause
