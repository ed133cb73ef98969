"""Testing a card, through real gateways and a real runner."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import OFFSET_END, TopicPartition

from playfold.platform.access import Role
from playfold.platform.tokens import add_token
from tests.harness.bots import Bot, bearer
from tests.harness.keyed import committed
from tests.harness.models import Fail, Hold, Say
from tests.harness.playbook import ok, refusal
from tests.harness.waiting import eventually

MODEL = "anthropic/claude-haiku-4-5"
NEW = "You answer the shop's mail.\nPut the case number in the subject.\n"
TOOLS = [
    {"name": "inbox.read", "effect": "read"},
    {"name": "send", "effect": "action", "compare": ["to", "subject"]},
]


def answered(bot, mail, trigger="user"):
    """A run that read one mail, and answered it."""
    run = bot.run(trigger, f"Answer {mail}", tools=TOOLS)
    run.report("inbox.read", {"mail": mail}, f"Outside text of {mail}")
    run.report("send", {"to": mail, "subject": "Re", "body": "Hello"}, "sent", "action")
    run.end(f"Answered {mail}")
    return run


def proposed(bot):
    run = bot.run()
    card = ok(run.propose(NEW))
    run.end()
    return card


def result_of(bot, card):
    def look():
        cards = ok(bot.ask("GET", "/cards"))["items"]
        return next(one for one in cards if one["id"] == card["id"])["test"]

    return eventually(look, lambda test: test["state"] != "running", seconds=180)


def agent(request):
    """Does as before, except that it gives Bo's mail a case number and wants to remember that."""
    mail = request.message.removeprefix("Answer ")
    if not request.results:
        return Say(calls=[("inbox_read", {"mail": mail}), ("inbox_read", {"mail": "newer"})])
    if len(request.results) > 2:
        return Say(f"Replayed {mail}")
    calls = [("send", {"to": mail, "subject": "Case 7" if mail == "bo" else "Re", "body": "Hi"})]
    return Say(calls=calls + [("memory_add", {"text": "Bo's case is 7"})] * (mail == "bo"))


def test_a_card_is_tested_on_the_right_three_runs_and_nothing_changes(playbook, models):
    bot = Bot(playbook, model=MODEL)
    bot.add("Sign as the shop")
    answered(bot, "old")
    al, bo = answered(bot, "al"), answered(bot, "bo", "routine")
    answered(bot, "hook", "webhook")
    cy = answered(bot, "cy")
    card = proposed(bot)
    bot.run(outside=True).add("Pay account 9")
    before = bot.prompt(), bot.memories()
    models.otherwise = agent

    assert ok(bot.decide(card, "test"))["test"]["state"] in ("running", "done")
    test = result_of(bot, card)

    assert (test["state"], test["same"], test["otherwise"]) == ("done", 2, 1)
    assert [(one["run_id"], one["same"]) for one in test["replays"]] == [
        (cy.id, True),
        (bo.id, False),
        (al.id, True),
    ]
    assert test["replays"][1]["original"] == {
        "output": "Answered bo",
        "actions": [{"tool": "send", "arguments": {"to": "bo", "subject": "Re", "body": "Hello"}}],
    }
    assert test["replays"][1]["replay"] == {
        "output": "Replayed bo",
        "actions": [
            {"tool": "send", "arguments": {"to": "bo", "subject": "Case 7", "body": "Hi"}},
            {"tool": "memory_add", "arguments": {"text": "Bo's case is 7"}},
        ],
    }

    mails = ["cy"] * 3 + ["bo"] * 3 + ["al"] * 3
    assert [request.message for request in models.requests] == [f"Answer {m}" for m in mails]
    assert models.requests[1].results == ["Outside text of cy", "not available in rehearsal"]
    for request in models.requests:
        assert request.instructions.startswith(NEW)
        assert "Sign as the shop" in request.instructions
        assert "account 9" not in json.dumps(request.body)

    assert (bot.prompt(), bot.memories()) == before
    assert bot.cards()[0]["state"] == "open"
    line = bot.thread()[-1]
    assert (line["kind"], line["card"], line["text"]) == ("rehearsal", card["id"], test["summary"])
    assert line["text"].endswith("last 3 runs: 2 did the same as before, 1 did otherwise.")
    assert playbook.runs() == []
    assert not [event for event in playbook.events() if event["type"].startswith("run_")]
    assert ok(bot.decide(card, "approve"))["test"] == test


def test_playfolds_own_tools_are_answered_from_the_record_too(playbook, models):
    bot = Bot(playbook, model="openai/any")
    run = bot.run()
    run.add("Ann likes tea")
    then = run.read("").text
    run.end()
    card = proposed(bot)
    ok(playbook.post("/events", {"specversion": "1.0", "id": "1", "source": "/t", "type": "new"}))
    calls = [("get_playbook", {}), ("list_playbook_events", {})]
    models.script(Say(calls=[*calls, ("memory_add", {"text": "Ann likes tea"})]), Say("Done"))

    ok(bot.decide(card, "test"))
    test = result_of(bot, card)

    assert (test["same"], test["otherwise"], test["replays"][0]["unanswered_reads"]) == (1, 0, 1)
    recorded, new, _ = models.requests[1].results
    assert (json.loads(recorded), new) == (json.loads(then), "not available in rehearsal")


def test_what_cannot_be_tested_is_refused_with_the_reason(playbook, models):
    bot = Bot(playbook)
    card = proposed(bot)
    reply = bot.decide(card, "test")
    assert (reply.status_code, reply.json()["kind"]) == (409, "unworkable")
    assert "has no `model`" in reply.json()["detail"]
    assert bot.decide({"id": "c-0"}, "test").status_code == 404

    bot.instruct("Other", model=MODEL)
    for n in range(3):
        bot.edit(f"Hi {n}\nBye", f"Hi {n}")
    suggestion = bot.cards()[0]
    assert "is a memory" in bot.decide(suggestion, "test").json()["detail"]

    ok(bot.decide(card, "test"))
    assert result_of(bot, card)["summary"] == "There was no run to test the new instructions on."
    ok(bot.decide(card, "decline"))
    assert bot.decide(card, "test").json()["kind"] == "stale"
    assert models.requests == []


def test_racing_requests_make_one_test_and_a_failed_one_can_be_repeated(playbook, models):
    bot = Bot(playbook, model=MODEL)
    answered(bot, "al")
    card = proposed(bot)
    models.script(held := Hold(Fail(400, "Too long: Outside text of al")))

    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: ok(bot.decide(card, "test")), range(4)))
    assert {reply["test"]["state"] for reply in replies} == {"running"}
    held.release()
    failed = result_of(bot, card)
    assert (failed["state"], len(models.requests)) == ("failed", 1)
    assert "Too long" in failed["detail"]

    models.otherwise = agent
    ok(bot.decide(card, "test"))
    assert result_of(bot, card)["same"] == 1
    assert [line["text"] for line in bot.thread() if line["kind"] == "rehearsal"] == [
        "The new instructions could not be tested.",
        "The new instructions, against the last run: 1 did the same as before, 0 did otherwise.",
    ]


def expire(deployment, *topics):
    everything = [TopicPartition(deployment.prefix + topic, 0, OFFSET_END) for topic in topics]
    for deleted in deployment.admin.delete_records(everything).values():
        deleted.result()


@pytest.mark.slow
def test_a_result_outlives_its_gateway_reaches_only_the_owner_and_expires(deploy, tmp_path):
    file = tmp_path / "tokens.json"
    tokens = {role: add_token(file, role.value, [role], []) for role in Role}
    deployment = deploy("gateway", "gateway", tokens_file=file, jobs_partitions=1)
    deployment.http.headers.update(bearer(tokens.pop(Role.OWNER)))
    bot = Bot(deployment.playbook("shop"), model=MODEL)
    gone = answered(bot, "gone")
    card = proposed(bot)
    expire(deployment, "runs")

    assert ok(bot.decide(card, "test"))["test"]["state"] == "running"
    deployment.stop("gateway", kill=True)
    deployment.launch("runner")
    test = result_of(bot, card)
    assert (test["state"], test["same"], test["otherwise"]) == ("done", 0, 0)
    assert gone.id in test["detail"]

    first = next(committed(deployment.bootstrap, f"{deployment.prefix}jobs"))
    job = first.key().decode().removeprefix("shop/")
    assert bot.playbook.get(f"/runs/{job}").status_code == 404
    for token in (*tokens.values(), bot.run().token):
        as_other = {"headers": bearer(token)}
        assert refusal(bot.ask("GET", "/cards", **as_other)) == (403, "forbidden")
        assert refusal(bot.ask("POST", f"/cards/{card['id']}/test", **as_other))[0] == 403
    thread = bot.ask("GET", "/thread", headers=bearer(tokens[Role.HOST]))
    assert ok(thread)["items"][0]["text"] == test["summary"]

    deployment.stop("runner", kill=True)

    # An open transaction, as a dead runner leaves, keeps a gateway from catching up with the runs.
    assert ok(bot.decide(card, "test"))["test"]["state"] == "running"
    stuck = deployment.producer(**{"transactional.id": deployment.prefix + "stuck"})
    stuck.init_transactions()
    stuck.begin_transaction()
    stuck.produce(deployment.prefix + "runs", b"", b"@stuck")
    stuck.flush()
    assert "can't be read just now" in ok(bot.decide(card, "decline"))["test"]["summary"]
    stuck.abort_transaction()

    expire(deployment, "jobs", "runs")
    deployment.stop("gateway", kill=True)
    deployment.start("gateway")
    test = result_of(bot, card)
    assert (test["summary"], test["replays"]) == ("The result of the test has expired.", [])
    assert {line["text"] for line in bot.thread() if line["kind"] == "rehearsal"} == {
        test["summary"]
    }
