from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka.admin import ConfigResource, NewTopic

from tests.harness.playbook import SUM, Playbook, event, ok, recall, refusal
from tests.harness.waiting import eventually

DOUBLE = recall("return view + 2 * event.data;")
WORKFLOW = """document: {dsl: 1.0.3, namespace: tests, name: one, version: 1.0.0, summary: Asks}
do:
  - add: {set: {sum: '${ 1 + 1 }'}}
"""


def announced(playbook):
    events = [e for e in playbook.events() if e["type"].startswith("definition_")]
    return [(e["type"], e["source"], e["definitionversion"]) for e in events]


def test_a_new_version_builds_its_view_from_the_start(playbook):
    playbook.publish(event(1), event(2))
    playbook.live("sum", SUM)

    assert ok(playbook.update("sum", SUM))["version"] == 1
    assert ok(playbook.update("sum", DOUBLE))["version"] == 2
    assert refusal(playbook.update("sum", SUM, expected_version=1)) == (409, "stale")

    assert playbook.answer("sum", _min_version=2) == 6
    old = ok(playbook.get("/definitions/recall/sum", version=1))
    assert (old["source"], old["status"], old["standing"]) == (SUM, "superseded", None)
    assert refusal(playbook.get("/definitions/recall/sum", version=3)) == (404, "not_found")


def test_a_retired_function_refuses_runs_and_each_change_is_announced(playbook):
    playbook.live("sum", SUM)
    ok(playbook.update("sum", DOUBLE))

    for _ in range(2):
        assert ok(playbook.post("/definitions/recall/sum/retire"))["status"] == "retired"

    for reply in [playbook.run("sum"), playbook.update("sum", SUM, expected_version=2)]:
        assert refusal(reply) == (409, "retired")
    source = "/definitions/recall/sum"
    assert eventually(lambda: announced(playbook), lambda told: len(told) >= 3) == [
        ("definition_created", source, 1),
        ("definition_updated", source, 2),
        ("definition_retired", source, 2),
    ]
    assert playbook.standings() == {}


def test_a_retired_playbook_takes_nothing_and_keeps_its_history(playbook):
    playbook.publish(event(1))
    playbook.live("sum", SUM)
    assert ok(playbook.post("/retire"))["status"] == "retired"

    for reply in [
        playbook.post("/events", event(2)),
        playbook.create("two", SUM),
        playbook.run("sum"),
    ]:
        assert refusal(reply) == (409, "retired")
    assert [e["data"] for e in playbook.events(type="t")] == [1]
    assert ok(playbook.get("/definitions/recall/sum"))["source"] == SUM


def test_a_document_with_a_type_error_is_refused_with_its_line(playbook):
    reply = playbook.create("broken", recall("const n: number = 'one';\nreturn missing;"))

    assert refusal(reply) == (422, "invalid_input")
    errors = reply.json()["errors"]
    assert [error["line"] for error in errors] == [7, 8]
    assert "not assignable" in errors[0]["detail"]
    assert ok(playbook.get("/definitions/recall"))["items"] == []


def test_the_thirty_third_function_is_refused_until_one_is_retired(playbook):
    for n in range(32):
        ok(playbook.create(f"sum-{n}", SUM))

    assert refusal(playbook.create("one-more", SUM)) == (409, "limit")
    ok(playbook.update("sum-0", DOUBLE))
    ok(playbook.post("/definitions/recall/sum-1/retire"))
    assert playbook.create("one-more", SUM).status_code == 201

    first = ok(playbook.get("/definitions/recall", limit=20))
    rest = ok(playbook.get("/definitions/recall", cursor=first["next_cursor"]))
    assert len({d["name"] for d in first["items"] + rest["items"]}) == 33
    assert rest["next_cursor"] is None


@pytest.mark.slow
def test_two_gateways_racing_have_one_winner_and_one_announcement(deploy):
    deployment = deploy("gateway", "gateway", "folder")
    gateways = [service.url for service in deployment.services["gateway"]]
    playbook = deployment.playbook("race")

    def race(attempt):
        with ThreadPoolExecutor(2) as pool:
            replies = list(pool.map(attempt, range(2), gateways))
        assert sum(reply.is_success for reply in replies) == 1, [r.text for r in replies]
        return next(refusal(reply) for reply in replies if not reply.is_success)

    for n in range(5):
        body = {"playbook": f"book-{n}"}
        lost = race(lambda _, at, body=body: deployment.http.post(f"{at}/v1/playbooks", json=body))
        assert lost == (409, "taken")
    for n in range(31):
        assert race(lambda _, at, n=n: playbook.create(f"sum-{n}", SUM, at)) == (409, "taken")
    for n in range(1, 11):
        lost = race(
            lambda i, at, n=n: playbook.update("sum-0", f"{SUM}// {n}.{i}", at, expected_version=n)
        )
        assert lost == (409, "stale")
    assert race(lambda i, at: playbook.create(f"last-{i}", SUM, at)) == (409, "limit")

    deployment.stop("folder", kill=True)
    deployment.start("folder")
    ok(playbook.post("/definitions/recall/sum-0/retire"))
    told = eventually(lambda: announced(playbook), lambda t: t and t[-1][0] == "definition_retired")
    assert len(told) == len(set(told)) == 32 + 10 + 1


def test_a_history_that_a_producer_made_is_adopted_and_kept_for_ever(stack):
    topic = f"{stack.prefix}playbook.adopted"
    stack.admin.create_topics([NewTopic(topic, 1, config={"retention.ms": "604800000"})])[
        topic
    ].result()
    Playbook(stack, "adopted", topic).produce([event(5)])

    playbook = stack.playbook("adopted")

    resource = ConfigResource("topic", topic)
    eventually(
        lambda: (
            stack.admin.describe_configs([resource])[resource].result()["retention.ms"].value
            == "-1"
        )
    )
    playbook.live("sum", SUM)
    assert playbook.answer("sum") == 5


def test_a_topic_that_cannot_be_a_history_is_refused_with_the_remedy(stack):
    for id, partitions, config in [
        ("wide", 2, {}),
        ("compacted", 1, {"cleanup.policy": "compact"}),
    ]:
        topic = f"{stack.prefix}playbook.{id}"
        stack.admin.create_topics([NewTopic(topic, partitions, config=config)])[topic].result()

        reply = stack.http.post(f"{stack.gateway}/v1/playbooks", json={"playbook": id})

        assert refusal(reply) == (409, "taken")
        assert "delete it, or use another name" in reply.json()["detail"]
        assert stack.http.get(f"{stack.gateway}/v1/playbooks/{id}").status_code == 404


@pytest.mark.parametrize(
    ("type", "source", "flaw", "line"),
    [
        (
            "reasoning",
            "---\nmodel: openai/small\ndescription: Asks\n---\n{{ 1 }}\n",
            "{% include",
            5,
        ),
        ("workflow", WORKFLOW, "{{ 1 }}", 3),
    ],
)
def test_each_type_is_checked_saved_versioned_and_retired(playbook, type, source, flaw, line):
    all, broken = f"/definitions/{type}", source.replace("{{ 1 }}", flaw).replace("1 + 1", "1 +")
    check = f"{playbook.deployment.gateway}/v1/check/{type}"
    assert ok(playbook.http.post(check, json={"source": broken}))["errors"][0]["line"] == line
    refused = playbook.post(all, {"name": "one", "source": broken})
    assert (refusal(refused), refused.json()["errors"][0]["line"]) == ((422, "invalid_input"), line)

    saved = playbook.define(type, "one", source)
    ok(playbook.http.put(playbook.url(f"{all}/one"), json={"source": source + "\n"}))
    ok(playbook.post(f"{all}/one/retire"))

    assert (saved["description"], saved["standing"]) == ("Asks", None)
    assert [(d["version"], d["status"]) for d in ok(playbook.get(all))["items"]] == [(2, "retired")]
    assert ok(playbook.get("/definitions/recall"))["items"] == []
    told = eventually(lambda: announced(playbook), lambda told: len(told) == 3)
    assert {source for _, source, _ in told} == {f"{all}/one"}
