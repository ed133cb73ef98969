"""Reports how long a bot's deleted text can stay on a cluster that lacks the needed settings."""

from collections.abc import Collection, Mapping

from playfold.cli.doctor.report import Finding, Remedies, Report
from playfold.platform.kafka.topic_settings import COMPACTION_LAG
from playfold.platform.kafka.topics import TopicSpec
from playfold.platform.settings import MAX_ERASURE_SECONDS

_COSTS = {
    "file.delete.delay.ms": "a file with erased texts is removed that long after its compaction",
    "compression.type": "searching the brokers' files cannot show that a text is gone",
}


def explain_erasure(
    texts: TopicSpec,
    actual: Mapping[str, str],
    refused: Collection[str],
    remedies: Remedies,
    report: Report,
    *,
    used: bool,
) -> None:
    """Reports the settings of the texts topic that are `refused`, or that brokers do not have.

    If compaction has no deadline at all, the only remedy is another cluster. That is only a note
    until the topic is `used`, so that a deployment without bots can have a clean report.
    """
    name, wanted = texts.name, texts.config
    for key, cost in _COSTS.items():
        if key in refused:
            report.notes.append(
                f"The cluster refuses {key}={wanted[key]} on {name}. It has {actual[key]}, "
                f"so {cost}."
            )
    lag = actual.get(COMPACTION_LAG)
    if lag is None:
        cause = f"The cluster does not report {COMPACTION_LAG}"
    elif COMPACTION_LAG in refused and int(lag) > int(wanted[COMPACTION_LAG]):
        cause = f"The cluster refuses {COMPACTION_LAG}={wanted[COMPACTION_LAG]}"
    else:
        return
    if lag and (seconds := -(-int(lag) // 1000)) <= MAX_ERASURE_SECONDS:
        detail = (
            f"{cause}, so a deleted text can stay on the brokers for {seconds} seconds, which is "
            "longer than PLAYFOLD_ERASURE_SECONDS."
        )
        remedy = f"export PLAYFOLD_ERASURE_SECONDS={seconds}"
        report.findings.append(Finding("erasure", name, detail, remedy))
        return
    detail = f"{cause}, so a bot's deleted text can stay on the brokers with no deadline."
    if used:
        detail += " Only a cluster that takes that setting gives it one."
        remedy = remedies.configure(name, COMPACTION_LAG, wanted[COMPACTION_LAG])
        report.findings.append(Finding("erasure", name, detail, remedy))
    else:
        report.notes.append(f"{detail} Nothing has been written to {name} yet.")
