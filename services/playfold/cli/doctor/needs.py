"""The ACLs that each service needs. A test compares them with docs/operations/kafka.md."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from playfold.agents.triggers.limits import triggered_by_events
from playfold.engine.catalog.fold import Catalog
from playfold.engine.catalog.model import RECALL, Version
from playfold.engine.documents.recall import parse_recall
from playfold.platform.kafka.topics import Names

INGEST_SERVICE = "ingest service"
"""`playfold serve ingest`. It also needs to read the topic of each source."""


@dataclass(frozen=True, slots=True)
class RequiredAcl:
    resource: Literal["topic", "group", "transactional-id"]
    name: str
    """The resource's name, or a prefix if it ends with `*`."""
    operations: tuple[str, ...]
    purpose: str = ""
    """The feature that needs it, as in "for …", unless the service always does."""
    is_optional: bool = False
    """Whether the feature works without it, only less well."""


def needs_of(
    service: str, names: Names, playbook: str = "<id>", topic: str = "<topic>"
) -> list[RequiredAcl]:
    """The ACLs that a service needs. `playbook` and `topic` apply only to `playfold ingest`."""
    histories, ensure = names.history("*"), ("Create", "DescribeConfigs")
    everything, ingests = ("Read", "Write", *ensure), f"{names.prefix}ingest.*"
    # librdkafka looks for a group's coordinator even though a reader never joins it.
    reading = RequiredAcl("group", f"{names.prefix}reader", ("Describe",))
    return {
        "gateway": [
            RequiredAcl("topic", names.catalog, everything),
            RequiredAcl("topic", names.views, ("Read", *ensure)),
            RequiredAcl("topic", names.segments, ("Read", *ensure)),
            RequiredAcl("topic", histories, everything),
            RequiredAcl("topic", names.bots, everything),
            RequiredAcl("topic", names.bot_runs, everything),
            RequiredAcl("topic", names.texts, everything),
            RequiredAcl("topic", names.jobs, everything),
            RequiredAcl("topic", names.runs, everything),
            RequiredAcl("topic", names.sources, ("Read", *ensure)),
            reading,
            RequiredAcl("group", names.runner_group, ("Describe",)),
        ],
        "query": [
            RequiredAcl("topic", names.catalog, ("Read",)),
            RequiredAcl("topic", names.views, ("Read",)),
            RequiredAcl("topic", histories, ("Describe",)),
            reading,
        ],
        "folder": [
            RequiredAcl("topic", names.catalog, ("Read", *ensure)),
            RequiredAcl("topic", names.views, everything),
            RequiredAcl("topic", names.segments, everything),
            RequiredAcl("topic", histories, ("Read", "Write")),
            RequiredAcl("topic", names.bots, ("Read",)),
            reading,
            RequiredAcl("group", names.folder_group, ("Read",)),
            RequiredAcl("transactional-id", f"{names.folder_group}.*", ("Write",)),
        ],
        "runner": [
            RequiredAcl("topic", names.catalog, ("Read",)),
            RequiredAcl("topic", names.views, ("Read",)),
            RequiredAcl("topic", histories, ("Write",)),
            RequiredAcl("topic", names.bots, ("Read",)),
            RequiredAcl("topic", names.texts, ("Read",)),
            RequiredAcl("topic", names.jobs, ("Read", *ensure)),
            RequiredAcl("topic", names.runs, everything),
            reading,
            RequiredAcl("group", names.runner_group, ("Read",)),
            RequiredAcl("transactional-id", f"{names.runner_group}.*", ("Write",)),
        ],
        INGEST_SERVICE: [
            RequiredAcl("topic", names.catalog, ("Read",)),
            RequiredAcl("topic", histories, ("Read", "Write")),
            RequiredAcl("topic", names.cursors, everything),
            RequiredAcl("topic", names.sources, everything),
            reading,
            RequiredAcl("group", ingests, ("Read",)),
            RequiredAcl("transactional-id", ingests, ("Write",)),
        ],
        "ingest": [
            RequiredAcl("topic", topic, ("Read",)),
            RequiredAcl("topic", names.catalog, ("Read",)),
            RequiredAcl("topic", names.history(playbook), ("Read", "Write")),
            RequiredAcl("topic", names.cursors, everything),
            reading,
            RequiredAcl("group", ingests, ("Read",)),
            RequiredAcl("transactional-id", ingests, ("Write",)),
        ],
    }[service]


def feature_needs(service: str, names: Names, catalog: Catalog) -> Iterator[RequiredAcl]:
    """The further ACLs that a service needs, for the features that the catalog shows in use."""
    playbooks = list(catalog.playbooks.values())
    active = [playbook for playbook in playbooks if not playbook.retired]
    erased = [playbook for playbook in playbooks if playbook.erasures.by_id]
    changes, everything = names.changes("*"), ("Read", "Write", "Create", "DescribeConfigs")
    if service == INGEST_SERVICE:
        for topic in sorted({source.topic for source in catalog.sources()}):
            yield RequiredAcl("topic", topic, ("Read",))
    elif service == "folder":
        for history in (names.history(one.id) for one in active if one.trims):
            yield RequiredAcl("topic", history, ("Delete",), "trimming")
        if erased:
            yield RequiredAcl("topic", names.erasures, ("Read",), "erasures")
        if _any_has_changes(one.current for p in active for one in p.active(RECALL)):
            yield RequiredAcl("topic", changes, everything, "changes topics")
        if any(map(triggered_by_events, active)):
            yield RequiredAcl("topic", names.jobs, ("Write",), "event triggers")
    elif service == "gateway" and erased:
        cleaning = "cleaning the brokers' files soon after an erasure"
        yield RequiredAcl("topic", names.erasures, everything, "erasures")
        yield RequiredAcl("topic", names.segments, ("Write",), cleaning)
        altered = [names.history(one.id) for one in erased]
        altered += [names.views, names.segments, names.jobs, names.runs]
        recalls = (one for p in erased for one in p.definitions.values() if one.type == RECALL)
        if _any_has_changes(version for one in recalls for version in one.versions):
            yield RequiredAcl("topic", changes, ("Write", "DescribeConfigs"), cleaning)
            altered.append(changes)
        for name in altered:
            yield RequiredAcl("topic", name, ("AlterConfigs",), cleaning, is_optional=True)


def _any_has_changes(versions: Iterable[Version]) -> bool:
    sources = (version.source for version in versions)
    return any("changes" in one and parse_recall(one, stored=True).changes for one in sources)
