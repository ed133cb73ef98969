"""`playfold doctor` and the histories that Playfold trims."""

import asyncio
import shlex

import pytest
from confluent_kafka.admin import NewTopic

from playfold.cli.doctor.examination import examine
from playfold.platform.kafka.topics import SEGMENTS, for_erasures
from playfold.platform.settings import Settings
from tests.cli.test_doctor import bare, done, findings, the_finding  # noqa: F401
from tests.harness.ingesting import Topic
from tests.harness.playbook import SUM, event, ok, recall
from tests.harness.topics import configure
from tests.harness.waiting import eventually


def report_of(deployment):
    settings = Settings(bootstrap=deployment.bootstrap, topic_prefix=deployment.prefix)
    return asyncio.run(examine(settings, "gateway"))


@pytest.mark.slow
def test_trimming_is_no_loss_but_records_and_segments_that_others_delete_are(deploy):
    deployment = deploy("gateway", "folder", "query", views_partitions=1)
    shop, cut, brief = map(deployment.playbook, ("shop", "cut", "brief"))
    for playbook in (shop, cut, brief):
        playbook.publish(event(1), event(2))
        playbook.live("sum", SUM)
        playbook.trim()
    ok(brief.create("picky", recall("if (event.data === 3) throw new Error('no');\nreturn 0;")))
    brief.wait("picky", state="live")
    ok(deployment.http.patch(brief.url(), json={"keep_events": "1s"}))
    eventually(lambda: brief.events(type="t") == [])

    report = report_of(deployment)
    assert (report.findings, report.unchecked) == ([], [])
    noted = f"{brief.topic}: It has --keep-records forever and --keep-events 1s. Playfold has"
    assert any(note.startswith(noted) for note in report.notes)

    brief.publish(event(3))
    assert the_finding(deployment, None, "trimming").remedy == "playfold standing brief picky"
    ok(brief.post("/retire"))

    deployment.stop("folder")
    Topic.existing(deployment, cut.topic).trim(0, cut.publish(event(3)))
    remedy = the_finding(deployment, None, "trimmed").remedy
    deployment.cli(*shlex.split(remedy)[1:], check=True)
    assert findings(deployment) == []

    segments = Topic.existing(deployment, f"{deployment.prefix}segments")
    (end,) = segments.ends()
    segments.delete()
    assert "the only copy of its events" in the_finding(deployment, shop.topic, "segments").detail
    done(deployment.admin.create_topics([NewTopic(segments.name, 1, config=SEGMENTS)]))
    segments.send(*[(0, "other", {"key": "other/0"})] * end)
    assert the_finding(deployment, None, "segments").subject == shop.topic

    deployment.start("folder")
    ok(shop.rebuild("sum"))
    remedy = the_finding(deployment, shop.topic, "trimmed").remedy
    deployment.cli(*shlex.split(remedy)[1:], check=True)
    shop.wait("sum", state="live")
    assert findings(deployment) == []


def test_ticks_are_no_strays_and_the_erasures_topic_is_examined_once_it_exists(bare):  # noqa: F811
    (erasures,) = for_erasures(Settings(topic_prefix=bare.prefix))
    done(bare.admin.create_topics([NewTopic(erasures.name, 1, config=erasures.config)]))
    for name in ("views", "jobs", "runs", "erasures"):
        Topic.existing(bare, bare.prefix + name).send((0, None, {"key": "@tick"}))
    assert findings(bare) == []

    configure(bare.admin, erasures.name, {"max.compaction.lag.ms": "86400000"})
    Topic.existing(bare, erasures.name).send((0, "stray", {"key": "@tick"}))

    found = eventually(lambda: findings(bare, erasures.name), lambda found: len(found) == 2)
    assert [finding.kind for finding in found] == ["erasure", "stray"]
