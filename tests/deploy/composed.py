"""docker-compose.yml without Docker: its commands as processes on this machine.

Commands and settings run as written, except that addresses become free loopback ports, and
mounts become folders.
"""

import json
import os
import re
import subprocess
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path

import httpx

from playfold.platform.children import LOOPBACK, Child, free_port
from tests.deploy.programs import DEPLOY, output_of
from tests.harness.deployment import cli
from tests.harness.models import ModelServer
from tests.harness.playbook import ok
from tests.harness.waiting import eventually
from tests.paths import CHECKOUT

SERVICES = ("gateway", "query", "folder", "runner")
PROCESSES = (*SERVICES, "sources", "ingest")


def component_of(name):
    return "ingest" if name == "sources" else name


def compose_file(**variables):
    arguments = ["--file", CHECKOUT / "docker-compose.yml", "--env-file", os.devnull, "--profile=*"]
    return json.loads(
        output_of("docker-compose", *arguments, "config", "--format=json", env=variables)
    )


def image_environment():
    last_stage = (DEPLOY / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    declared = dict(re.findall(r"^ENV (\w+)=(\S+)$", last_stage, re.MULTILINE))
    return declared | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}


class Composed(ExitStack):
    def __init__(self, bootstrap, folder):
        super().__init__()
        self.folder = folder
        # Other tests share the broker.
        prefix = f"t{uuid.uuid4().hex[:8]}."
        self.bootstrap, self.topic = bootstrap, f"{prefix}orders"
        self.models = self.enter_context(ModelServer())
        ingested = {"INGEST_PLAYBOOK": "depot", "INGEST_TOPIC": self.topic, "INGEST_TYPE": "pick"}
        variables = {"PLAYFOLD_TOPIC_PREFIX": prefix, **ingested, **self.models.environment}
        self.services = compose_file(**variables)["services"]
        self.children = {}
        self.http = self.enter_context(httpx.Client(timeout=60, trust_env=False))

        # Only what a container really listens on is mapped, so a wrong name or port finds nothing.
        listeners = self.services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
        self.addresses = {re.search(r"kafka:\d+", listeners)[0]: bootstrap}
        self.ports = {}
        for name in (*PROCESSES, "prometheus"):
            command = " ".join(self.services[name]["command"])
            listened = re.findall(r"(?:0\.0\.0\.0:|--port |--metrics-port )(\d+)", command)
            self.ports[name] = {inside: free_port() for inside in listened}
            for inside, here in self.ports[name].items():
                self.addresses[f"{name}:{inside}"] = f"{LOOPBACK}:{here}"

    def url(self, name, port=None):
        """Of one of the container's ports, by default its first."""
        ports = self.ports[name]
        return f"http://{LOOPBACK}:{ports[str(port or next(iter(ports)))]}"

    def mounts(self, name):
        """Where each of a container's mounts is on this machine."""
        service = self.services[name]
        volumes = service.get("volumes", [])
        binds = {v["target"]: Path(v["source"]) for v in volumes if v["type"] == "bind"}
        folders = {v["target"]: self.folder / v["source"] for v in volumes if v["type"] != "bind"}
        for entry in service.get("tmpfs", []):
            target = entry.partition(":")[0]
            folders[target] = self.folder / name / target.lstrip("/")
        for folder in folders.values():
            folder.mkdir(parents=True, exist_ok=True)
        return binds | folders

    def mapped(self, name, text):
        """What a word of the named container's command or settings means on this machine."""
        option, equals, value = text.rpartition("=")
        if value.startswith("/"):
            for target, source in self.mounts(name).items():
                if Path(value).is_relative_to(target):
                    return f"{option}{equals}{source / Path(value).relative_to(target)}"
            raise AssertionError(f"{name} uses {value}, which none of its mounts holds")
        for inside, here in self.addresses.items():
            if inside in text:
                return re.sub(rf"{inside}\b", here, text)
        for inside, here in self.ports.get(name, {}).items():
            text = re.sub(rf"\b{inside}\b", str(here), text)
        return text.replace("0.0.0.0", LOOPBACK)

    def environment(self, name):
        settings = image_environment() | self.services[name]["environment"]
        return {
            key: value if key == "PATH" else self.mapped(name, value)
            for key, value in settings.items()
            if value is not None
        }

    def command(self, name, words=None):
        return [self.mapped(name, word) for word in words or self.services[name]["command"]]

    def run(self, name, *words):
        """As `docker compose run` does."""
        return subprocess.run(
            self.command(name, words), env=self.environment(name), capture_output=True, text=True
        )

    def start(self, name, command, environment=None):
        self.children[name] = Child(name, command, self.folder / f"{name}.log", environment)
        self.callback(self.children[name].kill)

    def healthy(self, name):
        self.children[name].check()
        kind, *words = self.services[name]["healthcheck"]["test"]
        assert kind == "CMD"
        return self.run(name, *words).returncode == 0

    def up(self):
        setup = self.run("setup")
        assert setup.returncode == 0, setup.stderr
        for name in SERVICES:
            self.launch(name)
        for name in SERVICES:
            self.wait_until_healthy(name)

    def launch(self, name):
        # The loopback provider must not be reached through this machine's proxy.
        self.start(name, self.command(name), self.environment(name) | {"no_proxy": LOOPBACK})

    def wait_until_healthy(self, name):
        eventually(lambda: self.healthy(name), seconds=120)

    def ask(self, method, route, body=None):
        """The gateway, with the owner's token."""
        owner = {"Authorization": f"Bearer {self.read('setup', '/secrets/owner/token')}"}
        url = f"{self.url('gateway')}/v1/playbooks{route}"
        return ok(self.http.request(method, url, json=body, headers=owner))

    def read(self, name, path):
        return Path(self.mapped(name, path)).read_text()

    def playfold(self, *arguments, **options):
        """The command line on the host, with the owner's token."""
        token = self.read("setup", "/secrets/owner/token")
        env = {"PLAYFOLD_URL": self.url("gateway"), "PLAYFOLD_TOKEN": token}
        done = cli(*arguments, env=env, cwd=CHECKOUT, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout
