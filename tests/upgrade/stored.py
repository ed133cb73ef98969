"""What an earlier release is made to store, and what the new one must find.

Each of `SCENARIOS` is a generator. Up to its `yield` it talks to the old release, and after it to
the new one. It uses only documented routes and commands, which both must understand.
"""

import re

from tests.harness.bots import Bot
from tests.harness.ingesting import Topic
from tests.harness.keyed import LISTS, events_for
from tests.harness.models import Hold, Say
from tests.harness.playbook import SUM, call, chain, event, ok, patiently, recall, refusal, workflow
from tests.harness.waiting import eventually

PASSING = {"age_ms", "lag", "lag_ms", "stale", "position"}
"""Members of a standing that change while a view stays as it is."""
NOTHING = recall("return view;")
CHAIN = recall(
    "return (view * 31 + event.data) % 1000000007;",
    filters="""[{type: t, data: '${ typeof $data === "number" }'}]""",
)
FUSSY = recall("if (event.data < 0) throw new Error('negative');\nreturn view + event.data;")
ECHO = "---\nmodel: openai/small\n---\n{{ input.say }}"


class Snapshot:
    """The replies to some routes of a playbook, to be compared with later ones."""

    def __init__(self, playbook, *routes):
        self._playbook = playbook
        self._replies = {route: self._get(route, playbook.deployment.gateway) for route in routes}

    def check(self):
        """At the gateway, and for a view also at every query service."""
        services = self._playbook.deployment.services
        for route, before in self._replies.items():
            queries = services["query"] if route.startswith("/views") else []
            for service in (*services["gateway"], *queries):
                assert like(before, self._get(route, service.url)) == before, route

    def _get(self, route, at):
        url = self._playbook.url(route, at)
        reply = patiently(lambda: self._playbook.http.get(url))
        assert reply.is_success, reply.text
        return reply.json(object_hook=without_passing_members)


def without_passing_members(value):
    is_standing = "lag" in value
    return {k: v for k, v in value.items() if k not in PASSING} if is_standing else value


def like(old, new):
    """`new`, without the members that a later release has added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: like(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(like, old, new))
    return new


def views_go_on_from_their_checkpoints(deployment):
    playbook = deployment.playbook("views", description="Stored by the old release")
    numbers = list(range(1, 301))
    events = events_for(*((f"Zoë {n % 50}", n) for n in numbers))
    trimmed = playbook.publish(*events[:100])
    # A view needs only the last 100,000 offsets to go on.
    playbook.produce(event(type="filler") for _ in range(100_000))
    playbook.publish(*events[100:], events[-1], *events_for(("gone", 0), ("gone", "clear")))
    playbook.produce([b"not an event"])
    playbook.live("lists", LISTS.replace(", key: string", ""))  # 0.1.0 gives a fold no key.
    playbook.live("chain", NOTHING)
    ok(playbook.update("chain", CHAIN))
    assert playbook.wait("chain", state="live", version=2)["duplicates"] == 1
    assert playbook.answer("chain") == chain([*numbers, 0])
    playbook.live("retired", NOTHING)
    ok(playbook.post("/definitions/recall/retired/retire"))
    before = Snapshot(
        playbook,
        *("", "/definitions/recall", "/definitions/recall/chain?version=1"),
        *("/views/chain", "/views/chain/answer", "/views/lists", "/views/lists/keys"),
        *(f"/views/lists/answer?key={key}" for key in ("Zoë 0", "Zoë 49", "gone")),
    )
    # Without the start of the history, no rebuild could arrive at these views again.
    Topic.existing(deployment, playbook.topic).trim(0, trimmed)

    yield

    before.check()
    playbook.publish(events[-1], *events_for(("Zoë 0", 7), ("new", 8)))
    assert playbook.answer("chain") == chain([*numbers, 0, 7, 8])
    assert playbook.answer("lists", key="Zoë 0") == [50, 100, 150, 200, 250, 300, 7]
    assert playbook.answer("lists", key="new") == [8]
    counts = {"state": "live", "duplicates": 2, "unreadable": 1, "partial": False}
    assert playbook.standing("chain").items() >= (counts | {"folded": 303}).items()
    assert playbook.standing("lists").items() >= (counts | {"folded": 304, "keys": 51}).items()


def a_skip_and_a_stall_are_kept(deployment):
    playbook = deployment.playbook("skips")
    playbook.publish(event(1), event(-1), event(20))
    for name in ("skipping", "stalled"):
        ok(playbook.create(name, FUSSY))
        offset = playbook.wait(name, state="stalled")["stalled"]["event"]["offset"]
    ok(playbook.rebuild("skipping", skip=[offset]))
    playbook.wait("skipping", state="live", skipped=1, folded=2)
    before = Snapshot(playbook, "/views/skipping", "/views/skipping/answer", "/views/stalled")

    yield

    before.check()
    assert refusal(playbook.ask("stalled")) == (409, "stalled")
    ok(playbook.rebuild("skipping"))
    playbook.publish(event(300))
    assert playbook.answer("skipping") == 321
    assert playbook.standing("skipping")["skipped"] == 1


def unworded(items):
    """Memories without their notes, or lines of a thread with only the texts that they quote."""
    return [
        one | {"note": None}
        if "note" in one
        else one | {"text": re.findall(r"«(?!\(deleted\))(.*)»", one["text"])}
        for one in items
    ]


def bots_keep_their_memories_cards_and_runs(deployment):
    playbook = deployment.playbook("bots")
    bot = Bot(playbook, model="openai/small")
    kept, corrected, unwanted, erased = map(bot.add, ("Kept", "Corrected", "Unwanted", "Erased"))
    bot.forget(erased["id"])
    marked = bot.run("webhook")
    held, accepted = marked.add("Held"), marked.add("Accepted")
    ok(bot.accept(accepted))
    correction = marked.update(corrected["id"], "Correction")
    marked.forget(unwanted["id"])
    bot.run(input="Replay me").end("Unwanted")
    proposing = bot.run()
    ok(bot.decide(ok(proposing.propose("Be rude.")), "decline"))
    card = ok(proposing.propose("Be kind."))
    deployment.models.script(Say("Replayed"))
    ok(bot.decide(card, "test"))
    eventually(lambda: bot.cards(state="open")[0]["test"]["state"], "done".__eq__, 180)
    assert sorted(memory["state"] for memory in bot.memories()) == ["active"] * 4 + ["held"] * 3
    prompt = bot.prompt()
    before = Snapshot(playbook, "/bots/mail", "/bots/mail/cards")
    memories, thread = bot.memories(), bot.thread()

    yield

    before.check()
    # A note and a line of the thread are worded when they are read.
    assert like(unworded(memories), unworded(bot.memories())) == unworded(memories)
    assert unworded(bot.thread()) == unworded(thread)
    assert {one["held_because"]["run_id"] for one in bot.memories()[4:]} == {marked.id}
    assert bot.prompt() == prompt
    assert marked.add("Still marked")["state"] == "held"
    assert proposing.update(kept["id"], "Still trusted")["state"] == "active"
    for memory in (held, correction):
        ok(bot.accept(memory))
    ok(bot.decide(card, "approve"))
    in_use = {memory["text"] for memory in bot.memories() if memory["state"] == "active"}
    assert in_use == {"Still trusted", "Correction", "Unwanted", "Accepted", "Held"}
    assert bot.prompt().startswith("Be kind.")
    # The history is told of each change once, by one release or the other.
    eventually(lambda: len(playbook.events(type="memory_accepted")) >= 3)
    assert [len(playbook.events(type=f"memory_{t}")) for t in ("accepted", "held")] == [3, 5]
    # The old release copied a memory's text into the test's result.
    assert "Unwanted" in str(bot.cards())
    bot.forget(unwanted["id"])
    assert "Unwanted" not in str(bot.cards())


def an_ingest_goes_on_from_its_cursor(deployment):
    playbook, topic = deployment.playbook("copies"), Topic(deployment, 2)
    playbook.live("sum", SUM)

    def copy_until(total):
        flags = ("--topic", topic.name, "--type", "t")
        deployment.launch("ingest", "ingest", playbook.id, *flags).wait_until_ready()
        eventually(lambda: playbook.answer("sum"), lambda so_far: so_far >= total, 120)

    topic.send(*((n % 2, str(n)) for n in range(1, 101)))
    copy_until(5050)
    before = Snapshot(playbook, "/views/sum", "/events?type=t&limit=1000")

    yield

    before.check()
    topic.send((0, "1000"), (1, "2000"))
    copy_until(8050)
    copies = [copy["data"] for copy in playbook.events(type="t")]
    assert sorted(copies) == [*range(1, 101), 1000, 2000]
    assert (playbook.answer("sum"), playbook.standing("sum")["duplicates"]) == (8050, 0)


def runs_are_kept_and_those_under_way_end(deployment):
    playbook, models = deployment.playbook("runs"), deployment.models
    playbook.live("sum", SUM)
    playbook.define("reasoning", "echo", ECHO)
    one, two = ({text: call("reasoning", "echo", {"say": text})} for text in ("one", "two"))
    emit = {"tell": {"emit": {"event": {"with": {"source": "/flow", "type": "halfway"}}}}}
    playbook.define("workflow", "flow", workflow(one, emit, two))
    models.reset()
    models.otherwise = lambda request: Say(request.message)
    ok(playbook.run("sum", run_id="recalled"))
    ok(playbook.start("reasoning", "echo", run_id="asked", input={"say": "first"}, wait=0))
    playbook.ended("asked")
    assert refusal(playbook.start("reasoning", "echo", run_id="rejected")) == (422, "invalid_input")
    models.script(Say("one"), hold := Hold(Say("too late")))
    ok(playbook.start("workflow", "flow", run_id="under-way", wait=0))
    assert hold.reached.wait(60)
    deployment.stop("runner")
    ok(playbook.start("reasoning", "echo", run_id="queued", input={"say": "last"}, wait=0))
    before = Snapshot(playbook, *(f"/runs/{id}" for id in ("recalled", "asked", "rejected")))
    listed = {run["run_id"] for run in playbook.runs()}

    yield

    before.check()
    assert [playbook.ended(id)["output"] for id in ("under-way", "queued")] == ["two", "last"]
    again = playbook.start("reasoning", "echo", run_id="asked", input={"say": "first"})
    assert ok(again)["output"] == "first"
    asked = sorted(request.message for request in models.requests)
    assert asked == ["first", "last", "one", "two", "two"]  # Only the call under way is repeated.
    assert len(playbook.events(type="halfway")) == 1
    assert {run["run_id"] for run in playbook.runs()} == listed
    for run_id in listed - {"rejected"}:
        assert playbook.told(run_id) == ["run_started", "run_succeeded"]


SCENARIOS = [
    views_go_on_from_their_checkpoints,
    a_skip_and_a_stall_are_kept,
    bots_keep_their_memories_cards_and_runs,
    an_ingest_goes_on_from_its_cursor,
    runs_are_kept_and_those_under_way_end,  # Last, because it stops the old runner.
]
