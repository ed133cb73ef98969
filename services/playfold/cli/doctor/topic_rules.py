"""Finds what is wrong with a topic, from its metadata and configuration."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from playfold.cli.doctor.report import Finding, Remedies
from playfold.engine.catalog.model import Playbook
from playfold.platform.kafka.probes import Topic
from playfold.platform.kafka.topic_settings import IN_SYNC, differing, unreported

# Each setting's kind of finding, and what another value costs.
_HARM = {
    "cleanup.policy": ("compaction", "so records that are needed can be removed"),
    "retention.ms": ("retention", "so records are deleted as they age"),
    "retention.bytes": ("retention", "so records are deleted as it grows"),
    "max.message.bytes": ("message_limit", "so it does not take what the services may send"),
    "message.timestamp.type": ("timestamps", "so producers' clocks date the records"),
    "max.compaction.lag.ms": ("erasure", "so deleted texts outlast PLAYFOLD_ERASURE_SECONDS"),
    "file.delete.delay.ms": ("erasure", "so erased texts stay on the brokers' disks for longer"),
    "compression.type": ("erasure", "so searching the brokers' files cannot show a text is gone"),
    "min.insync.replicas": ("durability", "so one broker's loss can lose acknowledged records"),
    "unclean.leader.election.enable": ("durability", "so a replica that lacks records may lead"),
}
_CLEAN_ELECTIONS = {"unclean.leader.election.enable": "false"}


def wrong_settings(
    name: str,
    topic: Topic,
    actual: Mapping[str, str],
    wanted: Mapping[str, str],
    remedies: Remedies,
    refused: Collection[str],
) -> Iterator[Finding]:
    """Leaves out the settings that the cluster has `refused`, which need another remedy."""
    wrong = differing({**wanted, **_CLEAN_ELECTIONS}, actual, topic.replicas)
    for key in _HARM:
        if key in wrong and key not in refused:
            kind, harm = _harm(key, actual[key], {**wanted, **wrong})
            detail = f"It has {key}={actual[key]}, {harm}. It needs {wrong[key]}."
            yield Finding(kind, name, detail, remedies.configure(name, key, wrong[key]))
    least = int(actual.get(IN_SYNC, 2))
    if topic.in_sync < min(least, topic.replicas):
        detail = (
            f"A partition has {topic.in_sync} of its {topic.replicas} replicas in sync, too few "
            "to take writes. Find the brokers that are down, and start them."
        )
        yield Finding("unavailable", name, detail, remedies.describe(name))


def unchecked_settings(actual: Mapping[str, str], wanted: Mapping[str, str]) -> list[str]:
    """The settings that `wrong_settings` would check, if the brokers reported them."""
    return unreported({**wanted, IN_SYNC: "2", **_CLEAN_ELECTIONS}, actual)


def _harm(key: str, actual: str, wanted: Mapping[str, str]) -> tuple[str, str]:
    kind, harm = _HARM[key]
    if key == "cleanup.policy" and "max.compaction.lag.ms" in wanted and "compact" not in actual:
        return "erasure", "so deleted texts are never compacted away, and the others can expire"
    # A value on the safe side does no harm, but a service still tries to change it when it starts.
    if wanted[key].isdecimal() and kind != "durability":
        higher = actual == "-1" or int(actual) > int(wanted[key])
        if higher != (kind == "erasure"):
            harm = f"which a service that adopts the topic has to {'lower' if higher else 'raise'}"
    return kind, harm


def unordered(name: str, topic: Topic, way_out: str, remedy: str) -> Iterator[Finding]:
    if topic.partitions > 1:
        detail = f"It has {topic.partitions} partitions, so its records have no order."
        yield Finding("partitions", name, f"{detail} {way_out}", remedy)


def rebuilds(playbook: Playbook, views: Iterable[str]) -> str:
    return "\n".join(f"playfold rebuild {playbook.id} {view} --from-earliest" for view in views)


def losses(name: str, topic: Topic, start: int, playbook: Playbook) -> Iterator[Finding]:
    """Reports a missing, recreated or trimmed history, until its views are rebuilt to accept it."""
    origins = {build.name: build.origin for build in playbook.builds()}
    ids = {view: origin.history_id for view, origin in origins.items()}
    recreated = [view for view, id in ids.items() if id != topic.id]
    trimmed = [view for view, origin in origins.items() if origin.start < start]
    accept = "Import an export of the playbook, or accept the loss and fold what is left."
    if not topic.exists:
        kind, loss, views = "missing", "It does not exist.", list(origins)
    elif recreated:
        kind, loss, views = "recreated", "It was deleted and created again.", recreated
    else:
        kind, loss, views = "trimmed", f"Its records before offset {start} are gone.", trimmed
    if views:
        yield Finding(kind, name, f"{loss} {accept}", rebuilds(playbook, views))
    elif start and not origins:
        detail = f"{loss} A view that is saved will stall until it is told to accept that."
        yield Finding(kind, name, detail, f"playfold rebuild {playbook.id} NAME --from-earliest")
