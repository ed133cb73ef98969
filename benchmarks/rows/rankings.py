"""What a rank costs a rebuild, and how long a top ten and a batch of answers take."""

import json
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from http.client import HTTPConnection
from itertools import count, cycle, islice
from statistics import median
from typing import Any

from benchmarks.deployment import Deployment, Playbook
from benchmarks.events import DAY, sales
from benchmarks.findings import PLAYFOLD, Figure, Finding, Target
from benchmarks.plan import Failed, Plan, document, note

BATCH = 50

_RANKED = document("best-sellers")
_UNRANKED = re.sub(r"  rank: .*\n", "", _RANKED)


def rank_cost(plan: Plan) -> Iterator[Finding]:
    keys, size = plan.scaled(100_000), plan.scaled(600_000)
    ranked, unranked = Figure(PLAYFOLD, "s"), Figure("Without its rank", "s")
    with Deployment(plan) as deployment:
        note(f"The cost of a rank: publishing {size:,} events")
        playbook = deployment.playbook("sales")
        playbook.publish(islice(sales(keys, size), size))
        # The first rebuild only seals the history.
        rounds = [(unranked, _UNRANKED), (ranked, _RANKED)] * plan.repeats
        for figure, source in [(Figure("Sealing", "s"), _UNRANKED), *rounds]:
            name, seconds = playbook.rebuild(source, size)
            figure.samples.append(seconds)
            note(f"  {figure.name}: {seconds:.2f} s")
            playbook.retire(name)
            deployment.settle()
    remark = f"{size:,} sales of {keys:,} products, from segments."
    yield Finding("Rebuild with a rank", ranked, unranked, Target("at most", 4 / 3), remark=remark)


def top_ten(plan: Plan) -> Iterator[Finding]:
    few, many = 1000, plan.scaled(1_000_000, least=1000)
    small, large = Figure(f"{few:,} keys", "ms"), Figure(PLAYFOLD, "ms")
    with Deployment(plan) as deployment:
        deployment.start("query")
        with closing(_Caller(deployment)) as caller:
            paths = []
            for id, keys in (("few", few), ("many", many)):
                note(f"The top ten of {keys:,} keys")
                size, playbook, sold = keys * 3 // 2, deployment.playbook(id), Counter[str]()
                playbook.publish(islice(sales(keys, size), size))
                for attributes, sale in islice(sales(keys, size), size):
                    sold[attributes["subject"]] += sale["quantity"]
                name, _ = playbook.rebuild(_RANKED, size)
                paths.append(_path(playbook, name, f"rows?prefix={DAY}/&order=-rank&limit=10"))
                deployment.settle()
                caller.close()  # The service has closed the connection by now. It opens again.
                rows = json.loads(caller.ask(paths[-1] + "&_after=now"))["items"]
                best = sorted(sold.items(), key=lambda item: (-item[1], item[0]))[:10]
                if [(row["key"], row["view"]["sold"]) for row in rows] != best:
                    raise Failed(f"The top ten of {keys:,} keys is not what a sort gives.")
            for _ in range(plan.repeats):
                for figure, path in zip((small, large), paths, strict=True):
                    caller.time(figure, plan, lambda: (path, None))  # noqa: B023
    title = f"Top ten of {many:,} keys"
    yield Finding(title, large, small, Target("at most", 2), remark=_how_timed(plan))


def batches(plan: Plan) -> Iterator[Finding]:
    keys, serial = 1000, count()
    products = cycle(attributes["subject"] for attributes, _ in islice(sales(keys, keys), keys))
    sources = {"with": _UNRANKED, "without": _UNRANKED.partition("\nexport function answer")[0]}

    def inputs(count: int) -> list[dict[str, Any]]:
        # The function ignores `unused`, which keeps every input out of the cache.
        return [{"product": one, "unused": str(next(serial))} for one in islice(products, count)]

    def one_input() -> tuple[str, None]:
        return f"{path}?product={{product}}&unused={{unused}}".format_map(*inputs(1)), None

    def many_inputs() -> tuple[str, bytes]:
        return f"{path}s", json.dumps({"inputs": inputs(BATCH)}).encode()

    with Deployment(plan) as deployment:
        note("Batches of answers")
        deployment.start("query")
        playbook = deployment.playbook("batches")
        playbook.publish(islice(sales(keys, keys), keys))
        for has, source in sources.items():
            name, _ = playbook.rebuild(source, keys)
            path = _path(playbook, name, "answer")
            batch, single = Figure(PLAYFOLD, "ms"), Figure("One answer", "ms")
            deployment.settle()
            with closing(_Caller(deployment)) as caller:
                asked = inputs(BATCH)
                outputs = json.loads(caller.ask(f"{path}s", json.dumps({"inputs": asked}).encode()))
                if outputs["outputs"] != [playbook.answer(name, **input) for input in asked]:
                    raise Failed("A batch's outputs are not those of its single answers.")
                for _ in range(plan.repeats):
                    caller.time(single, plan, one_input)
                    caller.time(batch, plan, many_inputs)
            title = f"A batch of {BATCH} answers, {has} an `answer` function"
            remark = f"{_how_timed(plan)} No input repeats." if has == "with" else None
            yield Finding(title, batch, single, Target("at most", 5), remark=remark)


def _requests(plan: Plan) -> int:
    return plan.scaled(1000, least=20)


def _how_timed(plan: Plan) -> str:
    return f"The median of {_requests(plan):,} requests, sent in turn to one query service."


def _path(playbook: Playbook, name: str, route: str) -> str:
    return f"/v1/playbooks/{playbook.id}/views/{name}/{route}"


class _Caller:
    """A light client of the query service, since a slow one would bring every ratio nearer 1."""

    def __init__(self, deployment: Deployment) -> None:
        self._connection = HTTPConnection(deployment.services["query"].url.removeprefix("http://"))

    def close(self) -> None:
        self._connection.close()

    def ask(self, path: str, body: bytes | None = None) -> bytes:
        self._connection.request("POST" if body else "GET", path, body)
        reply = self._connection.getresponse()
        text = reply.read()
        if reply.status != 200:
            raise Failed(f"{path} was answered {reply.status}: {text.decode()}")
        return text

    def time(
        self, figure: Figure, plan: Plan, next: Callable[[], tuple[str, bytes | None]]
    ) -> None:
        """Adds the median time of many requests, sent one after another."""
        times = []
        for _ in range(_requests(plan)):
            request = next()
            began = time.perf_counter()
            self.ask(*request)
            times.append(time.perf_counter() - began)
        figure.samples.append(median(times) * 1000)
        note(f"  {figure.name}: {figure.samples[-1]:.3f} ms")
