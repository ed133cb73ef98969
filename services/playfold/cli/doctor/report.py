"""The report that `playfold doctor` prints, and the shell commands that it suggests."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from playfold.cli.doctor.needs import RequiredAcl
from playfold.platform.settings import Settings

_IAM_ACTIONS = {
    ("topic", "Describe"): "DescribeTopic",
    ("topic", "Read"): "DescribeTopic ReadData",
    ("topic", "Write"): "DescribeTopic WriteData",
    ("topic", "Create"): "CreateTopic",
    ("topic", "DescribeConfigs"): "DescribeTopicDynamicConfiguration",
    ("topic", "AlterConfigs"): "DescribeTopicDynamicConfiguration AlterTopicDynamicConfiguration",
    ("topic", "Delete"): "DescribeTopic DeleteTopic",
    ("group", "Describe"): "DescribeGroup",
    ("group", "Read"): "DescribeGroup AlterGroup",
    ("transactional-id", "Write"): "DescribeTransactionalId AlterTransactionalId",
}


@dataclass(frozen=True, slots=True)
class Finding:
    kind: str
    subject: str
    detail: str
    remedy: str
    """Shell commands, one on each line."""


@dataclass(slots=True)
class Report:
    service: str
    bootstrap: str
    brokers: int = 0
    topics: int = 0
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What is worth knowing, and needs no remedy."""
    unchecked: list[str] = field(default_factory=list)


class Remedies:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def grant(self, need: RequiredAcl, operations: Iterable[str]) -> str:
        if self._settings.msk_iam_region:  # Kafka's ACLs do not apply to IAM's principals.
            actions = (a for op in operations for a in _IAM_ACTIONS[need.resource, op].split())
            allowed = ", ".join(f"kafka-cluster:{action}" for action in dict.fromkeys(actions))
            return f"# In the IAM policy, allow {allowed} on the {need.resource} {need.name}"
        user = self._settings.librdkafka.get("sasl.username", "PRINCIPAL")
        words = ["--add", "--allow-principal", f"User:{user}"]
        for operation in operations:
            words += ["--operation", operation]
        words += [f"--{need.resource}", need.name.removesuffix("*")]
        if need.name.endswith("*"):
            words += ["--resource-pattern-type", "prefixed"]
        return self._tool("acls", *words)

    def list_permissions(self, topic: str) -> str:
        return self._tool("acls", "--list", "--topic", topic, "--resource-pattern-type", "match")

    def configure(self, topic: str, key: str, value: str) -> str:
        return self._tool("configs", "--alter", "--topic", topic, "--add-config", f"{key}={value}")

    def create(self, topic: str, partitions: int, config: Mapping[str, str], brokers: int) -> str:
        replicas = self._settings.replication_factor or min(3, brokers)
        words = ["--partitions", str(partitions), "--replication-factor", str(replicas)]
        for key, value in {**config, "min.insync.replicas": min(2, replicas)}.items():
            words += ["--config", f"{key}={value}"]
        return self._tool("topics", "--create", "--topic", topic, *words)

    def widen(self, topic: str, partitions: int) -> str:
        return self._tool("topics", "--alter", "--topic", topic, "--partitions", str(partitions))

    def list_topics(self) -> str:
        return self._tool("topics", "--list")

    def describe(self, topic: str) -> str:
        return self._tool("topics", "--describe", "--topic", topic)

    def reach(self) -> str:
        return self._tool("broker-api-versions")

    def _tool(self, name: str, *words: str) -> str:
        command = [f"kafka-{name}.sh", "--bootstrap-server", self._settings.bootstrap]
        protocol = self._settings.librdkafka.get("security.protocol", "plaintext")
        if self._settings.msk_iam_region or protocol.lower() != "plaintext":
            command += ["--command-config", "admin.properties"]
        return shlex.join([*command, *words])
