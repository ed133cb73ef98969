"""The state that an archive carries: that of the builds which its events cannot make again."""

from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec.structs import replace

from playfold.cli.archive.replicas import PlaybookViews
from playfold.cli.output import Refusal
from playfold.engine.catalog.commands import Origin
from playfold.engine.catalog.model import RECALL, Build, Playbook
from playfold.engine.views.carried import CarriedRecord
from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.rebuild_queue import obsolete
from playfold.engine.views.records import (
    RECORDS,
    KeyedHead,
    State,
    Stored,
    build_key,
    encode_key,
    head_key,
    state_key,
)

_RECORD_KEYS = 10_000
_RECORD_BYTES = 1 << 20


def irreplaceable(playbook: Playbook, checkpoints: Checkpoints, earliest: Origin) -> list[Build]:
    """A folder rebuilds only a function's latest build, and only from events that are kept."""
    if playbook.origin.history_id == earliest.history_id:  # A folder drops what lies before it.
        earliest = replace(earliest, start=max(earliest.start, playbook.origin.start))
    dropped, builds = obsolete(playbook, checkpoints), []
    for definition in playbook.active(RECALL):
        for build in definition.lineage:
            head, origin = checkpoints.of(build), build.origin
            is_whole = origin.history_id == earliest.history_id and origin.start >= earliest.start
            can_be_rebuilt = is_whole and build is definition.builds[-1] and not build.continues
            # One that is still copying the state which it continues begins that again.
            has_begun = head and (head.stall or checkpoints.has_state(build))
            if has_begun and not can_be_rebuilt and build_key(build) not in dropped:
                builds.append(build)
    return builds


def carried(key: str, record: Stored) -> CarriedRecord:
    return CarriedRecord(key.partition("/")[2], RECORDS.encode(record))


def state_now(
    playbook: Playbook, views: PlaybookViews, builds: list[Build]
) -> Iterator[CarriedRecord]:
    """The records of these builds as they are at this call, however late they are read."""
    checkpoints, parts = views.checkpoints, list[Iterable[CarriedRecord]]()
    heartbeat = checkpoints.heartbeats.get(playbook.partition)
    for build in builds:
        key = build_key(build)
        head = checkpoints.heads[key]
        if head.state == "live" and not head.behind_since:
            # Or the first heartbeat after the import would call it current.
            head = replace(head, behind_since=heartbeat or build.time)
        if isinstance(head, KeyedHead):
            parts.append(_keyed(build, head, views.stores[playbook.partition].items(key)))
        else:
            state = State(head.state_position, checkpoints.unkeyed_views[key])
            parts.append([carried(state_key(key), state), carried(head_key(key), head)])
    return chain.from_iterable(parts)


def _keyed(
    build: Build, head: KeyedHead, items: Iterator[tuple[str, bytes]]
) -> Iterator[CarriedRecord]:
    """Readers drop keys that have no head. So all but the last come with one that serves nobody."""
    unfinished = replace(
        head, state="rebuilding", position=build.origin.start, live_at=None, stall=None
    )
    states, size, count = dict[str, bytes](), 0, 0

    def record(head: KeyedHead) -> CarriedRecord:
        alone = carried(head_key(build_key(build)), replace(head, keys=count, writes=count))
        return replace(alone, keys=tuple(states), states=tuple(states.values()))

    for key, state in items:
        if len(states) == _RECORD_KEYS or (states and size + len(state) > _RECORD_BYTES):
            yield record(unfinished)
            states, size = {}, 0
        states[key] = encode_key(state)
        size, count = size + len(state) + len(key.encode()), count + 1
    if count != head.keys:
        raise Refusal(f"{build.name} should have {head.keys:,} keys, and {count:,} were read.")
    yield record(head)
