"""Through the providers' real SDKs, against a server on loopback."""

import asyncio
import gzip
import json
import logging
import socket
import subprocess
import sys
import threading
import traceback

import pytest

from playfold.agents.reasoning.document import read_reasoning
from playfold.agents.reasoning.models.credentials import read_credentials
from playfold.agents.reasoning.models.results import Completion, Tally, Usage
from playfold.agents.reasoning.models.thread import Models
from playfold.agents.reasoning.rendering import Prompt
from playfold.platform.problems import Conflict, Unavailable
from tests.harness.models import KEY, Fail, Hold, Raw, Say

PROMPT = Prompt("Be brief.", "Is it ready?")
VERDICT = """output:
  format: json
  schema:
    type: object
    required: [ready]
    properties: { ready: { type: boolean } }
"""


@pytest.fixture(params=["anthropic/claude-haiku-4-5", "openai/gpt-4.1"])
def model(request):
    return request.param


def function(model, more=""):
    return read_reasoning(f"---\nmodel: {model}\n{more}---\nHello")


def ask(model, more="", tally=None, timeout=120):
    async def asking():
        async with Models(timeout) as models:
            return await models.ask(function(model, more), PROMPT, tally or Tally())

    return asyncio.run(asking())


def refused(kind, model, more="", **options):
    with pytest.raises(kind) as caught:
        ask(model, more, **options)
    assert caught.value.kind == {Unavailable: "model", Conflict: "unworkable"}[kind]
    return caught.value.detail


def test_text_comes_back_as_a_json_string_with_its_usage(server, model):
    server.script(Say('Yes, "quite" ✓'))
    tally = Tally()
    assert ask(model, tally=tally) == Completion('"Yes, \\"quite\\" ✓"'.encode(), model)
    assert tally.usage == Usage(11, 7, 1)
    [request] = server.requests
    assert (request.instructions, request.messages) == ("Be brief.", ["Is it ready?"])
    assert KEY in request.headers.get("x-api-key", request.headers.get("authorization"))


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("anthropic/claude-haiku-4-5", {"max_tokens": 50, "stop_sequences": ["END"]}),
        ("openai/gpt-4.1", {"max_completion_tokens": 50, "stop": ["END"], "seed": 7}),
        ("openai/org/llama3.2:1b", {"max_tokens": 50, "model": "org/llama3.2:1b"}),
    ],
)
def test_the_config_reaches_each_provider_in_its_own_words(server, model, expected):
    server.script(Say("Yes"))
    ask(model, "config: {max_output_tokens: 50, temperature: 0, seed: 7, stop_sequences: [END]}\n")
    assert server.requests[0].body.items() >= (expected | {"temperature": 0}).items()


def test_the_largest_token_limit_can_be_asked_for(server, model):
    server.script(Say("Yes"))
    assert ask(model, "config: {max_output_tokens: 128000}\n").output == b'"Yes"'


@pytest.mark.parametrize("text", ['{ "ready": true }', '```json\n{"ready": true}\n```'])
def test_json_is_asked_for_with_its_schema(server, model, text):
    server.script(Say(text))
    assert ask(model, VERDICT).output == b'{"ready":true}'
    [request] = server.requests
    assert request.instructions.startswith("Be brief.\n\n")
    assert '"required":["ready"]' in request.instructions
    if request.provider == "openai":
        sent = request.body["response_format"]["json_schema"]["schema"]
        assert sent == function(model, VERDICT).output_schema.raw


def test_json_that_breaks_the_schema_is_sent_back_with_the_reason(server, model):
    server.script(Say(""), Say({"ready": "yes"}), Say({"ready": True}))
    tally = Tally()
    completion = ask(model, VERDICT, tally)
    assert (completion.output, tally.usage) == (b'{"ready":true}', Usage(33, 21, 3))
    _, first, second = server.requests[-1].messages
    assert "not JSON" in first
    assert 'at /ready, "yes" is not of type "boolean"' in second


def test_json_that_still_breaks_the_schema_after_two_retries_is_unavailable(server, model):
    server.otherwise = Say({"ready": "yes"})
    assert "at /ready" in refused(Unavailable, model, VERDICT)
    assert len(server.requests) == 3


def test_json_that_was_cut_off_is_unworkable_and_not_retried(server, model):
    server.otherwise = Say('{"ready": tr', finish="length")
    tally = Tally()
    assert "config.max_output_tokens" in refused(Conflict, model, VERDICT, tally=tally)
    assert (len(server.requests), tally) == (1, Tally(Usage(11, 7, 1), "length"))


def test_half_a_surrogate_pair_leaves_the_output_valid(server, model):
    server.script(Say("a\ud83d"), Say('["\\ud83d"]'))
    assert json.loads(ask(model).output) == "a\ufffd"
    assert ask(model, "output: {format: json}\n").output == b'["\\ud83d"]'


@pytest.mark.parametrize(("status", "words"), [(429, "rate-limited"), (500, "failed")])
def test_a_provider_that_keeps_failing_is_unavailable(server, model, status, words):
    server.otherwise = Fail(status, "Not now")
    assert refused(Unavailable, model).endswith(f"{words} (HTTP {status}): 'Not now'.")
    assert len(server.requests) == 3


def test_a_passing_failure_is_retried(server, model):
    server.script(Fail(429), Fail(500), Say("Yes"))
    assert ask(model).output == b'"Yes"'


def test_a_model_that_does_not_answer_in_time_is_unavailable(server, model):
    server.otherwise = Hold()
    detail = refused(Unavailable, model, timeout=0.2)
    assert detail.startswith(f"{model} did not answer within 0.2 s.")
    assert "raise the runner's PLAYFOLD_MODEL_SECONDS" in detail


def test_a_provider_that_cannot_be_reached_is_unavailable(server, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")
        assert "could not be reached" in refused(Unavailable, "openai/any")


def test_a_request_that_the_provider_refuses_is_unworkable(server, model):
    server.script(Fail(400, "prompt is too long"), Say(finish="content_filter"))
    assert "prompt is too long" in refused(Conflict, model)
    assert "declined" in refused(Conflict, model)


@pytest.mark.parametrize(
    "reply",
    [
        Raw(b"<html>Welcome</html>", headers={"content-type": "text/html"}),
        Raw(b'{"choices": [], "content": 5}'),
        Raw(b'{"id": '),
        Fail(404),
    ],
)
def test_a_server_that_is_no_provider_is_unavailable(server, model, reply):
    server.otherwise = reply
    assert model in refused(Unavailable, model)


def test_a_redirect_is_not_followed(server, model):
    server.script(Raw(b"", 307, {"location": f"{server.url}/v1/messages"}))
    assert "base address" in refused(Unavailable, model)
    assert len(server.requests) == 1


def test_replies_and_outputs_are_bounded(server, monkeypatch):
    monkeypatch.setattr("playfold.agents.reasoning.models.providers.MAX_RETRIES", 0)
    compressed = Raw(gzip.compress(b" " * (8 << 20)), headers={"content-encoding": "gzip"})
    server.script(Say("x" * (300 << 10)), Say("x" * (5 << 20)), compressed)
    assert "the limit is 262,144" in refused(Conflict, "openai/any")
    assert "more than 4,194,304 bytes" in refused(Unavailable, "openai/any")
    assert refused(Unavailable, "openai/any")
    assert server.requests[0].headers["accept-encoding"] == "identity"


@pytest.mark.parametrize("status", [400, 401, 500])
def test_a_key_that_the_provider_repeats_reaches_no_error_or_log(server, model, status, caplog):
    caplog.set_level(logging.INFO)
    server.otherwise = Fail(status, f"Incorrect key: {KEY}")
    with pytest.raises((Unavailable, Conflict)) as caught:
        ask(model)
    assert caught.value.__context__ is None
    assert KEY not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_a_provider_without_a_key_is_not_asked(server, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "Give the runner ANTHROPIC_API_KEY" in refused(Unavailable, "anthropic/any")
    assert server.requests == []


def test_a_compatible_server_needs_no_key(server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    server.script(Say("Yes"))
    assert ask("openai/any").output == b'"Yes"'


@pytest.mark.parametrize(
    ("environment", "words"),
    [
        ({}, "OPENAI_API_KEY, or OPENAI_BASE_URL"),
        ({"OPENAI_API_KEY": "", "OPENAI_BASE_URL": " "}, "is not set up"),
        ({"OPENAI_API_KEY": "sec\nret"}, "OPENAI_API_KEY holds more than printable ASCII"),
        ({"OPENAI_BASE_URL": "localhost:11434"}, "OPENAI_BASE_URL is not an http"),
    ],
)
def test_a_wrong_variable_is_named(environment, words):
    with pytest.raises(Unavailable, match=words):
        read_credentials("openai", environment)


def test_a_slow_call_holds_up_no_other_and_can_be_cancelled(server, model):
    slow = Hold()
    server.script(slow, Say("Yes"))

    async def both():
        async with Models(120) as models:
            waiting = asyncio.create_task(models.ask(function(model), PROMPT, Tally()))
            assert await asyncio.to_thread(slow.reached.wait, 60)
            completion = await models.ask(function(model), PROMPT, Tally())
            assert waiting.cancel()
            return completion.output

    assert asyncio.run(both()) == b'"Yes"'


def test_closing_does_not_wait_for_a_library_that_is_stuck():
    began, released = threading.Event(), threading.Event()

    async def stuck(providers):
        began.set()
        released.wait()

    async def is_left_running():
        async with Models(120) as models:
            call = asyncio.create_task(models._call("openai/any", stuck, 60))
            assert await asyncio.to_thread(began.wait, 60)
        return call.cancel()

    assert asyncio.run(is_left_running())
    released.set()


def test_without_the_extra_everything_imports_and_a_call_names_the_remedy(server):
    program = """
import asyncio, sys
sys.modules.update(dict.fromkeys(["pydantic_ai", "anthropic", "openai"]))
from playfold.agents.reasoning.models.thread import Models
from playfold.agents.reasoning.document import read_reasoning
from playfold.agents.reasoning.models.results import Tally
from playfold.agents.reasoning.rendering import Prompt
async def main():
    function = read_reasoning("---\\nmodel: openai/any\\n---\\nHi")
    async with Models(120) as models:
        await models.ask(function, Prompt(None, "Hi"), Tally())
asyncio.run(main())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "Unavailable: The runner has no model libraries" in done.stderr
