"""Checks that a Kafka principal has the ACLs that its service needs."""

from collections.abc import Mapping

from playfold.cli.doctor.needs import RequiredAcl
from playfold.cli.doctor.report import Finding, Remedies, Report
from playfold.platform.kafka.probes import Probes, Topic

# Completes a prefix to a name that can be probed. No service has such a transactional id.
_SAMPLE = "doctor"


def check_permissions(
    need: RequiredAcl,
    topics: Mapping[str, Topic],
    probes: Probes,
    remedies: Remedies,
    report: Report,
) -> None:
    sample = need.name.replace("*", _SAMPLE)
    if need.resource == "topic":
        prefix, star, _ = need.name.partition("*")
        covered = {
            n: t for n, t in topics.items() if n == prefix or (star and n.startswith(prefix))
        }
        covered = probes.topics([sample]) | covered
        verdicts = {op: _on_topics(op, sample, covered, probes) for op in need.operations}
    elif need.resource == "group":
        ask = {"Describe": probes.may_describe_group, "Read": probes.may_read_group}
        verdicts = {op: ask[op](sample) for op in need.operations}
    else:
        verdicts = dict.fromkeys(need.operations, probes.may_transact(sample))
    what = f"the {need.resource.replace('-', ' ')} {need.name}"
    if lacking := [op for op, verdict in verdicts.items() if verdict is False]:
        purpose = need.purpose and f" for {need.purpose}"
        detail = (
            f"The {report.service} needs {', '.join(lacking)} on {what}{purpose}, and is denied."
        )
        remedy = remedies.grant(need, lacking)
        if need.is_optional:
            report.notes.append(f"{detail} It works without. To grant it: {remedy}")
        else:
            report.findings.append(Finding("permission", need.name, detail, remedy))
    if unknown := [op for op, verdict in verdicts.items() if verdict is None]:
        report.unchecked.append(
            f"{', '.join(unknown)} on {what}: brokers tell that only of a topic that exists."
        )


def _on_topics(
    operation: str, sample: str, topics: Mapping[str, Topic], probes: Probes
) -> bool | None:
    if operation == "Create":
        return probes.may_create(sample)  # An ACL on the cluster allows it too.
    if operation == "DescribeConfigs" and not probes.may_read_settings(sample):
        return False
    if operation == "Describe":
        return all(topic.exists is not None for topic in topics.values())
    # Reading and writing imply describing, so a topic that cannot be described allows neither.
    known = [
        operation.upper() in topic.allowed
        for topic in topics.values()
        if topic.allowed is not None and (topic.exists or operation != "DescribeConfigs")
    ]
    return all(known) if known or operation == "DescribeConfigs" else None
