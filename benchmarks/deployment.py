"""Playfold's services on topics of their own, used over HTTP as any client would."""

import time
import uuid
from collections.abc import Iterable
from concurrent.futures import wait
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

import httpx
from confluent_kafka.admin import AdminClient
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.events import Event, Mode, Publisher
from benchmarks.footprint import cpu_seconds
from benchmarks.plan import Failed, Plan
from playfold.cli.local.dev_stack import Service

PATIENCE_SECONDS = 600
CACHE = "cache"
# Polling often takes processor time from the folder, and polling seldom adds to the time measured.
_POLL_SECONDS = 0.05
# How long to wait for a view that is marked stale, before concluding that its folder has failed.
_SILENCE_SECONDS = 15
_AT_REST_CORES, _REST_SECONDS = 0.2, 0.5
_serial = count()


class Deployment:
    """Starts a gateway and a folder. Leaving stops every service, and deletes the topics."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.prefix = f"bench-{uuid.uuid4().hex[:8]}."
        self.services: dict[str, Service] = {}
        self.admin = AdminClient(
            {"bootstrap.servers": plan.bootstrap, "enable.metrics.push": False, "log_level": 0}
        )
        self._http = httpx.Client(trust_env=False, timeout=120)

    def __enter__(self) -> Self:
        try:
            self.start("gateway", "folder")
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        # The peers' changelogs have the prefix in their names too.
        if topics := [t for t in self.admin.list_topics(timeout=30).topics if self.prefix in t]:
            wait(self.admin.delete_topics(topics).values())

    def start(self, *names: str, cache: str = CACHE) -> None:
        """Starts the services, and waits until they are ready."""
        for service in [self.launch(name, cache) for name in names]:
            service.wait_until_ready()

    def launch(self, name: str, cache: str) -> Service:
        """Starts a service without waiting for it, and first stops the one that it replaces.

        `cache` names its cache directory, within the plan's scratch directory.
        """
        env = {
            "PLAYFOLD_BOOTSTRAP": self.plan.bootstrap,
            "PLAYFOLD_TOPIC_PREFIX": self.prefix,
            "XDG_CACHE_HOME": str(self.plan.scratch / cache),  # So that no keys are left behind.
        }
        if name in self.services:
            self.services[name].stop()
        self.services[name] = Service(name, self.plan.scratch / self.prefix, env)
        return self.services[name]

    def settle(self) -> None:
        """Waits until the services are idle, so that deleting a view slows no measurement."""
        deadline, used = time.monotonic() + PATIENCE_SECONDS, -1.0
        while time.monotonic() < deadline:
            before, used = used, sum(map(cpu_seconds, self.services.values()))
            if used - before < _AT_REST_CORES * _REST_SECONDS:
                return
            time.sleep(_REST_SECONDS)
        raise Failed("The services are still busy, long after their view was retired.")

    def metrics(self, service: Service) -> dict[str, float]:
        """The first series of each metric that has one."""
        families = text_string_to_metric_families(self._http.get(f"{service.url}/metrics").text)
        return {family.name: family.samples[0].value for family in families if family.samples}

    def segment_bytes(self) -> float:
        """How much the folder has stored as segments."""
        return self.metrics(self.services["folder"])["playfold_segment_bytes"]

    def playbook(self, id: str) -> "Playbook":
        return Playbook(self, id, self.ask("POST", "", json={"playbook": id})["topic"])

    def ask(self, method: str, path: str, **request: Any) -> Any:
        for service in self.services.values():
            service.check()
        url = f"{self.services['gateway'].url}/v1/playbooks{path}"
        reply = self._http.request(method, url, **request)
        if not reply.is_success:
            raise Failed(f"{method} {url} was answered {reply.status_code}: {reply.text}")
        return reply.json()

    def _stop(self) -> None:
        self._http.close()
        for service in self.services.values():
            service.stop()


@dataclass(frozen=True)
class Playbook:
    deployment: Deployment
    id: str
    topic: str

    def publish(self, events: Iterable[Event], mode: Mode = Mode.STRUCTURED) -> None:
        Publisher(self.deployment.plan.bootstrap).send_all(self.topic, events, mode)

    def save(self, source: str) -> str:
        """Saves a function and returns its name. The source is made unique, to defeat caches."""
        name = f"view-{next(_serial)}"
        new = {"name": name, "source": f"{source}\n// {name}\n"}
        self._ask("POST", "definitions/recall", json=new)
        return name

    def rebuild(self, source: str, folded: int) -> tuple[str, float]:
        """Returns the function's name, and the seconds from its save until its view is live."""
        name = self.save(source)
        began = time.perf_counter()
        standing = self.wait_until(name, "live")
        seconds = time.perf_counter() - began
        require_folded(standing, folded)
        return name, seconds

    def wait_until(self, name: str, state: str) -> dict[str, Any]:
        began = time.monotonic()
        while (standing := self._ask("GET", f"views/{name}"))["state"] != state:
            abandoned = standing["stale"] and time.monotonic() > began + _SILENCE_SECONDS
            late = time.monotonic() > began + PATIENCE_SECONDS
            if standing["state"] in ("stalled", "live") or abandoned or late:
                log = self.deployment.services["folder"].log.read_text()[-3000:]
                raise Failed(f"The view is not {state}: {standing}\nThe folder's log ends:\n{log}")
            time.sleep(_POLL_SECONDS)
        return standing

    def standings(self) -> list[dict[str, Any]]:
        return self._ask("GET", "views")["items"]

    def answer(self, name: str, **input: Any) -> Any:
        return self._ask("GET", f"views/{name}/answer", params=input)

    def view_at(self, source: str, position: int) -> Any:
        return self._ask("POST", "try", json={"source": source, "until": position})["view"]

    def retire(self, name: str) -> None:
        self._ask("POST", f"definitions/recall/{name}/retire")

    def _ask(self, method: str, path: str, **request: Any) -> Any:
        return self.deployment.ask(method, f"/{self.id}/{path}", **request)


def require_folded(standing: dict[str, Any], events: int) -> None:
    if standing["folded"] != events:
        raise Failed(f"The view folded {standing['folded']:,} events, and not {events:,}.")
