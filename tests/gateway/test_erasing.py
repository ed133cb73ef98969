"""Erasing a customer from a playbook, and from all that was made of it."""

import json
import re
from functools import partial

import pytest

from playfold.cli.local.broker import LocalKafka
from playfold.client import Client
from tests.folder.test_retention import topic_start
from tests.harness.bots import Bot
from tests.harness.deployment import Deployment
from tests.harness.erasing import erase, erased
from tests.harness.files import QUICK_TO_CLEAN, files_holding
from tests.harness.keyed import committed, keyed
from tests.harness.outputs import table
from tests.harness.playbook import COLLECT, SUM, call, event, ok, recall, refusal, workflow
from tests.harness.topics import configure, recreate
from tests.harness.triggers import on, scheduled, trigger
from tests.harness.waiting import eventually

HER, MAIL = "cust-7f3a9c1e", "k.w9281@example.com"
CUSTOMERS = keyed(
    "return { mail: event.data.mail ?? view.mail, total: view.total + event.data.total };",
    initial="{mail: null, total: 0}",
    front="changes: true\n",
)
TOTAL = recall("return view + event.data.total;")
UNTOUCHED = recall("return view + 1;", filters="[{type: other}]")


def order(customer, total, **data):
    return event({"total": total, **data}, subject=customer)


def open_shop(playbook):
    playbook.publish(order("cust-1", 1), order(HER, 10, mail=MAIL), order(HER, 20))
    playbook.produce([f"no event, but {MAIL}".encode(), b"no event"])
    playbook.publish(order("cust-2", 100, note=f"a gift for {MAIL}"), order("cust-2", 2))
    playbook.publish(event(type="other"))
    for name, source in {"customers": CUSTOMERS, "total": TOTAL, "other": UNTOUCHED}.items():
        playbook.live(name, source)


def keys(playbook, name="customers"):
    playbook.wait(name, lag=0)
    listed = ok(playbook.get(f"/views/{name}/keys"))["items"]
    return {one["key"]: playbook.answer(name, key=one["key"]) for one in listed}


def replies(playbook):
    """All that the routes show."""
    routes = ["/events", "/events?unreadable=true", "/events/types", "/views", "/erasures", "/runs"]
    routes += [f"/runs/{run['run_id']}" for run in playbook.runs()]
    routes += ["/views/customers/keys", "/views/customers/rows"]
    return "".join(playbook.http.get(playbook.url(route)).text for route in routes)


def written(playbook, topic):
    """The playbook's records in one of the shared topics, each with its key."""
    deployment, topic = playbook.deployment, playbook.deployment.prefix + topic
    partitions = deployment.admin.list_topics(topic, 30).topics[topic].partitions
    records = (r for n in partitions for r in committed(deployment.bootstrap, topic, n))
    return [(r.key().decode(), r) for r in records if playbook.id.encode() in (r.key() or b"")]


def segments_written(playbook):
    return [key for key, _ in written(playbook, "segments")]


def test_a_customer_is_erased_from_every_route_and_the_rest_is_as_before(playbook):
    open_shop(playbook)
    hers = ok(playbook.run("customers", input={"key": HER}))["run_id"]
    others = ok(playbook.run("customers", input={"key": "cust-1"}))["run_id"]
    before, resent = playbook.events(), playbook.events(subject=HER)[0]
    other_view, cli = playbook.standing("other"), playbook.deployment.cli
    asking = "erase", playbook.id, "--subject", HER, "--value", MAIL

    declined = cli(*asking, input="n\n")
    assert (declined.returncode, "4 events, 1 unreadable record, 1 run" in declined.stdout) == (
        1,
        True,
    )
    assert "rebuilt: customers, total." in declined.stdout
    assert playbook.events() == before

    receipt = json.loads(cli(*asking, "--wait", "--json", input="y\n", check=True).stdout)
    counts = {"events": 4, "unreadable": 1, "runs": 1, "rebuilt": ["customers", "total"]}
    assert (counts | {"status": "erased", "not_cleaned": []}).items() <= receipt.items()
    assert receipt["files_clean_by"] > receipt["erased_at"]
    assert receipt["id"] in cli("erasures", playbook.id, check=True).stdout

    shown = replies(playbook)
    listed = [run["run_id"] for run in playbook.runs()]
    assert (HER in shown, MAIL in shown, hers in listed) == (False, False, False)
    assert ok(playbook.get(f"/runs/{others}"))["output"]["total"] == 1
    left = {"cust-1": {"mail": None, "total": 1}, "cust-2": {"mail": None, "total": 2}}
    assert (keys(playbook), table(playbook, "customers")) == (left, left)
    assert playbook.events()[: len(before) - 4] == [
        e for e in before if MAIL not in str(e) and HER not in str(e)
    ]
    assert topic_start(playbook) > before[-1]["offset"]
    assert [one["excerpt"] for one in playbook.events(unreadable="true")] == ["no event"]
    assert ok(playbook.post("/try", {"source": TOTAL}))["view"] == 3
    assert not any(one["partial"] for one in playbook.standings().values())
    assert playbook.standing("other")["last_event"] == other_view["last_event"]

    # A late resend is still a duplicate, and a new event is not erased.
    del resent["offset"], resent["caller"]
    playbook.publish(resent, order(HER, 1000))
    assert playbook.answer("total") == 1003


def test_only_the_segments_that_hold_the_subject_are_rewritten(playbook):
    padded = [event(1, subject=HER if n == 150 else "cust-1", pad="x" * 10_000) for n in range(450)]
    playbook.produce(padded)
    playbook.live("sum", SUM)
    sealed = eventually(lambda: segments_written(playbook), lambda found: len(found) == 4)
    client = Client(playbook.deployment.gateway)
    assert client.preview_erasure(playbook.id, subjects=[HER]).segments == 1

    erased(playbook, client.erase(playbook.id, subjects=[HER]).id)
    *first, tail, rewritten = segments_written(playbook)
    assert (first, tail in sealed, rewritten) == (sealed, False, sealed[1])
    assert playbook.answer("sum") == 449


def test_nothing_is_trimmed_for_what_is_not_there_and_bad_terms_are_refused(playbook):
    playbook.publish(order("cust-1", 1))
    for terms in ({}, {"values": [" "]}, {"subjects": ["x" * 1001]}, {"values": ["x"] * 101}):
        assert refusal(playbook.post("/erasures", terms))[0] == 422
    assert (erase(playbook, subjects=[HER])["events"], topic_start(playbook)) == (0, 0)
    assert refusal(playbook.get("/erasures/absent"))[0] == 404


def test_a_view_that_cannot_be_rebuilt_loses_the_key_or_is_named(playbook):
    open_shop(playbook)
    playbook.live("notes", keyed("return [...view, event.data.note ?? ''];"))
    playbook.live("everything", COLLECT)
    playbook.drop_events()
    before = keys(playbook)

    receipt = erase(playbook, subjects=[HER], values=[MAIL])
    assert (receipt["rebuilt"], receipt["continued"]) == ([], ["customers", "everything", "notes"])
    named = [one["what"] for one in receipt["not_cleaned"]]
    assert sorted(named) == ["The view 'everything'", "The view 'notes'"]
    del before[HER]
    assert (keys(playbook), table(playbook, "customers")) == (before, before)
    assert sorted(keys(playbook, "notes")) == ["cust-1", "cust-2"]
    assert not playbook.standing("customers")["partial"]


def test_a_subject_that_is_a_number_takes_no_key_that_may_be_something_else(playbook):
    playbook.publish(order("17", 1, item="5"), order("18", 2, item="17"))
    adding = partial(keyed, "return view + event.data.total;", initial="0")
    playbook.live("customers", adding())
    playbook.live("items", adding(key="$event.data.item"))
    playbook.live("sizes", adding(key='"size " + $event.data.total'))
    playbook.drop_events()
    playbook.publish(order("17", 1, item="5"))

    receipt = erase(playbook, subjects=["17"])
    assert (keys(playbook), keys(playbook, "items")) == ({"18": 2}, {"17": 2, "5": 2})
    assert [one["what"] for one in receipt["not_cleaned"]] == [
        "The view 'items'",
        "The view 'sizes'",
    ]


def test_a_state_that_is_the_only_copy_outlives_a_successor_that_has_stalled(playbook):
    adding = partial(keyed, initial="0")
    playbook.publish(event(1, subject="cust-1"), event(2, subject=HER))
    playbook.live("customers", adding("return view + event.data;"))
    playbook.drop_events()
    playbook.publish(event(5, subject="cust-1"), event(3, subject=HER))
    playbook.wait("customers", lag=0)
    ok(playbook.update("customers", adding("throw new Error('no');"), from_earliest=True, wait=30))

    assert len(erase(playbook, subjects=[HER])["not_cleaned"]) == 1
    assert playbook.ask("customers", key=HER, _previous="true").status_code == 409
    mended = (
        adding("return view + event.data;") + "export function migrate(old: Json) { return old; }"
    )
    ok(playbook.update("customers", mended, wait=30, **{"continue": True}))
    assert erase(playbook, subjects=[HER])["not_cleaned"] == []
    assert keys(playbook) == {"cust-1": 6}


def test_earlier_versions_go_and_a_rebuild_that_stalls_is_named(playbook, tmp_path):
    strict = "if (event.data === 2 && !view) throw new Error('no first'); return view + event.data;"
    playbook.publish(event(1, subject=HER), event(2))
    playbook.live("strict", recall(strict))
    playbook.live("old", COLLECT)
    ok(playbook.update("old", recall("throw new Error('broken');")))
    playbook.wait("old", state="stalled")
    assert ok(playbook.ask("old", _previous="true")) == [1, 2]

    receipt = erase(playbook, subjects=[HER])
    assert [one["what"] for one in receipt["not_cleaned"]] == ["The view 'strict'"]
    eventually(lambda: playbook.ask("old", _previous="true").status_code == 409)
    assert erase(playbook, subjects=[HER])["not_cleaned"] == receipt["not_cleaned"]
    assert refusal(playbook.update("strict", SUM, **{"continue": True})) == (409, "stale")
    # The old view holds erased data, so not even a save that folds alike keeps it.
    (tmp_path / "strict.md").write_text(recall(strict) + "// The same fold.\n")
    planned = playbook.deployment.cli("apply", playbook.id, tmp_path, "--dry-run", "--json")
    assert json.loads(planned.stdout)["plan"][0]["note"] == "rolling"
    ok(playbook.update("strict", SUM, rolling=True))
    eventually(lambda: playbook.answer("strict") == 2)


def test_a_triggers_error_that_quotes_an_erased_event_goes(playbook):
    failing = on("t", data="${ JSON.parse($data.mail) }")
    playbook.define("workflow", "welcome", scheduled(failing, {"end": {"set": {"done": True}}}))
    playbook.publish(order(HER, 1, mail=MAIL))

    def failure():
        return trigger(playbook, "welcome")["last_filter_error"]

    assert MAIL[:8] in eventually(failure)["error"]
    erase(playbook, subjects=[HER])
    eventually(lambda: failure() is None)
    listed = playbook.deployment.cli("triggers", playbook.id, check=True).stdout
    assert listed.endswith("welcome: 1 event made a filter throw.\n")


def test_a_retired_playbook_is_deleted_with_all_that_it_has(playbook):
    deployment, delete = playbook.deployment, ("playbook", "delete", playbook.id)
    open_shop(playbook)
    erase(playbook, subjects=[HER])
    Bot(playbook).add("The customer likes tea")
    ok(playbook.run("customers", input={"key": "cust-1"}))
    assert "Retire it" in deployment.cli(*delete, "--yes").stderr
    ok(playbook.post("/retire"))
    assert deployment.cli(*delete, input="").returncode == 1

    assert "will be clean by" in deployment.cli(*delete, input="yes\n", check=True).stdout
    assert [refusal(playbook.get(route))[0] for route in ("", "/events", "/runs")] == [404] * 3
    assert playbook.id not in deployment.cli("playbook", "list").stdout
    eventually(lambda: not any(playbook.id in t for t in deployment.admin.list_topics().topics))
    for topic in ("segments", "texts", "runs", "jobs", "views"):
        kept = [key for key, record in dict(written(playbook, topic)).items() if record.value()]
        assert [key for key in kept if not re.search("/@(announced|retention)|erased", key)] == []
    again = deployment.http.post(
        f"{deployment.gateway}/v1/playbooks", json={"playbook": playbook.id}
    )
    assert refusal(again) == (409, "retired")


@pytest.mark.slow
def test_deleting_a_playbook_ends_an_erasure_that_cannot_go_on(playbook):
    playbook.publish(event(1))
    playbook.trim()
    recreate(playbook.deployment.admin, playbook.topic, {"message.timestamp.type": "LogAppendTime"})
    playbook.produce([event(subject=HER)] * 9)
    id = ok(playbook.post("/erasures", {"subjects": [HER]}))["id"]
    eventually(lambda: ok(playbook.get(f"/erasures/{id}"))["events"])
    ok(playbook.post("/retire"))
    playbook.deployment.cli("playbook", "delete", playbook.id, "--yes", check=True, timeout=120)


@pytest.mark.slow
def test_an_erasure_outlives_its_services_and_leaves_no_file_with_the_value(tmp_path):
    quick = QUICK_TO_CLEAN | {"log.cleaner.delete.retention.ms": "1000"}
    with (
        LocalKafka(tmp_path / "kafka", properties=quick) as kafka,
        Deployment(kafka.bootstrap, tmp_path, erasure_seconds=1, cache_dir=tmp_path) as deployment,
    ):
        deployment.start("gateway", "folder", "query", "runner")
        configure(deployment.admin, f"{deployment.prefix}views", {"delete.retention.ms": "1000"})
        shop = deployment.playbook("shop")
        open_shop(shop)
        shop.define("workflow", "ask", workflow({"ask": call("recall", "customers", "${ $data }")}))
        run = ok(shop.start("workflow", "ask", input={"key": HER}))
        assert shop.ended(run["run_id"])["output"]["mail"] == MAIL
        eventually(lambda: HER in table(shop, "customers"))
        assert len(files_holding(tmp_path, MAIL)) >= 4

        deployment.stop("folder", kill=True)
        id = ok(shop.post("/erasures", {"subjects": [HER], "values": [MAIL]}))["id"]
        deployment.stop("gateway", kill=True)
        deployment.start("gateway")
        eventually(lambda: ok(shop.get(f"/erasures/{id}"))["events"])
        deployment.start("folder")
        assert erased(shop, id)["not_cleaned"] == []

        for text in (MAIL, HER):
            assert text not in replies(shop)
            eventually(lambda: files_holding(tmp_path, text), lambda found: not found, 90)  # noqa: B023
        assert files_holding(tmp_path, "cust-2")
        ok(shop.rebuild("customers"))
        shop.wait("customers", state="live")
        assert {key: view["total"] for key, view in keys(shop).items()} == {
            "cust-1": 1,
            "cust-2": 2,
        }
