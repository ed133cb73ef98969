"""Real Kafka with a topic policy that refuses settings as managed services do."""

import asyncio
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from confluent_kafka.admin import NewTopic

from playfold.cli.doctor.examination import examine
from playfold.cli.local.broker import JARS
from playfold.cli.local.jars import classpath
from playfold.platform.kafka import Cluster, topics
from playfold.platform.kafka.probes import Probes
from playfold.platform.problems import CannotStart
from playfold.platform.settings import Settings
from tests.harness.bots import Bot
from tests.harness.deployment import Deployment
from tests.harness.playbook import SUM, event
from tests.harness.secured import SecuredDeployment, secured_kafka
from tests.harness.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")]

POLICY = Path(__file__).with_name("java") / "ManagedPolicy.java"
SIX_HOURS = "21600000"


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    folder, jars = tmp_path_factory.mktemp("managed"), classpath(JARS)
    subprocess.run(["javac", "-proc:none", "-cp", jars, "-d", folder, POLICY], check=True)
    policies = {
        f"{kind}.policy.class.name": POLICY.stem for kind in ("create.topic", "alter.config")
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "playfold.cli.local.broker.classpath", lambda *_: f"{jars}{os.pathsep}{folder}"
        )
        with secured_kafka(folder, policies) as kafka:
            yield kafka


def settings_of(kafka, prefix):
    return Settings(bootstrap=kafka.inside, topic_prefix=prefix, views_partitions=1)


def create(settings, specs):
    async def run():
        await Cluster(settings).create_or_exit(specs)

    asyncio.run(run())


def config_of(deployment, name):
    probes = Probes(deployment.cluster().clients)
    return probes.settings([deployment.prefix + name])[deployment.prefix + name]


def answer_across_a_restart(deployment):
    deployment.start("gateway", "folder")
    playbook = deployment.playbook("shop")
    playbook.publish(event(1), event(2))
    playbook.live("sum", SUM)
    for kind in ("gateway", "folder"):
        deployment.stop(kind)
    deployment.start("gateway", "folder")
    playbook.publish(event(4))
    assert playbook.answer("sum") == 7
    return playbook


def lines_about(deployment, name):
    """What the gateways logged of a topic's settings."""
    lines = map(json.loads, (deployment.logs / "gateway.log").read_text().splitlines())
    return [one for one in lines if one["message"].startswith(f"Using {deployment.prefix}{name} ")]


def test_confluent_clouds_limits_with_only_the_documented_acls(kafka, tmp_path):
    with SecuredDeployment(
        kafka, tmp_path, ["gateway", "folder"], topic_prefix="confluent."
    ) as cloud:
        answer_across_a_restart(cloud)

        texts = config_of(cloud, "texts")
        assert (texts["segment.ms"], texts["max.compaction.lag.ms"]) == ("3600000", SIX_HOURS)
        first, second = lines_about(cloud, "texts")
        assert "segment.bytes=33554432, min.cleanable.dirty.ratio=0.2" in first["message"]
        assert (second["level"], "may outlast" in second["message"]) == ("warning", True)
        assert [one["level"] for one in lines_about(cloud, "jobs")] == ["info"]

        sasl = {key: str(value) for key, value in cloud.config_of("gateway").items()}
        gateway = {"bootstrap": kafka.bootstrap, "librdkafka": sasl}
        settings = Settings(topic_prefix=cloud.prefix, **gateway)
        report = asyncio.run(examine(settings, "gateway"))
        assert [(one.kind, one.remedy) for one in report.findings] == [
            ("erasure", "export PLAYFOLD_ERASURE_SECONDS=21600")
        ]
        delay, compression = report.notes
        assert "refuses file.delete.delay.ms=1000" in delay
        assert "refuses compression.type=uncompressed" in compression
        agreed = settings.model_copy(update={"erasure_seconds": 21600})
        assert asyncio.run(examine(agreed, "gateway")).findings == []


def test_msk_serverless_limits_leave_erasure_no_deadline_and_doctor_says_so(kafka, tmp_path):
    with Deployment(kafka.inside, tmp_path, topic_prefix="serverless.") as serverless:
        playbook = answer_across_a_restart(serverless)
        settings = settings_of(kafka, serverless.prefix)

        assert config_of(serverless, "texts")["compression.type"] == "uncompressed"
        assert config_of(serverless, "playbook.shop")["retention.ms"] == "-1"
        unused = asyncio.run(examine(settings, "gateway"))
        assert unused.findings == []
        assert "no deadline" in unused.notes[-1]

        Bot(playbook).add("A memory")
        (finding,) = asyncio.run(examine(settings, "gateway")).findings
        assert (finding.kind, "no deadline" in finding.detail) == ("erasure", True)


def test_an_adopted_topic_gets_the_shortest_compaction_lag_that_is_allowed(kafka, tmp_path):
    with Deployment(kafka.inside, tmp_path, topic_prefix="confluent.old.") as old:
        made = NewTopic(f"{old.prefix}texts", 4, config={"cleanup.policy": "compact"})
        old.admin.create_topics([made])[made.topic].result()
        settings = settings_of(kafka, old.prefix)

        create(settings, topics.for_bots(settings))

        eventually(lambda: config_of(old, "texts")["max.compaction.lag.ms"] == SIX_HOURS)
        assert config_of(old, "texts")["max.message.bytes"] == "4194304"


def test_a_needed_setting_that_is_refused_is_named_and_no_topic_is_made_without_it(kafka, tmp_path):
    with Deployment(kafka.inside, tmp_path, topic_prefix="forgetful.") as forgetful:
        settings, name = settings_of(kafka, forgetful.prefix), "forgetful.catalog"
        with pytest.raises(CannotStart, match=f"{name} with retention.ms=-1, which Playfold needs"):
            create(settings, topics.for_views(settings))
        assert name not in forgetful.admin.list_topics().topics

        week = NewTopic(name, 1, config={"retention.ms": "604800000"})
        forgetful.admin.create_topics([week])[name].result()
        with pytest.raises(CannotStart, match=f"set retention.ms=-1.* on {name}: Not allowed"):
            create(settings, topics.for_views(settings))


def test_a_refusal_that_is_about_no_setting_is_passed_on(kafka):
    settings = settings_of(kafka, "triple.")
    with pytest.raises(CannotStart, match="replication factor must be 3"):
        create(settings, topics.for_views(settings))
