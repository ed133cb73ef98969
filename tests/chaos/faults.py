"""Ways to hurt a deployment. Each leaves it with as many processes as it had."""

import re
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import httpx
import psutil
from confluent_kafka import OFFSET_END, TopicPartition
from confluent_kafka.admin import OffsetSpec

from playfold.platform.kafka.membership import SESSION_SECONDS
from tests.harness.playbook import ok, patiently
from tests.harness.topics import configure
from tests.harness.waiting import eventually


class Faults:
    def __init__(self, kafka, deployment, playbooks, copying, traffic, far, caches, rng):
        """`far` has the services that reach the brokers over the link that can be cut."""
        self.kafka = kafka
        self.deployment = deployment
        self.playbooks = playbooks
        self.copying = copying
        self.traffic = traffic
        self.far = set(far)
        self.caches = caches
        self.rng = rng
        self.takeovers = []
        self.handovers = []
        self.kinds = [
            self.kill_folder,
            self.stop_folder,
            self.kill_while_sealing,
            self.lose_segments,
            self.cut_off,
            self.kill_runner,
            self.kill_broker,
            self.freeze_folder,
            self.kill_gateway,
            self.kill_query,
            self.kill_ingest,
            self.kill_sandbox,
            self.force_compaction,
            self.delete_caches,
            self.restart_in_turn,
        ]

    def kill_folder(self):
        self.takeovers.append(self._time_without(self._busy_folder(), signal.SIGKILL))

    def stop_folder(self):
        self.handovers.append(self._time_without(self._busy_folder(), signal.SIGTERM))

    def kill_while_sealing(self):
        """As soon as a folder has stored a segment of the burst, and so has more to store."""
        playbook = self.rng.choice(self.playbooks)
        victim = self._busy_folder(playbook)

        def stored():
            return re.search(r"\nplayfold_segment_bytes_total\S* (\S+)", self._metrics(victim))[1]

        before = stored()
        with ThreadPoolExecutor(1) as pool:
            burst = pool.submit(self.traffic.burst, playbook, self.rng)
            eventually(stored, before.__ne__, 120)
            victim.kill()
            burst.result()
        self._replace("folder", victim)

    def lose_segments(self):
        """Rebuilds then seal them again, and a folder that takes over needs them.

        The first partition is spared, since it has the only copy of a history that was erased from.
        """
        topic = f"{self.deployment.prefix}segments"
        configure(self.deployment.admin, topic, {"cleanup.policy": "compact,delete"})
        ends = [TopicPartition(topic, partition, OFFSET_END) for partition in (1, 2)]

        def emptied():
            self.deployment.connect_admin()
            return not any(
                f.exception() for f in self.deployment.admin.delete_records(ends).values()
            )

        eventually(emptied)
        configure(self.deployment.admin, topic, {"cleanup.policy": "compact"})
        self._kill("folder")

    def cut_off(self):
        """A service of each kind loses the brokers, and so the others, past every time-out."""
        with self.kafka.cut():
            time.sleep(SESSION_SECONDS + self.rng.uniform(4, 8))  # The fault is its duration.
            for playbook in self.playbooks:  # The rest go on without them.
                self._wait_for_progress(playbook, self._end(playbook.topic))
        for service in self.far:
            service.wait_until_ready()

    def kill_runner(self):
        self._kill("runner")

    def freeze_folder(self):
        victim = self._busy_folder()
        victim.process.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_SECONDS + self.rng.uniform(2, 6))  # The fault is its duration.
        victim.process.send_signal(signal.SIGCONT)

    def kill_broker(self):
        # A replica that is away for longer than tombstones stay keeps the keys that they removed.
        views = f"{self.deployment.prefix}views"
        configure(self.deployment.admin, views, {"delete.retention.ms": "3600000"})
        node = self.rng.choice(list(self.kafka.nodes))
        self.kafka.nodes[node].kill()
        self.wait_until_current()  # No service may wait for it to come back.
        self.kafka.start_node(node)
        self.kafka.wait_until_ready()
        eventually(self._in_sync, seconds=180)

    def kill_gateway(self):
        self._kill("gateway")

    def kill_query(self):
        self._kill("query")

    def kill_ingest(self):
        self.copying.kill_and_replace()

    def kill_sandbox(self):
        def sandboxes():
            folders = [psutil.Process(f.process.pid) for f in self.deployment.services["folder"]]
            with suppress(psutil.Error):
                return [
                    c for f in folders for c in f.children(recursive=True) if c.name() == "deno"
                ]

        for sandbox in self.rng.choices(eventually(sandboxes), k=3):
            with suppress(psutil.NoSuchProcess):
                sandbox.kill()

    def delete_caches(self):
        for cache in self.caches.iterdir():
            shutil.rmtree(cache, ignore_errors=True)
        self._kill("query")  # The others go on with files that are gone, and this one without.

    def force_compaction(self):
        """Until the cleaner has passed what the views topic holds now; then a replica restores.

        The replica was stopped before, so it resumes from its cache over what has been removed.
        """
        topic = f"{self.deployment.prefix}views"
        eager = {
            "segment.ms": "1000",
            "min.cleanable.dirty.ratio": "0",
            "delete.retention.ms": "5000",
        }
        configure(self.deployment.admin, topic, eager)
        victim = self.rng.choice(self.deployment.services["query"])
        victim.stop()
        end = self._end(topic)

        def cleaned():
            files = self.kafka.folder.glob("*/data/cleaner-offset-checkpoint")
            lines = "".join(file.read_text() for file in files)
            return max(map(int, re.findall(rf"{re.escape(topic)} 0 (\d+)", lines)), default=0)

        eventually(cleaned, end.__le__, 120)
        self._replace("query", victim)

    def restart_in_turn(self):
        for kind, services in self.deployment.services.items():
            for service in list(services):
                service.stop()
                status = service.process.returncode
                assert status == 0, f"{kind} gave {status}: {service.log.read_text()[-8000:]}"
                self._replace(kind, service)

    def wait_until_current(self):
        """Until every playbook answers as of now. Traffic goes on, so the position is fixed."""
        for playbook in self.playbooks:
            ask = partial(playbook.ask, "keyed", key=0, _after=self._end(playbook.topic))
            ok(patiently(ask, 120))

    def _kill(self, kind):
        victim = self.rng.choice(self.deployment.services[kind])
        victim.kill()
        self._replace(kind, victim)

    def _replace(self, kind, service):
        services, bootstrap = self.deployment.services[kind], None
        if service in self.far:
            self.far.remove(service)
            bootstrap = self.kafka.far_bootstrap
        services.remove(service)
        self.deployment.launch(kind, bootstrap=bootstrap).wait_until_ready()
        if bootstrap:
            self.far.add(services[-1])

    def _time_without(self, victim, number):
        """How long it is until every playbook has folded something newer than the signal."""
        victim.process.send_signal(number)
        began = time.monotonic()
        # What a stopping folder still folds does not count.
        eventually(lambda: not self._metrics(victim))
        ends = [self._end(playbook.topic) for playbook in self.playbooks]
        for playbook, end in zip(self.playbooks, ends, strict=True):
            self._wait_for_progress(playbook, end)
        seconds = time.monotonic() - began
        victim.stop()
        self._replace("folder", victim)
        return seconds

    def _wait_for_progress(self, playbook, end):
        near = next(one for one in self.deployment.services["query"] if one not in self.far)
        url = playbook.url("/views/keys", near.url)
        eventually(lambda: self.deployment.http.get(url).json()["position"], end.__lt__, 120)

    def _busy_folder(self, playbook=None):
        """One that folds this playbook or any, once the group has settled."""
        series = f'playbook="{playbook.id if playbook else "book"}'

        def busy():
            pages = {folder: self._metrics(folder) for folder in self.deployment.services["folder"]}
            owned = re.findall(r"\nplayfold_folder_partitions\S* (\S+)", "".join(pages.values()))
            return owned == ["1.0"] * 3 and [f for f, page in pages.items() if series in page]

        return self.rng.choice(eventually(busy, seconds=120))

    def _metrics(self, service):
        with suppress(httpx.TransportError):
            return self.deployment.http.get(f"{service.url}/metrics").text
        return ""

    def _end(self, topic):
        def ask():
            latest = {TopicPartition(topic, 0): OffsetSpec.latest()}
            (reply,) = self.deployment.admin.list_offsets(latest, request_timeout=5).values()
            end = -1 if reply.exception() else reply.result().offset
            if end < 0:  # The client would go on asking a leader that has moved.
                self.deployment.connect_admin()
            return end

        return eventually(ask, lambda end: end >= 0)

    def _in_sync(self):
        topics = self.deployment.admin.list_topics(timeout=30).topics.values()
        return all(len(p.isrs) == len(p.replicas) for t in topics for p in t.partitions.values())
