"""Real service processes on a real broker, under a topic prefix of their own."""

import os
import re
import subprocess
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path

import httpx
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient

from playfold.cli.local.dev_stack import Service
from playfold.platform.kafka import Cluster
from playfold.platform.settings import Settings
from tests.harness.models import ModelServer
from tests.harness.playbook import Playbook

_DESTROYING = ("PATCH", "DELETE")


def local_token():
    """The one that a gateway with no tokens file has made, or "" if none has."""
    file = Path(os.environ["XDG_STATE_HOME"], "playfold", "local-token")
    return file.read_text().strip() if file.exists() else ""


class LocalOwner(httpx.Auth):
    """Adds the local token to a request that needs it and has none. `auth=None` turns it off."""

    requires_response_body = True

    def auth_flow(self, request):
        part = request.url.path.split("/")[4:5]
        needed = part in (["bots"], ["erasures"]) or (not part and request.method in _DESTROYING)
        if not needed or "Authorization" in request.headers or not local_token():
            yield request
            return
        request.headers["Authorization"] = f"Bearer {local_token()}"
        reply = yield request
        # Tests of upgrades run the release that had no local token.
        if reply.status_code == 401 and "Send the request without a token" in reply.text:
            del request.headers["Authorization"]
            yield request


class Deployment:
    def __init__(self, bootstrap, logs, **settings):
        self.bootstrap = bootstrap
        self.prefix = settings.get("topic_prefix", f"t{uuid.uuid4().hex[:8]}.")
        self.logs = logs / self.prefix
        settings = {"bootstrap": bootstrap, "topic_prefix": self.prefix, **settings}
        settings.setdefault("views_partitions", 2)
        settings.setdefault("jobs_partitions", 2)
        self.env = {f"PLAYFOLD_{name.upper()}": str(value) for name, value in settings.items()}
        self.services = {"gateway": [], "folder": [], "query": []}
        self.models = None
        self._closing = ExitStack()
        auth = None if "tokens_file" in settings else LocalOwner()
        self.http = httpx.Client(timeout=90, trust_env=False, auth=auth)
        self.connect_admin()

    def connect_admin(self):
        self.admin = AdminClient({"bootstrap.servers": self.bootstrap, "log_level": 0})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for services in self.services.values():
            for service in services:
                service.kill()
        self.http.close()
        self._closing.close()
        for log in self.logs.glob("*.log"):
            assert not re.search("Traceback|Fatal Python error", log.read_text()), log.read_text()

    def launch(self, kind, port=None, bootstrap=None):
        env = self.env | ({"PLAYFOLD_BOOTSTRAP": bootstrap} if bootstrap else {})
        if kind == "runner":  # It never has any provider but this deployment's own.
            self.models = self.models or self._closing.enter_context(ModelServer())
            env = self.models.environment | env
        self.services.setdefault(kind, []).append(Service(kind, self.logs, env, port))
        return self.services[kind][-1]

    def start(self, *kinds):
        started = [self.launch(kind) for kind in kinds]
        for service in started:
            service.wait_until_ready()
        return started

    def stop(self, kind, *, kill=False):
        service = self.services[kind].pop(0)
        service.kill() if kill else service.stop()
        return service

    @property
    def gateway(self):
        return self.services["gateway"][0].url

    @property
    def query(self):
        return (self.services["query"] or self.services["gateway"])[0].url

    def playbook(self, id, **fields):
        reply = self.http.post(f"{self.gateway}/v1/playbooks", json={"playbook": id, **fields})
        assert reply.status_code == 201, reply.text
        return Playbook(self, id, reply.json()["topic"])

    def cluster(self):
        """Playfold's own client of Kafka, for a test that runs part of a service in process."""
        return Cluster(Settings(bootstrap=self.bootstrap, topic_prefix=self.prefix))

    def producer(self, **config):
        defaults = {"bootstrap.servers": self.bootstrap, "message.max.bytes": 4 << 20}
        # A topic that it made would have the wrong settings, for every test that shares services.
        defaults["allow.auto.create.topics"] = False
        # Else a batch that is retried, as a new topic's first may be, lands after the next one.
        if not config.keys() & {"enable.idempotence", "transactional.id"}:
            defaults["max.in.flight.requests.per.connection"] = 1
        return Producer(defaults | config)

    def cli(self, *arguments, **options):
        return cli(*arguments, env={"PLAYFOLD_URL": self.gateway}, **options)


def cli(*arguments, env=None, **options):
    """Runs the `playfold` command, which must never show a traceback."""
    done = subprocess.run(
        [sys.executable, "-m", "playfold", *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done
