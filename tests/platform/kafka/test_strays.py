"""Records that someone else has written to Playfold's own topics."""

import json

import pytest

from playfold.engine.catalog.commands import COMMANDS, RetirePlaybook
from playfold.engine.views.records import RECORDS, Heartbeat, encode_key
from playfold.platform.clock import now_ms
from tests.harness.bots import Bot
from tests.harness.deployment import Deployment, cli
from tests.harness.keyed import LISTS, committed, events_for
from tests.harness.metrics import values
from tests.harness.playbook import SUM, event, ok, workflow
from tests.harness.waiting import eventually
from tests.platform.kafka.records import NEWER_FORMAT

SERVICES = ("gateway", "folder", "query", "runner")
TOPICS = ("catalog", "views", "bots", "bot-runs", "texts", "jobs", "runs")
CUT_SHORT = COMMANDS.encode(RetirePlaybook("id", 0, "owner", "shop"))[:-1]


def partitions_of(deployment, topic):
    return deployment.admin.list_topics(topic, 30).topics[topic].partitions


@pytest.fixture(scope="module")
def strayed(bootstrap, tmp_path_factory):
    """A playbook with strays in every partition, some under the keys of real records."""
    with Deployment(bootstrap, tmp_path_factory.mktemp("strays")) as deployment:
        deployment.start(*SERVICES)
        playbook, producer = deployment.playbook("shop"), deployment.producer()
        playbook.publish(*events_for(("ann", 1)))
        playbook.live("sum", SUM)
        playbook.live("lists", LISTS)
        playbook.bot = Bot(playbook)
        playbook.bot.add("Sign with Kari.")
        playbook.define("workflow", "flow", workflow({"one": {"set": {"n": 1}}}))
        ok(playbook.start("workflow", "flow", run_id="before"))

        strays = []
        for name in TOPICS:
            topic = deployment.prefix + name
            for partition in partitions_of(deployment, topic):
                keys = {record.key() for record in committed(bootstrap, topic, partition)}
                keys = {b"typed by hand", *(key for key in keys if key and key != b"@tick")}
                strays += [(name, partition, key, b"hello") for key in keys]
                for key in (key for key in keys if key.endswith(b"/state/")):
                    strays += [(name, partition, key + b"ann", encode_key(b"[7]")[:-1])]
        strays += [("catalog", 0, None, value) for value in (b"", None, b"{}", CUT_SHORT)]
        for name, partition, key, value in strays:
            producer.produce(deployment.prefix + name, value, key, partition)
        assert producer.flush(60) == 0
        playbook.strays = {name: sum(s[0] == name for s in strays) for name in TOPICS}
        yield playbook


def works(playbook, number):
    """Asserts that everything stored so far is there, and that more can be."""
    playbook.publish(*events_for(("ann", number)))
    assert playbook.answer("lists", key="ann") == list(range(1, number + 1))
    assert playbook.answer("sum") == sum(range(1, number + 1))
    assert playbook.live(f"sum-{number}", SUM)["folded"] == number
    playbook.bot.add(f"Memory {number}.")
    assert "Sign with Kari." in playbook.bot.prompt()
    assert playbook.bot.run().end()
    assert playbook.ended("before")["output"] == {"n": 1}
    assert ok(playbook.start("workflow", "flow"))["status"] == "succeeded"


def counted(playbook, service, name):
    deployment = playbook.deployment
    (process,), topic = deployment.services[service], deployment.prefix + name
    return values(deployment, process, "stray_records_total", topic=topic)


def test_running_services_pass_over_strays_and_count_them(strayed):
    works(strayed, 2)

    for name, count in strayed.strays.items():
        eventually(lambda: counted(strayed, "gateway", name) == [count])  # noqa: B023
    for service in SERVICES:
        assert counted(strayed, service, "catalog") == [strayed.strays["catalog"]]
        log = strayed.deployment.services[service][0].log.read_text()
        assert "Passed over a stray record" in log
        assert "newer than this release" not in log


def test_services_that_start_after_the_strays_find_everything(strayed):
    deployment, total = strayed.deployment, len(strayed.answer("lists", key="ann"))
    for service in SERVICES:
        deployment.stop(service)
    deployment.start(*SERVICES)

    works(strayed, total + 1)


def test_doctor_names_each_topic_with_strays_and_their_places(strayed):
    done = cli("doctor", "--json", env=strayed.deployment.env)

    found = {f["subject"]: f for f in json.loads(done.stdout)["findings"] if f["kind"] == "stray"}
    assert done.returncode == 1
    assert found.keys() == {strayed.deployment.prefix + name for name in TOPICS}
    catalog = found[f"{strayed.deployment.prefix}catalog"]
    assert catalog["detail"].count("of partition 0") == strayed.strays["catalog"]
    assert "offset 4 of partition 0" in catalog["detail"]
    assert "kafka-acls.sh" in catalog["remedy"]


def test_doctor_only_notes_a_stray_that_is_old_and_tells_it_from_a_newer_format(deploy):
    deployment = deploy("gateway")
    producer, catalog = deployment.producer(), f"{deployment.prefix}catalog"
    producer.produce(catalog, json.dumps(event()), timestamp=now_ms() - 8 * 86_400_000)
    producer.flush()

    done = cli("doctor", env=deployment.env)
    assert done.returncode == 0
    assert f"Note: {catalog}: Stray records" in done.stdout

    producer.produce(catalog, NEWER_FORMAT)
    producer.flush()
    (finding,) = json.loads(cli("doctor", "--json", env=deployment.env).stdout)["findings"]
    assert (finding["kind"], finding["subject"]) == ("newer", catalog)
    assert "offset 1 of partition 0" in finding["detail"]

    views = f"{deployment.prefix}views"
    producer.produce(views, RECORDS.encode(Heartbeat(0)), b"@later")
    producer.flush()
    findings = json.loads(cli("doctor", "--json", env=deployment.env).stdout)["findings"]
    assert {(f["kind"], f["subject"]) for f in findings} == {("newer", catalog), ("newer", views)}
