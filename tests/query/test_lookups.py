"""Answers that read other views."""

import asyncio
import json
from collections import Counter

import pytest

from playfold.engine.views.serving.lookups import Lookups
from tests.harness.deployment import cli
from tests.harness.keyed import keyed
from tests.harness.playbook import SUM, event, ok, patiently, recall, refusal

FILTERS = "[{type: named}]"
NAMES = keyed(
    "if (event.data === 'bad') throw 1; return event.data;", initial="nameless", filters=FILTERS
)
FRONT = "lookups: [names]\n"
ANSWER = "try { return view.slice(0, input.first).map((id: string) => lookup('names', id)); }\n"
ORDERS = recall(
    "return [...view, event.data];",
    initial="[]",
    front=FRONT,
    answer=ANSWER + "catch { return 0; }",
)


def named(key, name):
    return event(name, "named", subject=key)


@pytest.fixture
def shop(playbook):
    playbook.publish(named("p1", "Tea"), event("p1"), event("p2"))
    playbook.live("names", NAMES)
    playbook.live("orders", ORDERS)
    return playbook


def test_an_answer_follows_the_view_that_it_looks_up_and_never_comes_from_an_outdated_cache(shop):
    assert shop.answer("orders") == shop.answer("orders") == ["Tea", "nameless"]

    for names in (["Green tea", "nameless"], ["Green tea", "Mug"], ["nameless", "Mug"]):
        position = shop.publish(named("p1", names[0]), named("p2", names[1]))
        reply = patiently(lambda: shop.ask("orders", _after=position))  # noqa: B023
        assert ok(reply) == names
        assert int(reply.headers["Playfold-Position"]) >= position

    ok(shop.update("names", NAMES.replace("nameless", "unknown").replace("event.data;", "view;")))
    shop.wait("names", state="live", version=2)
    assert shop.answer("orders") == ["unknown", "unknown"]
    assert ok(patiently(lambda: shop.run("orders", after="now")))["output"] == ["unknown"] * 2
    assert ok(shop.post("/views/orders/answers", {"inputs": [{"first": 1}, {}]}))["outputs"] == [
        ["unknown"],
        ["unknown"] * 2,
    ]


def test_after_waits_for_the_view_that_is_looked_up_too(shop):
    slow = "if (event.data === 'slow') for (let n = 0; n < 4e6; n++); return event.data;"
    ok(shop.update("names", keyed(slow, initial="nameless", filters=FILTERS)))
    shop.wait("names", state="live", version=2)

    position = shop.publish(*(named("p1", "slow") for _ in range(150)), named("p1", "Last"))

    assert ok(patiently(lambda: shop.ask("orders", _after=position)))[0] == "Last"


def test_a_lookup_is_refused_as_its_view_would_be_even_if_the_answer_catches_errors(shop):
    assert shop.answer("orders") == ["Tea", "nameless"]
    shop.publish(named("p1", "bad"))
    shop.wait("names", state="stalled")

    refused = shop.ask("orders")

    assert refusal(refused) == (409, "stalled")
    assert "lookup in 'names' was refused" in refused.json()["detail"]
    assert ok(shop.ask("orders", _previous=True)) == ["Tea", "nameless"]
    assert ok(shop.ask("orders", _input='{"first": 0}')) == []
    ok(shop.update("names", recall("return view;")))
    shop.wait("names", state="live", version=2)
    assert refusal(shop.ask("orders")) == (409, "unworkable")
    ok(shop.post("/definitions/recall/names/retire"))
    assert refusal(shop.get("/views/orders/answer")) == (409, "retired")


def test_an_answer_makes_at_most_a_thousand_lookups_and_only_of_what_it_lists(shop):
    loop = (
        "for (let n = 0; n < input.count; n++) lookup(input.name, input.key); return input.count;"
    )
    shop.live("loop", recall("return view;", front=FRONT, answer=loop))

    def ask(**input):
        return shop.ask(
            "loop", _input=json.dumps({"count": 1, "name": "names", "key": "p1"} | input)
        )

    assert ok(ask(count=1000)) == 1000
    for input, words in [
        ({"count": 1001}, "more than 1,000 lookups"),
        ({"name": "orders"}, "that the document's lookups list"),
        ({"key": 7}, "a key is a string"),
        ({"key": "\ud83d"}, "surrogate"),
    ]:
        assert refusal(reply := ask(**input)) == (409, "unworkable")
        assert words in reply.json()["detail"]


def test_a_fold_that_reaches_lookup_behind_the_checkers_back_stalls(shop):
    ok(shop.create("sly", recall("// @ts-ignore\nreturn lookup('names', 'p1');")))

    assert "Only an answer" in shop.wait("sly", state="stalled")["stalled"]["error"]


def test_saving_and_trying_refuse_a_lookup_that_cannot_work(shop):
    shop.live("sum", SUM.replace("event.data", "1"))

    for name, other, words in [
        ("new", "nmes", "no recall function `nmes`. Did you mean `names`?"),
        ("new", "sum", "`sum` has no keys"),
        ("names", "names", "can't look itself up"),
    ]:
        source = recall("return view;", front=f"lookups: [{other}]\n")
        saved = shop.create(name, source) if name == "new" else shop.update(name, source)
        for reply in (saved, shop.post("/try", {"source": source, "name": name})):
            assert refusal(reply) == (422, "invalid_input")
            (cause,) = reply.json()["errors"]
            assert (cause["line"], cause["column"], words in cause["detail"]) == (5, 11, True)


def test_a_trial_looks_up_the_live_view_or_the_file_beside_the_document(shop, tmp_path):
    events = [named("p1", "Tea"), event("p1"), event("p2")]
    (tmp_path / "orders.md").write_text(ORDERS)
    (tmp_path / "events.json").write_text(json.dumps(events))
    command = ("try", "orders.md", "--events", "events.json", "--json")

    missing = cli(*command, cwd=tmp_path)
    (tmp_path / "names.md").write_text(NAMES)
    offline = json.loads(cli(*command, cwd=tmp_path).stdout)

    assert missing.returncode == 1
    assert "orders.md:5:11" in missing.stdout + missing.stderr
    assert offline["output"] == ok(shop.post("/try", {"source": ORDERS}))["output"]
    assert offline["output"] == ["Tea", "nameless"]


def test_documents_that_are_saved_together_go_in_the_order_of_their_lookups_or_not_at_all(
    playbook, tmp_path
):
    def save(**sources):
        for name, source in sources.items():
            (tmp_path / f"{name}.md").write_text(source)
        files = (f"{name}.md" for name in sources)
        return playbook.deployment.cli("save", playbook.id, *files, cwd=tmp_path)

    ann, bob = (keyed("return view;", front=f"lookups: [{other}]\n") for other in ("bob", "ann"))

    assert "orders.md:5:11: The playbook has no" in save(sum=SUM, orders=ORDERS).stderr
    assert "look each other up" in save(sum=SUM, ann=ann, bob=bob).stderr
    assert playbook.standings() == {}
    assert save(orders=ORDERS, names=NAMES).stdout.split()[1::4] == ["names,", "orders,"]


def test_checking_cached_lookups_reads_each_key_once_and_lets_other_requests_run():
    reads, turns = Counter(), 0

    class Counting(Lookups):
        def __call__(self, name, key):
            reads[key] += 1
            return b"1" * 500_000

    async def scenario():
        nonlocal turns
        lookups = Counting({"names": None})
        check = asyncio.create_task(lookups.digest([("names", str(n % 50)) for n in range(1000)]))
        while not check.done():
            turns += 1
            await asyncio.sleep(0)

    asyncio.run(scenario())

    assert (set(reads.values()), turns > 10) == ({1}, True)
