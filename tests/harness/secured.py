"""A local broker with SCRAM over TLS and the standard authorizer, and deployments on it."""

import datetime
import ipaddress
import re
import secrets
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import KafkaException
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from playfold.cli.local.broker import LocalKafka
from playfold.cli.local.dev_stack import Service
from playfold.platform.children import LOOPBACK, free_port
from tests.harness.deployment import Deployment
from tests.harness.models import ModelServer
from tests.harness.waiting import eventually
from tests.paths import CHECKOUT

MANUAL = CHECKOUT / "docs/operations/kafka.md"
_RESOURCES = {
    "topic": ResourceType.TOPIC,
    "group": ResourceType.GROUP,
    "transactional-id": ResourceType.TRANSACTIONAL_ID,
}


class Acl(NamedTuple):
    resource: str
    name: str
    operation: str


def documented_acls(principal, prefix="playfold.", playbook="<id>", topic="<topic>", page=MANUAL):
    own = partial(re.sub, r"^playfold\.", prefix)
    rows = re.findall(rf"^\| {principal} \| (\S+) \| `(\S+)` \| (.+) \|$", page.read_text(), re.M)
    return [
        Acl(resource, own(name).replace("<id>", playbook).replace("<topic>", topic), operation)
        for resource, name, operations in rows
        for operation in operations.split(", ")
    ]


class SecuredKafka(NamedTuple):
    bootstrap: str
    certificate: Path
    inside: str
    """The listener that the broker itself uses, where the tests administer it."""


@contextmanager
def secured_kafka(folder, more=None):
    """`more` adds to the broker's properties, or replaces some."""
    inside, outside, controller = (f"{LOOPBACK}:{free_port()}" for _ in range(3))
    key, certificate = _self_signed()
    (folder / "broker.pem").write_bytes(key + certificate)
    (folder / "ca.pem").write_bytes(certificate)
    listeners = f"PLAINTEXT://{inside},SASL_SSL://{outside}"
    properties = {
        "listeners": f"{listeners},CONTROLLER://{controller}",
        "advertised.listeners": listeners,
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT"
        ),
        "controller.quorum.voters": f"0@{controller}",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(folder / "broker.pem"),
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        **(more or {}),
    }
    with LocalKafka(folder, port=int(inside.split(":")[1]), properties=properties):
        yield SecuredKafka(outside, folder / "ca.pem", inside)


class SecuredDeployment(Deployment):
    """Its services reach only the secured listener, each as a user with the documented ACLs."""

    def __init__(self, kafka, logs, services, denied=(), **settings):
        """None of them is granted anything on the `denied` topics."""
        super().__init__(kafka.inside, logs, **settings)
        self.kafka = kafka
        self.password = secrets.token_hex(16)
        denied = [self.prefix + name for name in denied]
        for kind in services:
            self.enrol(
                kind, [a for a in documented_acls(kind, self.prefix) if a.name not in denied]
            )

    def enrol(self, user, acls):
        how = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        new = UserScramCredentialUpsertion(self.prefix + user, how, self.password.encode())
        self.admin.alter_user_scram_credentials([new])[new.user].result()
        self.grant(user, acls)
        eventually(lambda: self._signs_in(user))

    def grant(self, user, acls):
        bindings = [
            AclBinding(
                _RESOURCES[acl.resource],
                acl.name.removesuffix("*"),
                ResourcePatternType["PREFIXED" if acl.name.endswith("*") else "LITERAL"],
                f"User:{self.prefix}{user}",
                "*",
                AclOperation[re.sub("(?<=.)(?=[A-Z])", "_", acl.operation).upper()],
                AclPermissionType.ALLOW,
            )
            for acl in acls
        ]
        for made in self.admin.create_acls(bindings).values():
            made.result()

    def env_of(self, user):
        """The manual's settings, with this deployment's values."""
        env = dict(re.findall(r"^(PLAYFOLD_KAFKA_\w+)=(.*)$", MANUAL.read_text(), re.M))
        mine = {
            "PLAYFOLD_KAFKA_SSL_CA_LOCATION": str(self.kafka.certificate),
            "PLAYFOLD_KAFKA_SASL_USERNAME": self.prefix + user,
            "PLAYFOLD_KAFKA_SASL_PASSWORD": self.password,
        }
        assert mine.keys() <= env.keys()
        return self.env | env | mine | {"PLAYFOLD_BOOTSTRAP": self.kafka.bootstrap}

    def config_of(self, user):
        return {"bootstrap.servers": self.kafka.bootstrap, "log_level": 0} | {
            name.removeprefix("PLAYFOLD_KAFKA_").lower().replace("_", "."): value
            for name, value in self.env_of(user).items()
            if name.startswith("PLAYFOLD_KAFKA_")
        }

    def launch(self, kind, port=None):
        own = self.env_of(kind)
        if kind == "runner":
            self.models = self.models or self._closing.enter_context(ModelServer())
            own |= self.models.environment
        self.services.setdefault(kind, []).append(Service(kind, self.logs, own, port))
        return self.services[kind][-1]

    def _signs_in(self, user):
        try:
            return AdminClient(self.config_of(user)).list_topics(timeout=2)
        except KafkaException:
            return None


def _self_signed():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=broker"), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(LOOPBACK))])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(address, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    return private, certificate.public_bytes(pem)
