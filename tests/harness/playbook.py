"""A playbook, as its users reach it: over HTTP, and with a plain Kafka producer."""

import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from tests.harness.waiting import eventually


def event(data=None, type="t", **attributes):
    base = {"specversion": "1.0", "id": uuid.uuid4().hex, "source": "/s", "type": type}
    return base | ({} if data is None else {"data": data}) | attributes


def recall(fold, *, initial="0", filters="[{type: t}]", front="", view="", answer=None):
    """A document. With nothing added to its front matter, the body of `fold` is on line 7."""
    answering = f"export function answer(view: any, input: any): any {{\n{answer}\n}}\n"
    return (
        f"---\nlanguage: typescript\nsource: {{events: {filters}}}\n"
        f"view: {{initial: {initial}{view and ', ' + view}}}\n{front}---\n"
        f"export function fold(view: any, event: any): any {{\n{fold}\n}}\n"
        f"{answering if answer else ''}"
    )


SUM = recall("return view + event.data;")
COLLECT = recall("return [...view, event.data];", initial="[]")
CHAIN = recall("return (view * 31 + event.data) % 1000000007;")


def chain(numbers):
    """What CHAIN folds to. A lost, repeated or misplaced event changes it."""
    view = 0
    for number in numbers:
        view = (view * 31 + number) % 1_000_000_007
    return view


def workflow(*tasks):
    """A document. Each task is a name and its definition, as a mapping with one key."""
    heading = {"dsl": "1.0.3", "namespace": "tests", "name": "flow", "version": "1.0.0"}
    return json.dumps({"document": heading, "do": tasks})


def call(type, name, input=None, **more):
    given = {"type": type, "name": name} | ({} if input is None else {"input": input})
    return {"call": "run_definition", "with": given, **more}


def refusal(reply):
    assert reply.headers["content-type"] == "application/problem+json", reply.text
    problem = reply.json()
    assert problem["status"] == reply.status_code
    return reply.status_code, problem.get("kind") or problem["reason"]


def ok(reply):
    assert reply.is_success, reply.text
    return reply.json()


def patiently(request, seconds=60):
    """The first reply that is not a 503. A busy machine can outlast one wait for `after`."""
    return eventually(request, lambda reply: reply.status_code != 503, seconds)


class Playbook:
    def __init__(self, deployment, id, topic):
        self.deployment = deployment
        self.http = deployment.http
        self.id = id
        self.topic = topic

    def url(self, route="", at=None):
        return f"{at or self.deployment.gateway}/v1/playbooks/{self.id}{route}"

    def get(self, route, **parameters):
        return self.http.get(self.url(route), params=parameters)

    def post(self, route, body=None, at=None):
        return self.http.post(self.url(route, at), json=body)

    def publish(self, *events):
        return ok(self.post("/events", list(events)))["position"]

    @contextmanager
    def publishing(self, next_event):
        """Publishes about 30 events a second, for as long as the block lasts."""
        done = threading.Event()

        def publish():
            while not done.wait(0.03):
                self.publish(next_event())

        with ThreadPoolExecutor(1) as thread:
            work = thread.submit(publish)
            try:
                yield
            finally:
                done.set()
        work.result()

    def produce(self, events):
        producer = self.deployment.producer()
        for count, one in enumerate(events):
            producer.produce(self.topic, one if isinstance(one, bytes) else json.dumps(one))
            if count % 50_000 == 49_999:
                producer.flush()
        assert producer.flush(60) == 0

    def trim(self):
        """Has a folder trim all the topic's records so far, and leave later ones."""
        last = self.publish(event(type="trimmed"))
        place = TopicPartition(self.topic, 0)

        def start():
            asked = self.deployment.admin.list_offsets({place: OffsetSpec.earliest()})
            return asked[place].result().offset

        ok(self.http.patch(self.url(), json={"keep_records": "1s"}))
        eventually(lambda: start() >= last)
        ok(self.http.patch(self.url(), json={"keep_records": "forever"}))

    def drop_events(self):
        """Drops all the events so far, and keeps later ones."""
        ok(self.http.patch(self.url(), json={"keep_events": "1s"}))
        eventually(lambda: self.get("/events", type="t").json().get("items") == [])
        ok(self.http.patch(self.url(), json={"keep_events": "forever"}))

    def create(self, name, source, at=None):
        return self.post("/definitions/recall", {"name": name, "source": source}, at)

    def update(self, name, source, at=None, **fields):
        url = self.url(f"/definitions/recall/{name}", at)
        return self.http.put(url, json={"source": source, **fields})

    def live(self, name, source):
        ok(self.create(name, source))
        return self.wait(name, state="live")

    def rebuild(self, name, **how):
        """Returns once the query service knows of the new build too."""
        reply = self.post(f"/definitions/recall/{name}/rebuild", how)
        self.http.get(self.url("/views/no-such-view", self.deployment.query))
        return reply

    def run(self, name, **body):
        return self.post(f"/definitions/recall/{name}/run", body)

    def define(self, type, name, source):
        return ok(self.post(f"/definitions/{type}", {"name": name, "source": source}))

    def start(self, type, name, at=None, **body):
        return self.post(f"/definitions/{type}/{name}/run", body, at)

    def ended(self, run_id, seconds=90):
        """The run, once it has ended."""
        reply = eventually(
            lambda: self.get(f"/runs/{run_id}", wait=5),
            lambda reply: reply.status_code != 503 and ok(reply)["status"] != "started",
            seconds,
        )
        return reply.json()

    def runs(self, **search):
        return ok(self.get("/runs", **search))["items"]

    def told(self, run_id):
        """The types of the run's events in the history."""
        return [e["type"] for e in self.events() if e["source"] == f"/runs/{run_id}"]

    def ask(self, name, **parameters):
        url = self.url(f"/views/{name}/answer", self.deployment.query)
        return self.http.get(url, params=parameters)

    def answer(self, name, **parameters):
        """The output once the view has read everything that is published."""
        return ok(patiently(lambda: self.ask(name, _after="now", **parameters)))

    def standing(self, name):
        return ok(self.http.get(self.url(f"/views/{name}", self.deployment.query)))

    def standings(self):
        items = ok(self.http.get(self.url("/views", self.deployment.query)))["items"]
        return {standing["name"]: standing for standing in items}

    def wait(self, name, seconds=90, **fields):
        """Until the query service shows these fields, and the gateway does too."""
        for at in (self.deployment.query, self.deployment.gateway):
            standing = eventually(
                lambda: ok(self.http.get(self.url(f"/views/{name}", at))),  # noqa: B023
                lambda standing: fields.items() <= standing.items(),
                seconds,
            )
        return standing

    def events(self, **search):
        return ok(self.get("/events", **{"order": "asc", "limit": 1000, **search}))["items"]
