"""Steady workflow runs and changes to a bot, each repeated until it is acknowledged."""

import itertools
import json
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.chaos.requests import until_answered
from tests.harness.bots import Bot
from tests.harness.keyed import committed
from tests.harness.playbook import ok, workflow
from tests.harness.waiting import eventually

_EMIT = {"emit": {"event": {"with": {"source": "/flow", "type": "step", "data": "${ $data }"}}}}
FLOW = workflow(
    {"tell": _EMIT}, {"nap": {"wait": {"seconds": 3}}}, {"end": {"set": {"done": True}}}
)


class Agents:
    def __init__(self, deployment, seed):
        self._deployment = deployment
        self._playbook = deployment.playbook("agents")
        self._playbook.define("workflow", "flow", FLOW)
        self._bot = Bot(self._playbook)
        self._rng = random.Random(seed)
        self._until_answered = partial(until_answered, self._playbook, self._rng)
        self._stopping = threading.Event()
        self._threads = ThreadPoolExecutor(2)

    def __enter__(self):
        self._runs = self._threads.submit(self._start_runs)
        self._memories = self._threads.submit(self._replace_memories)
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._threads.shutdown()

    def check(self):
        """Ends the work, and gives how many runs and memories there were."""
        self._stopping.set()
        runs, memories = self._runs.result(), self._memories.result()
        for number in range(runs):
            assert self._playbook.ended(f"run-{number}")["output"] == {"done": True}
        assert [memory["id"] for memory in self._bot.memories()] == memories[-1:]
        once_each = {"run_started": runs, "step": runs, "run_succeeded": runs}
        once_each |= {"memory_saved": len(memories), "memory_forgotten": len(memories) - 1}
        eventually(self._types, lambda found: once_each.items() <= found.items())
        return runs, len(memories)

    def _types(self):
        records = committed(self._deployment.bootstrap, self._playbook.topic)
        return Counter(json.loads(record.value())["type"] for record in records)

    def _start_runs(self):
        for number in itertools.count():
            if self._stopping.wait(1):
                return number
            body = {"run_id": f"run-{number}", "input": number, "wait": 0}
            ok(self._until_answered("POST", "/definitions/workflow/flow/run", body))

    def _replace_memories(self):
        ids = []
        while not self._stopping.wait(2):
            text = f"The code is {self._rng.getrandbits(128):x}"
            ids.append(
                ok(self._until_answered("POST", "/bots/mail/memories", {"text": text}))["id"]
            )
            if len(ids) > 1:
                reply = self._until_answered("DELETE", f"/bots/mail/memories/{ids[-2]}")
                assert reply.status_code in (200, 404), reply.text  # An earlier try may have won.
        return ids
