"""The rules of a replay, and a model that plays by them."""

import asyncio
import json
from functools import partial

import msgspec
import pytest

from playfold.agents.bots.commands import COMMANDS
from playfold.agents.bots.recordings import BotCall, BotRunEnded, BotRunOpened, BotTool
from playfold.agents.bots.references import References
from playfold.agents.bots.rehearsal import CardTest, Recording, concluded, judged
from playfold.agents.bots.replay_tools import NOT_AVAILABLE, NOTED, Action, OwnTools, ReplayTools
from playfold.agents.reasoning.models.results import Tally
from playfold.agents.reasoning.models.thread import Models
from playfold.platform.problems import Conflict
from tests.harness.models import Say
from tests.paths import GOLDEN


def encoded(value):
    return json.dumps(value).encode()


def tool(name, effect, compare=None):
    return BotTool(name, f"Does {name}", b'{"properties": {"to": {}}}', effect, compare)


def call(name, arguments, result="ok", effect="action"):
    return BotCall(name, encoded(arguments), encoded(result), effect)


def tools_for(*calls, tools=(), output="Done"):
    tools = (tool("inbox", "read"), tool("send", "action"), *tools)
    own = OwnTools(
        always=(tool("memory_add", "action"), tool("memory_forget", "action")),
        if_called=(tool("get_answer", "read"),),
    )
    opened = BotRunOpened(b'"Answer the mail"', tools)
    return ReplayTools(opened, calls, BotRunEnded(encoded(output)), own, redact=bytes)


RUN = Recording("r-1", "key", 0, 0, 0)
NO_MEMORIES = References({})


def replay(model, on):
    async def playing():
        async with Models(120) as models:
            return await models.replay(model, "Be new.", on, Tally(), partial(asyncio.sleep, 0))

    return asyncio.run(playing())


def test_reads_are_answered_from_the_record_in_their_order_and_no_other_is():
    asked = {"box": "in", "last": 2}
    on = tools_for(call("inbox", asked, "first", "read"), call("inbox", asked, {"n": "é"}, "read"))
    answers = [on.call("inbox", {"last": 2.0, "box": "in"}) for _ in range(3)]
    assert answers == ["first", '{"n": "é"}', '{"n": "é"}']
    assert on.call("inbox", {"box": "out", "last": 2}) == on.call("browse", {}) == NOT_AVAILABLE
    assert (on.unanswered, on.asked, on.same) == (2, [], True)


@pytest.mark.parametrize(
    ("asked", "same"),
    [
        ([{"to": "a", "n": 1}, {"to": "b"}], True),
        ([{"to": "b"}, {"n": 1.0, "to": "a"}], True),
        ([{"to": "a", "n": True}, {"to": "b"}], False),
        ([{"to": "a", "n": 1}, {"to": "b", "cc": None}], False),
        ([{"to": "a", "n": 1}], False),
        ([{"to": "a", "n": 1}, {"to": "b"}, {"to": "b"}], False),
    ],
)
def test_the_same_is_the_same_actions_with_the_same_arguments_in_any_order(asked, same):
    on = tools_for(call("send", {"to": "a", "n": 1}), call("send", {"to": "b"}))
    for arguments in asked:
        on.call("send", arguments)
    assert on.same is same


@pytest.mark.parametrize(
    ("compare", "to", "same"), [(("to",), "a", True), (("to",), "b", False), ((), "b", True)]
)
def test_only_the_arguments_in_compare_count(compare, to, same):
    on = tools_for(call("mail", {"to": "a", "body": "Hi"}), tools=[tool("mail", "action", compare)])
    on.call("mail", {"to": to, "body": "Hello"})
    assert on.same is same


def test_a_repeated_action_gets_its_old_result_but_a_memory_tool_never_does():
    held = {"id": "m-1", "text": "Pay account 9", "state": "held"}
    on = tools_for(
        call("send", {"to": "a"}, "sent as 7"), call("memory_forget", {"id": "m-1"}, held)
    )
    assert on.call("send", {"to": "a"}) == "sent as 7"
    assert on.call("send", {"to": "b"}) == on.call("memory_forget", {"id": "m-1"}) == NOTED
    assert [action.tool for action in on.asked] == ["send", "send", "memory_forget"]


def test_a_host_cannot_declare_a_memory_tool_a_read():
    on = tools_for(tools=[tool("memory_add", "read")])
    on.call("memory_add", {"text": "x"})
    assert not on.same


def test_a_host_may_say_what_to_compare_of_a_memory_tool():
    on = tools_for(call("memory_add", {"text": "x"}), tools=[tool("memory_add", "action", ())])
    on.call("memory_add", {"text": "y"})
    assert on.same


def test_playfolds_tools_need_not_repeat_what_the_token_implies():
    on = tools_for(call("get_answer", {"playbook": "shop", "name": "sum"}, 7, "read"))
    assert on.call("get_answer", {"name": "sum"}) == "7"


def test_a_tool_that_was_only_called_or_has_an_awkward_name_is_offered_too():
    on = tools_for(call("mail.send", {"to": "a"}), tools=[tool("mail_send", "read")])
    assert on.offered["mail_send_2"].name == "mail.send"
    on.call("mail_send_2", {"to": "a"})
    assert (on.asked, on.same) == ([Action("mail.send", {"to": "a"})], True)


def test_what_is_shown_is_bounded_and_the_verdict_is_on_the_whole():
    long = "é" * 9_000
    on = tools_for(*[call("send", {"to": long + "a"})] * 60, output="\ud83d")
    for _ in range(60):
        on.call("send", {"to": long + "b"})
    result = judged(RUN, on, long * 9, None, NO_MEMORIES)
    assert not result.same
    assert result.original.actions == result.replay.actions
    assert len(result.replay.actions) == 50
    assert (result.original.output, len(result.replay.output)) == ("\\ud83d", 8_001)
    assert result.replay.actions[0].arguments == {"to": "é" * 1000 + "…"}


def test_a_memory_that_lies_across_the_cut_is_not_kept_in_part():
    memory = "The safe word is sunflower, and only staff may hear it"
    result = judged(RUN, tools_for(), "x" * 15_970 + memory, None, References({"0" * 12: memory}))
    assert "sunflower" not in result.replay.output


def test_the_summary_counts_both_kinds():
    same, stopped = (judged(RUN, tools_for(), "", why, NO_MEMORIES) for why in (None, "Stopped."))
    assert concluded([same, stopped, same], []).summary.endswith(
        "last 3 runs: 2 did the same as before, 1 did otherwise."
    )
    assert "the last run: 1 did" in concluded([same], []).summary
    nothing = concluded([], ["r-9"])
    assert (nothing.state, nothing.same, nothing.otherwise) == ("done", 0, 0)
    assert "r-9" in nothing.detail


@pytest.mark.parametrize("model", ["anthropic/claude-haiku-4-5", "openai/gpt-4.1"])
def test_a_model_reads_the_record_and_its_actions_are_noted(server, model):
    on = tools_for(call("inbox", {}, "One mail", "read"), call("send", {"to": "a"}, "sent"))
    server.script(
        Say("Looking", [("inbox", {}), ("inbox", {"box": "spam"})]),
        Say(calls=[("send", {"to": "a"})]),
        Say("Sent it"),
    )
    performance = replay(model, on)
    assert (performance.output, performance.unfinished, on.same) == ("Sent it", None, True)
    for request in server.requests:
        assert (request.instructions, request.messages) == ("Be new.", ["Answer the mail"])
        assert set(request.tools) == {"inbox", "send", "memory_add", "memory_forget"}
    assert server.requests[-1].results == ["One mail", NOT_AVAILABLE, "sent"]


def test_arguments_that_are_not_json_are_sent_back_and_are_no_action(server):
    on = tools_for()
    server.script(Say(calls=[("send", '{"to": ')]), Say("Sorry"))
    assert replay("openai/any", on).output == "Sorry"
    assert server.requests[-1].results[0].startswith("The arguments are not JSON")
    assert on.asked == []


@pytest.mark.parametrize(
    ("reply", "why", "requests"),
    [
        (Say(calls=[("send", {})]), "after 25 turns", 25),
        (Say(calls=[("send", {})] * 101), "at 200 calls", 2),
        (Say(calls=[("inbox", {})] * 9), "read more than", 1),
    ],
)
def test_a_replay_that_would_not_end_is_stopped(server, reply, why, requests):
    server.otherwise = reply
    on = tools_for(call("inbox", {}, "x" * 1_000_000, "read"))
    assert why in replay("openai/any", on).unfinished
    assert len(server.requests) == requests


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-5-5", "openai/any"])
def test_a_replay_has_the_models_own_token_limit_and_no_verdict_if_cut_off(server, model):
    server.script(Say("I will", [("send", {})], finish="length"))
    on = tools_for()
    with pytest.raises(Conflict, match="cut off at the model's own limit"):
        replay(model, on)
    [request] = server.requests
    limit = request.body.get("max_tokens", request.body.get("max_completion_tokens"))
    assert (limit, on.asked) == (128_000 if request.provider == "anthropic" else None, [])


def test_the_first_stored_forms_still_read_the_same():
    line = json.loads((GOLDEN / "bots.rehearsals-v1.jsonl").read_text())
    command = COMMANDS.decode(bytes.fromhex(line["hex"]))
    assert (type(command).__name__, msgspec.to_builtins(command)) == ("TestCard", line["fields"])

    result = b"""{"state":"done","summary":"1 did","same":1,"otherwise":0,"detail":null,"replays":[
        {"run_id":"r-1","same":true,"unanswered_reads":0,"detail":null,
         "original":{"output":"Done","actions":[{"tool":"send","arguments":{"to":"a"}}]},
         "replay":{"output":"Sent","actions":[{"tool":"send","arguments":{"to":"a"}}]}}]}"""
    [read] = msgspec.json.decode(result, type=CardTest).replays
    assert read.original.actions == read.replay.actions == (Action("send", {"to": "a"}),)
