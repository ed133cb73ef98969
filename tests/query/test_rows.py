"""Rows and batches of answers, as callers meet them."""

import asyncio
import json

import pytest

from playfold.client import AsyncClient, Client
from tests.harness.keyed import LISTS, events_for, keyed
from tests.harness.playbook import SUM, event, ok, patiently, recall, refusal

SCORES = keyed("return event.data;", view="rank: '${ $view[0] }'")
SCORED = {"d1/a": [3], "d1/b": [None], "d1/c": [7], "d2/a": [3], "d2/b": [-1], "e\t\x1b": [9]}


def rows(playbook, name="scores", **parameters):
    url = playbook.url(f"/views/{name}/rows", playbook.deployment.query)
    return playbook.http.get(url, params=parameters)


def keys_in(reply):
    return [row["key"] for row in ok(reply)["items"]]


def batch(playbook, name, inputs, **parameters):
    url = playbook.url(f"/views/{name}/answers", playbook.deployment.query)
    return playbook.http.post(url, params=parameters, json={"inputs": inputs})


@pytest.fixture
def scores(playbook):
    playbook.publish(*events_for(*SCORED.items()))
    playbook.live("scores", SCORES)
    return playbook


def test_rows_come_by_range_and_in_each_order(scores):
    reply = rows(scores, prefix="d1/", order="-rank", limit=1)

    page = ok(reply)
    assert page["items"] == [{"key": "d1/c", "view": [7]}]
    assert (page["version"], page["partial"]) == (1, False)
    assert int(reply.headers["Playfold-Position"]) == page["position"] >= len(SCORED)
    assert keys_in(rows(scores, prefix="d1/", order="-rank", cursor=page["next_cursor"])) == [
        "d1/a"
    ]
    assert keys_in(rows(scores)) == list(SCORED)
    assert keys_in(rows(scores, order="rank")) == ["d2/b", "d1/a", "d2/a", "d1/c", "e\t\x1b"]
    between = {"from": "d1/b", "to": "d2/a"}
    assert keys_in(rows(scores, order="-key", **between)) == ["d2/a", "d1/c", "d1/b"]
    assert keys_in(rows(scores, **{"from": "z", "to": "a"})) == []
    assert ok(scores.get("/views/scores/key", key="d2/b"))["rank"] == -1


def test_rows_take_an_answers_options(scores):
    position = scores.publish(*events_for(("d1/a", [8])))
    assert keys_in(patiently(lambda: rows(scores, order="-rank", _after=position)))[1] == "d1/a"
    assert refusal(rows(scores, _min_version=2)) == (503, "behind")
    assert refusal(rows(scores, _max_age=0)) == (503, "behind")

    ok(scores.update("scores", keyed("throw 1;")))
    scores.wait("scores", state="stalled")

    assert refusal(rows(scores)) == (409, "stalled")
    assert ok(rows(scores, order="rank", _previous=True))["version"] == 1


def test_a_wrong_request_for_rows_is_refused_by_name(scores):
    scores.live("lists", LISTS)
    scores.live("sum", recall("return 1;"))
    cursor = ok(rows(scores, order="rank", limit=1))["next_cursor"]

    for name, parameters, words in [
        ("sum", {}, "has no keys"),
        ("lists", {"order": "rank"}, "no `view.rank`"),
        ("scores", {"order": "desc"}, "/order"),
        ("scores", {"limit": 1001}, "/limit"),
        ("scores", {"to": "k" * 257}, "/to"),
        ("scores", {"cursor": cursor}, "in the same order"),
        ("scores", {"cursor": cursor, "order": "-rank"}, "in the same order"),
        ("scores", {"prefx": "d"}, "'prefx' is not known"),
        ("scores", {"_afer": "now"}, "'_afer' is not known"),
    ]:
        reply = rows(scores, name, **parameters)
        assert refusal(reply) == (422, "invalid_input")
        assert words in reply.json()["detail"]


def test_the_clients_and_the_command_read_rows_across_pages(scores):
    scores.publish(*events_for(*((f"n/{n:04}", [n]) for n in range(1200))))
    asked = {"prefix": "n/", "order": "-rank", "limit": 1100, "after": "now"}

    async def read():
        async with AsyncClient(scores.deployment.query) as client:
            return [row async for row in client.list_rows(scores.id, "scores", **asked)]

    with Client(scores.deployment.query) as client:
        found = list(client.list_rows(scores.id, "scores", **asked))
    for listed in (found, asyncio.run(read())):
        assert [row.view[0] for row in listed] == list(range(1199, 99, -1))
    command = ("rows", scores.id, "scores", "--from", "d2/b", "--to", "f", "--order", "-rank")
    assert scores.deployment.cli(*command).stdout == "e\\t\\u001b\t[9]\nd2/b\t[-1]\n"
    printed = json.loads(scores.deployment.cli(*command, "--limit", 1, "--json").stdout)
    assert printed == {"items": [{"key": "e\t\x1b", "view": [9]}]}


def test_a_batch_gives_each_inputs_answer_in_order(playbook):
    playbook.publish(*events_for(("ann", 1), ("bo", 2), ("ann", 3)))
    source = keyed(
        "return [...view, event.data];", answer="return [key, input.n ?? 0, view.pop() ?? 0];"
    )
    playbook.live("last", source.replace("$input.key", "$input.key.toLowerCase()"))
    playbook.live("sum", SUM)
    inputs = [{"key": key} for key in ("ANN", "ann", "never", "bo", "ann")]
    inputs += [{"key": "bo", "n": n} for n in range(995)]

    with Client(playbook.deployment.query) as client:
        first, again = (client.answers(playbook.id, "last", inputs, after="now") for _ in "12")

    assert first.outputs[:5] == [playbook.answer("last", **input) for input in inputs[:5]]
    assert first.outputs[:3] == [["ann", 0, 3], ["ann", 0, 3], ["never", 0, 0]]
    assert first.outputs[5:] == [["bo", n, 2] for n in range(995)]
    assert again.outputs == first.outputs
    assert ok(batch(playbook, "sum", [{}, None]))["outputs"] == [6, 6]
    assert ok(batch(playbook, "sum", ["é" * 100_000]))["outputs"] == [6]
    assert ok(batch(playbook, "last", []))["outputs"] == []
    assert refusal(batch(playbook, "last", [*inputs, {}])) == (422, "invalid_input")


def test_a_batch_is_at_one_position_while_its_view_moves_on(playbook):
    keys = list(map(str, range(30)))
    slow = "for (let n = 0; n < 3e6; n++); return view;"
    playbook.live("counts", keyed("return view + 1;", keys="$event.data", initial="0", answer=slow))
    start = playbook.publish(event(keys))
    patiently(lambda: playbook.ask("counts", key="0", _after=start))

    with playbook.publishing(lambda: event(keys)):
        for round in range(3):
            reply = ok(batch(playbook, "counts", [{"key": key, "new": round} for key in keys]))
            folded = [one for one in playbook.events(type="t") if one["offset"] < reply["position"]]
            assert reply["outputs"] == [len(folded)] * len(keys)


@pytest.mark.parametrize(
    ("input", "status", "pointer", "words"),
    [
        ({"key": 7}, 422, "/inputs/2/key", "does not match input.schema"),
        ({}, 422, "/inputs/2", "names no key"),
        ({"key": "a", "pad": "x" * 300_000}, 413, "/inputs/2", "The limit is"),
        ({"key": "throw"}, 409, "/inputs/2", "The answer failed at line"),
        ({"key": "die"}, 409, "/inputs/2", "outgrew"),
    ],
    ids=range(5),
)
def test_one_input_that_is_refused_refuses_its_batch_and_is_named(
    playbook, input, status, pointer, words
):
    answer = "if (key === 'throw') throw 1; if (key === 'die') for (const all = [];;) all.push(Array(1e5).fill(0)); return key;"  # noqa: E501
    schema = "schema: {type: object, properties: {key: {type: string}}}, key: '${ $input.key }'"
    playbook.live(
        "echo", keyed("return view;", answer=answer).replace("key: '${ $input.key }'", schema)
    )

    reply = batch(playbook, "echo", [{"key": "a"}, {"key": "b"}, input, {"key": "c"}])

    assert (reply.status_code, reply.json()["errors"][0]["pointer"]) == (status, pointer)
    assert words in reply.json()["detail"]
    assert ok(batch(playbook, "echo", [{"key": "c"}, {"key": "d"}]))["outputs"] == ["c", "d"]


def test_a_batch_of_large_views_is_answered_in_parts_up_to_a_stated_total(playbook):
    playbook.publish(*events_for(*((str(n), 400_000 + n) for n in range(45))))
    answer = "return input.whole ? view : view.length;"
    playbook.live("large", keyed("return 'x'.repeat(event.data);", initial="''", answer=answer))

    sizes = batch(playbook, "large", [{"key": str(n)} for n in range(45)])
    wholes = batch(playbook, "large", [{"key": str(n), "whole": True} for n in range(45)])

    assert ok(sizes)["outputs"] == [400_000 + n for n in range(45)]
    assert refusal(wholes) == (409, "limit")
