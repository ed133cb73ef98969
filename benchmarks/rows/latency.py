"""From a plain producer's send to an HTTP answer that shows the event, on a busy folder."""

import http.client
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice

from confluent_kafka.admin import NewTopic

from benchmarks.deployment import Deployment, Playbook
from benchmarks.events import Event, Publisher, page_views, verdicts
from benchmarks.findings import PLAYFOLD, Figure, Finding, Target
from benchmarks.peers.job import consumer_of
from benchmarks.plan import Failed, Plan, document, note
from benchmarks.schedule import PER_SECOND, Schedule, percentile
from playfold.platform.children import LOOPBACK

LIVE = 8
REBUILDING = 4
PAGES = 1000


def latency(plan: Plan) -> Iterator[Finding]:
    events, history = plan.scaled(8, least=2) * PER_SECOND, plan.scaled(200_000, least=60_000)
    rounds: dict[str, list[list[float]]] = {PLAYFOLD: [], "Bare transactions": []}
    rates: list[float] = []
    note("Publish to visible answer")
    with Deployment(plan) as deployment:
        deployment.start("query")
        playbook, stream = deployment.playbook("latency"), page_views(PAGES)
        live = [playbook.rebuild(document("running-total"), 0)[0] for _ in range(LIVE)]
        playbook.publish(islice(verdicts(50), history))
        _through_playfold(playbook, live, stream, PER_SECOND)
        for round in range(plan.repeats):
            # Half are queued, and take the slot of any rebuild that finishes during the round.
            rebuilds = [playbook.save(plan.campaign_fold) for _ in range(2 * REBUILDING)]
            playbook.wait_until(rebuilds[REBUILDING - 1], "rebuilding")
            folded, began = _folded(playbook, rebuilds), time.perf_counter()
            rounds[PLAYFOLD].append(_through_playfold(playbook, live, stream, events))
            rates.append((_folded(playbook, rebuilds) - folded) / (time.perf_counter() - began))
            states = [s["state"] for s in playbook.standings() if s["name"] in rebuilds]
            if states.count("rebuilding") != REBUILDING:
                raise Failed(f"{REBUILDING} views should still be rebuilding: {states}")
            for name in reversed(rebuilds):
                playbook.retire(name)
            rounds["Bare transactions"].append(_bare(deployment, round, events // 2))
            for name, delays in rounds.items():
                note(f"  {name}: p99 of {percentile(delays[-1], 99):.0f} ms")

    def figures(percent: int) -> list[Figure]:
        return [Figure(n, "ms", [percentile(d, percent) for d in rounds[n]]) for n in rounds]

    remark = (
        f"{events:,} events at {PER_SECOND:,} a second, each seen in {LIVE} live views of "
        f"{PAGES:,} keys, while {REBUILDING} campaign folds rebuild in the same playbook. "
        f"Those run at a lower priority, and folded {statistics.median(rates):,.0f} events a "
        "second between them."
    )
    title = "Publish to visible answer"
    yield Finding(f"{title}: p99", *figures(99), Target("at most", 4), remark=remark)
    yield Finding(f"{title}: median", *figures(50), None)


def _folded(playbook: Playbook, names: list[str]) -> int:
    return sum(s["folded"] for s in playbook.standings() if s["name"] in names)


def _through_playfold(
    playbook: Playbook, live: list[str], stream: Iterator[Event], events: int
) -> list[float]:
    publisher = Publisher(playbook.deployment.plan.bootstrap)
    publisher.producer.list_topics(playbook.topic, timeout=30)
    earlier = playbook.answer(live[0])
    schedule = Schedule(time.perf_counter() + 0.5, events)

    def watch(name: str) -> list[float]:
        # The lightest client there is, since it shares the cores with what it measures.
        port, position = playbook.deployment.services["query"].port, 0
        route = f"/v1/playbooks/{playbook.id}/views/{name}/answer"

        def visible() -> int:
            nonlocal position
            connection.request("GET", f"{route}?_after={position + 1}")
            reply = connection.getresponse()
            body = reply.read()
            if reply.status == 503:
                return 0
            if reply.status != 200:
                raise Failed(f"{route} was answered {reply.status}: {body.decode()}")
            position = int(reply.headers["Playfold-Position"])
            return int(body) - earlier

        with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=30)) as connection:
            return schedule.delays(visible)

    def send(due: list[Event]) -> None:
        for event in due:
            publisher.send(playbook.topic, event)

    with ThreadPoolExecutor(len(live)) as pool:
        watched = pool.map(watch, live)
        schedule.play(stream, send)
        publisher.producer.flush()
        return [delay for delays in watched for delay in delays]


def _bare(deployment: Deployment, round: int, events: int) -> list[float]:
    """Delays with Kafka alone: back-to-back transactions, and a `read_committed` reader."""
    bootstrap, topic = deployment.plan.bootstrap, f"{deployment.prefix}bare-{round}"
    deployment.admin.create_topics([NewTopic(topic, 1)])[topic].result()
    publisher = Publisher(bootstrap, {"transactional.id": topic, "retry.backoff.ms": 10})
    publisher.producer.init_transactions(30)
    publisher.producer.list_topics(topic, timeout=30)
    seen = 0

    def send(due: list[Event]) -> None:
        publisher.producer.begin_transaction()
        for event in due:
            publisher.send(topic, event)
        publisher.producer.commit_transaction(30)

    def visible() -> int:
        nonlocal seen
        record = consumer.poll(1)
        seen += record is not None and not record.error()
        return seen

    with closing(consumer_of(bootstrap, topic)) as consumer, ThreadPoolExecutor(1) as pool:
        consumer.poll(30)  # The end of the empty topic, which shows that it is connected.
        schedule = Schedule(time.perf_counter(), events)
        delays = pool.submit(schedule.delays, visible)
        schedule.play(page_views(PAGES), send)
        return delays.result()
