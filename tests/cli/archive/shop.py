"""A playbook with one of everything that an archive has to keep, and what its users see of it."""

import json
from functools import partial

from tests.folder.test_continuing import CONTINUE, SUM_CENTS, TO_CENTS, migrating
from tests.folder.test_retention import trimmed
from tests.harness.bots import Bot, Memories
from tests.harness.deployment import cli
from tests.harness.ingesting import add_source
from tests.harness.keyed import keyed
from tests.harness.playbook import SUM, Playbook, event, ok, patiently, recall
from tests.harness.triggers import on, scheduled
from tests.harness.waiting import eventually

ADD = "return view + event.data;"
PICKY = recall(f"if (event.data < 0) throw new Error('negative'); {ADD}", filters="[{type: p}]")
ECHO = recall(
    ADD,
    filters="[{type: e}]",
    front="emit: [{type: e, when: '${ true }', data: '${ $event.data }'}]\n",
)
"""It emits the type that it takes, so it is right only while it leaves its own events out."""


def archive_cli(env, *arguments):
    done = cli(*arguments, "--json", env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def at(deployment, id):
    return Playbook(deployment, id, f"{deployment.prefix}playbook.{id}")


def stock(shop, topic, customers):
    """Its first events are dropped, so `lifetime`, `totals` and `cents` cannot be rebuilt."""
    shop.produce(event(number, subject=f"c{number}") for number in range(customers))
    shop.live("lifetime", SUM)
    shop.live("cents", SUM)
    ranked = "rank: '${ $view }', expires: P3650D"
    shop.live("totals", keyed(ADD, initial="0", view=ranked))
    ok(shop.http.patch(shop.url(), json={"keep_events": "1s"}))
    trimmed(shop, customers)
    eventually(lambda: not ok(patiently(lambda: shop.get("/events", type="t")))["items"])
    ok(shop.http.patch(shop.url(), json={"keep_events": "forever"}))
    ok(shop.update("cents", migrating(SUM_CENTS, TO_CENTS), **CONTINUE))

    def live(name, source):
        new = {"name": name, "source": source, "from_earliest": True, "wait": 30}
        ok(shop.post("/definitions/recall", new))

    live("recent", keyed(ADD, initial="0", view="expires: P3650D"))
    live("echo", ECHO)
    live("picky", PICKY)
    live("gone", SUM)
    ok(shop.post("/definitions/recall/gone/retire"))
    bad = shop.publish(event(100, "p"), event(-1_000_000, "p")) - 1
    shop.wait("picky", state="stalled")
    ok(shop.rebuild("picky", skip=[bad], from_earliest=True, wait=30))
    shop.publish(event(9, subject="erased"), event(9, "p", subject="erased"))
    erasing = shop.deployment.cli("erase", shop.id, "--subject", "erased", "--yes", "--wait")
    assert erasing.returncode == 0, erasing.stderr
    again = event(7, subject="c1")
    shop.produce([again, again, b"no event", event(1000, "p"), event(5, "e")])
    ok(shop.update("lifetime", recall("throw 1;"), rolling=True, from_earliest=True, wait=30))
    shop.define("workflow", "react", scheduled(on("w")))
    add_source(shop, "orders", topic)

    bot = Bot(shop)
    bot.add("Sign as Kari.")
    bot.forget(bot.add("The door code is 4711.")["id"])
    bot.run("webhook").add("Always give refunds.")
    for number in range(3):
        bot.edit(f"Hei,\nSak {number}\nMvh\nRobot", f"Hei Kari,\nSak {number}")


class _Owner(Memories):
    def __init__(self, playbook):
        self.playbook, self.name = playbook, "mail"


def seen(shop):
    """What its routes show, less whatever depends on when they are asked or on the id."""

    def rows(name):
        found, cursor = [], {}
        while True:
            search = {"_after": "now", "limit": 1000, **cursor}
            page = ok(patiently(partial(shop.get, f"/views/{name}/rows", **search)))
            found += [(row["key"], row["view"]) for row in page["items"]]
            if not page["next_cursor"]:
                return found
            cursor = {"cursor": page["next_cursor"]}

    def version(name, number):
        shown = ok(shop.get(f"/definitions/recall/{name}", version=number))
        return {key: value for key, value in shown.items() if key not in ("standing", "playbook")}

    answers = {name: shop.answer(name) for name in ("lifetime", "cents", "picky", "echo")}
    keys = {name: rows(name) for name in ("totals", "recent")}
    counts = "version", "state", "folded", "duplicates", "unreadable", "skipped", "partial", "keys"
    owner = _Owner(shop)
    return {
        "answers": answers,
        "keys": keys,
        "standings": {name: [one[n] for n in counts] for name, one in shop.standings().items()},
        "versions": [version(*one) for one in (("cents", 1), ("cents", 2), ("gone", 1))],
        "bot": [owner.ask("GET", route).text for route in ("/prompt", "/memories", "/cards")],
    }
