"""Whether a record of the jobs or runs topic holds a text that is to be erased. No I/O."""

from collections.abc import Iterator

from playfold.agents.bots.recordings import RECORDED, BotCall, BotRunEnded, BotRunOpened
from playfold.agents.runs.records import JOBS, RUNS, Claim, Ended, Job, Journalled, Started
from playfold.engine.events.terms import Texts
from playfold.platform.formats import ForeignRecord, UnknownFormat


def holds(value: bytes, wanted: Texts, *, job: bool) -> bool:
    """`job` says that the record is from the jobs topic, and not the runs topic."""
    if not wanted.may_be_in(value):
        return False
    for formats in (JOBS,) if job else (RUNS, RECORDED):
        try:
            record = formats.decode(value)
        except (UnknownFormat, ForeignRecord):
            continue
        return any(
            wanted.in_text(part) if isinstance(part, str) else wanted.in_bytes(part)
            for part in _contents(record)
        )
    # A record that cannot be decoded has no known word boundaries, so any substring counts.
    return any(text in value for text in wanted.encoded)


def _contents(record: object) -> Iterator[str | bytes]:
    """Leaves out the names of callers, definitions and steps, which other topics keep anyway."""
    match record:
        case Job():
            parents = (record.parent.run_id, record.parent.root) if record.parent else ()
            # An id with a tilde is made of a name, and of an offset or a time.
            yield from (id for id in (record.run_id, *parents) if "~" not in id)
            yield record.input
            if record.trigger:
                yield record.trigger.reference
        case Claim():
            yield record.run_id
        case Started():
            yield from _contents(record.job)
        case Journalled():
            yield from (entry.value for entry in record.entries if entry.value)
        case Ended():
            yield from (*_contents(record.job), record.result, record.details)
        case BotRunOpened():
            yield record.input
            for tool in record.tools:
                yield from (tool.description, tool.input_schema)
        case BotCall():
            yield from (record.arguments, record.result)
        case BotRunEnded():
            yield record.output
