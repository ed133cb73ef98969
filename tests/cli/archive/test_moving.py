"""A playbook that is exported while it is in use, and imported elsewhere."""

import json
import stat
from collections import Counter
from functools import partial
from itertools import count
from types import SimpleNamespace

import pytest

from tests.cli.archive.shop import archive_cli, at, seen, stock
from tests.harness.deployment import Deployment
from tests.harness.ingesting import Topic, await_source, caught_up
from tests.harness.playbook import event, ok, patiently
from tests.harness.secured import MANUAL, SecuredDeployment, documented_acls, secured_kafka
from tests.harness.triggers import references, settled
from tests.harness.waiting import eventually

CUSTOMERS = 10_500
"""More than one record of an archive holds."""

pytestmark = pytest.mark.slow


def everything(playbook):
    found, cursor = [], {}
    while True:
        page = ok(patiently(partial(playbook.get, "/events", order="asc", limit=1000, **cursor)))
        found += page["items"]
        if not (page["items"] and page["next_cursor"]):
            return found
        cursor = {"cursor": page["next_cursor"]}


@pytest.fixture(scope="module")
def exported(stack, runner, ingest_service, tmp_path_factory):
    """The archive, and the playbook as it is once the load has ended and it has settled."""
    shop, orders, numbers = stack.playbook("exported"), Topic(stack, 2), count(1)
    stock(shop, orders.name, CUSTOMERS)
    ok(shop.http.patch(shop.url(), json={"keep_records": "1s"}))
    producer, file = stack.producer(), tmp_path_factory.mktemp("archive") / "shop.playfold"

    def next_event():
        number = next(numbers)
        order = event(number, subject=f"c{number % 7}", source="/orders")
        producer.produce(orders.name, json.dumps(order), partition=number % 2)
        for _ in range(3):
            producer.produce(shop.topic, json.dumps(event(number, "e")))
        return event(number, "w" if number % 10 == 0 else "t", subject="c2")

    with shop.publishing(next_event):
        triggered = eventually(lambda: references(shop, "react"))
        end = archive_cli(stack.env, "export", shop.id, file)["position"]
        shop.publish(event(1, "w"), event(1, "e"))
    assert producer.flush(30) == 0
    caught_up(shop, orders)
    settled(shop, "react")
    view = seen(shop)
    return SimpleNamespace(
        file=file, end=end, orders=orders, triggered=triggered, seen=view, events=everything(shop)
    )


def finish(exported, copy, sources):
    """Publishes what these sources sent after the archive's end. The copy must then be equal."""
    later = [one for one in exported.events if one["offset"] >= exported.end]
    resent = [one for one in later if one["source"] in sources]
    copy.publish(*({k: v for k, v in one.items() if k != "offset"} for one in resent))
    assert ok(patiently(lambda: copy.ask("picky", _after=exported.end))) == 1100
    assert seen(copy) == exported.seen

    events = everything(copy)
    before = [one for one in exported.events if one["offset"] < exported.end]
    assert events[: len(before)] == before

    def appended(events):
        """Each event but those of runs, and each emitted one by its cause."""
        kept = (one for one in events if not one["type"].startswith("run_"))
        return Counter(
            (one["type"], one.get("causationid") or one["id"], "depth" in one) for one in kept
        )

    assert appended(events) == appended(exported.events)
    return {one["id"] for one in resent if one["type"] == "w"}


def test_under_a_new_prefix_its_source_and_trigger_go_on_and_nothing_is_doubled(exported, deploy):
    assert stat.S_IMODE(exported.file.stat().st_mode) == 0o600
    assert [file.name for file in exported.file.parent.iterdir()] == [exported.file.name]
    new = deploy()
    assert archive_cli(new.env, "import", exported.file)["views"] is None
    new.start("gateway", "folder", "runner", "ingest")
    views = archive_cli(new.env, "import", exported.file)["views"]
    assert views == dict.fromkeys(exported.seen["standings"], "live")
    copy = at(new, "exported")
    caught_up(copy, exported.orders)

    due = finish(exported, copy, ["/s"])
    settled(copy, "react")
    started = references(copy, "react")
    assert due <= set(started)
    assert not set(started) & set(exported.triggered)
    standings = copy.standings()
    assert not any(standings[name]["partial"] for name in ("lifetime", "totals", "cents"))
    assert standings["lifetime"]["rolling"]["state"] == "stalled"
    assert (standings["picky"]["skipped"], standings["totals"]["duplicates"]) == (1, 1)
    assert ok(copy.get(""))["keep_records_ms"] == 1000


def test_a_second_cluster_has_every_answer_with_the_documented_acls(exported, tmp_path):
    with (
        secured_kafka(tmp_path) as kafka,
        SecuredDeployment(kafka, tmp_path, ("gateway", "folder")) as second,
    ):
        page = MANUAL.with_name("back-up-and-move.md")
        for command in ("export", "import"):
            second.enrol(command, documented_acls(command, second.prefix, "exported", page=page))
        second.start("gateway", "folder")
        assert archive_cli(second.env_of("import"), "import", exported.file)["views"]
        copy = at(second, "exported")
        finish(exported, copy, ["/s", "/orders"])

        Topic(second, 2, exported.orders.name).send((0, json.dumps(event(1))))
        Deployment.launch(second, "ingest").wait_until_ready()
        await_source(copy, "orders", "--from-earliest", state="stopped")
        again = archive_cli(second.env_of("export"), "export", "exported", tmp_path / "again")
        assert again["position"] > exported.end
