import asyncio
import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, Producer
from confluent_kafka.admin import NewTopic

from playfold.cli.doctor.examination import examine
from playfold.cli.doctor.needs import INGEST_SERVICE, needs_of
from playfold.client import Client, NotFound, Unavailable
from playfold.engine.catalog.commands import COMMANDS, BeginErasure, Origin
from playfold.platform.children import free_port
from playfold.platform.kafka.topics import Names
from playfold.platform.settings import Settings
from tests.harness.bots import Bot
from tests.harness.deployment import cli
from tests.harness.ingesting import Ingest, Topic, add_source, await_source
from tests.harness.keyed import LISTS
from tests.harness.playbook import COLLECT, SUM, call, event, ok, recall, refusal, workflow
from tests.harness.secured import Acl, SecuredDeployment, documented_acls, secured_kafka
from tests.harness.triggers import on, scheduled
from tests.harness.waiting import eventually

pytestmark = pytest.mark.slow

SERVICES = ("gateway", "query", "folder", "runner")
PRINCIPALS = (*SERVICES, "ingest")


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with secured_kafka(tmp_path_factory.mktemp("secured")) as kafka:
        yield kafka


@pytest.fixture(scope="module")
def secured(kafka, tmp_path_factory):
    with SecuredDeployment(kafka, tmp_path_factory.mktemp("logs"), SERVICES) as deployment:
        deployment.start(*SERVICES)
        deployment.playbook("first")
        yield deployment


@pytest.fixture(scope="module")
def ingested(secured):
    """A playbook and a topic of which the user `ingest` has copied three records."""
    playbook, topic = secured.playbook("copied"), Topic(secured, 2)
    topic.send((0, b"1", {"key": "a"}), (1, b"2", {"key": "b"}), (0, b"3", {"key": "a"}))
    secured.enrol("ingest", documented_acls("ingest", secured.prefix, playbook.id, topic.name))
    with Ingest(playbook, topic.name, "--type=t", env=secured.env_of("ingest")) as ingest:
        ingest.wait(records_total=3)
    return playbook, topic


def route_of(service, ingested):
    return [ingested[0].id, ingested[1].name] if service == "ingest" else []


def logs_of(deployment):
    return "".join(log.read_text() for log in deployment.logs.glob("*.log"))


@pytest.fixture
def client(secured):
    with Client(secured.gateway) as client:
        yield client


def producer_of(secured, playbook):
    secured.enrol(playbook, documented_acls("producer", secured.prefix, playbook))
    return playbook


def produce(secured, user, topic, value, idempotent=False):
    """The error's code, or None once the record is stored."""
    errors = []
    producer = Producer(secured.config_of(user) | {"enable.idempotence": idempotent})
    producer.produce(topic, json.dumps(value), on_delivery=lambda error, _: errors.append(error))
    assert producer.flush(30) == 0
    return errors[0] and errors[0].code()


def examined(secured, user, service, *route):
    config = secured.config_of(user)
    bootstrap = config.pop("bootstrap.servers")
    librdkafka = {name: str(value) for name, value in config.items()}
    settings = Settings(bootstrap=bootstrap, topic_prefix=secured.prefix, librdkafka=librdkafka)
    return asyncio.run(examine(settings, service, *route))


def granted_by(remedy):
    words = shlex.split(remedy)
    options = list(pairwise(words))
    ((flag, name),) = [o for o in options if o[0] in ("--topic", "--group", "--transactional-id")]
    name += "*" if ("--resource-pattern-type", "prefixed") in options else ""
    return [Acl(flag[2:], name, value) for option, value in options if option == "--operation"]


def test_the_whole_flow_runs_with_only_the_documented_acls(secured, client):
    topic = client.create_playbook("flow").topic
    client.publish_event("flow", event(1))
    assert produce(secured, producer_of(secured, "flow"), topic, event(20), idempotent=True) is None
    client.create_definition("flow", "sum", SUM)

    with Client(secured.query) as query:
        assert query.answer("flow", "sum", after="now").output == 21
        assert client.run_definition("flow", "sum").output == 21
        assert client.try_recall("flow", COLLECT).view == [1, 20]
        eventually(lambda: list(client.list_playbook_events("flow", type="definition_created")))
        assert [e.data for e in client.list_playbook_events("flow", type="t")] == [20, 1]
        client.rebuild_view("flow", "sum", skip=[0], from_earliest=True)
        eventually(lambda: query.answer("flow", "sum").output, lambda output: output == 20)
        secured.stop("folder")
        secured.start("folder")
        position = client.publish_event("flow", event(300)).position
        assert query.answer("flow", "sum", after=position).output == 320
        eventually(lambda: query.standing("flow", "sum").lag == 0)

    def reported():
        asked = ConsumerGroupTopicPartitions(f"{secured.prefix}folder")
        (offsets,) = secured.admin.list_consumer_group_offsets([asked]).values()
        return topic in [place.topic for place in offsets.result().topic_partitions]

    eventually(reported)
    assert client.retire_definition("flow", "sum").status == "retired"
    assert client.retire_playbook("flow").status == "retired"
    assert "authoriz" not in logs_of(secured).lower()
    assert secured.password not in logs_of(secured)


def test_ingest_keys_workflows_and_bots_run_with_only_the_documented_acls(secured, ingested):
    playbook, _ = ingested
    playbook.live("lists", LISTS)
    assert playbook.answer("lists", key="a") == [1, 3]

    playbook.define("workflow", "flow", workflow({"look": call("recall", "lists", {"key": "b"})}))
    run = playbook.ended(ok(playbook.start("workflow", "flow"))["run_id"])
    assert run["output"] == [2]
    assert playbook.told(run["run_id"]) == ["run_started", "run_succeeded"]

    bot = Bot(playbook)
    agent = bot.run("webhook")
    agent.add("Sign as Ada.")
    agent.end()
    (held,) = bot.memories()
    ok(bot.accept(held))
    assert "Sign as Ada." in bot.prompt()
    bot.forget(held["id"])
    eventually(lambda: [e for e in playbook.events() if e["source"] == "/bots/mail"])
    assert "authoriz" not in logs_of(secured).lower()


def test_an_ingest_service_runs_with_the_documented_acls_and_names_a_topic_it_is_denied(
    kafka, tmp_path
):
    needs = needs_of(INGEST_SERVICE, Names("playfold."))
    expected = [Acl(n.resource, n.name, operation) for n in needs for operation in n.operations]
    assert expected == documented_acls(INGEST_SERVICE)
    with SecuredDeployment(kafka, tmp_path, ["gateway"]) as deployment:
        deployment.enrol("ingest", documented_acls(INGEST_SERVICE, deployment.prefix))
        deployment.start("gateway", "ingest")
        playbook, topic = deployment.playbook("shop"), Topic(deployment, 2)
        topic.send((0, "1"), (1, "2"))
        add_source(playbook, "orders", topic.name, type="t")

        await_source(playbook, "orders", topic.name, state="stopped")
        (finding,) = examined(deployment, "ingest", "ingest").findings
        assert granted_by(finding.remedy) == [Acl("topic", topic.name, "Read")]

        deployment.grant("ingest", granted_by(finding.remedy))
        await_source(playbook, "orders", state="copying", copied=2)
        assert examined(deployment, "ingest", "ingest").findings == []


def test_an_ingest_with_no_cursor_that_may_not_read_the_history_says_so(secured, ingested):
    playbook, topic = ingested[0], Topic(secured, 1)
    acls = documented_acls("ingest", secured.prefix, playbook.id, topic.name)
    secured.enrol("blind", [acl for acl in acls if acl != Acl("topic", playbook.topic, "Read")])
    with Ingest(playbook, topic.name, "--type=t", env=secured.env_of("blind")) as ingest:
        assert f"needs Read on {playbook.topic}" in ingest.last_words()


def test_only_a_gateway_writes_the_catalog_and_only_a_folder_the_views(secured, client):
    client.create_playbook("own")
    producer, names = producer_of(secured, "own"), Names(secured.prefix)
    denied = {
        producer: [names.catalog, names.views, names.history("first")],
        "query": [names.catalog, names.views, names.history("first")],
        "folder": [names.catalog, names.bots],
        "runner": [names.catalog, names.views, names.bots, names.jobs],
        "gateway": [names.views],
    }
    attempts = [(user, topic) for user, topics in denied.items() for topic in topics]
    with ThreadPoolExecutor(len(attempts)) as threads:
        errors = list(threads.map(lambda pair: produce(secured, *pair, event()), attempts))

    assert errors == [KafkaError.TOPIC_AUTHORIZATION_FAILED] * len(attempts)
    assert {acl.operation for acl in documented_acls("query")} == {"Read", "Describe"}


def test_a_forged_announcement_in_a_history_changes_nothing(secured, client):
    topic, producer = client.create_playbook("forged").topic, producer_of(secured, "forged")
    client.create_definition("forged", "sum", SUM)
    for type, name in [("created", "other"), ("updated", "sum"), ("retired", "sum")]:
        forgery = event(
            {"name": name, "source": COLLECT},
            f"definition_{type}",
            source=f"/definitions/recall/{name}",
            subject=f"recall/{name}",
            definitionversion=2,
        )
        assert produce(secured, producer, topic, forgery) is None
    position = client.publish_event("forged", event(5)).position

    assert client.answer("forged", "sum", after=position).output == 5
    listed = [(d.name, d.version, d.status) for d in client.list_definitions("forged")]
    assert listed == [("sum", 1, "active")]
    with pytest.raises(NotFound):
        client.answer("forged", "other")


def test_without_alter_configs_a_topic_with_wrong_settings_is_refused_by_name(secured):
    name = f"{secured.prefix}playbook.brief"
    secured.admin.create_topics([NewTopic(name, 1, config={"retention.ms": "9"})])[name].result()
    with Client(secured.gateway, retry_for=0) as hasty:
        with pytest.raises(Unavailable, match=f"set retention.ms=-1.* on {name}.*uthoriz"):
            hasty.create_playbook("brief")

        secured.grant("gateway", [Acl("topic", name, "AlterConfigs")])
        assert hasty.create_playbook("brief").topic == name


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"SASL_PASSWORD": "a-wrong-password"}, "invalid credentials"),
        ({"SSL_CA_LOCATION": "probe"}, "certificate verify failed"),
    ],
)
def test_wrong_credentials_get_one_message_without_the_password(secured, wrong, words):
    env = secured.env_of("folder") | {f"PLAYFOLD_KAFKA_{k}": v for k, v in wrong.items()}
    env["PLAYFOLD_CONNECT_SECONDS"] = "2"

    served, doctor = cli("serve", "folder", "--port", free_port(), env=env), cli("doctor", env=env)

    assert (served.returncode, doctor.returncode, len(served.stderr.splitlines())) == (1, 1, 1)
    for printed in (served.stdout + served.stderr, doctor.stdout + doctor.stderr):
        assert words in printed
        assert "PLAYFOLD_KAFKA_" in printed
        assert env["PLAYFOLD_KAFKA_SASL_PASSWORD"] not in printed


@pytest.mark.parametrize("service", PRINCIPALS)
def test_doctor_expects_the_documented_acls_and_is_content_with_them(secured, ingested, service):
    needs = needs_of(service, Names("playfold."))
    expected = [Acl(n.resource, n.name, operation) for n in needs for operation in n.operations]
    assert expected == documented_acls(service)

    route = map("--{}={}".format, ("playbook", "topic"), route_of(service, ingested))
    done = cli("doctor", "--service", service, *route, env=secured.env_of(service))

    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert f"No findings for the {service}" in done.stdout
    assert ("Not checked: The settings" in done.stdout) == (service != "gateway")


@pytest.mark.parametrize("service", PRINCIPALS)
def test_doctor_finds_each_missing_permission_and_names_its_grant(secured, ingested, service):
    route = route_of(service, ingested)
    acls = documented_acls(service, secured.prefix, *route)
    # No resource has five operations, so each of these takes at most one from any.
    gaps = [acls[first::5] for first in range(min(5, len(acls)))]

    def remedies_without(missing):
        user = f"{service}-{gaps.index(missing)}"
        secured.enrol(user, [acl for acl in acls if acl not in missing])
        findings = examined(secured, user, service, *route).findings
        assert all(f"User:{secured.prefix}{user} " in finding.remedy for finding in findings)
        return [acl for finding in findings for acl in granted_by(finding.remedy)]

    with ThreadPoolExecutor(5) as threads:
        assert list(threads.map(remedies_without, gaps)) == gaps


def test_doctor_requires_a_features_permissions_once_the_catalog_shows_it_in_use(kafka, tmp_path):
    with SecuredDeployment(kafka, tmp_path, ["gateway", "folder", "query"]) as deployment:
        deployment.start("gateway", "folder")
        shop, names = deployment.playbook("shop"), Names(deployment.prefix)

        def lacking(service):
            found = examined(deployment, service, service).findings
            return [
                acl for one in found if one.kind == "permission" for acl in granted_by(one.remedy)
            ]

        def acls(topic, *operations):
            return [Acl("topic", topic, operation) for operation in operations]

        shop.publish(event(1))
        ok(deployment.http.patch(shop.url(), json={"keep_records": "1s"}))
        eventually(lambda: ok(shop.get(""))["retention_error"])
        (finding,) = examined(deployment, "gateway", "gateway").findings
        assert (finding.kind, "uthorization" in finding.detail) == ("trimming", True)
        assert lacking("folder") == acls(shop.topic, "Delete")
        deployment.grant("folder", lacking("folder"))
        eventually(lambda: not ok(shop.get(""))["retention_error"])
        as_query = examined(deployment, "query", "query")
        assert as_query.findings == []
        assert (
            f"The segments of {shop.topic}: {names.segments} may not be read." in as_query.unchecked
        )

        ok(shop.create("sum", recall("return view;", front="changes: true\n")))
        shop.define("workflow", "react", scheduled(on("t")))
        deployment.stop("gateway")  # It would carry the erasure out.
        deployment.stop("folder")
        erasure = BeginErasure("e", 0, "owner", "shop", Origin("", 0), 1)
        Topic.existing(deployment, names.catalog).send((0, COMMANDS.encode(erasure)))

        everything = "Read", "Write", "Create", "DescribeConfigs"
        assert lacking("folder") == [
            *acls(names.erasures, "Read"),
            *acls(names.changes("*"), *everything),
            *acls(names.jobs, "Write"),
        ]
        assert lacking("gateway") == [
            *acls(names.erasures, *everything),
            *acls(names.segments, "Write"),
            *acls(names.changes("*"), "Write", "DescribeConfigs"),
        ]
        for service in ("folder", "gateway"):
            deployment.grant(service, lacking(service))
            eventually(lambda: not examined(deployment, service, service).findings)  # noqa: B023
        notes = examined(deployment, "gateway", "gateway").notes
        altered = re.findall(r"needs AlterConfigs on the topic (\S+)", "\n".join(notes))
        assert altered == [shop.topic, names.views, names.segments, names.jobs, names.runs]


def test_doctor_prints_the_command_that_grants_a_permission(secured):
    done = cli("doctor", "--service=folder", env=secured.env_of("gateway"))

    assert done.returncode == 1
    assert f"The folder needs Write on the topic {secured.prefix}views" in done.stdout
    assert (
        f"    kafka-acls.sh --bootstrap-server {secured.kafka.bootstrap} "
        f"--command-config admin.properties --add --allow-principal User:{secured.prefix}gateway "
        f"--operation Write --transactional-id {secured.prefix}folder. "
        "--resource-pattern-type prefixed\n"
    ) in done.stdout


@pytest.mark.parametrize("denied", [("bots", "bot-runs", "texts"), ("jobs", "runs")])
def test_a_gateway_that_is_denied_its_topics_refuses_to_start(kafka, tmp_path, denied):
    with SecuredDeployment(kafka, tmp_path, ["gateway"], denied) as deployment:
        done = cli("serve", "gateway", f"--port={free_port()}", env=deployment.env_of("gateway"))

    assert done.returncode == 1
    (message,) = (done.stdout + done.stderr).splitlines()
    assert re.search(rf"{deployment.prefix}({'|'.join(denied)})\b.* authorization failed", message)
    assert "playfold doctor" in message


def test_a_run_with_an_id_is_not_answered_unless_it_can_be_recorded(kafka, tmp_path):
    with SecuredDeployment(kafka, tmp_path, ["folder"]) as deployment:
        withheld = Acl("topic", f"{deployment.prefix}jobs", "Write")
        acls = documented_acls("gateway", deployment.prefix)
        assert withheld in acls
        deployment.enrol("gateway", [acl for acl in acls if acl != withheld])
        deployment.start("gateway", "folder")
        playbook = deployment.playbook("shop")
        playbook.publish(event(1), event(20))
        playbook.live("sum", SUM)

        assert refusal(playbook.run("sum", run_id="mine")) == (503, "kafka")
        assert playbook.told("mine") == []
        assert ok(playbook.run("sum"))["output"] == 21
