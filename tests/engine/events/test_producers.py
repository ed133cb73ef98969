"""Events as other people's software sends them, through Kafka and into a fold."""

import json
import shutil
import subprocess
from datetime import datetime
from functools import partial
from pathlib import Path

import pytest
from cloudevents.core.bindings import http, kafka
from cloudevents.core.v1.event import CloudEvent

from playfold.cli.local.jars import classpath
from tests.engine.events.records import described_record
from tests.harness.playbook import event, ok, patiently, recall
from tests.shared import shared

JAVA = Path(__file__).with_name("java")
WHOLE = recall("return [...view, event];", initial="[]")
TIMES = {
    "2026-10-15T02:06:00+00:00": "2026-10-15T02:06:00.000Z",
    "2026-10-15T04:06:08.911999+02:00": "2026-10-15T02:06:08.911Z",
}
ATTRIBUTES = {
    "specversion": "1.0",
    "source": "/s",
    "type": "t",
    "subject": "café",
    "region": "north",
    "datacontenttype": "application/json",
}
SEEN = [
    ATTRIBUTES
    | {"id": f"e{n}", "time": time, "data": {"n": n, "big": "9007199254740993", "text": "blåbær"}}
    for n, time in enumerate(TIMES.values())
]


def python_events():
    for n, time in enumerate(TIMES):
        attributes = ATTRIBUTES | {"id": f"e{n}", "time": datetime.fromisoformat(time)}
        yield CloudEvent(attributes, {"n": n, "big": 9007199254740993, "text": "blåbær"})


@pytest.mark.parametrize("encode", [kafka.to_binary_event, kafka.to_structured_event])
def test_the_python_sdk_over_kafka(playbook, encode):
    producer = playbook.deployment.producer()
    for message in map(encode, python_events()):
        producer.produce(playbook.topic, message.value, headers=message.headers)
    producer.flush()
    playbook.live("whole", WHOLE)
    assert playbook.answer("whole") == SEEN


@pytest.mark.parametrize("encode", [http.to_binary_event, http.to_structured_event])
def test_the_python_sdk_over_http(playbook, encode):
    for message in map(encode, python_events()):
        ok(
            playbook.http.post(
                playbook.url("/events"), content=message.body, headers=message.headers
            )
        )
    playbook.live("whole", WHOLE)
    assert playbook.answer("whole") == [seen | {"caller": "owner"} for seen in SEEN]


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
@pytest.mark.parametrize("mode", ["BINARY", "STRUCTURED"])
@pytest.mark.slow
def test_the_java_sdk_over_kafka(playbook, mode):
    command = ["java", "-cp", classpath(JAVA / "jars.txt"), JAVA / "Publish.java"]
    subprocess.run(
        [*command, playbook.deployment.bootstrap, playbook.topic, mode, *TIMES], check=True
    )
    playbook.live("whole", WHOLE)
    assert playbook.answer("whole") == SEEN


def test_each_described_record_gives_its_result(playbook):
    cases = [json.loads(line) for line in shared("cases/records.jsonl").read_text().splitlines()]
    producer = playbook.deployment.producer()
    for record in map(described_record, cases):
        producer.produce(playbook.topic, record.value(), headers=record.headers() or [])
    producer.flush()

    standing = playbook.live("whole", WHOLE.replace("type: t", "type: order_paid"))

    expected = [case["expect"] for case in cases if case["expect"] != "unreadable"]
    for seen, members in zip(playbook.answer("whole"), expected, strict=True):
        assert {name: seen.get(name) for name in members} == members
    unreadable = [n for n, case in enumerate(cases) if case["expect"] == "unreadable"]
    assert [item["offset"] for item in playbook.events(unreadable=True)] == unreadable
    assert standing["unreadable"] == len(unreadable)


def test_real_webhook_payloads_reach_a_fold_unchanged(playbook):
    files = sorted(shared("data/github-webhooks").glob("*/*.json"))
    playbook.live("last", recall("return event.data;"))
    assert files
    for n, file in enumerate(files):
        headers = {"ce-id": str(n), "ce-source": "/github", "ce-type": "t", "ce-specversion": "1.0"}
        headers["content-type"] = "application/json"
        reply = playbook.http.post(
            playbook.url("/events"), content=file.read_bytes(), headers=headers
        )
        answer = patiently(partial(playbook.ask, "last", _after=ok(reply)["position"]))
        assert ok(answer) == json.loads(file.read_bytes())


def test_awkward_text_reaches_a_fold_whole(playbook):
    playbook.live("lengths", recall("return [...view, event.data.length];", initial="[]"))
    playbook.live("halves", recall("return event.id === 'half' ? event.data : view;"))
    producer = playbook.deployment.producer()
    headers = {"ce_id": "1", "ce_source": "/s", "ce_type": "t", "content-type": "text/plain"}

    controls = b"\x01" * 1_000_000  # Six times that as JSON.
    producer.produce(playbook.topic, controls, headers=headers)
    producer.flush()
    playbook.produce([event("a\ud83d", id="half")])

    assert playbook.answer("lengths") == [1_000_000, 2]
    assert playbook.answer("halves") == ok(playbook.run("halves"))["output"] == "a\ud83d"
    assert ok(playbook.get("/events", type="t", limit=1))["items"][0]["data"] == "a\ud83d"
